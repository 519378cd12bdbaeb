"""Groups, dependencies, outputs, mapping and components."""

import json
import random
from itertools import combinations

import pytest

from dagwright.compat.sdk import DAG, BaseOperator, TaskGroup
from dagwright.registry import TASK_KINDS, TaskKind
from tests.versions.marks import needs_airflow

FUNCTIONS = """
    from datetime import timedelta

    from dagwright.compat.sdk import BaseOperator

    class EmptyOperator(BaseOperator): ...

    def make(): ...
    def use(value=None, other=None, ds=None): ...
    def wait(length: timedelta, ti): ...

    def audit(table: str, every: timedelta = timedelta(0)):
        EmptyOperator(task_id="count", retry_delay=every) >> EmptyOperator(task_id="compare")

    class Holds(BaseOperator):
        template_fields = ("value",)

        def __init__(self, value=None, component=None, **kwargs):
            super().__init__(**kwargs)
            self.value, self.component = value, component

    def hold(value):
        return Holds(task_id="inner", value=value).output
"""


@pytest.fixture(autouse=True)
def functions(folder):
    folder.write("fn.py", FUNCTIONS)


def upstream(dag):
    return {task.task_id: task.upstream_task_ids for task in dag.tasks if task.upstream_task_ids}


def test_groups_join_at_their_ends_whatever_the_order_in_the_file(folder):
    dag = folder.dag("""
        d:
          task_groups:
            - {group_name: inner, parent_group_name: outer, dependencies: [a]}
            - {group_name: outer, dependencies: first, tooltip: All of it}
          tasks:
            last: {operator: EMPTY, dependencies: [outer]}
            c: {operator: EMPTY, task_group_name: inner, dependencies: [b]}
            b: {operator: EMPTY, task_group_name: inner}
            a: {operator: EMPTY, task_group_name: outer}
            first: {operator: EMPTY}
    """)
    assert upstream(dag) == {
        "outer.a": {"first"},
        "outer.inner.b": {"outer.a"},
        "outer.inner.c": {"outer.inner.b"},
        "last": {"outer.inner.c"},
    }


def test_order_survives_an_empty_group(folder):
    dag = folder.dag("""
        d:
          task_groups: {idle: {dependencies: [a]}}
          tasks: {a: {operator: EMPTY}, b: {operator: EMPTY, dependencies: [idle]}}
    """)
    assert upstream(dag) == {"b": {"a"}}


def test_namesakes_resolve_to_the_nearest_or_by_full_name(folder):
    dag = folder.dag("""
        d:
          task_groups: {x: , y: }
          tasks:
            - {task_id: get, operator: EMPTY, task_group_name: x}
            - {task_id: get, operator: EMPTY, task_group_name: y}
            - {task_id: put, operator: EMPTY, task_group_name: y, dependencies: [get]}
            - {task_id: end, operator: EMPTY, dependencies: [x.get]}
    """)
    assert upstream(dag) == {"y.put": {"y.get"}, "end": {"x.get"}}


def test_taskflow_takes_outputs_of_any_task(folder):
    dag = folder.dag("""
        d:
          tasks:
            use: {decorator: TASK, python_callable: fn.use, value: "+a-1['n']", other: [+b, +orders], retries: 2}
            a-1: {decorator: TASK, python_callable_name: make, python_callable_file: fn.py, multiple_outputs: true}
            b: {operator: BASH, bash_command: "+a-1"}
            wait: {decorator: TASK, python_callable: fn.wait, length: 5m}
    """)
    use = dag.get_task("use")
    assert upstream(dag) == {"use": {"a-1", "b"}}
    assert (use.op_kwargs["value"].key, use.op_kwargs["other"][1], use.retries) == ("n", "+orders", 2)
    assert dag.get_task("wait").op_kwargs["length"].total_seconds() == 300


@pytest.mark.parametrize("output", ["plan.output", "XcomArg(plan)", "+plan"])
def test_mapping_over_an_output(folder, output):
    dag = folder.dag(f"""
        d:
          tasks:
            a: {{operator: BASH, partial: {{retries: 2}}, expand: {{bash_command: {output}}}}}
            b: {{operator: BASH, expand_kwargs: {output}}}
            c: {{decorator: TASK, python_callable: fn.use, other: 1, expand: {{value: {output}}}}}
            plan: {{operator: PYTHON, python_callable: fn.make}}
    """)
    assert upstream(dag) == {name: {"plan"} for name in "abc"}
    assert (dag.get_task("a").retries, dag.get_task("c").partial_kwargs["op_kwargs"]) == (2, {"other": 1})


def test_mapped_values_follow_annotations_too(folder):
    task = folder.task("operator: BASH, expand_kwargs: [{bash_command: true, env: {N: 1}}]")
    assert task.expand_input.value == [{"bash_command": "true", "env": {"N": "1"}}]


def test_a_mapped_group_hands_its_items_to_its_tasks(folder):
    dag = folder.dag("""
        d:
          task_groups:
            each: {expand: {site: plan.output}, partial: {stage: prod}}
          tasks:
            plan: {decorator: TASK, python_callable: fn.make}
            use: {decorator: TASK, python_callable: fn.use, value: +site, other: "${{ stage }}", task_group_name: each}
            idle: {operator: EMPTY, task_group_name: each}
    """)
    assert upstream(dag) == {"each.use": {"plan"}, "each.idle": {"plan"}}
    assert dag.get_task("each.idle").get_closest_mapped_task_group().group_id == "each"
    assert dag.get_task("each.use").op_kwargs["other"] == "prod"


def test_components(folder):
    dag = folder.dag("""
        d:
          default_args: {retries: 4}
          tasks:
            first: {operator: EMPTY}
            audit: {component: fn.audit, table: orders, every: 1m, dependencies: [first]}
            early: {operator: EMPTY, dependencies: [audit.count]}
            held: {component: fn.hold, value: +first}
            use: {decorator: TASK, python_callable: fn.use, value: +held, dependencies: [audit]}
            many: {component: fn.hold, expand: {value: [1, 2]}}
    """)
    assert upstream(dag) == {
        "audit.count": {"first"},
        "audit.compare": {"audit.count"},
        "early": {"audit.count"},
        "held.inner": {"first"},
        "use": {"held.inner", "audit.compare"},
    }
    assert (dag.get_task("audit.count").retries, dag.get_task("audit.count").retry_delay.seconds) == (4, 60)
    assert dag.get_task("many.inner").get_closest_mapped_task_group().group_id == "many"


def test_a_kind_key_can_be_an_operators_argument(folder):
    assert folder.task("operator: fn.Holds, component: gear").component == "gear"


@pytest.mark.parametrize("seed", range(5))
def test_groups_are_joined_as_airflow_joins_them(folder, seed):
    rng = random.Random(seed)
    groups = {f"g{n}": [f"g{n}t{k}" for k in range(rng.randint(1, 4))] for n in range(6)}
    outer = [*groups, "x", "y", "z"]
    rng.shuffle(outer)
    edges = [pair for names in (*groups.values(), outer) for pair in combinations(names, 2) if rng.random() < 0.4]

    def after(name):
        return {"dependencies": [parent for parent, child in edges if child == name]}

    tasks = {name: {"operator": "EMPTY", **after(name)} for name in "xyz"}
    for group, names in groups.items():
        tasks |= {name: {"operator": "EMPTY", "task_group_name": group, **after(name)} for name in names}
    ours = folder.dag(json.dumps({"d": {"task_groups": {name: after(name) for name in groups}, "tasks": tasks}}))

    with DAG("d", schedule=None) as theirs:
        made = {name: BaseOperator(task_id=name) for name in "xyz"}
        for group, names in groups.items():
            with TaskGroup(group) as made[group]:
                made |= {name: BaseOperator(task_id=name) for name in names}
    for parent, child in edges:
        made[child].set_upstream(made[parent])

    def links(dag):
        nodes = dag.task_dict | dag.task_group.get_task_group_dict()
        sets = [f"{side}stream_{kind}_ids" for side in ("up", "down") for kind in ("task", "group")]
        return {name: [getattr(node, each, None) for each in sets] for name, node in nodes.items()}

    assert links(ours) == links(theirs)


def test_a_new_kind_is_one_entry_in_the_registry(folder, monkeypatch):
    path = "airflow.providers.standard.operators.bash.BashOperator"
    monkeypatch.setitem(TASK_KINDS, "shell", TaskKind(path, description="A command.", parameter="bash_command"))
    task = folder.task("shell: echo hello, execution_timeout: 5m")
    assert (task.bash_command, task.execution_timeout.total_seconds()) == ("echo hello", 300)
    assert "Did you mean 'shell'" in folder.problem("d: {tasks: [{task_id: t, shel: x}]}").message


@pytest.mark.parametrize(("settings", "most"), [("", 1), ("max_active_runs: 16", 16)])
def test_a_written_limit_on_runs_wins_over_a_tasks_own(folder, settings, most):
    folder.write(
        "serial.py",
        "from dagwright.compat.sdk import BaseOperator\ndef make(): BaseOperator(task_id='x').dag.max_active_runs = 1",
    )
    assert folder.dag(f"d:\n  {settings}\n  tasks: {{t: {{component: serial.make}}}}").max_active_runs == most


@needs_airflow(3, 4)
def test_a_path_that_leaves_a_group_and_comes_back_is_a_warning_at_the_group(folder):
    problem = folder.problem("""
        d:
          task_groups:
            other: {}
            stage: {}
          tasks:
            first: {operator: EMPTY, task_group_name: stage}
            between: {operator: EMPTY, dependencies: [first]}
            last: {operator: EMPTY, task_group_name: stage, dependencies: [between]}
    """)
    assert (problem.severity, problem.line) == ("warning", 4)
    assert "stage and between depend on each other in a cycle" in problem.message
    assert folder.load().keys() == {"d"}


@pytest.mark.parametrize("keys", ["doc: +first", "doc: +item, task_group_name: each"])
def test_what_comes_at_run_time_is_refused_where_it_would_never_arrive(folder, keys):
    folder.write("late.py", "def f(): ...")
    function = "decorator: TASK, python_callable: late.f"
    tasks = f"{{first: {{{function}}}, second: {{{function}, {keys}}}}}"
    problem = folder.problem(f"d: {{task_groups: {{each: {{expand: {{item: [1]}}}}}}, tasks: {tasks}}}")
    assert problem.message.endswith("known only at run time, and Airflow does not render 'doc'.")
