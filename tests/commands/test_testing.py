"""`dagwright.testing`, and through it what `dagwright run` does with a part of a DAG: here Airflow starts only once."""

import os
import random
import subprocess
import sys
from datetime import date
from types import SimpleNamespace
from unittest import mock

import pytest
from airflow.models.dagrun import DagRun

from dagwright.compat import patches
from dagwright.compat.sdk import DAG
from dagwright.compat.tasks import EmptyOperator
from dagwright.compat.version import AIRFLOW
from dagwright.local import selection, task_api
from dagwright.testing import LoadError, RunFailed, load, render, run
from tests.commands.conftest import blocks, write_chain
from tests.dbt.support import duckdb_tables

needs_3_3 = pytest.mark.skipif(AIRFLOW < (3, 3), reason="It needs Airflow 3.3.")

STEPS = """
    calls = []

    def extract(): return {"rows": [1, 2], "pair": (3, 4)}
    def numbers(): return [1, 2]
    def double(number): return 2 * number
    def total(numbers): return sum(numbers)
    def pull(ti): return ti.xcom_pull(task_ids="numbers")
    def pull_or_not(ti): return ti.xcom_pull(task_ids="numbers", default="nothing")
    def choose(): return "left"
    def note(context): calls.append(context["dag"].dag_id)
    def fail(): raise KeyError("no such row")

    class Query:
        template_fields = ("sql",)
        def __init__(self, sql): self.sql = sql
"""
SUMS = """
    d:
      on_success_callback: steps.note
      tasks:
        numbers: {decorator: TASK, python_callable: steps.numbers}
        double: {decorator: TASK, python_callable: steps.double, expand: {number: +numbers}}
        total: {decorator: TASK, python_callable: steps.total, numbers: +double}
        say: {operator: BASH, bash_command: "echo {{ ds }} {{ ti.xcom_pull('total') }}", dependencies: [total]}
"""


@pytest.fixture
def dag_of(folder):
    folder.write("steps.py", STEPS)
    return lambda text: load(folder.write("d.yml", text))["d"]


def calls():
    return sys.modules["steps"].calls


def test_load_raises_with_every_problem(folder):
    folder.write("a.yml", "a:\n  tasks: {t: {operator: EMPTY}}")
    assert list(load(folder.path.parent)) == ["a"]
    folder.write("b.yml", "b:\n  tasks: {t: {operator: EMPTY, retrys: 1}, u: {operator: BASH, bash_command: u.sh}}")
    folder.write("u.sh", "echo {{ ds")
    with pytest.raises(LoadError, match=r"(?s)b.yml:2:.*Did you mean 'retries'.*\^\^\^.*u.sh:1") as raised:
        load(folder.path)
    assert len(raised.value.problems) == 2
    for path, words in ((folder.path / "c.yml", "no such file"), (folder.write("e.yml", "a: 1"), "no DAG here")):
        with pytest.raises(LoadError, match=words):
            load(path)


@pytest.mark.newest
def test_a_run_gives_results_and_stubs_stand_in(dag_of):
    dag, environment = dag_of(SUMS), dict(os.environ)
    ended = run(dag, date=date(2026, 3, 4), results={"numbers": [5, 6, 7]})
    assert ended.results == {"numbers": [5, 6, 7], "double": [10, 12, 14], "total": 36, "say": "2026-03-04 36"}
    assert (ended.state, ended.states["double[2]"], calls()) == ("success", "success", ["d"])
    # Nothing of that run is left in the DAG or in the process.
    assert run(dag, results={"double": lambda context: context["ti"].map_index}, to_task="total").results["total"] == 1
    assert (dag.get_task("say").retry_delay.seconds, dag.get_task("say").upstream_task_ids) == (300, {"total"})
    assert (dict(os.environ), calls()) == (environment, ["d"])


def test_a_failed_run_raises_with_its_cause(dag_of):
    dag = dag_of("""
        d:
          on_failure_callback: steps.note
          default_args: {on_failure_callback: steps.note}
          tasks:
            fail: {decorator: TASK, python_callable: steps.fail}
            each: {decorator: TASK, python_callable: steps.double, expand: {number: [null]}}
            after: {operator: EMPTY, dependencies: [fail]}
    """)
    with pytest.raises(RunFailed, match=r"fail: KeyError\('no such row'\)") as raised:
        run(dag, results={"each": 1})
    assert (type(raised.value.__cause__), len(calls())) == (KeyError, 2)
    ended = run(dag, results={"fail": OSError("down")}, callbacks=False, check=False)
    assert ended.states == {"fail": "failed", "each[0]": "failed", "after": "upstream_failed"}
    assert (str(ended.errors["fail"]), len(calls())) == ("down", 2)


def test_a_task_does_not_go_on_without_a_result_that_is_left_out(dag_of):
    dag = dag_of(f"""{SUMS}
        pull: {{decorator: TASK, python_callable: steps.pull, dependencies: [numbers]}}
        maybe: {{operator: BASH, bash_command: "{{{{ ti.xcom_pull('total') if ds }}}}"}}
        pull_or_not: {{decorator: TASK, python_callable: steps.pull_or_not, dependencies: [numbers]}}
    """)
    for task, needed in (("double", "numbers"), ("total", "double"), ("say", "total")):
        with pytest.raises(ValueError, match=f"'{task}' needs the result of '{needed}', which is left out"):
            run(dag, task=task)
    ended = run(dag, task=["maybe", "pull*"], check=False)
    assert {name: str(error).partition(",")[0] for name, error in ended.errors.items()} == {
        "maybe": "'maybe' needs the result of 'total'",
        "pull": "'pull' needs the result of 'numbers'",
    }
    assert ended.states["pull_or_not"] == "success"


BRANCHES = """
    d:
      task_groups: {tail: {dependencies: [left, right]}}
      tasks:
        choose: {decorator: TASK.branch, python_callable: steps.choose}
        left: {operator: EMPTY, dependencies: [choose]}
        right: {operator: EMPTY, dependencies: [choose]}
        join: {operator: EMPTY, task_group_name: tail, trigger_rule: none_failed_min_one_success}
        gate: {decorator: TASK.short_circuit, python_callable: steps.fail, task_group_name: tail, dependencies: join}
        end: {operator: EMPTY, dependencies: [tail]}
        alert: {operator: EMPTY, trigger_rule: one_failed, dependencies: [left]}
"""


@pytest.mark.parametrize(
    ("options", "succeeded", "skipped"),
    [
        ({"results": {"choose": "right", "gate": False}}, "choose right tail.join tail.gate", "left end alert"),
        ({"task": "alert"}, "alert", ""),
        ({"task": ["choose", "tail"], "results": {"gate": True}}, "choose tail.join tail.gate", ""),
        ({"to_task": "right"}, "choose", "right"),
        ({"from_task": "right", "to_task": "join"}, "right tail.join", ""),
    ],
)
def test_branches_and_groups(dag_of, options, succeeded, skipped):
    expected = dict.fromkeys(succeeded.split(), "success") | dict.fromkeys(skipped.split(), "skipped")
    assert run(dag_of(BRANCHES), **options).states == expected


def test_wrong_choices_say_what_to_do(dag_of):
    dag = dag_of(f"{BRANCHES}      start_date: 2026-01-01")
    for options, words in (
        ({"task": "lef"}, "`task` 'lef' names no task. Did you mean 'left'"),
        ({"results": {"chose": 1}}, "Did you mean 'choose'"),
        ({"task": "left", "to_task": "end"}, "runs tasks alone"),
        ({"from_task": "left", "to_task": "right"}, "No chain of dependencies leads from 'left' to 'right'"),
        ({"partition": "2026-03-01"}, "has no partitions. Give `date`"),
        ({"date": "03/04/2026"}, "03/04/2026"),
        ({"date": "2025-01-01"}, "starts at 2026-01-01"),
    ):
        with pytest.raises(ValueError, match=words):
            run(dag, **options)
    with pytest.raises(TypeError, match="Give one DAG"):
        run({"d": dag})


def test_a_run_in_which_no_task_ran_is_no_success(dag_of):
    dag = dag_of("d:\n  tasks: {t: {operator: EMPTY}, u: {operator: EMPTY, start_date: 2026-01-01}}")
    with pytest.raises(ValueError, match=r"Nothing was run: 2025-01-01 is outside the start_date and end_date of 'u'"):
        run(dag, date="2025-01-01", task="u")


@needs_3_3
def test_a_state_store_that_cannot_be_set_aside_refuses_the_test(dag_of, monkeypatch):
    monkeypatch.setattr(patches, "TESTING_TASK_STORE", patches.Patch("airflow:gone", (), "Refused."))
    dag = dag_of(SUMS)
    monkeypatch.setenv("AIRFLOW__WORKERS__STATE_STORE_BACKEND", "real.Backend")
    with pytest.raises(RuntimeError, match="cannot patch airflow:gone"):
        run(dag)


@pytest.mark.parametrize("seed", range(20))
def test_a_part_keeps_the_order_that_airflow_finds_in_the_whole(seed):
    rng, dag = random.Random(seed), DAG("d", schedule=None)
    tasks = [EmptyOperator(task_id=f"t{number}", dag=dag) for number in range(12)]
    for number, task in enumerate(tasks):
        task.set_upstream(rng.sample(tasks[:number], min(number, rng.randrange(3))))
    before = {task.task_id: task.get_flat_relative_ids(upstream=True) for task in tasks}
    first, last = rng.sample(dag.task_ids, 2)
    assert selection.between(dag, [first], [last]) == {
        each for each in before if first in {each, *before[each]} and each in {last, *before[last]}
    }
    upstream = selection.upstream_within(dag, chosen := set(rng.sample(dag.task_ids, 5)))

    def ancestors(task_id):
        return upstream[task_id].union(*map(ancestors, upstream[task_id]))

    assert {each: ancestors(each) for each in chosen} == {each: before[each] & chosen for each in chosen}


@pytest.mark.newest
def test_render_gives_fields_and_runs_nothing(dag_of, folder, monkeypatch, tmp_path):
    monkeypatch.setenv("AIRFLOW_VAR_REGION", "eu")
    folder.write("say.sh", f"touch {tmp_path}/ran {{{{ data_interval_start | ds }}}} {{{{ var.value.region }}}}")
    dag = dag_of("""
        d:
          schedule: "@daily"
          start_date: 2026-01-01
          params: {who: nobody}
          default_args: {on_success_callback: steps.note, pre_execute: steps.note}
          tasks:
            extract: {decorator: TASK, python_callable: steps.extract}
            numbers: {decorator: TASK, python_callable: steps.fail}
            say:
              operator: BASH
              bash_command: say.sh
              env: {WHO: "{{ params.who }}", ROWS: "{{ ti.xcom_pull('extract').rows }}"}
              trigger_rule: one_failed
              dependencies: [extract]
            double: {decorator: TASK, python_callable: steps.double, expand: {number: +numbers}}
            total: {decorator: TASK, python_callable: steps.total, numbers: +double}
            query: {decorator: TASK, python_callable: steps.double, number: {__type__: steps.Query, sql: "{{ ds }}"}}
            broken: {operator: BASH, bash_command: "{{ params.who.nme }}"}
    """)
    fields = render(dag, "say", date="2026-03-04", conf={"who": "you"})
    assert fields["bash_command"] == f"touch {tmp_path}/ran 2026-03-04 eu"
    assert fields["env"] == {"WHO": "you", "ROWS": "<result of extract>['rows']"}
    assert render(dag, "say", results={"extract": {"rows": 7}})["env"] == {"WHO": "nobody", "ROWS": "7"}
    assert render(dag, "double", results={"numbers": [8, 9]}, map_index=1)["op_kwargs"] == {"number": 9}
    assert render(dag, "total", results={"numbers": [8, 9], "double": 1})["op_kwargs"] == {"numbers": [1, 1]}
    for day in ("2026-03-04", "2999-03-05"):
        assert render(dag, "query", date=day)["op_kwargs"]["number"].sql == day
    with pytest.raises(ValueError, match=r"Give it as results=\{'numbers': ...\}"):
        render(dag, "double")
    with pytest.raises(Exception, match="no attribute 'nme'"):
        render(dag, "broken")
    assert (calls(), (tmp_path / "ran").exists()) == ([], False)


@needs_3_3
def test_an_arrival_runs_one_partition(dag_of, folder):
    text = """
        d:
          timezone: Asia/Tokyo
          schedule:
            type: arrival
            value: {path: "PLACE/{{ ds }}.csv", start: 2026-03-01, settle: 0, partition_key: "day=%d.%m.%Y"}
          tasks:
            first: {operator: EMPTY}
            take: {decorator: TASK, python_callable: steps.double, number: +arrival.files}
            say: {operator: BASH, bash_command: "echo {{ ds }} {{ dag_run.conf.files | count }}", dependencies: first}
    """
    dag = dag_of(text.replace("PLACE", "../landing"))
    with pytest.raises(ValueError, match=r"No partition of 'd' is due.*2026-03-01"):
        run(dag)
    for day in "12":
        folder.write(f"../landing/2026-03-0{day}.csv", "a")
    with pytest.raises(ValueError, match="2 runs: '2026-03-01', '2026-03-02'"):
        run(dag)
    assert run(dag, partition="day=02.03.2026", task="say").results == {"say": "2026-03-02 1"}
    assert run(dag, date="2026-03-03", conf={"files": ["a"]}, task="take").results["take"] == ["a", "a"]
    dag = dag_of(text.replace("PLACE", "s3://not-reached"))
    assert render(dag, "take")["op_kwargs"] == {"number": []}
    assert render(dag, "say", date="2026-03-05", conf={"files": ["a", "b"]})["bash_command"] == "echo 2026-03-05 2"


@needs_3_3
def test_a_partition_runs_without_the_dags_that_it_comes_after(dag_of, folder):
    text = """
        d:
          schedule: {type: arrival, value: {after: clicks, start: 2026-03-01}}
          tasks: {say: {operator: BASH, bash_command: "echo {{ ds }}"}}
    """
    with pytest.raises(LoadError, match="There is no DAG 'clicks' to come after"):
        dag_of(text)
    folder.write("clicks.yml", "clicks: {schedule: '@hourly', start_date: 2026-03-01, tasks: {t: {operator: EMPTY}}}")
    dag = dag_of(text)
    assert run(dag, partition="2026-03-02").results == {"say": "2026-03-02"}
    with pytest.raises(ValueError, match=r"would wait for clicks .*\(24 runs\)"):
        run(dag)


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_chain_runs_with_or_without_the_shortcut_to_the_next_task(dag_of, monkeypatch, is_moved):
    tasks = [f"t{n}: {{decorator: TASK, python_callable: steps.double, number: +t{n - 1}}}" for n in (1, 2, 3)]
    dag = dag_of(
        f"d:\n  tasks: {{t0: {{decorator: TASK, python_callable: steps.double, number: 1}}, {', '.join(tasks)}}}"
    )
    if is_moved:
        monkeypatch.setattr(patches, "LOCAL_NEXT_TASKS", [patches.Patch("airflow:gone", (), "", (2, 0))])
    with mock.patch.object(DagRun, "update_state", autospec=True, side_effect=DagRun.update_state) as looks_at_all:
        assert run(dag).results["t3"] == 16
    assert looks_at_all.call_count == (5 if is_moved else 2)


def test_an_api_whose_insides_have_moved_serves_as_it_is():
    for server in (SimpleNamespace(), SimpleNamespace(app="own"), SimpleNamespace(transport=None, app="own")):
        before = dict(vars(server))
        assert vars(task_api._one_api.__wrapped__(lambda server=server: server)) == before


@needs_3_3
def test_the_manuals_examples(folder, monkeypatch):
    (dag_text,), (module, *tests) = blocks("docs/testing.md", "yaml"), blocks("docs/testing.md", "python")
    folder.write("orders.yml", dag_text)
    folder.write("../include/orders.py", module)
    monkeypatch.chdir(folder.path.parent)
    monkeypatch.setenv("AIRFLOW__DAGWRIGHT__REQUEST_QUEUE_URL", "sqlite:///no/such/folder.db#real")
    dag, found = load("dags/orders.yml")["orders"], {}
    exec("\n".join(tests), found)
    examples = [each for name, each in found.items() if name.startswith("test_")]
    for example in examples:
        example(*[dag] * example.__code__.co_argcount)
    assert len(examples) == 6
    with pytest.raises(ValueError, match="'score' offloads a job"):
        run(dag)
    with pytest.raises(ValueError, match="The worker has no jobs"):
        run(dag, results={"extract": "a"}, worker=type(found["worker"])())


VAULT = """
    from airflow.secrets import BaseSecretsBackend

    class Secrets(BaseSecretsBackend):
        def get_variable(self, key, *args, **kwargs): return "real"
"""
BUCKET = """
    try:
        from airflow.sdk.bases.xcom import BaseXCom
    except ImportError:
        from airflow.models.xcom import BaseXCom

    class XComs(BaseXCom):
        @staticmethod
        def serialize_value(value, **kwargs): raise OSError("The real store was written to.")
"""
USED_BEFORE = """
from airflow.models import Variable, XCom
assert Variable.get("name") == "real"
import airflow
if airflow.__version__ >= "3":
    from airflow.sdk.execution_time import supervisor, task_runner
    supervisor.ensure_secrets_backend_loaded()
"""


@pytest.mark.parametrize("first", [USED_BEFORE, pytest.param("", marks=pytest.mark.long)], ids=["imported", "fresh"])
def test_the_users_airflow_is_left_alone(folder, tmp_path, first):
    home, database = tmp_path / "home", tmp_path / "real.db"
    home.mkdir()
    (home / "airflow.cfg").write_text(
        f"[database]\nsql_alchemy_conn = sqlite:///{database}\nsql_alchemy_conn_async = sqlite+aiosqlite:///{database}\n"
        '[dag_processor]\ndag_bundle_config_list = [{"name": "real", "classpath": "no.Such", "kwargs": {}}]\n'
        "[core]\nxcom_backend = bucket.XComs\n[state_store]\nbackend = no.Such\n"
    )
    folder.write("../vault.py", VAULT)
    folder.write("../bucket.py", BUCKET)
    folder.write("../airflow_settings.yaml", "airflow: {variables: [{variable_name: name, variable_value: you}]}")
    folder.write("d.yml", "d:\n  tasks: {t: {operator: BASH, bash_command: 'echo {{ var.value.name }}'}}")
    program = f"""{first}
from dagwright.testing import load, run
assert run(load("dags")["d"]).results == {{"t": "you"}}
from airflow import settings
print("database", settings.engine.url.database)
if {bool(first)}:
    assert (Variable.get("name"), XCom.serialize_value.__module__) == ("real", "bucket")
"""
    env = os.environ | {"AIRFLOW_HOME": str(home), "AIRFLOW__SECRETS__BACKEND": "vault.Secrets"}
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (database.exists(), f"database {database}" in done.stdout) == (False, bool(first))


@pytest.mark.long
def test_a_stubbed_dbt_node_is_not_built(folder):
    project = write_chain(folder)
    dag = load(folder.write("d.yml", "d:\n  tasks: {w: {dbt: ../shop, vars: {day: '{{ ds }}'}}}"))["d"]
    assert render(dag, "w.b", date="2026-03-04")["vars"] == {"day": "2026-03-04"}
    assert run(dag, results={"w": None}).state == "success"
    assert not (project / "warehouse.duckdb").exists()
    run(dag, results={"c": None})
    assert duckdb_tables(project / "warehouse.duckdb").keys() == {"a", "b", "hook"}


@pytest.mark.long
@needs_3_3
def test_a_dbt_node_runs_alone_under_only(folder):
    project = write_chain(folder)
    text = "d:\n  params: {models: a}\n  tasks: {w: {dbt: ../shop, only: '{{ params.models }}'}}"
    dag = load(folder.write("d.yml", text))["d"]
    assert run(dag, task="b").states["w.b"] == "skipped"
    assert not (project / "warehouse.duckdb").exists()
    run(dag, task="a", conf={"models": "a+"})
    assert duckdb_tables(project / "warehouse.duckdb").keys() == {"a", "hook"}


@pytest.mark.long
@pytest.mark.parametrize("execution", [", execution: single", pytest.param("", marks=needs_3_3)])
def test_the_task_that_builds_dbt_nodes_stands_for_them_all(folder, execution):
    project = write_chain(folder)
    text = f"d:\n  tasks: {{first: {{operator: EMPTY}}, w: {{dbt: ../shop, dependencies: first{execution}}}}}"
    dag = load(folder.write("d.yml", text))["d"]
    if execution:
        with pytest.raises(ValueError, match=r"node is a part of the task 'w\.dbt_build'"):
            run(dag, task="w.b")
    assert "first" not in run(dag, task="dbt_build").states
    assert duckdb_tables(project / "warehouse.duckdb").keys() == {"a", "b", "c", "hook"}
