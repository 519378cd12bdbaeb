"""Which tasks a project gets, in which order, and which dbt processes serve them."""

import random
import warnings
from datetime import timedelta
from graphlib import TopologicalSorter

import pytest

import dagwright
from dagwright.compat.sdk import DAG, Asset, TaskGroup, task, task_group
from dagwright.compat.serialization import check_cycle, serialize
from dagwright.dbt import DbtDag, DbtResourceType, DbtTaskGroup
from dagwright.language.extension import ArgumentError
from tests.dbt.support import ancestors, assert_served, dbt_dag, made_up_manifest, parents, processes
from tests.versions.marks import needs_airflow

BUILT = {"ids", "head", "middle", "tail", "side", "report_v1", "report_v2", "history"}
DETACHED_TESTS = {"no_parent", "head_matches_tail"}
TESTS = DETACHED_TESTS | {"not_null_head_id", "unique_head_id", "only_warns", "middle_keeps_ids"}


def work(dag, task_id):
    task = dag.get_task(task_id)
    return {node.name for node in task.plan.work[task_id]}


@needs_airflow(3, 3)
def test_by_default_one_process_serves_a_task_for_each_node(tricky):
    with DAG("d") as dag:
        DbtTaskGroup("w", project_dir=tricky)
    assert processes(dag) == {"w.dbt_build": {f"w.{name}" for name in BUILT | DETACHED_TESTS}}
    assert len(dag.tasks) == len(BUILT | DETACHED_TESTS) + 1
    assert work(dag, "w.head") == {"head", "not_null_head_id", "unique_head_id"}
    assert work(dag, "w.middle") == {"middle", "middle_keeps_ids"}
    assert parents(dag, "w.side") == {"w.head"}
    assert parents(dag, "w.head_matches_tail") == {"w.head", "w.tail"}


@needs_airflow(3, 3)
@pytest.mark.parametrize(
    ("execution", "is_run", "has_fields"), [("build", True, False), ("build", False, True), ("per_node", True, True)]
)
def test_only_a_running_task_that_takes_a_report_holds_its_fields_back(tricky, execution, is_run, has_fields):
    node = dbt_dag(project_dir=tricky, execution=execution, vars={"day": "{{ ds }}"}).get_task("head")
    node = node.prepare_for_execution() if is_run else node
    node.render_template_fields({"ds": "2026-03-01"})
    assert (node.vars, bool(node.template_fields)) == ({"day": "2026-03-01"}, has_fields)


def test_a_dbt_dag_belongs_to_the_file_that_makes_it(tricky):
    dag = DbtDag("d", project_dir=tricky, tags=["dbt"])
    assert (dag.fileloc, set(dag.tags), "head" in dag.task_ids) == (__file__, {"dbt"}, True)


def test_tests_after_each_block_the_children_and_a_unit_test_its_model(tricky):
    dag = dbt_dag(project_dir=tricky, tests="after_each")
    assert_served(dag, {"dbt_build": BUILT | TESTS})
    assert parents(dag, "side") == {"not_null_head_id", "unique_head_id"}
    assert "middle_keeps_ids" in parents(dag, "middle")
    assert "head" in parents(dag, "middle_keeps_ids")


@needs_airflow(3, 3)
def test_tests_after_all_block_nothing_and_have_their_own_process(tricky):
    dag = dbt_dag(project_dir=tricky, tests="after_all")
    assert processes(dag) == {"dbt_build": BUILT, "dbt_build_2": TESTS}
    assert all(ancestors(dag, test) >= BUILT for test in [*TESTS, "dbt_build_2"])


def test_tests_none(tricky):
    dag = dbt_dag(project_dir=tricky, tests="none")
    assert_served(dag, {"dbt_build": BUILT})
    assert work(dag, "head") == {"head"}


def test_hooks_get_tasks_only_when_there_are_several_processes(tricky):
    dag = dbt_dag(project_dir=tricky, execution="per_node")
    assert processes(dag) == {}
    assert [task.task_id for task in dag.roots] == ["on_run_start"]
    assert "on_run_start" not in dbt_dag(project_dir=tricky, execution="per_node", hooks="every_process").task_ids


def test_end_hooks_do_not_hide_a_failure(tmp_path):
    hook = ("operation.shop.shop-on-run-end-0", (), {"raw_code": "vacuum"})
    dag = dbt_dag(**made_up_manifest(tmp_path, ("model.shop.a",), ("model.shop.b",), hook), execution="per_node")
    assert dag.get_task("on_run_end").trigger_rule == "all_done"
    assert [(task.trigger_rule, task.upstream_task_ids) for task in dag.leaves] == [
        ("none_failed", {"a", "b", "on_run_end"})
    ]


def test_a_test_with_two_parents_blocks_only_what_descends_from_both(tmp_path):
    nodes = [
        ("model.shop.a",),
        ("model.shop.b",),
        ("test.shop.a_matches_b", ["model.shop.a", "model.shop.b"]),
        ("model.shop.from_a", ["model.shop.a"]),
        ("model.shop.from_both", ["model.shop.from_a", "model.shop.b"]),
        ("model.shop.later", ["model.shop.from_both"]),
    ]
    dag = dbt_dag(**made_up_manifest(tmp_path, *nodes))
    assert dag.get_task("a_matches_b").downstream_task_ids == {"from_both"}


@pytest.mark.parametrize(
    ("sources", "expected"),
    [(None, {"is_filled"}), ("checked", {"fresh", "tested"}), ("all", {"fresh", "tested", "plain"})],
)
def test_sources(tmp_path, sources, expected):
    fresh = {"source_name": "raw", "freshness": {"error_after": {"count": 1, "period": "day"}}}
    listed = [("source.shop.raw.fresh", (), fresh), ("source.shop.raw.tested",), ("source.shop.raw.plain",)]
    nodes = [("test.shop.is_filled", [listed[1][0]]), ("model.shop.a", [source[0] for source in listed])]
    dag = dbt_dag(**made_up_manifest(tmp_path, *nodes, sources=listed), sources=sources)
    assert parents(dag, "a") == expected
    assert_served(dag, {"dbt_build": expected | {"a"}})


def test_a_resource_type_that_dbt_adds_later_gets_a_task_in_its_place(tmp_path):
    index = ("vector_index.shop.search", ["model.shop.a"])
    settings = made_up_manifest(tmp_path, ("model.shop.a",), ("model.shop.b", [index[0]]), vector_indexes=[index])
    dag = dbt_dag(**settings, node_args={"vector_index": {"retries": 7}})
    assert (parents(dag, "search"), parents(dag, "b"), dag.get_task("search").retries) == ({"a"}, {"search"}, 7)
    assert dag.get_task("search").node.resource_type is DbtResourceType("vector_index")


@needs_airflow(3, 3)
def test_names_that_clash_leave_the_models_ids_alone(tmp_path):
    sources = [(f"source.shop.{name}.orders", (), {"source_name": name}) for name in ("web", "till")]
    nodes = [
        *(("model.shop.orders",), ("model.addon.orders",), ("test.shop.orders",), ("model.shop.dbt_build",)),
        ("model.shop.x", (), {"name": "my model.v1"}),
        ("test.shop.y", (), {"name": "accepted_values_" * 30}),
    ]
    dag = dbt_dag(**made_up_manifest(tmp_path, *nodes, sources=sources), sources="all")
    assert dag.get_task("orders").node.unique_id == "model.shop.orders"
    assert {"addon_orders", "test_orders", "web_orders", "till_orders", "my_model_v1"} < processes(dag)["dbt_build_"]
    assert max(map(len, dag.task_ids)) == 120


def test_groups_by_folder(tmp_path):
    def model(unique_id, path, *before):
        return unique_id, before, {"original_file_path": path}

    nodes = [
        model("model.shop.a", "models/staging/web shop/a.sql"),
        model("model.shop.marts", "models/marts.sql", "model.shop.a"),
        model("model.shop.b", "models/marts/b.sql", "model.shop.marts"),
        model("model.addon.c", "models/c.sql"),
        model("test.shop.a_is_fine", "tests/a_is_fine.sql", "model.shop.a"),
    ]
    dag = dbt_dag(**made_up_manifest(tmp_path, *nodes), group_by_folder=True, tests="after_each")
    staging = {"staging.web_shop.a", "staging.web_shop.a_is_fine"}
    assert_served(dag, {"dbt_build": staging | {"marts", "marts_.b", "addon.c"}})
    assert ancestors(dag, "marts_.b") == staging | {"marts"}


@pytest.mark.parametrize("seed", range(20))
def test_groups_by_folder_form_no_cycle_and_tasks_keep_their_ids(tmp_path, seed):
    rng, nodes, ids = random.Random(seed), [], set()
    is_layered = seed < 4
    folders = [rng.choice(["a", "b", "b/x", "b/y", "c", *[""] * (not is_layered)]) for _ in range(14)]
    for number, folder in enumerate(sorted(folders) if is_layered else folders):
        before = [node[0] for node in rng.sample(nodes, min(number, 2))]
        nodes.append((f"model.shop.m{number}", before, {"original_file_path": f"models/{folder}/m{number}.sql"}))
        ids.add(f"w/{folder}/m{number}".replace("//", "/").replace("/", "."))
    nodes.append(("test.shop.t", [nodes[0][0]]))
    with DAG("d") as dag:
        tests = "after_all" if seed % 5 == 4 else "inline"
        DbtTaskGroup("w", **made_up_manifest(tmp_path, *nodes), group_by_folder=True, tests=tests)

    assert ids <= set(dag.task_ids) == {task.task_id for task in dag.task_group.iter_tasks()}
    assert all(task.task_id.rpartition(".")[0] == task.task_group.group_id for task in dag.tasks) or not is_layered
    for group in dag.task_group_dict.values():
        members = {
            name: child.iter_tasks() if isinstance(child, TaskGroup) else [child]
            for name, child in group.children.items()
        }
        unit = {task.task_id: name for name, tasks in members.items() for task in tasks}
        order = TopologicalSorter()
        for task_id, name in unit.items():
            order.add(name, *{unit.get(each, name) for each in parents(dag, task_id)} - {name})
        assert set(order.static_order()) == group.children.keys()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*in a cycle")
        check_cycle(dag)
    assert serialize(dag)


def test_assets_are_known_at_parse_time(tricky):
    extra = Asset("s3://bucket/export")
    dag = dbt_dag(project_dir=tricky, node_args={"snapshot": {"outlets": [extra]}})
    assert dag.get_task("report_v2").outlets == [Asset("x-dbt://tricky/report_v2")]
    assert dag.get_task("history").outlets == [extra, Asset("x-dbt://tricky/history")]
    assert dag.get_task("no_parent").outlets == []


def test_arguments_come_from_defaults_then_node_args_then_meta(tmp_path):
    meta = {"meta": {"dagwright": {"retries": 5, "retry_delay": "2m"}}}
    nodes = [("seed.shop.s",), ("model.shop.a",), ("model.shop.b", (), {"config": meta})]
    nodes += [("test.shop.t", ["model.shop.a"], {"config": meta})]
    settings = made_up_manifest(tmp_path, *nodes)
    dag = dbt_dag({"retries": 1, "env": {"FOR": "bash"}}, **settings, node_args={"model": {"retries": 3}})
    assert [dag.get_task(name).retries for name in "sabt"] == [1, 3, 5, 5]
    assert dag.get_task("b").retry_delay == timedelta(minutes=2)
    assert dag.get_task("s").env is None


@needs_airflow(3, 3)
def test_tasks_that_only_report_are_weighed_without_walking_the_graph(tricky):
    assert dbt_dag(project_dir=tricky).get_task("head").weight_rule == "absolute"
    assert dbt_dag({"weight_rule": "upstream"}, project_dir=tricky).get_task("head").weight_rule == "upstream"


def test_a_mistake_in_meta_names_the_node(tmp_path):
    settings = made_up_manifest(tmp_path, ("model.shop.a", (), {"meta": {"dagwright": {"retrys": 5}}}))
    with pytest.raises(ArgumentError, match=r"model.shop.a \(models/a.sql\).*Did you mean 'retries'"):
        dbt_dag(**settings)


@needs_airflow(3, 3)
@pytest.mark.parametrize(
    "arguments",
    [
        {"full_refresh": True},
        {"vars": {"x": 1}},
        {"trigger_rule": "one_failed"},
        {"depends_on_past": True},
        {"pre_execute": print},
    ],
)
def test_a_node_that_cannot_be_built_ahead_of_its_task_gets_its_own_process(tricky, arguments):
    dag = dbt_dag(project_dir=tricky, node_args={"seed": arguments})
    assert processes(dag) == {"dbt_build": {"no_parent"}, "dbt_build_2": BUILT - {"ids"} | {"head_matches_tail"}}
    assert parents(dag, "dbt_build_2") == {"ids"}


def test_a_microbatch_model_that_is_always_refreshed_gets_no_event_time(tmp_path):
    config = {"config": {"incremental_strategy": "microbatch", "full_refresh": True}}
    dag = dbt_dag(**made_up_manifest(tmp_path, ("model.shop.a", (), config)))
    assert (dag.get_task("a").full_refresh, processes(dag)) == (True, {})


def test_a_mapped_group_uses_a_process_per_node(tricky):
    with DAG("d") as dag:
        task_group(group_id="g")(lambda day: DbtTaskGroup("w", project_dir=tricky)).expand(day=[1, 2])
    assert processes(dag) == {}


@pytest.mark.parametrize("key", ["vars", "env", "profile_args", "event_time"])
def test_another_tasks_output_is_waited_for(tmp_path, key):
    with DAG("d") as dag:
        output = task(lambda: "2026-03-01", task_id="make")()
        DbtTaskGroup(
            "w", **made_up_manifest(tmp_path, ("model.shop.a",)), **{key: {"start": output, "end": "{{ ds }}"}}
        )
    assert dag.get_task("make").downstream_task_ids == set(dag.task_ids) - {"make"}


def test_runs_go_one_at_a_time_unless_the_user_says_otherwise(tmp_path):
    settings = made_up_manifest(tmp_path, ("model.shop.a",))
    assert [dbt_dag(**settings, **limit).max_active_runs for limit in ({}, {"max_active_runs": 16})] == [1, 16]
    with DAG("d", max_active_runs=3) as dag:
        DbtTaskGroup("w", **settings)
    assert dag.max_active_runs == 3

    tasks = "tasks: [{task_id: w, dbt: ., manifest: manifest.json}]"
    (tmp_path / "d.yml").write_text(f"unset: {{{tasks}}}\nwritten: {{max_active_runs: 16, {tasks}}}")
    dagwright.load_yaml_dags(dags := {}, config_filepath=tmp_path / "d.yml")
    assert (dags["unset"].max_active_runs, dags["written"].max_active_runs) == (1, 16)


def test_a_stale_source_is_told_to_whoever_hears_of_warning_tests(tmp_path):
    fresh = {"source_name": "raw", "freshness": {"warn_after": {"count": 1, "period": "day"}}}
    settings = made_up_manifest(tmp_path, sources=[("source.shop.raw.a", (), fresh)]) | {"sources": "checked"}
    node_args = {"test": {"on_warning_callback": print}}
    assert dbt_dag(**settings, node_args=node_args).get_task("a").on_warning_callback is print
    node_args["source"] = {"on_warning_callback": repr}
    assert dbt_dag(**settings, node_args=node_args).get_task("a").on_warning_callback is repr


def test_env_stays_out_of_the_serialized_dag(tricky):
    with DAG("d") as dag, TaskGroup("outer"):
        DbtTaskGroup("w", project_dir=tricky, env={"DBT_ENV_SECRET_PASSWORD": "s3cret"})
        DbtTaskGroup("x", project_dir=tricky, profile_args={"type": "duckdb", "settings": {"s3_secret": "s3cret"}})
    stored = str(serialize(dag))
    assert "outer.w.head" in stored
    assert "s3cret" not in stored


@pytest.mark.parametrize(
    ("settings", "key", "message"),
    [
        ({"tests": "after"}, "tests", "one of 'inline', 'after_each'"),
        ({"select": "a", "selector": "b"}, "selector", "dbt ignores"),
        ({"select": "a --full-refresh"}, "select", "is an option"),
        ({"select": "{{ params.what }}"}, "select", "cannot be a template"),
        ({"select": " "}, "select", "is empty"),
        ({"threads": 0}, "threads", "above 0"),
        ({"full_refresh": "perhaps"}, "full_refresh", "true or false"),
        ({"vars": "a: 1"}, "vars", "mapping"),
        ({"conn_id": "a", "profiles_dir": "b"}, "profiles_dir", "would be ignored"),
        ({"profile_args": {"type": "duckdb"}, "profiles_dir": "b"}, "profiles_dir", "would be ignored"),
        ({"event_time": True}, "event_time", "'auto', false, or a mapping"),
        ({"event_time": {"start": "2026-03-02", "end": "2026-03-02"}}, "event_time", "must end after its start"),
        ({"node_args": {"tests": {}}}, "node_args", "Did you mean 'test'"),
        ({"project_dir": "/nowhere"}, "project_dir", "no dbt_project.yml"),
    ],
)
def test_bad_settings(tricky, settings, key, message):
    with pytest.raises(ArgumentError, match=message) as caught:
        dbt_dag(**{"project_dir": tricky} | settings)
    assert caught.value.keys[0] == key
