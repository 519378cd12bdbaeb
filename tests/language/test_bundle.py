import runpy
from pathlib import Path

import pytest

import dagwright
from dagwright.compat.sdk import DAG
from tests.versions.marks import needs_airflow

pytestmark = needs_airflow(3, 0)

GOOD = "  tasks: [{task_id: t, operator: EMPTY}]\n"
BAD = "  tasks: [{task_id: t, operator: EMPTY, retrys: 1}]\n"


@pytest.fixture
def bundle(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH", str(tmp_path / "bundles"))
    return dagwright.YamlBundle(name="yaml", path=str(folder.path))


def parse(bundle):
    """What Airflow would make of each stub: its DAG ids, or its import error."""
    bundle.refresh()
    results = {}
    for stub in sorted(bundle.path.rglob("*.py")):
        if stub.exists():
            try:
                found = {name for name, each in runpy.run_path(str(stub)).items() if isinstance(each, DAG)}
            except Exception as error:
                found = str(error)
            results[stub.relative_to(bundle.path).as_posix()] = found
    return results


def test_each_file_has_its_own_stub_and_error(folder, bundle):
    folder.write("team/a.yml", "a:\n" + GOOD)
    folder.write("b.yml", "b:\n" + BAD)
    folder.write("z/copy.yml", "a:\n" + GOOD)
    folder.write("compose.yml", "services: {}")
    results = parse(bundle)
    assert results.keys() == {"team/a.yml.py", "b.yml.py", "z/copy.yml.py"}
    assert results["team/a.yml.py"] == {"a"}
    assert "b.yml:2:" in results["b.yml.py"]
    assert "team/a.yml defines it" in results["z/copy.yml.py"]
    (folder.path / "team/a.yml").unlink()
    assert parse(bundle) == {"b.yml.py": results["b.yml.py"], "z/copy.yml.py": {"a"}}


def test_a_bad_dag_beside_a_good_one_gets_a_stub_of_its_own(folder, bundle):
    folder.write("d.yml", f"good:\n{GOOD}bad:\n{BAD}")
    parse(bundle)
    results = parse(bundle)
    assert results["d.yml.py"] == {"good"}
    assert "retrys" in results["d.yml.problems.py"]
    folder.write("d.yml", f"good:\n{GOOD}bad:\n{GOOD}")
    parse(bundle)
    assert parse(bundle) == {"d.yml.py": {"good", "bad"}}


@pytest.mark.parametrize("text", ["plain \\N", '"""', "'''", "\"\"\" ''' \\", "coding: rot13"])
def test_the_yaml_in_a_stub_stays_text(folder, bundle, text, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter22")
    folder.write("it's.yml", f"# {text}\n# raise SystemExit\nd:\n  description: $SECRET\n{GOOD}")
    assert parse(bundle) == {"it's.yml.py": {"d"}}
    shown = (bundle.path / "it's.yml.py").read_text()
    assert (f"# {text}\n" in shown, "description: $SECRET" in shown) == (True, True)


def test_an_unchanged_stub_is_not_written_again(folder, bundle):
    folder.write("d.yml", "d:\n" + GOOD)
    parse(bundle)
    before = (bundle.path / "d.yml.py").stat()
    parse(bundle)
    assert (bundle.path / "d.yml.py").stat().st_mtime_ns == before.st_mtime_ns


def test_a_fresh_worker_writes_only_the_stub_that_it_needs(folder, bundle, monkeypatch):
    folder.write("a.yml", "first:\n" + GOOD)
    folder.write("b.yml", "second:\n" + GOOD)
    monkeypatch.setenv("_AIRFLOW_PARSING_CONTEXT_DAG_ID", "second")
    bundle.initialize()
    assert [stub.name for stub in bundle.path.iterdir()] == ["b.yml.py"]


def test_a_change_of_defaults_that_makes_a_dag_is_noticed(folder, bundle):
    folder.write("team/d.yml", "d: {description: All else is in the defaults.}")
    assert parse(bundle) == {}
    folder.write("defaults.yml", GOOD)
    assert parse(bundle) == {"team/d.yml.py": {"d"}}


def test_a_missing_folder_deletes_nothing(folder, bundle):
    folder.write("d.yml", "d:\n" + GOOD)
    bundle.refresh()
    folder.path.rename(folder.path.with_name("away"))
    with pytest.raises(FileNotFoundError):
        bundle.refresh()
    assert (bundle.path / "d.yml.py").exists()


def test_a_stub_that_was_changed_or_deleted_is_written_again(folder, bundle):
    folder.write("d.yml", "d:\n" + GOOD)
    for spoil in (Path.unlink, lambda stub: stub.write_text("")):
        parse(bundle)
        parse(bundle)
        spoil(bundle.path / "d.yml.py")
        assert parse(bundle) == {"d.yml.py": {"d"}}


def test_a_worker_with_an_outdated_stub_starts_a_dag_that_has_moved(folder, bundle, monkeypatch):
    first = folder.write("a.yml", "d:\n" + GOOD)
    folder.write("b.yml", "d:\n" + GOOD)
    bundle.refresh()
    first.unlink()
    monkeypatch.setenv("_AIRFLOW_PARSING_CONTEXT_DAG_ID", "d")
    bundle.initialize()
    assert "d" in runpy.run_path(str(bundle.path / "b.yml.py"))


def test_under_a_policy_a_stub_looks_at_the_others_only_for_an_id_that_is_new(folder, bundle, monkeypatch):
    folder.write("team/dagwright-policy.yml", "operators: [EMPTY]")
    folder.write("team/d.yml", "d:\n" + GOOD)
    folder.write("z/owner.yml", "owned:\n" + GOOD)
    with monkeypatch.context() as patch:
        patch.delattr("dagwright.loader.ownership.find_files")
        assert parse(bundle)["team/d.yml.py"] == {"d"}
    folder.write("team/d.yml", "owned:\n" + GOOD)
    with pytest.raises(Exception, match="is taken"):
        runpy.run_path(str(bundle.path / "team/d.yml.py"))
