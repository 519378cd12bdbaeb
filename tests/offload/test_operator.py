"""Which tasks take the fast path, judged by the DAG as Airflow stores it."""

import copy
import json
from datetime import date, timedelta
from types import SimpleNamespace
from unittest import mock

import pytest
from airflow.listeners import hookimpl
from airflow.sdk import DAG, Asset, Param, TaskGroup, task_group
from airflow.sdk.definitions.mappedoperator import MappedOperator
from airflow.sdk.listener import get_listener_manager
from airflow.serialization.serialized_objects import DagSerialization

from dagwright import check, load_yaml_dags
from dagwright.compat import trigger_dags
from dagwright.compat.patches import MAPPED_TASKS, TRIGGER_DAGS
from dagwright.compat.version import AIRFLOW
from dagwright.language.extension import ArgumentError
from dagwright.offload import OffloadOperator
from dagwright.offload.trigger import OffloadTrigger
from dagwright.offload.trigger_messages import JobOrder, decode_message
from tests.offload.noise import noise


def callback(*_):
    pass


def offload(mapped=False, task_id="task", **arguments):
    if mapped:
        return OffloadOperator.partial(task_id=task_id, job="score", **arguments).expand(group=["a", "b"])
    return OffloadOperator(task_id=task_id, job="score", **arguments)


def stored_order(dag, task_id="task"):
    """None if the task starts on a worker."""
    task = DagSerialization.from_dict(DagSerialization.to_dict(dag)).get_task(task_id)
    assert dag.get_task(task_id).inlets[-1].name == "dagwright_offload"
    return (
        decode_message(JobOrder, task.start_trigger_args.trigger_kwargs["__var"]["order"])
        if task.start_from_trigger
        else None
    )


def path(dag, task_id="task"):
    order = stored_order(dag, task_id)
    return "starts on a worker" if order is None else "no worker" if order.ends_task else "ends on a worker"


CASES = {
    "no worker": [
        {},
        {"data": {"day": "{{ macros.ds_add(ds, 1) }}", "who": ["{{ dag_run.conf.who }}", None, 1.5]}},
        {"data": [f"s3://landing/orders/part-{number}.csv" for number in range(5000)]},
        {"data": {"max_tokens": "100", "key_column": "id"}},
        {"retries": 2, "on_failure_callback": callback, "execution_timeout": timedelta(minutes=1)},
        {"inlets": [Asset("orders")], "timeout": "5m"},
    ],
    "ends on a worker": [{"outlets": [Asset("scores")]}, {"on_success_callback": callback}, {"post_execute": callback}],
    "starts on a worker": [
        {"pool": "scarce"},
        {"max_active_tis_per_dag": 1},
        {"max_active_tis_per_dagrun": 1},
        {"on_execute_callback": callback},
        {"pre_execute": callback},
        {"python_callable": callback},
        {"multiple_outputs": True},
        {"map_index_template": "{{ task.group }}"},
        {"params": {"own": Param(1, type="integer")}},
        {"render_template_as_native_obj": True},
        {"data": "{{ ti.xcom_pull('other') }}"},
        {"data": "{{ var.value.token }}"},
        {"data": "{{ dag_run.conf.who }} {{ dag_run.run_type }}"},
        {"data": "{{ ds | no_such_filter }}"},
        {"data": {"day": date(2026, 3, 1)}},
        {"data": {"ratio": float("nan")}},
        {"data": {"\udc80": 1}},
        {"data": {"password": "hunter22"}},
        {"data": '{"db_pass": "hunter22"}'},
        {"data": noise(50_000)},
    ],
}


@pytest.mark.parametrize("mapped", [False, True])
@pytest.mark.parametrize(("expected", "arguments"), [(name, case) for name, cases in CASES.items() for case in cases])
def test_a_tasks_arguments_choose_its_path(expected, arguments, mapped):
    with DAG("dag") as dag:
        offload(mapped, **arguments)
    assert path(dag) == expected


@pytest.mark.parametrize(
    "arguments",
    [
        {"user_defined_macros": {"ds": "mine"}},
        {"render_template_as_native_obj": True},
        {"jinja_environment_kwargs": {"keep_trailing_newline": True}},
        {"params": {"steps": [{"second": 1, "first": 2}]}},
    ],
)
def test_a_dags_own_templating_needs_a_worker(arguments):
    with DAG("dag", **arguments) as dag:
        offload(data="{{ params }}")
    assert path(dag) == "starts on a worker"


@pytest.mark.parametrize("mapped", [False, True])
def test_the_choice_follows_later_changes_and_survives_a_copy(mapped):
    with DAG("dag") as dag:
        task = offload(mapped)
    assert path(copy.deepcopy(dag)) == "no worker"
    task.pool = "set_by_a_cluster_policy"
    assert path(dag) == "starts on a worker"


def test_a_result_that_is_mapped_over_ends_on_a_worker():
    with DAG("dag") as dag:
        OffloadOperator.partial(task_id="each", job="score").expand(data=offload().output)
        task_group(group_id="group")(lambda value: offload()).expand(value=offload(task_id="for_group").output)
        offload(task_id="before") >> dag.get_task("each")
    assert [path(dag, each) for each in ("task", "for_group")] == ["ends on a worker"] * 2
    assert [path(dag, each) for each in ("each", "before")] == ["no worker"] * 2


def test_other_forms_of_mapping_and_subclasses_start_on_a_worker():
    class Custom(OffloadOperator):
        pass

    with DAG("dag") as dag:
        OffloadOperator.partial(task_id="rows").expand_kwargs([{"job": "score"}])
        OffloadOperator.partial(task_id="timeouts", job="score").expand(timeout=[1, 2])
        task_group(group_id="group")(lambda value: offload(data=value)).expand(value=[1])
        Custom(task_id="custom", job="score")
    assert {path(dag, task_id) for task_id in dag.task_ids} == {"starts on a worker"}


@pytest.mark.parametrize("mapped", [False, True])
def test_a_subclass_has_the_link_to_its_job(mapped):
    class Custom(OffloadOperator):
        pass

    with DAG("dag") as dag:
        Custom.partial(task_id="task").expand(job=["score"]) if mapped else Custom(task_id="task", job="score")
    task = DagSerialization.from_dict(DagSerialization.to_dict(dag)).get_task("task")
    assert [link.name for link in task.operator_extra_links] == ["Offloaded job"]


@pytest.mark.parametrize("inlets", [None, [Asset("orders")]])
def test_without_their_patch_mapped_tasks_start_on_a_worker_and_name_the_ledger(monkeypatch, inlets):
    monkeypatch.setattr(MAPPED_TASKS, "problem", "It has moved.")
    with DAG("dag") as dag:
        task = offload(mapped=True, inlets=inlets)
    assert (type(task), path(dag)) == (MappedOperator, "starts on a worker")
    assert [each.name for each in task.inlets] == [*(each.name for each in inlets or ()), "dagwright_offload"]


@pytest.mark.skipif(AIRFLOW < (3, 4), reason="Loops came with Airflow 3.4")
def test_a_task_in_a_loop_and_a_reader_of_its_results_start_on_a_worker():
    with DAG("dag") as dag:
        task_group(group_id="loop")(lambda: offload(task_id="step")).loop(max_iterations=2)
        offload(data={"all": dag.get_task("loop.step").output})
    assert {path(dag, "loop.step"), path(dag)} == {"starts on a worker"}


def test_a_large_dag_stays_out_of_the_triggerer_only_without_its_patch(monkeypatch):
    with DAG("dag") as dag:
        for number in range(201):
            offload(task_id=f"task{number}")
    assert path(dag, "task0") == "no worker"
    monkeypatch.setattr(TRIGGER_DAGS, "problem", "It has moved.")
    assert path(dag, "task0") == "starts on a worker"


@pytest.mark.newest
def test_triggers_share_one_decoded_dag_and_each_gets_none_of_its_other_tasks():
    def create(_, trigger, dag_bag):
        model = dag_bag.get_serialized_dag_model_for_run(SimpleNamespace(id=1), session=None)
        decoded.append(model.dag)
        return SimpleNamespace(dag_data=model.data, ti=SimpleNamespace(task_id="group.task"))

    with DAG("dag", params={"size": Param(3, type="integer")}, schedule="@daily") as dag:
        first = offload(task_id="first")
        with TaskGroup("group"):
            OffloadOperator.partial(task_id="task", job="score").expand(data=first.output)
    decoded, stored, bags = [], DagSerialization.to_dict(dag), [mock.Mock(), mock.Mock()]
    for bag in bags:
        bag.get_serialized_dag_model_for_run.return_value = mock.Mock(id="id", dag_hash="hash", data=stored)
    trigger = SimpleNamespace(classpath=OffloadTrigger("").serialize()[0])
    workloads = [trigger_dags._create_workload(create, None, trigger, bag) for bag in bags * 2]

    assert ([bag.get_serialized_dag_model_for_run.call_count for bag in bags], len(set(decoded))) == ([1, 1], 1)
    bare = DagSerialization.from_dict(workloads[0].dag_data)
    assert (bare.task_ids, bare.params["size"], bare.timetable.summary) == (["group.task"], 3, "0 0 * * *")
    assert stored == DagSerialization.to_dict(dag)


def test_default_args_reach_a_mapped_task():
    with DAG("dag", default_args={"queue_url": "sqlite:///q.db#other", "timeout": 60}) as dag:
        task = offload(mapped=True)
    assert stored_order(dag).plan["fixed"]["queue_url"] == "sqlite:///q.db#other"
    assert task.start_trigger_args.timeout == timedelta(minutes=1)


def test_listeners_and_the_setting_turn_the_fast_path_off(monkeypatch):
    class Listener:
        @hookimpl
        def on_task_instance_success(self):
            pass

    with DAG("dag") as dag:
        offload()
    monkeypatch.setenv("AIRFLOW__DAGWRIGHT__FAST_PATH", "off")
    assert path(dag) == "starts on a worker"
    monkeypatch.delenv("AIRFLOW__DAGWRIGHT__FAST_PATH")
    listener = Listener()
    get_listener_manager().add_listener(listener)
    try:
        assert path(dag) == "starts on a worker"
        monkeypatch.setenv("AIRFLOW__DAGWRIGHT__FAST_PATH", "ignore_listeners")
        assert path(dag) == "no worker"
    finally:
        get_listener_manager().pm.unregister(listener)


def test_the_stored_dag_is_the_same_at_every_parse():
    def parse():
        with DAG("dag") as dag:
            offload(mapped=True, data={"day": offload(task_id="first").output})
        return json.dumps(DagSerialization.to_dict(dag), sort_keys=True)

    assert parse() == parse()


@pytest.mark.parametrize(
    ("arguments", "key"),
    [
        ({}, "job"),
        ({"job": "two words"}, "job"),
        ({"job": 7}, "job"),
        ({"job": "score", "group": "é"}, "group"),
        ({"job": "score", "queue_url": "orders"}, "queue_url"),
        ({"job": "score", "timeout": None}, "timeout"),
        ({"job": "score", "timeout": 0}, "timeout"),
        ({"data": {}, "python_callable": callback}, "data"),
    ],
)
def test_a_mistake_is_found_at_parse_time(arguments, key):
    with pytest.raises(ArgumentError) as caught:
        OffloadOperator(task_id="task", **arguments)
    assert caught.value.keys == (key,)


YAML = """
orders:
  tasks:
    - {task_id: find, offload: find_orders, data: {day: "{{ ds }}"}, timeout: 5m}
    - {task_id: score, offload: score_order, expand: {data: +find}}
    - {task_id: report, offload: report, data: {found: +find}}
"""


def test_yaml_makes_the_same_tasks(tmp_path):
    (tmp_path / "orders.yml").write_text(YAML)
    dags = {}
    load_yaml_dags(globals_dict=dags, dags_folder=str(tmp_path))
    dag = dags["orders"]
    assert dag.get_task("find").timeout == timedelta(minutes=5)
    assert dag.get_task("find").downstream_task_ids == {"score", "report"}
    assert [path(dag, task_id) for task_id in ("find", "score", "report")] == [
        "ends on a worker",
        "no worker",
        "no worker",
    ]


@pytest.mark.parametrize(("old", "new", "line"), [("find_orders", "find orders", 4), ("score_order", "score order", 5)])
def test_a_mistake_in_yaml_is_shown_at_its_line(tmp_path, old, new, line):
    (tmp_path / "orders.yml").write_text(YAML.replace(old, new))
    assert [(problem.line, "without spaces" in problem.message) for problem in check(tmp_path)] == [(line, True)]
