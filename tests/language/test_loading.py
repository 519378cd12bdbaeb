"""load_yaml_dags and YamlBundle, short of a scheduler."""

import os
import subprocess
import sys

import pytest

import dagwright
from tests.versions.marks import AIRFLOW, needs_airflow

GOOD = "  tasks: [{task_id: t, operator: EMPTY}]\n"
BAD = "  tasks: [{task_id: t, operator: EMPTY, retrys: 1}]\n"


@pytest.fixture
def starting(monkeypatch):
    return lambda dag_id: monkeypatch.setenv("_AIRFLOW_PARSING_CONTEXT_DAG_ID", dag_id)


def test_one_error_costs_one_dag_and_is_shown_until_fixed(folder):
    folder.write("a.yml", f"good:\n{GOOD}bad:\n{BAD}twice:\n{GOOD}{GOOD}")
    folder.write("b.yml", "torn:\n  tasks: [\n")
    dags = folder.load()
    assert set(dags) == {"good", "dagwright_problems"}
    shown = dags["dagwright_problems"]
    assert shown.description.startswith("3 errors")
    assert all(position in shown.doc_md for position in ("a.yml:4:", "a.yml:7:", "b.yml:"))
    with pytest.raises(Exception, match="Did you mean 'retries'"):
        shown.get_task("report").execute({})
    folder.write("a.yml", f"good:\n{GOOD}")
    folder.write("b.yml", "")
    assert set(folder.load()) == {"good"}


def test_a_files_text_cannot_leave_the_code_block(folder):
    folder.write("d.yml", 'd:\n  "```\\n<script>": 1\n' + GOOD)
    lines = folder.load()["dagwright_problems"].doc_md.splitlines()[2:]
    assert all(line.startswith("    ") for line in lines)


@pytest.mark.parametrize(
    "body",
    [
        "  schedule: {__type__: own.Unregistered}\n" + GOOD,
        "  tasks: [{task_id: t, operator: EMPTY, executor: NoSuchExecutor}]",
        "  tasks: [{task_id: t, component: own.loop}]",
    ],
)
def test_what_airflow_would_refuse_later_costs_one_dag_too(folder, body):
    if "executor" in body and not hasattr(dagwright.compat.sdk.BaseOperator(task_id="t"), "executor"):
        pytest.skip("This Airflow has one executor.")
    folder.write(
        "own.py",
        """
        from airflow.timetables.simple import NullTimetable

        from dagwright.compat.sdk import BaseOperator

        class Unregistered(NullTimetable): ...

        def loop():
            first = BaseOperator(task_id="a")
            first >> BaseOperator(task_id="b") >> first
        """,
    )
    folder.write("d.yml", f"good:\n{GOOD}bad:\n{body}")
    assert set(folder.load()) == {"good", "dagwright_problems"}


def test_the_first_file_keeps_a_shared_id(folder, starting):
    folder.write("a.yml", "${{ id }}:\n  for_each: {id: [d]}\n  description: first\n" + GOOD)
    folder.write("d.yml", "d:\n  description: second\n" + GOOD)
    (problem,) = folder.problems()
    assert (problem.file.endswith("d.yml"), "a.yml" in problem.message) == (True, True)
    assert folder.load()["d"].description == "first"
    starting("d")
    assert folder.load()["d"].description == "first"


@pytest.mark.parametrize("wanted", ["plain", "plain__2", "site_east", "prod_x", "one_prod"])
def test_a_starting_task_builds_only_its_own_dag(folder, starting, monkeypatch, wanted):
    monkeypatch.setenv("STAGE", "prod")
    folder.write("spy.py", "import pathlib\npathlib.Path(__file__).with_name('imported').touch()")
    folder.write("a.yml", "other:\n  tasks: [{task_id: plain, operator: spy.Operator}]")
    folder.write("b.yml", f"plain:\n{GOOD}plain__2:\n{GOOD}")
    folder.write("c.yml", "site_${{ s }}:\n  for_each: {s: [west, east]}\n" + GOOD)
    folder.write("d.yml", "${STAGE}_x:\n" + GOOD)
    folder.write("e.yml", "dag_id: one_$STAGE\n" + GOOD.lstrip())
    starting(wanted)
    assert set(folder.load()) == {wanted}
    assert not (folder.path / "imported").exists()


def test_one_file_a_dictionary_and_a_suffix(folder):
    file = folder.write("a.yml", "a:\n" + GOOD)
    folder.write("b.dag.yml", "b:\n" + GOOD)
    assert set(folder.load(suffix=[".dag.yml"])) == {"b"}
    assert folder.load(config_filepath=str(file), defaults_config_dict={"description": "x"})["a"].description == "x"
    task = {"operator": file.read_text().split("operator: ")[1].strip("}]\n"), "on_failure_callback": print}
    assert folder.load(config_dict={"c": {"tasks": {"t": task}}})["c"].task_ids == ["t"]
    assert "cannot be read" in folder.load(config_filepath="/no/such.yml")["dagwright_problems"].doc_md


def test_calls_from_one_file_share_one_problem_dag(folder):
    namespace = {"__file__": str(folder.path / "load.py")}
    for name in "ab":
        folder.write(f"{name}/d.yml", f"{name}:\n{BAD}")
        dagwright.load_yaml_dags(namespace, name)
    assert namespace["dagwright_problems__load"].description.startswith("2 errors")


def test_an_unchanged_file_serializes_the_same(folder):
    folder.write("own.py", "class Thing: ...\ndef call(context=None, n=0): ...")
    folder.write(
        "d.yml",
        """
        d:
          tags: [a, b, c, d]
          schedule: {datasets: a & b | c}
          on_failure_callback: {callback: own.call, n: 1}
          default_args: {thing: {__type__: own.Thing}, on_retry_callback: {callback: own.call, n: 2}}
          task_groups: {g: {expand: {item: [{k: 1}]}}}
          tasks:
            a: {operator: PYTHON, python_callable_lambda: "lambda: 1", op_args: ["${{ item.k }}", "${{ item }}"],
                task_group_name: g}
            b: {operator: PYTHON, python_callable: own.call, expand: {op_args: [[{__type__: own.Thing}]]}}
            c: {decorator: TASK, python_callable_name: call, python_callable_file: own.py, dependencies: [a, b]}
        """,
    )
    script = f"""
from airflow.models.serialized_dag import SerializedDagModel
import dagwright
from dagwright.compat.serialization import serialize
dagwright.load_yaml_dags(globals(), {str(folder.path)!r})
stored = serialize(d)
digest = SerializedDagModel.hash(stored) if hasattr(SerializedDagModel, "hash") else SerializedDagModel(d).dag_hash
print(digest, " at 0x" in str(stored))
"""
    outputs = [
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}, text=True)
        for seed in "12"
    ]
    assert outputs[0].splitlines()[-1] == outputs[1].splitlines()[-1]
    assert outputs[0].endswith("False\n")


def test_loading_a_file_twice_is_no_duplicate(folder):
    file, namespace = folder.write("d.yml", "d:\n" + GOOD), {}
    dagwright.load_yaml_dags(namespace, folder.path)
    dagwright.load_yaml_dags(namespace, config_filepath=file)
    assert ("d" in namespace, "dagwright_problems" in namespace) == (True, False)


def test_a_value_that_postgresql_refuses_costs_only_its_dag(folder):
    folder.write("good.yml", r"good: {tasks: {t: {operator: BASH, bash_command: 'tr \0 \u0000'}}}")
    folder.write("bad.yml", r'bad: {tasks: {t: {operator: BASH, bash_command: "tr \0"}}}')
    assert folder.load().keys() == {"good", "dagwright_problems"}


def half_broken(folder):
    folder.write("load.py", "# airflow dag\nimport dagwright\ndagwright.load_yaml_dags(globals(), '.')")
    return folder.write("d.yml", f"good:\n{GOOD}\nbad:\n{BAD}")


def test_a_tests_own_dag_bag_has_the_errors_and_the_good_dags(folder):
    file = half_broken(folder)
    if AIRFLOW >= (3, 2):
        from airflow.dag_processing.dagbag import DagBag
    else:
        from airflow.models.dagbag import DagBag
    bag = DagBag(folder.path)
    assert list(bag.import_errors) == [str(file)]
    assert folder.problems()[0].message in bag.import_errors[str(file)]
    assert "good" in bag.dags


@needs_airflow(3, 3)
@pytest.mark.parametrize(
    ("is_strict", "dags", "errors"), [("false", ["dagwright_problems__load", "good"], []), ("true", [], ["load.py"])]
)
def test_the_dag_processor_keeps_the_good_dags_unless_strict(folder, monkeypatch, is_strict, dags, errors):
    import structlog
    from airflow.dag_processing.processor import DagFileParseRequest, _parse_file

    half_broken(folder)
    monkeypatch.setenv("AIRFLOW__DAG_FACTORY__STRICT_MODE", is_strict)
    request = DagFileParseRequest(file=str(folder.path / "load.py"), bundle_path=folder.path, bundle_name="b")
    result = _parse_file(request, structlog.get_logger())
    assert (sorted(dag.dag_id for dag in result.serialized_dags), list(result.import_errors)) == (dags, errors)


def test_check_finds_a_loader_that_airflow_would_skip(folder):
    folder.write("load.py", "from dagwright import load_yaml_dags\nload_yaml_dags(globals())")
    problem = folder.problem(f"d:\n{GOOD}")
    assert (problem.file, problem.line, problem.severity) == (str(folder.path / "load.py"), 2, "warning")
    folder.write("load.py", "# Airflow\nfrom dagwright import load_yaml_dags\nload_yaml_dags(globals())")
    assert folder.problems() == []
