import enum
import functools
import re
from pathlib import Path

import pytest

import dagwright
from dagwright.compat.sdk import TaskGroup, task
from dagwright.compat.tasks import EmptyOperator
from dagwright.dbt import DbtNodeOperator, DbtResourceType
from dagwright.language.extension import ArgumentError
from tests.dbt.support import ancestors, dbt_dag, made_up_manifest, parents, processes, write_files
from tests.versions.marks import needs_airflow


def convert_only(name, make):
    """A converter that leaves all nodes but one to `default`."""
    return lambda node, default, task_id: make(task_id, default) if node.name == name else default()


def written_for_cosmos(dag, task_group, node, **kwargs):
    return EmptyOperator(dag=dag, task_group=task_group, task_id=f"{node.name}_{node.resource_type.value}")


ForeignType = enum.Enum("ForeignType", {"SOURCE": "source"})


@pytest.mark.parametrize("key", ["source", DbtResourceType.SOURCE, DbtResourceType("source"), ForeignType.SOURCE])
@pytest.mark.parametrize("execution", [None, "per_node"])
def test_a_converted_source_gates_its_models(tricky, key, execution):
    dag = dbt_dag(project_dir=tricky, execution=execution, node_converters={key: written_for_cosmos})
    assert parents(dag, "head") == {"ids", "landed_source"}
    for builder, served in processes(dag).items():
        assert ("landed_source" in ancestors(dag, builder)) == ("head" in served)


def test_converters_written_for_cosmos_find_its_names(tmp_path):
    sources = [(f"source.shop.{name}.users", (), {"source_name": name}) for name in ("crm", "web")]
    nodes = [("model.shop.a", [each[0] for each in sources], {"meta": {"owner": "sales"}}), ("model.addon.b",)]
    settings = made_up_manifest(tmp_path, *nodes, sources=sources)

    def model(node, task_id, **kwargs):
        assert node.context_dict["file_path"] == str(node.file_path)
        return EmptyOperator(task_id=task_id, doc=f"{node.owner} {node.file_path.relative_to(tmp_path)}")

    dag = dbt_dag(**settings, node_converters={"source": written_for_cosmos, "model": model})
    assert len(parents(dag, "a")) == 2
    assert [dag.get_task(name).doc for name in "ab"] == ["sales models/a.sql", " dbt_packages/addon/models/b.sql"]


def test_a_converter_gets_only_what_it_declares(tricky):
    class Marker:
        def __call__(self, task_id, /, node, owner, queue="unused"):
            return EmptyOperator(task_id=task_id, owner=f"{owner} {node.owner['name']}")

    dag = dbt_dag(project_dir=tricky, node_converters={"exposure": functools.partial(Marker(), owner="team")})
    assert (dag.get_task("board").owner, parents(dag, "board")) == ("team finance", {"tail", "head_matches_tail"})


def test_a_taskflow_call_is_an_operator(tricky):
    def convert(task_id):
        return task(lambda: None, task_id=task_id)()

    assert "tail" in parents(dbt_dag(project_dir=tricky, node_converters={"exposure": convert}), "board")


@needs_airflow(3, 3)
def test_a_converted_model_splits_the_build_and_keeps_its_tests(tricky):
    convert = convert_only("head", lambda task_id, _: EmptyOperator(task_id=task_id))
    dag = dbt_dag(project_dir=tricky, node_converters={"model": convert})
    served = processes(dag)
    assert served["dbt_build"] == {"ids", "no_parent"}
    assert {"not_null_head_id", "unique_head_id", "middle", "side"} < served["dbt_build_2"]
    assert "head" not in served["dbt_build_2"]
    assert (parents(dag, "head"), parents(dag, "dbt_build_2")) == ({"ids"}, {"head"})
    assert parents(dag, "side") == {"not_null_head_id", "unique_head_id"}


def test_a_dropped_node_hands_its_place_on(tricky):
    dag = dbt_dag(project_dir=tricky, node_converters={"model": convert_only("middle", lambda *_: None), "seed": None})
    assert {"middle", "ids"}.isdisjoint(dag.task_ids)
    assert parents(dag, "tail") == {"head"}


@needs_airflow(3, 3)
def test_a_task_group_takes_the_nodes_place(tricky):
    def surround(task_id, default):
        with TaskGroup(task_id) as group:
            EmptyOperator(task_id="before") >> default(task_id="build") >> EmptyOperator(task_id="after")
        return group

    dag = dbt_dag(project_dir=tricky, node_converters={"model": convert_only("middle", surround)})
    assert (parents(dag, "middle.before"), parents(dag, "tail")) == ({"head"}, {"middle.after"})
    assert [served for served in processes(dag).values() if "ids" not in served] == [
        {"middle.build"},
        {"tail", "head_matches_tail"},
    ]


def test_tasks_that_a_converter_does_not_return_keep_the_order_too(tricky):
    def announce(task_id, default):
        stock = default()
        stock >> EmptyOperator(task_id="announce")
        return stock

    dag = dbt_dag(project_dir=tricky, node_converters={"model": convert_only("middle", announce)})
    assert parents(dag, "tail") == {"announce"}


def test_one_task_may_stand_for_several_nodes(tmp_path):
    sources = [("source.shop.raw.a",), ("source.shop.raw.b",)]
    settings = made_up_manifest(tmp_path, ("model.shop.m", [source[0] for source in sources]), sources=sources)

    def convert(dag):
        return dag.task_dict.get("loaded") or EmptyOperator(task_id="loaded")

    assert parents(dbt_dag(**settings, node_converters={"source": convert}), "m") == {"loaded"}


@needs_airflow(3, 3)
def test_default_takes_arguments_and_a_subclass(tricky):
    class Coloured(DbtNodeOperator):
        ui_color = "#00f"

    class Audited(DbtNodeOperator):
        def __init__(self, *, auditor, **kwargs):
            super().__init__(**kwargs)
            self.auditor = auditor

        def execute(self, context):
            return super().execute(context)

    converters = {
        "model": lambda default: default(operator_class=Coloured, retries=5),
        "snapshot": lambda default: default(operator_class=Audited, auditor="me"),
    }
    dag = dbt_dag(project_dir=tricky, node_converters=converters)
    assert (type(dag.get_task("head")), dag.get_task("head").retries) == (Coloured, 5)
    assert dag.get_task("history").auditor == "me"
    (served,) = processes(dag).values()
    assert "head" in served
    assert "history" not in served


def test_a_converter_for_tests_gets_each_test_and_nothing_else(tricky):
    seen = []

    def convert(node, default):
        seen.append(node.name)
        return default()

    dag = dbt_dag(project_dir=tricky, node_converters={"test": convert})
    assert sorted(seen) == ["head_matches_tail", "no_parent", "not_null_head_id", "only_warns", "unique_head_id"]
    assert parents(dag, "history") == {"side", "only_warns"}


@pytest.mark.parametrize(
    ("converters", "message"),
    [
        ({"sources": None}, "Did you mean 'source'"),
        ({"seed": "text"}, "a function or None"),
        ({"seed": lambda nod: None}, "needs 'nod'"),
        ({"seed": lambda: 5}, "For seed.tricky.ids: 5"),
        ({"seed": lambda node: node.nothing}, "failed on seed.tricky.ids with AttributeError"),
        ({"seed": lambda default: default(operator_class=EmptyOperator)}, "subclass of DbtNodeOperator"),
        ({"seed": lambda default: default() >> default(task_id="again")}, "called twice"),
        (dict.fromkeys(["model", "seed", "snapshot", "test", "unit_test"]), "only nodes that get no task"),
    ],
)
def test_mistakes(tricky, converters, message):
    with pytest.raises(ArgumentError, match=message):
        dbt_dag(project_dir=tricky, node_converters=converters)


@needs_airflow(3, 3)
def test_the_converters_in_the_manual_work(tricky):
    manual = (Path(__file__).parents[2] / "docs/dbt.md").read_text()
    (code,) = [block for block in re.findall(r"(?s)```python\n(.*?)```", manual) if "def refresh_dashboard" in block]
    defined = {}
    exec(code, defined)
    converters = {"exposure": defined["refresh_dashboard"], "model": defined["retry_incremental_models"]}
    dag = dbt_dag(project_dir=tricky, node_converters=converters)
    assert (dag.get_task("board").endpoint, dag.get_task("head").retries) == ("refresh/board", 0)


def test_converters_in_yaml(tricky, tmp_path):
    text = f"""
d:
  tasks:
    - task_id: w
      dbt: {tricky}
      node_args: {{model: {{retry_delay: 2m}}}}
      node_converters:
        snapshot: null
        source: {__name__}.written_for_cosmos
        exposure:
          operator: airflow.providers.standard.operators.bash.BashOperator
          bash_command: refresh ${{{{ node.name }}}} ${{{{ node.type }}}}
"""
    found = {}
    dagwright.load_yaml_dags(globals_dict=found, dags_folder=str(write_files(tmp_path, {"d.yml": text})))
    dag = found["d"]
    assert dag.get_task("w.board").bash_command == "refresh board dashboard"
    assert dag.get_task("w.head").retry_delay.seconds == 120
    assert "w.landed_source" in ancestors(dag, "w.board")
    assert "w.history" not in dag.task_ids

    write_files(tmp_path, {"d.yml": text.replace("snapshot:", "snapshots:")})
    (problem,) = dagwright.check(tmp_path)
    assert (problem.line, "Did you mean 'snapshot'" in problem.message) == (8, True)
