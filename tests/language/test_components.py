import runpy
from datetime import timedelta
from pathlib import Path

import pytest
from typer.testing import CliRunner

import dagwright
from dagwright.cli import app
from tests.versions.marks import needs_airflow

REPORT = """
description: Counts a table.
inputs:
  table: {type: string, description: The table.}
  tries: {type: integer, default: 2}
  mode: {choices: [quick, full], default: quick}
tasks:
  - {task_id: count, operator: BASH, bash_command: "count ${{ inputs.table }} ${{ inputs.mode }}"}
  - task_id: send
    operator: EMPTY
    retries: ${{ inputs.tries }}
    dependencies: [count]
"""
USE = """
d:
  tasks:
    - {task_id: count, operator: EMPTY}
    - task_id: report
      component: templates/report.yml
      table: sales
      dependencies: [count]
    - {task_id: end, operator: EMPTY, dependencies: [report]}
"""


def upstream(dag):
    return {task.task_id: sorted(task.upstream_task_ids) for task in dag.tasks}


def places(problems):
    return [(Path(each.file).name, each.line) for each in problems]


@pytest.fixture
def project(folder):
    folder.write("templates/report.yml", REPORT)
    return folder


def test_a_component_becomes_a_group_with_names_of_its_own(project):
    dag = project.dag(USE)
    assert upstream(dag) == {
        "count": [],
        "end": ["report.send"],
        "report.count": ["count"],
        "report.send": ["report.count"],
    }
    assert (dag.get_task("report.count").bash_command, dag.get_task("report.send").retries) == ("count sales quick", 2)
    assert dag.task_group.children["report"].tooltip == "Counts a table."
    assert project.load().keys() == {"d"}
    assert upstream(project.dag(USE.replace("[report]", "[report.count]")))["end"] == ["report.count"]
    assert "no task or group 'send'" in project.problem(USE.replace("[report]", "[send]")).message


def test_components_nest_and_repeat_and_take_default_args(project):
    project.write(
        "templates/all.yml",
        """
        inputs: {tables: list}
        default_args: {pool: inner, queue: inner}
        task_groups: {each: }
        tasks:
          ${{ name }}:
            for_each: {name: "${{ inputs.tables }}"}
            component: report.yml
            table: ${{ name }}
            tries: "5"
            task_group_name: each
          end: {operator: EMPTY, dependencies: [each.a.count, b.send]}
        """,
    )
    use = "{component: templates/all.yml, tables: [a, b], default_args: {queue: outer}}"
    dag = project.dag(f"d: {{default_args: {{owner: me}}, tasks: {{all: {use}}}}}")
    task = dag.get_task("all.each.b.send")
    assert (task.retries, task.pool, task.queue, task.owner) == (5, "inner", "outer", "me")
    assert upstream(dag)["all.end"] == ["all.each.a.count", "all.each.b.send"]


def test_a_function_takes_default_args_too(folder):
    folder.write("fn.py", "from dagwright.compat.sdk import BaseOperator\ndef make(): BaseOperator(task_id='t')")
    dag = folder.dag("d: {tasks: {c: {component: fn.make, default_args: {retry_delay: 7m}}}}")
    assert dag.get_task("c.t").retry_delay == timedelta(minutes=7)


def test_paths_and_outputs_belong_to_the_file_that_writes_them(folder):
    folder.write("fn.py", "def use(value=None): ...")
    folder.write("team/own.sh", "team")
    folder.write("templates/own.sh", "component")
    folder.write(
        "templates/c.yml",
        """
        inputs: {script: string, rows: list}
        tasks:
          first: {operator: BASH, bash_command: own.sh}
          given: {operator: BASH, bash_command: "${{ inputs.script }}"}
          use: {decorator: TASK, python_callable: fn.use, value: "${{ inputs.rows }}"}
        """,
    )
    first = "first: {decorator: TASK, python_callable: fn.use}"
    folder.write(
        "team/d.yml", f"d: {{tasks: {{{first}, c: {{component: ../templates/c.yml, script: own.sh, rows: +first}}}}}}"
    )
    assert folder.problems() == []
    dag = folder.load()["d"]
    dag.resolve_template_files()
    assert [dag.get_task(name).bash_command for name in ("c.first", "c.given")] == ["component", "team"]
    assert upstream(dag)["c.use"] == ["first"]


def test_a_use_can_be_mapped(project):
    dag = project.dag(USE.replace("table: sales", "expand: {table: [a, b]}"))
    task = dag.get_task("report.count")
    assert task.get_closest_mapped_task_group().group_id == "report"
    assert task.bash_command == "count {{ group_item_report('table') }} quick"
    assert "must be text" in project.problem(USE.replace("table: sales", "expand: {table: [[a]]}")).message


def test_a_component_knows_the_environment(project):
    project.write("templates/report.yml", REPORT.replace("count ${{", "${{ values.tool }} ${{") + "    only_in: prod\n")
    project.write("defaults.yml", "environments: {dev: {values: {tool: echo}}, prod: {values: {tool: count}}}")
    assert project.problems(USE) == []
    dev = project.load(env="dev")["d"]
    assert (upstream(dev)["end"], dev.get_task("report.count").bash_command) == (["report.count"], "echo sales quick")
    assert "d" not in project.load()


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ("table: sales", "tabel: sales", 6, "no input 'tabel'. Did you mean 'table'?"),
        ("table: sales", "tries: 1", 5, "needs the input 'table'. (In the component templates/report.yml:3.)"),
        ("table: sales", "table: [a]", 6, "must be text, not a list. (In the component templates/report.yml:3.)"),
        ("sales", "sales\n      tries: few", 7, "whole number, not 'few'. (In the component templates/report.yml:4.)"),
        ("sales", "sales\n      mode: ful", 7, "Did you mean 'full'? (In the component templates/report.yml:5.)"),
        ("sales", "sales\n      pool: p", 7, "default_args"),
        ("sales", "sales\n      tries: +a; b", 7, "whole number"),
        ("table: sales", "expand_kwargs: [{table: a}, {table: b, tries: 1}]", 6, "Each item needs 'tries'"),
        ("report.yml", "reprot.yml", 5, "Did you mean 'report.yml'?"),
    ],
)
def test_a_mistake_in_a_use(project, old, new, line, says):
    problem = project.problem(USE.replace(old, new))
    assert (places([problem]), says in problem.message) == ([("d.yml", line)], True), problem


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ("retries:", "retrys:", 10, "Did you mean 'retries'?"),
        ("inputs.tries", "inputs.trys", 10, "Did you mean 'tries'?"),
        ("inputs.tries", "input.tries", 10, "Did you mean 'inputs'?"),
        ("[count]", "[end]", 11, "no task or group 'end'"),
        ("type: integer", "type: integr", 4, "Did you mean 'integer'?"),
        ("default: 2", "default: two", 4, "whole number"),
        ("default: 2", "defualt: 2", 4, "Did you mean 'default'?"),
        ("tries: {", "expand: {", 4, "cannot be called"),
        ("description: Counts a table.", "schedule: '@daily'", 1, "no key 'schedule'"),
        ("operator: EMPTY\n    retries: ${{ inputs.tries }}", "component: report.yml\n    table: t", 9, "cycle"),
    ],
)
def test_a_mistake_in_a_component_is_reported_there_once_and_at_each_use(project, old, new, line, says):
    project.write("templates/report.yml", REPORT.replace(old, new))
    project.write("e.yml", USE.replace("d:\n", "e:\n"))
    problems = project.problems(USE)
    assert places(problems) == [("d.yml", 5), ("e.yml", 5), ("report.yml", line)], problems
    assert all(says in each.message for each in problems), problems
    assert f"templates/report.yml:{line}" in problems[0].message
    assert "../d.yml:5" in problems[2].message
    assert dagwright.check(project.path / "templates/report.yml") == problems


def test_a_value_that_an_operator_refuses_is_reported_with_both_lines(project):
    project.write("templates/report.yml", REPORT.replace("type: integer, ", ""))
    problem = project.problem(USE.replace("sales", "sales\n      tries: few"))
    assert (problem.line, problem.message.endswith("templates/report.yml:10.)")) == (7, True)


def test_components_are_no_dags_but_their_form_is_checked(project):
    project.write("defaults.yml", "tasks: {t: {operator: EMPTY}}")
    project.write("action.yml", "name: x\ninputs: {a: {required: true}}\nruns: {using: node20}")
    assert (project.problems(), project.load()) == ([], {})
    project.write("bare.yml", "tasks: {t: {operator: EMPTY}}")
    assert [(each.severity, "belong to no DAG" in each.message) for each in project.problems()] == [("warning", True)]
    assert project.problems("d: {tasks: {c: {component: bare.yml}}}") == []
    project.write("templates/report.yml", REPORT.replace("type: string", "typ: string"))
    assert places(project.problems()) == [("report.yml", 3)]


def test_a_components_secrets_are_kept(project, monkeypatch):
    from dagwright.compat.serialization import serialize

    monkeypatch.setenv("API_TOKEN", "s3cr3t-4711-value")
    project.write("templates/report.yml", REPORT.replace('"count ', '"count ${{ env.API_TOKEN }} '))
    dag = project.dag(USE)
    assert ("4711" in dag.get_task("report.count").bash_command, "4711" in str(serialize(dag))) == (True, False)


def test_components_that_multiply_are_refused_at_a_limit(folder, monkeypatch):
    monkeypatch.setattr("dagwright.language.parse.limits.FOR_EACH_VALUES", 5000)
    for level in range(15):
        folder.write(
            f"c{level}.yml",
            "inputs: {}\ntasks:\n" + "".join(f"  t{n}: {{component: c{level + 1}.yml}}\n" for n in range(9)),
        )
    folder.write("c15.yml", "inputs: {}\ntasks: {t: {operator: EMPTY}}")
    problems = folder.problems("d: {tasks: {c: {component: c0.yml}}}\ne: {tasks: {a: &t {operator: EMPTY}, b: *t}}")
    assert folder.load()["e"].task_ids == ["a", "b"]
    assert ["limit" in each.message for each in problems] == [True, True]


@needs_airflow(3, 0)
def test_editing_a_component_changes_the_stubs_of_its_users_alone(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH", str(tmp_path / "bundles"))
    folder.write("../outside/report.yml", REPORT)
    folder.write("outer.yml", "inputs: {}\ntasks: {inner: {component: ../outside/report.yml, table: t}}")
    folder.write("d.yml", "d: {tasks: {c: {component: outer.yml}}}")
    folder.write("e.yml", "e: {tasks: {t: {operator: EMPTY}}}")
    bundle = dagwright.YamlBundle(name="yaml", path=str(folder.path))

    def stubs():
        bundle.refresh()
        return {each.name: each.read_text() for each in bundle.path.iterdir()}

    before = stubs()
    folder.write("../outside/report.yml", REPORT.replace("default: 2", "default: 12"))
    assert {name: text != before[name] for name, text in stubs().items()} == {"d.yml.py": True, "e.yml.py": False}
    assert runpy.run_path(str(bundle.path / "d.yml.py"))["d"].get_task("c.inner.send").retries == 12
    assert folder.load()["d"].get_task("c.inner.send").retries == 12


@pytest.mark.parametrize("keys", ["expand: {version: [1.10]}", "expand_kwargs: [{version: 1.10}]"])
def test_a_mapped_input_has_its_type(folder, keys):
    folder.write("c.yml", "inputs: {version: string}\ntasks: {t: {operator: BASH, bash_command: x}}")
    group = folder.dag(f"d: {{tasks: {{c: {{component: c.yml, {keys}}}}}}}").task_group.children["c"]
    assert "'1.10'" in repr(group._expand_input.value)


def test_a_misspelt_placeholder_is_noticed_in_default_args(folder):
    folder.write(
        "c.yml", "inputs: {p: {default: a}}\ndefault_args: {pool: '${{ input.p }}'}\ntasks: {t: {operator: EMPTY}}"
    )
    assert "Did you mean 'inputs'?" in folder.problems("d: {tasks: {c: {component: c.yml}}}")[0].message


@pytest.mark.parametrize("keys", ["expand: {n: [p]}", "n: '${{ n }}', task_group_name: g"])
def test_a_components_for_each_does_not_fill_a_mapped_input(folder, keys):
    task = "{task_id: 't${{ n }}', for_each: {n: [a]}, operator: BASH, bash_command: '${{ inputs.n }}'}"
    folder.write("c.yml", f"inputs: {{n: string}}\ntasks: [{task}]")
    text = f"d: {{task_groups: {{g: {{expand: {{n: [p]}}}}}}, tasks: {{c: {{component: c.yml, {keys}}}}}}}"
    assert "Rename one. (In the component c.yml:2.)" in folder.problem(text).message


def test_a_variable_in_a_components_default_args_must_be_set(folder):
    folder.write("c.yml", "inputs: {}\ndefault_args: {pool: '${{ env.NOT_SET }}'}\ntasks: {t: {operator: EMPTY}}")
    assert "NOT_SET is not set" in folder.problems("d: {tasks: {c: {component: c.yml}}}")[0].message


def test_explain_shows_the_inputs_and_their_overlay(project):
    file = project.write("d.yml", f"{USE}  environments: {{prod: {{tasks: {{report: {{tries: 5}}}}}}}}")
    lines = CliRunner().invoke(app, ["explain", str(file), "--env", "prod"]).output.splitlines()
    assert [line.endswith("(environment prod)") for line in lines if line.startswith(("  table:", "  tries:"))] == [
        False,
        True,
    ]


def test_a_use_that_is_left_out_may_have_a_dbt_selector(project):
    text = USE.replace("table: sales", "table: +sales\n      only_in: [prod]") + "  environments: [dev, prod]"
    assert project.problems(text) == []


TAKES_A_RESULT = """
inputs: {rows: any}
tasks:
  show: {operator: BASH, bash_command: show, env: {ROWS: "${{ inputs.rows }}"}}
"""
GIVES_A_RESULT = "d:\n  tasks:\n    first: {operator: EMPTY}\n    c: {component: c.yml, rows: +first}"


def test_an_operator_in_a_component_takes_an_output_through_any_depth(folder):
    folder.write("inner.yml", TAKES_A_RESULT)
    folder.write("c.yml", "inputs: {rows: any}\ntasks: {first: {component: inner.yml, rows: '${{ inputs.rows }}'}}")
    dag = folder.dag(GIVES_A_RESULT.replace("first", "count"))
    assert dag.get_task("c.first.show").env["ROWS"].operator.task_id == "count"
    assert upstream(dag)["c.first.show"] == ["count"]


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ("bash_command: 'show ${{ inputs.rows }}'", "cannot be part of longer text"),
        ("bash_command: show, pool: '${{ inputs.rows }}'", "does not render 'pool'"),
    ],
)
def test_an_output_that_would_not_arrive_is_refused(folder, keys, says):
    folder.write("c.yml", f"inputs: {{rows: any}}\ntasks:\n  show: {{operator: BASH, {keys}}}")
    problem = folder.problem(GIVES_A_RESULT)
    assert (problem.line, problem.severity, says in problem.message, "c.yml:3" in problem.message) == (
        4,
        "error",
        True,
        True,
    )


@pytest.mark.parametrize("selector", ["+c", "+orders"])
def test_an_input_that_names_no_other_task_is_text(folder, selector):
    folder.write("c.yml", TAKES_A_RESULT.replace("command: show", "command: 'dbt -s ${{ inputs.rows }}'"))
    task = folder.dag(GIVES_A_RESULT.replace("+first", selector)).get_task("c.show")
    assert (task.bash_command, task.env) == (f"dbt -s {selector}", {"ROWS": selector})
