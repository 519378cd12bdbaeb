"""What `artifacts` keeps, from made-up target folders. test_dbt_versions.py has dbt itself read such a folder."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dagwright.dbt.run.artifacts import NO_RESULTS, Artifacts, KeptDocs, read_state, skipped, write_state
from dagwright.dbt.run.results import DbtError, Freshness
from dagwright.dbt.storage import folder_at, read_docs
from dagwright.language.extension import ArgumentError
from tests.dbt.support import made_up_manifest, write_files

MODELS = [f"model.shop.{name}" for name in "abcdef"]
A, B, C = MODELS[:3]
EPHEMERAL = "model.shop.folded"
SECRET = 'hunter2-"quoted"-é'
INDEX = '<script>n={manifest:"MANIFEST.JSON INLINE DATA",catalog:"CATALOG.JSON INLINE DATA"}</script>'


@pytest.fixture
def target(tmp_path_factory):
    """What a process leaves that ran these nodes."""

    def make(statuses, changed=(), text="", **arguments):
        folder = tmp_path_factory.mktemp("target")
        nodes = [(each, [], {"checksum": {"checksum": each in changed}, "description": text}) for each in MODELS]
        made_up_manifest(folder, *nodes, (EPHEMERAL, [], {"config": {"materialized": "ephemeral"}}))
        results = [skipped(each) | {"status": status, "message": text} for each, status in statuses.items()]
        document = {"metadata": {"env": {}}, "results": results, "elapsed_time": 1, "args": {"which": "b", **arguments}}
        return write_files(folder, {"run_results.json": json.dumps(document), "partial_parse.msgpack": SECRET})

    return make


@pytest.fixture
def folder(tmp_path):
    return folder_at("artifacts", "kept/latest", None, tmp_path)


def statuses(folder):
    return {each["unique_id"]: each["status"] for each in json.loads(folder.read("run_results.json"))["results"]}


def counted_as_new(folder, scratch):
    state = write_state(read_state(folder), scratch / "read")
    compared, deferred_to = (json.loads((each / "manifest.json").read_text())["nodes"].keys() for each in state)
    assert deferred_to == {*MODELS, EPHEMERAL}
    return deferred_to - compared


def test_a_run_that_passes_leaves_dbts_own_manifest(folder, target, tmp_path):
    assert read_state(folder) is None
    built = target({A: "success", EPHEMERAL: "skipped"})
    Artifacts(folder).keep_build(built, run="1", due=[A, EPHEMERAL, "exposure.shop.board"])
    assert sorted(each.name for each in (tmp_path / "kept/latest").iterdir()) == ["manifest.json", "run_results.json"]
    assert folder.read("manifest.json") == (built / "manifest.json").read_bytes()


def test_what_a_run_owes_counts_as_new_until_it_has_passed(folder, target, tmp_path):
    def keep(run, due, ran, **options):
        Artifacts(folder).keep_build(target(ran, **options), run=run, due=due)
        return counted_as_new(folder, tmp_path)

    assert keep("1", [A, B, C], {A: "success", B: "error"}) == {B, C}
    assert keep("1", [A, B, C], {B: "success"}, changed=[B]) == {C}
    assert statuses(folder) == {A: "success", B: "success", C: "skipped"}
    # A was built before this change of it was deployed.
    assert keep("1", [A, B, C], {C: "success"}, changed=[A, B]) == {A}
    assert keep("2", [A], {A: "success"}, changed=[A, B]) == set()
    assert statuses(folder) == {A: "success"}
    assert folder.names(".dagwright") == []


def test_a_table_counts_as_new_until_its_tests_have_passed(folder, tmp_path):
    def keep(run, ran):
        made_up_manifest(tmp_path, (A,), (B,), ("test.shop.t", [A, B]))
        results = [skipped(each) | {"status": status} for each, status in ran.items()]
        write_files(tmp_path, {"run_results.json": json.dumps(NO_RESULTS | {"results": results})})
        Artifacts(folder).keep_build(tmp_path, run=run, due=ran)
        return json.loads((write_state(read_state(folder), tmp_path).compared / "manifest.json").read_text())["nodes"]

    # B is older than this run.
    assert keep("1", {A: "success", "test.shop.t": "fail"}).keys() == {B}
    assert len(keep("1", {"test.shop.t": "pass"})) == 3


def test_freshness_is_the_next_runs_state_only_once_all_that_it_selected_is_built(folder, target):
    def kept():
        return json.loads(read_state(folder, is_own=True).get("sources.json", "{}")).get("results")

    checked = write_files(target({}), {"sources.json": '{"metadata": {}, "results": "of a command"}'})
    Artifacts(folder).keep_command(checked)
    assert (kept(), "of a command" in read_state(folder)["sources.json"]) == (None, True)
    run = {"run": "1", "due": [A, B, C], "freshness": Freshness({"metadata": {}, "results": "of the run"}, [A, B])}
    Artifacts(folder).keep_build(target({A: "success", B: "error"}), **run)
    assert kept() is None
    Artifacts(folder).keep_build(target({B: "success"}), **run)
    Artifacts(folder).keep_command(checked)
    assert kept() == "of the run"


def test_a_run_with_nothing_to_build_leaves_a_state(folder, target, tmp_path):
    (listed := target({}) / "run_results.json").unlink()
    Artifacts(folder).keep_build(listed.parent, run="1", due=[])
    assert (statuses(folder), counted_as_new(folder, tmp_path)) == ({}, set())


class Interleaved:
    """A folder whose users take their steps in a seeded order."""

    def __init__(self, folder, seed, users):
        self._folder, self._random, self._users = folder, random.Random(seed), users
        self._waiting, self._turn, self._changed = set(), None, threading.Condition()
        self._own = threading.local()

    def use(self, number, work):
        self._own.number = number
        try:
            work()
        finally:
            with self._changed:
                self._users -= 1
                self._choose()

    def _choose(self):
        if self._waiting and len(self._waiting) == self._users:
            self._turn = self._random.choice(sorted(self._waiting))
            self._changed.notify_all()

    def __getattr__(self, name):
        with self._changed:
            self._waiting.add(self._own.number)
            self._choose()
            self._changed.wait_for(lambda: self._turn == self._own.number)
            self._turn = None
            self._waiting.remove(self._own.number)
        return getattr(self._folder, name)


@pytest.mark.parametrize("seed", range(25))
def test_processes_that_end_at_once_lose_no_result(folder, target, tmp_path, seed):
    outcomes = dict.fromkeys(MODELS[:3], "success") | {MODELS[3]: "error"}
    Artifacts(folder).keep_build(target({MODELS[5]: "success"}), run="earlier", due=MODELS)
    shared = Interleaved(folder, seed, len(outcomes))
    targets = [target({name: status}) for name, status in outcomes.items()]

    def keep(number):
        shared.use(number, lambda: Artifacts(shared).keep_build(targets[number], run="1", due=MODELS[:5]))

    with ThreadPoolExecutor(len(outcomes)) as pool:
        list(pool.map(keep, range(len(outcomes))))
    assert statuses(folder) == outcomes | {MODELS[4]: "skipped"}
    assert counted_as_new(folder, tmp_path) == set(MODELS[3:5])


def test_docs_are_one_page_without_secrets_and_leave_a_builds_state_alone(folder, target, tmp_path):
    Artifacts(folder).keep_build(target({A: "error"}), run="1", due=[A])
    generated = target(dict.fromkeys(MODELS, "success"), text=f"</script> {SECRET} postgres")
    assert not Artifacts(folder).keep_command(generated)
    write_files(generated, {"index.html": INDEX, "catalog.json": '{"nodes": "listed"}'})
    kept = KeptDocs(folder.location, Artifacts(folder, [SECRET, "postgres"]).keep_command(generated))
    page = read_docs(kept).decode()
    assert page.count("</script>") == 1
    assert "\\u003c/script> *** postgres" in page
    assert 'catalog:{"nodes": "listed"}' in page
    write_files(generated, {"catalog.json": '{"nodes": "of another DAG"}'})
    assert Artifacts(folder).keep_command(generated)
    assert read_docs(kept) is None
    assert counted_as_new(folder, tmp_path) == {A}


@pytest.mark.parametrize("keep", [Artifacts.keep_command, lambda *both: Artifacts.keep_build(*both, run="1", due=[A])])
def test_results_hold_no_secret(folder, target, keep):
    variables = {"api_key": SECRET, "token": "short", "day": "monday"}
    built = target({A: "error"}, vars=variables, invocation_command=f"dbt --vars={json.dumps(variables)}")
    document = json.loads((built / "run_results.json").read_text())
    document["results"][0] |= {"message": f"no {SECRET}", "compiled_code": f"select '{SECRET}'"}
    (built / "run_results.json").write_text(json.dumps(document))
    keep(Artifacts(folder, [SECRET, "short"]), built)
    kept = folder.read("run_results.json").decode()
    assert "hunter2" not in kept
    assert "short" not in kept
    assert "monday" in kept
    assert folder.read("partial_parse.msgpack") is None


@pytest.mark.parametrize("content", [b"", b"[]", b'{"metadata": {'])
def test_a_damaged_state_is_named_and_damaged_results_are_replaced(folder, target, content):
    for name in ("manifest.json", "run_results.json"):
        folder.write(name, content)
    with pytest.raises(DbtError, match=r"kept/latest/manifest\.json is not a dbt manifest"):
        read_state(folder)
    Artifacts(folder).keep_build(target({A: "success"}), run="1", due=[A, B])
    assert statuses(folder) == {A: "success", B: "skipped"}


@pytest.mark.parametrize(
    ("location", "message"), [(" ", "is empty"), ("ftp://host/x", "not ftp://"), ("s3://me:pw@bucket/x", "no password")]
)
def test_a_location_that_cannot_serve_is_refused(tmp_path, location, message):
    with pytest.raises(ArgumentError, match=message):
        folder_at("artifacts", location, None, tmp_path)


def test_object_storage_is_reached_through_its_connection(target, tmp_path, ministack, monkeypatch):
    ministack.client("s3").create_bucket(Bucket="artifacts")
    extra = {"endpoint_url": ministack.url, "region_name": "us-east-1"}
    connection = {"conn_type": "aws", "login": "test", "password": "test", "extra": extra}
    monkeypatch.setenv("AIRFLOW_CONN_KEEPER", json.dumps(connection))
    folder = folder_at("artifacts", "s3://keeper@artifacts/manual__00:00+00:00/", None, tmp_path)
    assert read_state(folder) is None
    for name in (A, B):
        Artifacts(folder).keep_build(target({name: "success"}), run="1", due=[A, B, C])
    same = folder_at("state", "s3://artifacts/manual__00:00+00:00", "keeper", tmp_path)
    assert counted_as_new(same, tmp_path) == {C}
    Artifacts(folder).keep_build(target({C: "success"}), run="2", due=[C])
    keys = [each["Key"] for each in ministack.client("s3").list_objects_v2(Bucket="artifacts")["Contents"]]
    assert keys == ["manual__00:00+00:00/manifest.json", "manual__00:00+00:00/run_results.json"]
