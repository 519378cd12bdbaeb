"""Each error is reported once, where it is, with what to do."""

import textwrap

import pytest

FUNCTIONS = """
    def make(): ...
    def use(value: int): ...
    def loose(**context): ...
    def fails(): raise SystemExit("gave up")
"""
TASKS = "tasks: [{task_id: t, operator: EMPTY}]"

# In each, » stands before the position that the problem must point at.
IN_A_DAG = [
    (f"»shedule: '@daily'\n{TASKS}", "Did you mean 'schedule'"),
    ("»task: [{task_id: t, operator: EMPTY}]", "Did you mean 'tasks'"),
    ("»tasks: {task_id: t, operator: EMPTY}", "Start each with '- '"),
    (f"max_active_runs: »many\n{TASKS}", "whole number"),
    (f"schedule: [»0 6 * * *, 0 18 * * *]\n{TASKS}", "A list means assets"),
    (f"»retries: 3\n{TASKS}", "Move it under 'default_args'"),
    (f"tags: »a, b\n{TASKS}", "takes a list: [a, b]"),
    (f"params: {{mode: 0644, zip: »01234}}\n{TASKS}", "the octal number 668"),
    (f"max_active_runs: »-1\n{TASKS}", "between 0 and"),
    (f"max_active_tasks: »9999999999\n{TASKS}", "between 0 and"),
    (f"dagrun_timeout: »-1\n{TASKS}", "cannot be negative"),
    (f"schedule: »every 5 minutes\n{TASKS}", "Did you mean '5 minutes'"),
    (f"description: {{»{{ ds }}}}\n{TASKS}", "Put quotes around"),
    ("tasks:\n- task_id: a\n  operator: EMPTY\n  »task_id: b", "Start each task with '- '"),
    ("tasks: {a: {operator: EMPTY}, »t: {python_callable: fn.make}}", "add 'decorator: airflow.sdk.task'"),
    (
        "task_groups: {g: }\ntasks:\n  a: {operator: EMPTY, task_group_name: g}\n"
        "  t: {operator: BASH, bash_command: »'{{ ti.xcom_pull(task_ids=[\"a\"]) }}'}",
        "Did you mean 'g.a'",
    ),
    ("tasks: {t: {operator: BASH, bash_command: »'{{ ti.xcom_pull(\"nope\") }}'}}", "no task 'nope'"),
    ("task_groups: {g: }\ntasks: {t: {operator: EMPTY, task_group_name: »h}}", "no task group 'h'"),
    (f"»shedule: &s '@daily'\ndescription: *s\n{TASKS}", "Did you mean 'schedule'"),
    (f"description: &s a\n»vars: [*s]\n{TASKS}", "no argument 'vars'"),
    (f"params: {{»size:1}}\n{TASKS}", "space after the colon"),
    (f"default_args: {{»dependencies: [t]}}\n{TASKS}", "indentation"),
    (f"catchup: »maybe\n{TASKS}", "true or false"),
    (f"catchup: »true\nschedule: '@daily'\ntimezone: UTC\n{TASKS}", "start_date is required"),
    (f"timezone: »Europe/Berln\n{TASKS}", "Did you mean 'Europe/Berlin'"),
    (f"start_date: »03/04/2026\n{TASKS}", "03/04/2026"),
    (f"template_searchpath: [»sql]\n{TASKS}", "no folder"),
    (f"doc_md_file_path: »gone.md\n{TASKS}", "cannot be read"),
    (f"schedule: »0 25 * * *\n{TASKS}", "'25' cannot be the hour"),
    (f"schedule: »0 0 30 2 *\n{TASKS}", "never comes"),
    (f"schedule: »daily\n{TASKS}", "Did you mean '@daily'"),
    (f"schedule: »3600\n{TASKS}", "with its unit"),
    (f"schedule: *»/5 * * * *\n{TASKS}", "Quote text that starts with *"),
    (f"schedule: {{type: »corn, value: x}}\n{TASKS}", "Did you mean 'cron'"),
    (f"schedule: {{type: cron, »vaule: x}}\n{TASKS}", "Did you mean 'value'"),
    (f"schedule: {{type: timedelta, value: »0}}\n{TASKS}", "greater than zero"),
    (f"schedule: {{datasets: »(a & b}}\n{TASKS}", "not closed"),
    (f"default_args: {{»retrys: 1}}\n{TASKS}", "Did you mean 'retries'"),
    (f"default_args: {{»retry_delay_sec: 1}}\n{TASKS}", "dagwright migrate"),
    (f"»schedule_interval: '@daily'\n{TASKS}", "dagwright migrate"),
    (f"schedule: »!or [a, b]\n{TASKS}", "dagwright migrate"),
    (f"schedule: {{»or: [a, b]}}\n{TASKS}", "dagwright migrate"),
    (f"»timetable: {{callable: a.b}}\n{TASKS}", "dagwright migrate"),
    (f"tags: [a]\n»tags: [b]\n{TASKS}", "written twice"),
    (f"params: »*gone\n{TASKS}", "no anchor 'gone'"),
    (f"description: a»: b\n{TASKS}", "quote text that holds ': '"),
    (f"description: »'open\n{TASKS}", "Close the quote"),
    (f"for_each: {{n: »3}}\n{TASKS}", "needs a list"),
    (f"task_groups: {{g: {{parent_group_name: »g}}}}\n{TASKS}", "contain each other"),
    (f"task_groups: {{g: {{»tooltp: x}}}}\n{TASKS}", "Did you mean 'tooltip'"),
    ("task_groups: {g: }\ntasks: {t: {operator: EMPTY, task_group_name: g, dependencies: [»g]}}", "cycle"),
    ("tasks: [{task_id: t, operator: EMPTY}, {task_id: »t, operator: EMPTY}]", "used twice"),
    ("tasks: [{»task_di: t, operator: EMPTY}]", "'task_id' is missing"),
    ("tasks: [{task_id: »no spaces, operator: EMPTY}]", "alphanumeric"),
    ("tasks: {»t: {operator: BASH}}", "needs the argument 'bash_command'"),
    ("tasks: {»t: {operator: EMPTY, for_each: {n: [1, 2]}}}", "Put a for_each name into it"),
    ("tasks: {»t: {decorator: TASK, python_callable: fn.use}}", "use needs the argument 'value'"),
    ("tasks: {»t: {component: fn.fails}}", "gave up"),
    (
        "task_groups: {g: {expand: {n: [1]}}}\ntasks: {t: {operator: EMPTY, task_group_name: g, pool: »'${{ n }}'}}",
        "only at run time",
    ),
]
IN_A_TASK = [
    ("»oprator: EMPTY", "Did you mean 'operator'"),
    ("operator: EMPTY\n»decorator: TASK", "one kind"),
    ("operator: »BASHH", "not an import path"),
    ("operator: »airflow.providers.http.operators.http.HttpOperater", "http.HttpOperator'?"),
    ("operator: »airflow.providers.snowflake.operators.x.Y", "Install apache-airflow-providers-snowflake"),
    ("operator: »airflow.contrib.operators.ssh_operator.SSHOperator", "dagwright migrate"),
    ("operator: »BashOperator", "standard.operators.bash.BashOperator'?"),
    ("operator: »python", "standard.operators.python.PythonOperator'?"),
    ("decorator: »'@task'", "Did you mean 'airflow.sdk.task'"),
    ("component: »fn.make()", "Did you mean 'fn.make'"),
    ("operator: EMPTY\n»timeout: 1m", "Did you mean 'execution_timeout'"),
    ("operator: »fn.make", "not an Airflow operator"),
    ("operator: »broken.Operator", "ZeroDivisionError"),
    ("operator: EMPTY\n»depends_on: [a]", "Did you mean 'dependencies'"),
    ("operator: EMPTY\ndependencies: [»u]", "no task or group 'u'"),
    ("operator: EMPTY\ndependencies: [»t]", "cycle: t -> t"),
    ("operator: EMPTY\nweight_rule: »upstreem", "Did you mean 'upstream'"),
    ("operator: EMPTY\npool_slots: »0", "less than 1"),
    ("operator: BASH\nbash_command: |\n  echo one\n  »echo {{ ds ds }}\n  echo three", "is broken"),
    ("operator: EMPTY\ntrigger_rule: »all_sucess", "Did you mean 'all_success'"),
    ("operator: EMPTY\nretries: »$UNSET_HERE", "Is that variable set"),
    ("operator: EMPTY\n»on_failure_callback_name: f", "needs 'on_failure_callback_file'"),
    ("operator: EMPTY\non_failure_callback: {callback: fn.use, »valeu: 1}", "Did you mean 'value'"),
    ('operator: BASH\nbash_command: »"tr -d \\0"', "use single quotes"),
    ("decorator: TASK\npython_callable: fn.loose\nceiling: ».inf", "cannot store .inf"),
    ("operator: BASH\n»bash_comand: x", "Did you mean 'bash_command'"),
    ("operator: BASH\n»bash_command:", "needs a value"),
    ("operator: BASH\nbash_command: »echo {{ ds", "Jinja in 'bash_command' is broken"),
    ("operator: BASH\nbash_command: »echo ${#files[@]}", "raw"),
    ("operator: BASH\nbash_command: »echo {{ ds | nofilter }}", "nofilter"),
    ("operator: BASH\nbash_command: x\nenv: {A: »'{% if %}'}", "Jinja in 'env'"),
    ("operator: EMPTY\nparams: {day: {»{ ds }}}", "Put quotes around"),
    ("operator: BASH\nbash_command: x\n»partial: {retries: 1}", "needs 'expand'"),
    ("operator: BASH\nbash_command: x\nexpand: {»bash_command: [y]}", "cannot also have a fixed value"),
    ("operator: BASH\nexpand: {bash_command: »echo}", "needs a list"),
    ("operator: BASH\nexpand: {bash_command: [a], »cdw: [b]}", "Did you mean 'cwd'"),
    ("operator: BASH\nexpand: {bash_command: »plan.output}", "no task 'plan'"),
    ("operator: BASH\nfor_each: {table: [a]}\nbash_command: »x ${{ tabel }}", "Did you mean 'table'"),
    ("operator: BASH\nfor_each: {table: [{name: a}]}\nbash_command: »${{ table.nmae }}", "Did you mean 'name'"),
    ("operator: PYTHON\npython_callable_name: »mkae\npython_callable_file: fn.py", "Did you mean 'make'"),
    ("operator: PYTHON\npython_callable_name: make\npython_callable_file: »gone.py", "no file"),
    ("operator: PYTHON\npython_callable: fn.use\nop_kwargs: {»valeu: 1}", "Did you mean 'value'"),
    ("decorator: TASK\npython_callable: fn.use\nvalue: »many", "whole number"),
    ("decorator: TASK\npython_callable: fn.use\nvalue: »+nobody", "no task 'nobody'"),
    ("decorator: TASK\npython_callable: fn.loose\n»retrys: 1", "Did you mean 'retries'"),
    ("component: fn.use\nvalue: 1\n»vaule: 2", "Did you mean 'value'"),
]
WARNINGS = [
    ("tasks: {t: {operator: BASH, bash_command: »'{{ ti.xcom_pull(\"other\") if ds }}'}}", "would give None"),
    ("tasks: {t: {operator: EMPTY, task_group_name: »g}}", "no task group 'g'"),
    ("schedule: 1h\ntasks: {t: {operator: BASH, bash_command: »'{{ params.day }}'}}", "no param 'day'. Add it"),
    *(
        (
            f"params: {{refresh: 0}}\ntasks: {{t: {{operator: BASH, bash_command: »'{{{{ {use} }}}}'}}}}",
            "mean 'refresh",
        )
        for use in ("params.refesh", 'params["refesh"] or 1', 'params.get("refesh")')
    ),
    ("tasks: {t: {operator: PYTHON, python_callable: fn.make, op_kwargs: {»spare: 1}}}", "make has no argument"),
    ("tasks: {t: {operator: PYTHON, python_callable: fn.use, »op_kwargs: {}}}", "use also needs 'value'"),
    ("tasks: {a: {operator: EMPTY}, t: {operator: BASH, bash_command: x, env: {A: »+a}}}", "gets +a as text"),
    ("tasks: {t: {operator: BASH, bash_command: »'echo {{ var.bucket }}'}}", "Did you mean 'var.value.bucket'"),
    ("tasks: {t: {operator: BASH, bash_command: »'{{ macros.ds_ad(ds, 1) }}'}}", "Did you mean 'macros.ds_add'"),
    (f"start_date: 2026-02-01\nend_date: »2026-01-01\n{TASKS}", "before 'start_date'"),
    (f"default_args: {{»on_fail_callback: a.b}}\n{TASKS}", "Did you mean 'on_failure_callback'"),
    (f"»default_view: graph\n{TASKS}", "does nothing"),
    (f"»on_execute_callback: fn.make\n{TASKS}", "does nothing"),
    (f"default_args: {{»catchup: false}}\n{TASKS}", "Move it up"),
    ("tasks: {t: {operator: PYTHON, python_callable: fn.make, »provide_context: true}}", "does nothing"),
    ("tasks: {t: {operator: BASH, bash_command: »'echo {{ dss }}'}}", "Did you mean 'ds'"),
    ("tasks: {t: {operator: BASH, bash_command: »/opt/run.sh}}", "end it with a space"),
]


def assert_reported(folder, body, words, severity):
    folder.write("fn.py", FUNCTIONS)
    folder.write("broken.py", "1 / 0")
    file = folder.write("d.yml", "d:\n" + textwrap.indent(body, "  "))
    before, _, after = file.read_text().partition("»")
    file.write_text(before + after)
    problems = folder.problems()
    position = (before.count("\n") + 1, len(before) - before.rfind("\n"))
    assert [(each.line, each.column, each.severity) for each in problems] == [(*position, severity)], problems
    assert words in problems[0].message


@pytest.mark.parametrize(("body", "words"), IN_A_DAG)
def test_in_a_dag(folder, body, words):
    assert_reported(folder, body, words, "error")


@pytest.mark.parametrize(("body", "words"), IN_A_TASK)
def test_in_a_task(folder, body, words):
    assert_reported(folder, "tasks:\n  t:\n" + textwrap.indent(body, "    "), words, "error")


@pytest.mark.parametrize(("body", "words"), WARNINGS)
def test_a_warning_leaves_the_dag_running(folder, body, words):
    assert_reported(folder, body, words, "warning")
    assert set(folder.load()) == {"d"}


def test_all_at_once(folder):
    problems = folder.problems("""
        d:
          shedule: "@daily"
          catchup: perhaps
          default_args: {retries: many}
          task_groups: {g: {colour: red}}
          tasks:
            a: {operator: BASH, retrys: 1, dependencies: [c], task_group_name: g}
            b: {operator: no.such.Operator, dependencies: [a, nobody]}
            c: {operator: BASH, bash_command: "{{", pool_slots: few, dependencies: [b]}
    """)
    assert [problem.line for problem in problems] == [2, 3, 4, 5, 7, 7, 8, 8, 8, 9, 9]
    assert "a -> b -> c -> a" in " ".join(problem.message for problem in problems)


def test_a_misnamed_default_block_is_no_dag(folder):
    assert "Did you mean the block" in folder.problem(f"defaults: {{catchup: false}}\nd:\n  {TASKS}").message
    assert "has no tasks" in folder.problem("d: {catchup: false}").message


def test_jinja_in_a_template_file_is_reported_there(folder):
    folder.write("run.sh", "echo one\necho {{ ds ds }}\n")
    problem = folder.problem("d:\n  tasks: {t: {operator: BASH, bash_command: run.sh}}")
    assert (problem.file, problem.line) == (str(folder.path / "run.sh"), 2)


@pytest.mark.parametrize("template", ["{{ $TOKEN }}", "{{ 1 $TOKEN }}"])
def test_jinja_gives_away_no_piece_of_a_variable(folder, monkeypatch, template):
    monkeypatch.setenv("TOKEN", "hunter2-secret")
    problems = folder.problems(f"d:\n  tasks: {{t: {{operator: BASH, bash_command: x, env: {{A: '{template}'}}}}}}")
    assert problems
    assert not any(piece in each.message for each in problems for piece in ("hunter2", "secret"))


def test_a_problem_shows_its_line(folder):
    problem = folder.problem("d:\n  tasks:\n    t:\n      operator: BASH\n      bash_command: x\n      retrys: 3")
    assert problem.describe().removeprefix(f"{folder.path}/").splitlines() == [
        "d.yml:6:7: BashOperator has no argument 'retrys'. Did you mean 'retries'?",
        "    6 |       retrys: 3",
        "      |       ^^^^^^",
    ]


@pytest.mark.parametrize(
    "call", ["'t')", "'u', dag_id='e')", "'u', default=1)", "'u') or 1", "'u') | default(1, true)"]
)
def test_a_pull_that_may_find_nothing_on_purpose_is_no_problem(folder, call):
    assert (
        folder.problems(f'd: {{tasks: {{t: {{operator: BASH, bash_command: "{{{{ ti.xcom_pull({call} }}}}"}}}}}}') == []
    )


def test_params_that_exist_or_may_be_missing_are_no_problem(folder):
    uses = "{{ params.a }} {{ params.b }} {{ params.get('c') }} {{ params.items() }} {{ params.d | default(1) }}"
    task = folder.task(f'operator: BASH, params: {{b: 2}}, bash_command: "{uses}"', "params: {a: 1}")
    assert task.params.dump() == {"a": 1, "b": 2}
