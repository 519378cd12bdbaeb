"""Most node tasks are copies. Airflow's constructor is the judge of what they must be."""

from datetime import datetime, timedelta

import pytest

from dagwright.compat import task_copies
from dagwright.compat.sdk import DAG, BaseOperator, TaskGroup
from dagwright.compat.serialization import serialize
from dagwright.compat.version import AIRFLOW
from dagwright.dbt import DbtTaskGroup
from dagwright.dbt.tasks.layout import Layout
from tests.dbt.support import made_up_manifest


def make_dag(folder, **keys):
    models = [
        (f"model.shop.m{n}", [f"model.shop.m{n // 2}"][:n], {"original_file_path": f"models/{n % 2}x/m.sql"})
        for n in range(12)
    ]
    tests = [(f"test.shop.t{n}", [f"model.shop.m{n}"]) for n in range(6)]
    defaults = {"retries": 2, "retry_delay": timedelta(seconds=7), "on_failure_callback": [print], "params": {"b": [1]}}
    with DAG("d", schedule=None, start_date=datetime(2020, 1, 1), default_args=defaults, params={"a": 1}) as dag:
        first = BaseOperator(task_id="first")
        arguments = {"model": {"executor_config": {"size": 1}, "resources": {"cpus": 2}, "params": {"c": 3}}}
        DbtTaskGroup(
            "w", vars={"day": first.output}, node_args=arguments, **made_up_manifest(folder, *models, *tests), **keys
        )
    return dag


@pytest.mark.parametrize("keys", [{}, {"tests": "after_each", "group_by_folder": True}, {"only": "{{ params.a }}"}])
def test_copies_are_stored_like_constructed_tasks(tmp_path, monkeypatch, keys):
    constructed, construct = [], Layout._construct
    monkeypatch.setattr(Layout, "_construct", lambda *given: constructed.append(given) or construct(*given))
    copied = make_dag(tmp_path, **keys)
    assert len(constructed) <= (8 if keys.get("group_by_folder") else 2)
    monkeypatch.setattr(task_copies, "_LONGEST_ID", 0)
    expected = make_dag(tmp_path, **keys)
    assert serialize(copied) == serialize(expected)
    for task in copied.tasks:
        twin = expected.get_task(task.task_id)
        assert vars(task).keys() == vars(twin).keys()
        assert (task.upstream_task_ids, task.task_group.group_id) == (twin.upstream_task_ids, twin.task_group.group_id)


def test_changing_one_task_changes_no_other(tmp_path):
    *others, changed, last = (task for task in make_dag(tmp_path).tasks if hasattr(task, "node"))
    changed.params["a"] = 2
    changed.params["b"].append(2)
    changed.inlets.append("input")
    changed.resources.cpus = None
    for task in (*others, last):
        assert (task.params["a"], task.params["b"], task.inlets, len(task.outlets)) == (1, [1], [], 1)
        assert task.resources.cpus.qty == 2


class Numbered(BaseOperator):
    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.number = len(self.dag.task_dict)


def alike(operator_class, group):
    return task_copies.AlikeTasks(lambda name: operator_class(task_id=name, dag=group.dag, task_group=group), group)


def test_tasks_that_differ_in_more_than_their_ids_are_all_constructed():
    tasks = alike(Numbered, DAG("d", schedule=None).task_group)
    assert [tasks.make(name).number for name in "abcd"] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("name", "complaint"),
    # Airflow 2.9 does not count the group's part of an id.
    [("a", "already been added"), ("x" * (249 if AIRFLOW >= (2, 10) else 251), "250 characters")],
)
def test_an_id_is_refused_as_airflow_would(name, complaint):
    tasks = alike(BaseOperator, TaskGroup("group", dag=DAG("d", schedule=None)))
    for each in "abc":
        tasks.make(each)
    with pytest.raises(Exception, match=complaint):
        tasks.make(name)


def test_every_task_joins_an_open_block_of_setup_and_teardown():
    with DAG("d", schedule=None) as dag:
        tasks = alike(BaseOperator, dag.task_group)
        with BaseOperator(task_id="down").as_teardown(setups=BaseOperator(task_id="up")):
            made = [tasks.make(name) for name in "abcd"]
    assert all(task.upstream_task_ids == {"up"} for task in made)
