"""The keys for everyday work, as far as no dbt has to run: which tasks they make, and what is refused."""

import json
import random
from datetime import timedelta
from unittest import mock

import pytest
import yaml

import dagwright
from dagwright.compat.sdk import DAG, task
from dagwright.compat.serialization import serialize
from dagwright.dbt import DbtTaskGroup
from dagwright.dbt.flags import flags_for, read_command, read_flags
from dagwright.dbt.graph_store import GraphRequest
from dagwright.dbt.narrowing import Narrowing
from dagwright.dbt.project import Project, Selection
from dagwright.dbt.run.results import FailureWithoutTask, NodeResult
from dagwright.dbt.run.runner import Choice, Update
from dagwright.dbt.settings import as_mapping, as_only
from dagwright.dbt.summary import RunSummary
from dagwright.language.extension import ArgumentError
from tests.dbt.support import BUILDER, ancestors, dbt_dag, made_up_manifest, parents, write_files, write_project
from tests.versions.marks import needs_airflow

CHAIN = [("model.shop.a",), ("model.shop.b", ["model.shop.a"]), ("test.shop.t", ["model.shop.b"])]
EVERYTHING = "--select package:*"


@pytest.fixture
def chain(tmp_path):
    return made_up_manifest(tmp_path, *CHAIN)


@pytest.mark.parametrize(
    ("rendered", "words"),
    [
        (["--fail-fast", "", "None", " --empty\n"], ["--fail-fast", "--empty"]),
        ("--sample '3 days' -x", ["--sample", "3 days", "-x"]),
        (["--sample 3d"], ["--sample", "3d"]),
        (["--sample=3 days"], ["--sample=3 days"]),
        (["--warn-error-options", '{"error": "all"}'], ["--warn-error-options", '{"error": "all"}']),
        (["--args", {"role": "bi"}], ["--args", '{"role": "bi"}']),
        (["--args", "[1, 2]"], ["--args", "[1, 2]"]),
        ("['--empty', '--no-partial-parse']", ["--empty", "--no-partial-parse"]),
        (None, []),
    ],
)
def test_flags_are_read_as_people_write_them(rendered, words):
    assert read_flags(rendered) == words


@pytest.mark.parametrize(
    ("flag", "advice"),
    [
        ("--select=a", "Use the key 'select'"),
        ("--exclude-resource-type test", "Use the key 'exclude'"),
        ("--no-defer", "Use the key 'defer'"),
        ("--vars={a: 1}", "Use the key 'vars'"),
        ("-f", "Use the key 'full_refresh'"),
        ("-tprod", "long form"),
        ("-xf", "long form"),
        ("--no-write-json", "Use the key 'artifacts'"),
        ("--log-level=error", "reads the results in dbt's log"),
        ("--quiet", "reads the results in dbt's log"),
        ("--help", "would do no work"),
        ("orders", "is none"),
    ],
)
def test_a_flag_that_we_set_or_that_changes_the_graph_is_refused(chain, flag, advice):
    with pytest.raises(ArgumentError, match=advice) as caught:
        dbt_dag(**chain, flags=[flag, "{{ params.more }}"])
    assert caught.value.keys == ("flags",)


def test_each_of_dbts_commands_gets_only_the_flags_that_it_has():
    flags = ["--sample", "3 days", "--fail-fast", "--no-empty", "--store-failures"]
    assert flags_for("build", flags) == flags
    assert flags_for("test", flags) == ["--fail-fast", "--store-failures"]
    assert flags_for("source freshness", flags) == ["--fail-fast"]


@pytest.mark.parametrize("written", [["docs", "generate"], "docs generate", ["docs generate"], "dbt docs generate"])
def test_a_command_is_read_as_people_write_it(written):
    assert read_command(written) == ["docs", "generate"]


def test_only_takes_what_a_param_can_hold():
    assert [as_only(each) for each in (None, "None", " ", "[]", [])] == [[]] * 5
    assert [as_only(each) for each in ("a+ b", "['a+', 'b']", ["a+", "b"], "a+\nb")] == [["a+", "b"]] * 4
    for text, message in (("a, b", "loose comma"), ("a --full-refresh", "takes selectors")):
        with pytest.raises(ArgumentError, match=message):
            as_only(text)


@pytest.mark.parametrize(
    ("settings", "key", "message"),
    [
        ({"defer": True}, "defer", "needs 'state'"),
        ({"state": "x", "defer": "perhaps"}, "defer", "true or false"),
        ({"state": "ftp://host/x"}, "state", "must be a folder"),
        ({"state": "x", "state_conn_id": "aws"}, "state_conn_id", "object storage"),
        ({"select": "state:modified+"}, "select", "in 'state'"),
        ({"select": "source_status:fresher+"}, "select", "in 'state'"),
        ({"command": "run", "manifest": None, "select": "source_status:fresher+"}, "command", "cannot select by"),
        ({"indirect_selection": "keen"}, "indirect_selection", "'cautious'"),
        ({"queue_url": "sqlite:///q#a"}, "queue_url", "needs 'worker'"),
        ({"worker": "shop", "conn_id": "db"}, "conn_id", "its own profile"),
        ({"execution": "single", "node_args": {"model": {"retries": 1}}}, "node_args", "'build_args'"),
        ({"command": ["ls"], "manifest": None, "only": "a"}, "only", "would be ignored"),
        ({"command": "docs serve", "manifest": None}, "command", "waits for a person"),
        ({"command": [], "manifest": None}, "command", "must begin with"),
        ({"command": ["run", "--target=prod"], "manifest": None}, "command", "Use the key 'target'"),
        ({"command": ["run"], "manifest": None}, "project_dir", "no dbt_project.yml"),
        pytest.param({"worker": "my shop"}, "worker", "only letters", marks=needs_airflow(3, 3)),
        pytest.param({"worker": "a", "queue_url": "q"}, "queue_url", "not a queue URL", marks=needs_airflow(3, 3)),
        pytest.param(
            {"worker": "a", "queue_timeout": timedelta()}, "queue_timeout", "above 0", marks=needs_airflow(3, 3)
        ),
    ],
)
def test_bad_settings(chain, settings, key, message):
    with pytest.raises(ArgumentError, match=message) as caught:
        dbt_dag(**chain | settings)
    assert caught.value.keys[0] == key


@pytest.mark.parametrize(
    ("selection", "widest"),
    [
        (Selection(("state:modified+",)), EVERYTHING),
        (Selection(("tag:a,1+state:new", "b")), "--select tag:a b"),
        (Selection(("a", "result:error+"), ("tag:slow", "state:old,b")), f"{EVERYTHING} --exclude tag:slow"),
        (Selection(("source_status:fresher+,tag:a",)), "--select tag:a"),
        (Selection(exclude=("state:unmodified",)), EVERYTHING),
        (Selection(("tag:state", "real_estate:x")), "--select tag:state real_estate:x"),
        (Selection(selector="changed"), EVERYTHING),
        (Selection(selector="built_on_changed"), EVERYTHING),
        (Selection(selector="daily"), "--selector=daily"),
        (Selection(), ""),
    ],
)
def test_whatever_a_state_selector_may_select_gets_a_task(tmp_path, selection, widest):
    definitions = {
        "changed": {"method": "state", "value": "modified"},
        "built_on_changed": {"union": [{"method": "selector", "value": "changed"}]},
        "daily": "tag:daily",
    }
    selectors = [{"name": name, "definition": definition} for name, definition in definitions.items()]
    write_files(tmp_path, {"selectors.yml": yaml.safe_dump({"selectors": selectors})})
    assert " ".join(Project(tmp_path, selection).widest_selection.arguments()) == widest


def test_single_and_command_are_one_task(chain, tmp_path):
    with DAG("d") as dag:
        single = DbtTaskGroup("w", **chain, execution="single", only="a", build_args={"retries": 4})
        DbtTaskGroup("x", **chain, execution="single", tests="none", assets="none")
        DbtTaskGroup("docs", project_dir=write_project(tmp_path / "shop", {}), command="docs generate")
    assert dag.task_ids == ["w.dbt_build", "x.dbt_build", "docs.dbt_command"]
    first, second, _ = dag.tasks
    assert (single.task_for("test.shop.t"), first.retries, first.dbt_group) == (first, 4, "w")
    assert ([each.uri for each in first.outlets], second.outlets) == (["x-dbt://shop/a", "x-dbt://shop/b"], [])
    assert [node.name for node in second.plan.work[second.task_id]] == ["a", "b"]
    assert serialize(dag)


def test_a_single_task_that_times_out_has_stored_its_nodes(chain, monkeypatch):
    class Timeout(BaseException):
        """As Airflow's."""

    def run_nodes(*_, **__):
        yield from ([NodeResult(unique_id, "success")] for unique_id in ("model.shop.a", "model.shop.b"))
        raise Timeout

    (single,) = dbt_dag(**chain, execution="single").tasks
    monkeypatch.setattr(type(single), "prepare", lambda *_: {})
    monkeypatch.setattr(type(single), "run_nodes", run_nodes)
    with pytest.raises(Timeout):
        single.execute({"ti": (instance := mock.Mock())})
    stored = RunSummary.load(instance.xcom_push.call_args.kwargs["value"])
    assert [node.unique_id for node in stored.nodes] == ["model.shop.a", "model.shop.b"]


def test_artifacts_that_cannot_be_kept_are_a_failure_that_no_retry_passes_over(chain, monkeypatch):
    dag = dbt_dag(**chain, execution="single", artifacts=chain["manifest"] / "below_a_file")
    (single,), files = dag.tasks, {"manifest.json": chain["manifest"].read_text()}
    requests = single.dbt({"ti": mock.Mock()})
    monkeypatch.setattr(requests, "_updates", lambda _: [Update(files=files)])
    with pytest.raises(FailureWithoutTask, match=r"artifacts could not be kept.*below_a_file"):
        list(requests.run_nodes(Narrowing(single.plan, dag)))


def test_single_refuses_a_node_that_needs_its_own_process(tmp_path):
    node = ("model.shop.a", (), {"meta": {"dagwright": {"full_refresh": True}}})
    with pytest.raises(ArgumentError, match=r"model.shop.a needs a dbt process of its own for meta.dagwright.full_"):
        dbt_dag(**made_up_manifest(tmp_path, node), execution="single")


def test_task_for(tmp_path):
    nodes = [*CHAIN, ("seed.shop.s",), ("model.shop.folded", (), {"config": {"materialized": "ephemeral"}})]
    converters = {"seed": lambda task_id: task(lambda: 1, task_id=f"load_{task_id}")().operator}
    dag = dbt_dag(**made_up_manifest(tmp_path, *nodes), node_converters=converters)
    assert [dag.task_for(each).task_id for each in ("model.shop.a", "test.shop.t", "seed.shop.s")] == [
        *("a", "b", "load_s")
    ]
    assert sorted(node.name for node in dag.dbt_nodes.values()) == ["a", "b", "s", "t"]
    for unique_id, message in (("b", "Did you mean 'model.shop.b'"), ("model.shop.folded", "has no task")):
        with pytest.raises(LookupError, match=message):
            dag.task_for(unique_id)


def test_a_narrowed_group_has_one_first_and_one_last_task(chain):
    dag = dbt_dag(**chain, only="{{ params.models }}")
    assert ([each.task_id for each in dag.roots], [each.task_id for each in dag.leaves]) == (["dbt_select"], ["done"])
    assert {each.trigger_rule for each in dag.tasks if each.task_id != "dbt_select"} == {"none_failed"}
    assert parents(dag, "done") == {"b", *BUILDER}
    assert serialize(dag)


@pytest.mark.parametrize("seed", range(10))
def test_tasks_that_are_skipped_at_once_keep_nothing_in_order(tmp_path, seed):
    rng, nodes = random.Random(seed), []
    for number in range(20):
        nodes.append((f"model.shop.m{number}", [node[0] for node in rng.sample(nodes, min(number, rng.randint(0, 2)))]))
    dag = dbt_dag(**made_up_manifest(tmp_path, *nodes), only="{{ params.x }}", execution="per_node")
    models = {f"m{number}" for number in range(20)}
    selected = set(rng.sample(sorted(models), 5))
    narrowing = Narrowing(dag.get_task("m0").plan, dag, Choice([f"model.shop.{each}" for each in selected]))
    needless = narrowing.needless(dict.fromkeys(dag.task_ids), after="dbt_select")
    assert set(needless) == {each for each in models - selected if selected.isdisjoint(ancestors(dag, each))}

    # A selected task that is skipped has been skipped by someone else.
    states = dict.fromkeys(dag.task_ids) | dict.fromkeys(needless, "skipped")
    assert narrowing.cut_off(states) == set()
    other = min(selected)
    behind = dag.get_task(other).get_flat_relative_ids(upstream=False)
    assert narrowing.cut_off(states | {other: "skipped"}) == {other, *behind}


@pytest.mark.parametrize("key", ["vars", "env"])
def test_a_whole_mapping_can_be_a_tasks_output(tmp_path, key):
    meta = {"meta": {"dagwright": {key: {"B": "own"}}}}
    made_up_manifest(tmp_path, ("model.shop.a",), ("model.shop.b", (), meta))
    tasks = [
        {"task_id": "w", "dbt": ".", "manifest": "manifest.json", key: "+make", "only": "+make"},
        {"task_id": "make", "operator": "airflow.operators.bash.BashOperator", "bash_command": ":"},
    ]
    (tmp_path / "d.yml").write_text(json.dumps({"d": {"tasks": tasks}}))
    dagwright.load_yaml_dags(dags := {}, config_filepath=tmp_path / "d.yml")
    dag = dags["d"]
    assert {"w.a", "w.b", "w.dbt_select"} <= dag.get_task("make").downstream_task_ids
    assert dag.get_task("w.a").plan.only == "+make"
    layers = getattr(dag.get_task("w.b"), key)
    assert as_mapping(key, layers, [{"A": 1, "B": 2}, layers[1]]) == {"A": 1, "B": "own"}


def test_a_template_gives_a_whole_mapping_as_text():
    assert [as_mapping("vars", "{{ x }}", text) for text in ('{"a": null}', "{'a': None}")] == [{"a": None}] * 2
    for rendered in ("None", None, [{"a": 1}], "a"):
        with pytest.raises(ArgumentError, match="'vars' must be a mapping"):
            as_mapping("vars", "{{ x }}", rendered)


def test_indirect_selection_is_a_part_of_the_selection(tmp_path):
    manifest = json.loads(made_up_manifest(tmp_path, *CHAIN)["manifest"].read_text())

    def ask(request, _):
        is_empty = "--indirect-selection=empty" in request.project.selection.arguments()
        return manifest, ["model.shop.b", *["test.shop.t"] * (not is_empty)]

    with mock.patch.object(GraphRequest, "_ask_dbt", ask):
        settings = {"project_dir": write_project(tmp_path, {}), "select": "b", "tests": "after_each"}
        assert ["t" in dbt_dag(**settings, indirect_selection=each).task_ids for each in (None, "empty")] == [
            True,
            False,
        ]
