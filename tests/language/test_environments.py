import itertools
import json
import random
from datetime import timedelta

import pytest
from typer.testing import CliRunner

import dagwright
from dagwright.cli import app
from dagwright.language.parse.environments import VARIABLE
from tests.versions.marks import needs_airflow

SALES = """
d:
  default_args: {retries: 1, owner: data}
  values: {table: sales}
  environments:
    dev: {values: {schema: scratch}}
    prod:
      values: {schema: analytics}
      default_args: {retries: 3}
      tasks: {load: {env: {MODE: careful}}}
  tasks:
    - task_id: load
      operator: BASH
      bash_command: echo ${{ values.schema }}.${{ values.table }}
      env: {MODE: quick, LANG: C}
    - {task_id: report, operator: EMPTY, only_in: [prod], dependencies: [load]}
    - {task_id: end, operator: EMPTY, dependencies: [report]}
"""
ONE = "tasks: {t: {operator: EMPTY}}"


def messages(folder, text=None, **options):
    if text is not None:
        folder.write("d.yml", text)
    return [each.message for each in dagwright.check(folder.path, **options)]


def test_an_overlay_is_merged_at_every_depth(folder, monkeypatch):
    assert folder.problems(SALES) == []
    dev = folder.load(env="dev")["d"]
    monkeypatch.setenv(VARIABLE, "prod")
    prod = folder.load()["d"]
    seen = [(t.bash_command, t.retries, t.owner, t.env) for t in (dev.get_task("load"), prod.get_task("load"))]
    assert seen == [
        ("echo scratch.sales", 1, "data", {"MODE": "quick", "LANG": "C"}),
        ("echo analytics.sales", 3, "data", {"MODE": "careful", "LANG": "C"}),
    ]
    assert (dev.task_ids, dev.get_task("end").upstream_task_ids) == (["load", "end"], {"load"})
    assert prod.get_task("end").upstream_task_ids == {"report"}


def test_each_source_has_its_overlay_and_the_nearer_source_wins(folder):
    far = "environments: {dev: , prod: {values: {a: far, b: far}, default_args: {retries: 3, pool: p, queue: far}}}"
    folder.write("defaults.yml", far)
    folder.write("team/defaults.yml", "environments: {prod: {values: {b: near}, default_args: {queue: near}}}")
    folder.write(
        "team/d.yml",
        """
        default: {environments: {prod: {default_args: {retry_delay: 1m}}}}
        d:
          default_args: {retries: 5}
          tasks: {t: {operator: EMPTY, doc: "${{ values.a }} ${{ values.b }} ${{ values.c or 'none' }}"}}
        """,
    )
    task = folder.load(env="prod")["d"].get_task("t")
    assert (task.retries, task.pool, task.queue, task.doc) == (5, "p", "near", "far near none")
    assert task.retry_delay == timedelta(minutes=1)


def test_values_keep_their_types_and_feed_ids_and_for_each(folder, monkeypatch):
    monkeypatch.setenv("REGION", "eu")
    folder.write(
        "d.yml",
        """
        sync_${{ values.site.name }}:
          environments:
            dev:
              values: {site: {name: "${{ env.REGION }}", runs: 2}, tables: [a, b], to: "s3://${{ values.site.name }}"}
          max_active_runs: ${{ values.site.runs }}
          tasks:
            copy_${{ table }}: {for_each: {table: "${{ values.tables }}"}, operator: EMPTY, doc: "${{ values.to }}"}
        """,
    )
    dag = folder.load(env="dev")["sync_eu"]
    assert (dag.max_active_runs, dag.task_ids, dag.tasks[0].doc) == (2, ["copy_a", "copy_b"], "s3://eu")


def test_an_unknown_name_is_an_error_and_so_is_none_where_one_is_needed(folder):
    folder.write("defaults.yml", "environments: {dev: {values: {a: 1}}, prod: {values: {a: 2}}}")
    folder.write("d.yml", f"plain: {{{ONE}}}\nneedy: {{description: '${{{{ values.a }}}}', {ONE}}}")
    loaded = folder.load()
    assert loaded.keys() == {"plain", "dagwright_problems"}
    assert "needs an environment" in loaded["dagwright_problems"].doc_md
    assert folder.load(env="prdo").keys() == {"dagwright_problems"}
    assert messages(folder, env="prdo") == ["There is no environment 'prdo' here, only dev, prod. Did you mean 'prod'?"]
    assert messages(folder) == []


@pytest.mark.parametrize("text", ["environments: {prod: {catchup: false}}", "only_in: [prod]"])
def test_a_dag_that_differs_is_not_loaded_without_an_environment(folder, text):
    assert folder.problems(f"d: {{{text}, {ONE}}}") == []
    assert "d" not in folder.load()
    assert "d" in folder.load(env="prod")


def test_check_tries_each_name(folder, monkeypatch):
    broken = SALES.replace("retries: 3", "retries: many")
    (problem,) = folder.problems(broken)
    assert (problem.line, problem.message.endswith("(With --env prod.)")) == (8, True)
    assert messages(folder, env="dev") == []
    monkeypatch.setenv(VARIABLE, "dev")
    assert folder.problems() == [problem]
    folder.write("other.yml", f"other: {{environments: {{dev: , staging: {{catchup: false}}}}, {ONE}}}")
    assert messages(folder, SALES) == []


def test_only_the_configured_environments_variables_must_be_set_here(folder, monkeypatch):
    text = SALES.replace("analytics", "'${{ env.UNSET_SCHEMA }}'")
    assert "UNSET_SCHEMA is not set" in folder.problem(text).message
    assert "d" in folder.load(env="dev")
    monkeypatch.setenv(VARIABLE, "dev")
    assert folder.problems() == []


def test_two_files_may_define_one_id_for_different_environments(folder):
    for name in ("dev", "prod"):
        folder.write(f"{name}.yml", f"d: {{only_in: {name}, description: {name}, {ONE}}}")
    assert folder.problems() == []
    assert [folder.load(env=name)["d"].description for name in ("dev", "prod")] == ["dev", "prod"]


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ("only_in: [prod]", "only_in: [prdo]", 15, "Did you mean 'prod'?"),
        ("only_in: [prod]", "only_in: 'dev, prod'", 15, "takes a list"),
        ("only_in: [prod]", "only_in: ", 15, "needs a list"),
        ("values.table", "values.tabel", 13, "Did you mean 'table'?"),
        ("values.table", "vlaues.table", 13, "Did you mean 'values'?"),
        ("values.table", "values.table | upper", 13, 'or "default"'),
        ("table: sales", "table: '${{ values.table }}'", 3, "made from itself"),
        ("{schema: scratch}", "{}", 13, "no value 'schema' in the environment 'dev'"),
        ("dev: {values: {schema: scratch}}", "dev: {schema: x, values: {schema: x}}", 5, "no argument 'schema'"),
        ("dev: {values: {schema: scratch}}", "dev: scratch", 5, "must be a mapping"),
        ("{load: {env", "{laod: {env", 9, "Did you mean 'load'?"),
    ],
)
def test_mistakes(folder, old, new, line, says):
    problems = folder.problems(SALES.replace(old, new))
    assert problems
    assert [(each.line, says in each.message) for each in problems] == [(line, True)] * len(problems), problems


def test_an_overlay_under_a_misspelt_name_is_noticed(folder):
    folder.write("defaults.yml", "environments: [dev, prod]")
    problem = folder.problem(f"d: {{environments: {{production: {{catchup: false}}}}, {ONE}}}")
    assert (problem.severity, problem.message.endswith("Did you mean 'prod'?")) == ("warning", True)


def test_a_task_that_is_left_out_needs_nothing_and_gives_nothing(folder):
    folder.write("fn.py", "def use(value=None): ...")
    text = """
    d:
      tasks:
        a: {operator: no.such.Operator, only_in: prod, doc: "${{ env.UNSET_HERE }}"}
        b: {decorator: TASK, python_callable: fn.use, %s}
    """
    assert messages(folder, text % "dependencies: a", env="dev") == []
    assert "leaves it out" in messages(folder, text % "value: +a", env="dev")[0]


def test_order_holds_whatever_is_left_out(folder):
    """The judge is the whole DAG: two tasks are in order without the others exactly if they are with them."""
    rng, dags = random.Random(3), {}
    for number in range(60):
        groups, tasks, outer = {}, {}, []
        for index in range(6):
            inner = [f"t{index}{letter}" for letter in "abc"[: rng.choice([0, 0, 2, 3])]]
            name = f"{'g' if inner else 't'}{index}"
            member = {"dependencies": rng.sample(outer, min(len(outer), rng.randint(0, 2)))}
            (groups if inner else tasks)[name] = member
            for position, each in enumerate(inner):
                earlier = inner[:position] + outer
                tasks[each] = {"task_group_name": name, "dependencies": rng.sample(earlier, min(len(earlier), 1))}
            outer += [name, *inner]
        for member in (*groups.values(), *tasks.values()):
            member |= {"only_in": ["all"]} if rng.random() < 0.3 else {}
        tasks = {name: {"operator": "EMPTY", **each} for name, each in tasks.items()}
        dags[f"d{number}"] = {"task_groups": groups, "tasks": tasks}
    folder.write("d.yml", json.dumps(dags))
    whole, part = folder.load(env="all"), folder.load(env="some")
    assert whole.keys() == part.keys() == dags.keys()
    for dag_id, dag in part.items():
        for first, second in itertools.permutations(dag.task_ids, 2):
            orders = [
                first in each.get_task(second).get_flat_relative_ids(upstream=True) for each in (dag, whole[dag_id])
            ]
            assert orders[0] == orders[1], (first, second, dags[dag_id])


def test_environment_variables(folder, monkeypatch):
    monkeypatch.setenv("RUNS", "4")
    monkeypatch.setenv("EMPTY_ONE", "")
    monkeypatch.setenv("TRICKY", "${{ env.RUNS }} $RUNS")
    dag = folder.dag(
        """
        d:
          max_active_runs: ${{ env.RUNS }}
          description: ${{ env.UNSET_ONE or "dev" }}/${{env.EMPTY_ONE or 'x'}}/${{ env.EMPTY_ONE }}/${{ env.RUNS or 1 }}
          tasks: {t: {operator: BASH, bash_command: "echo ${{ env.RUNS }} $RUNS", doc: "${{ env.TRICKY }}"}}
        """
    )
    assert (dag.max_active_runs, dag.description) == (4, "dev/x//4")
    assert (dag.tasks[0].bash_command, dag.tasks[0].doc) == ("echo 4 $RUNS", "${{ env.RUNS }} $RUNS")


def test_a_secret_from_a_placeholder_is_not_stored_or_shown(folder, monkeypatch):
    from dagwright.compat.serialization import serialize

    monkeypatch.setenv("API_TOKEN", "s3cr3t-4711-value")
    text = "d: {values: {key: '${{ env.API_TOKEN }}'}, "
    text += "tasks: {t: {operator: BASH, bash_command: 'x ${{ values.key }}'%s}}}"
    dag = folder.dag(text % "")
    assert "4711" in dag.tasks[0].bash_command
    assert "4711" not in json.dumps(serialize(dag))
    assert "4711" not in CliRunner().invoke(app, ["explain", str(folder.path / "d.yml")]).output
    assert "4711" not in folder.problem(text % ", retries: '${{ values.key }}'").describe()
    assert "looks like a secret" in folder.problem(text % ", params: {k: '${{ values.key }}'}").message


def test_a_placeholder_that_was_pasted_with_no_break_spaces(folder):
    assert folder.dag(f"d:\n  description: ${{{{\xa0env.UNSET_ONE\xa0or\xa0'x'\xa0}}}}\n  {ONE}").description == "x"


def test_for_each_keeps_the_names_env_and_values(folder):
    dag = folder.dag("d: {tasks: {'t${{ env.n }}': {for_each: {env: [{n: 1}, {n: 2}]}, operator: EMPTY}}}")
    assert dag.task_ids == ["t1", "t2"]


def test_explain_names_the_overlay(folder):
    file = str(folder.write("d.yml", SALES))
    result = CliRunner().invoke(app, ["explain", file, "--env", "prod", "--task", "load", "--format", "json"])
    found = {each["key"]: (each["line"], each["environment"]) for each in json.loads(result.stdout)}
    assert (found["retries"], found["env.MODE"], found["bash_command"]) == ((8, "prod"), (9, "prod"), (13, "prod"))
    assert (found["owner"], found["env.LANG"]) == ((2, None), (14, None))
    assert "d.yml:7 (environment prod)" in CliRunner().invoke(app, ["explain", file, "--env", "prod"]).stdout
    assert "report" not in CliRunner().invoke(app, ["graph", file, "--env", "dev"]).stdout
    assert "--env" in CliRunner().invoke(app, ["graph", file]).output


def test_check_leaves_out_what_it_is_told_to_ignore(folder, monkeypatch):
    monkeypatch.chdir(folder.path.parent)
    for name in ("old/a.yml", "team/draft_b.yml", "team/c.yml"):
        folder.write(name, f"{name[-5]}: {{retrys: 1, {ONE}}}")

    def files(*options):
        result = CliRunner().invoke(app, ["check", "dags", "--format", "json", *options])
        return [each["file"][-5] for each in json.loads(result.stdout)]

    assert files() == ["a", "c", "b"]
    assert files("--ignore", "dags/old/", "--ignore", "draft_*") == ["c"]
    assert files("--ignore", f"old,{folder.path}/team/c.yml") == ["b"]


@pytest.mark.parametrize(
    ("defaults", "keys"),
    [
        ("default_args: {owner: team}", "default_args: '${{ values.retrying }}'"),
        ("default_args: '${{ values.retrying }}'", "default_args: {owner: team}"),
        ("{}", "default_args: {owner: team}, environments: {prod: {default_args: '${{ values.retrying }}'}}"),
    ],
)
def test_default_args_from_a_value_add_to_the_others(folder, defaults, keys):
    folder.write("defaults.yml", defaults)
    text = f"d: {{values: {{retrying: {{retries: 7}}}}, {keys}, tasks: {{t: {{operator: EMPTY}}}}}}"
    assert folder.problems(text) == []
    (task,) = folder.load(env="prod")["d"].tasks
    assert (task.owner, task.retries) == ("team", 7)


def test_a_task_can_have_one_form_in_each_environment(folder):
    text = """
    d:
      environments: {dev: , test: , prod: {tasks: {load: {retries: 7}}}}
      tasks:
        - {task_id: first, operator: EMPTY}
        - {task_id: load, operator: BASH, bash_command: x, only_in: [prod], dependencies: [first]}
        - {task_id: load, operator: EMPTY, only_in: [dev], dependencies: [first]}
        - {task_id: last, operator: EMPTY, dependencies: [load]}
    """
    assert folder.problems(text) == []
    dev, test, prod = (folder.load(env=name)["d"] for name in ("dev", "test", "prod"))
    assert [dag.get_task("load").task_type for dag in (dev, prod)] == ["EmptyOperator", "BashOperator"]
    assert (prod.get_task("load").retries, test.get_task("last").upstream_task_ids) == (7, {"first"})
    assert "used twice" in folder.problem(text.replace("[dev]", "[dev, prod]")).message


@pytest.mark.parametrize(("keys", "changed"), [("", {"a.t", "b.t"}), ("task_group_name: a", {"a.t"})])
def test_an_overlay_changes_each_task_of_its_name(folder, keys, changed):
    tasks = ", ".join(f"{{task_id: t, operator: EMPTY, task_group_name: {name}}}" for name in "ab")
    overlay = f"{{prod: {{tasks: {{t: {{retries: 7, {keys}}}}}}}}}"
    folder.write("d.yml", f"d: {{environments: {overlay}, task_groups: {{a: , b: }}, tasks: [{tasks}]}}")
    assert {task.task_id for task in folder.load(env="prod")["d"].tasks if task.retries == 7} == changed


@pytest.mark.parametrize("name", ["prdo", "PROD"])
def test_a_mistyped_name_is_noticed_without_environments(folder, name):
    folder.write("d.yml", "d: {tasks: {t: {operator: EMPTY, only_in: [prod]}}}")
    assert "Did you mean 'prod'?" in dagwright.check(folder.path, env=name)[0].message
    assert dagwright.check(folder.path, env="preprod") == []


def test_a_misspelt_placeholder_is_noticed_outside_tasks(folder):
    text = "d: {values: {team: t}, default_args: {owner: '${{ value.team }}'}, tasks: {t: {operator: EMPTY}}}"
    assert "Did you mean 'values'?" in folder.problem(text).message


@needs_airflow(3, 3)
def test_a_dag_may_come_after_one_that_is_ignored(folder):
    folder.write("up.yml", f"up: {{schedule: '@daily', start_date: 2026-01-01, {ONE}}}")
    folder.write("d.yml", f"d: {{schedule: {{type: arrival, value: {{after: up, start: 2026-02-01}}}}, {ONE}}}")
    assert messages(folder, ignore="up.yml") == []


def test_a_shared_overlay_that_misses_a_dags_tasks_is_noticed(folder):
    folder.write("defaults.yml", "environments: {dev: , prod: {tasks: {t: {retries: 4}}}}")
    assert "does not reach" in folder.problem(f"d: {{{ONE}}}").message


def test_a_variable_in_brackets_is_not_taken_for_text(folder):
    assert "Write ${{ env.NAME }}" in folder.problem(f"d: {{description: \"${{{{ env['A'] }}}}\", {ONE}}}").message
