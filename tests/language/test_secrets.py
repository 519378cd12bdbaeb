import json

import pytest

from dagwright.compat import serialization
from dagwright.loader.problem_dag import problem_dag
from tests.versions.marks import AIRFLOW

SECRET = "hunter2-'9\\x"
STEPS = """
from dagwright.compat.sdk import BaseOperator

def call(x=None, y=None): ...
def page(context, token): ...

class Login(BaseOperator):
    def __init__(self, *, password=None, site=None, **kwargs):
        super().__init__(**kwargs)
        self.password = password
"""


@pytest.fixture(autouse=True)
def variables(folder, monkeypatch):
    monkeypatch.setenv("API_TOKEN", SECRET)
    monkeypatch.setenv("STAGE", "staging")
    folder.write("steps.py", STEPS)


def stored_text(dag):
    stored = serialization.serialize(dag)
    text = json.dumps(stored)
    serialization.serializer().from_dict(json.loads(text))
    return text


@pytest.mark.parametrize(
    "body",
    [
        "tasks: [{task_id: t, operator: BASH, bash_command: x, env: {owner: 'Bearer $API_TOKEN'}}]",
        "tasks: [{task_id: t, operator: BASH, bash_command: x, env: {$API_TOKEN: x}}]",
        "tasks: [{task_id: t, operator: BASH, env: {T: $API_TOKEN}, expand: {bash_command: [a, b]}}]",
        "tasks: [{task_id: t, operator: BASH, bash_command: x, expand: {env: [{T: $API_TOKEN}]}}]",
        "tasks: [{task_id: t, operator: steps.Login, password: $API_TOKEN, expand: {site: [a, b]}}]",
        "tasks: [{task_id: t, decorator: TASK, python_callable: steps.call, x: {params: [$API_TOKEN]}}]",
        "tasks: [{task_id: t, decorator: TASK, python_callable: steps.call, x: $API_TOKEN, expand: {y: [$API_TOKEN]}}]",
        "default_args: {password: $API_TOKEN}\n  tasks: [{task_id: t, operator: steps.Login}]",
        "default_args: {on_failure_callback: {callback: steps.page, token: $API_TOKEN}}\n"
        "  tasks: [{task_id: t, operator: EMPTY, doc_md: $API_TOKEN}]",
        "task_groups: {g: {expand: {x: [$API_TOKEN]}}}\n  tasks: [{task_id: t, operator: EMPTY, task_group_name: g}]",
        f"{'description' if AIRFLOW >= (3, 0) else 'doc_md'}: $API_TOKEN\n  tasks: [{{task_id: t, operator: EMPTY}}]",
    ],
)
def test_the_stored_dag_holds_a_secrets_name(folder, body):
    text = stored_text(folder.dag(f"d:\n  {body}"))
    assert ("hunter2" in text, "$API_TOKEN" in text) == (False, True)


def test_tasks_get_the_secret_and_other_variables_are_stored(folder):
    task = folder.task("operator: BASH, bash_command: x, env: {T: $API_TOKEN, S: $STAGE}")
    assert "staging" in stored_text(task.dag)
    assert task.env == {"T": SECRET, "S": "staging"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "postgres://me:hunter2@db/x"),
        ("AZURE_URL", "postgres://me@server:hunter2@db/x"),
        ("PIN_SECRET", "90817263"),
    ],
)
def test_a_url_with_a_password_and_a_number_are_secrets_too(folder, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    task = folder.task(f"operator: PYTHON, python_callable: steps.call, op_kwargs: {{x: ${name}}}")
    assert (str(task.op_kwargs["x"]), value in stored_text(task.dag)) == (value, False)


@pytest.mark.parametrize(
    "settings", ["params: {token: $API_TOKEN}", "default_args: {executor_config: {token: $API_TOKEN}}"]
)
def test_a_secret_that_airflow_must_store_is_refused_at_its_line(folder, settings):
    tasks = "tasks: [{task_id: t, operator: steps.Login, password: $API_TOKEN}]"
    problem = folder.problem(f"d:\n  {tasks}\n  {settings}")
    assert (problem.line, problem.severity) == (3, "error")
    assert problem.message.startswith("$API_TOKEN looks like a secret")
    assert "d" not in folder.load()


@pytest.mark.parametrize("value", ["x1", "swordfish", "4321"])
@pytest.mark.parametrize(
    "settings",
    [
        "params: {word: $DB_PASS}",
        "params: {$DB_PASS: word}",
        "params: {word: {__join__: [a, $DB_PASS]}}",
        "default_args: {executor_config: {env: ['is ${DB_PASS}']}}",
        "default_args: {queue: '$DB_PASS'}",
    ],
)
def test_a_short_secret_is_refused_there_too(folder, monkeypatch, settings, value):
    monkeypatch.setenv("DB_PASS", value)
    problem = folder.problem(f"d:\n  tasks: [{{task_id: t, operator: EMPTY}}]\n  {settings}")
    assert (problem.line, problem.message.startswith("$DB_PASS looks like a secret")) == (3, True)


def test_a_short_secret_is_not_stored_as_an_argument(folder, monkeypatch):
    monkeypatch.setenv("DB_PASS", "q7z")
    text = stored_text(folder.task("operator: BASH, bash_command: x, env: {T: $DB_PASS}").dag)
    assert ("q7z" in text, "$DB_PASS" in text) == (False, True)


@pytest.mark.parametrize(
    "written",
    ["{api_key: written-4-all}", """'{"api_key": "written-4-all"}'""", "[{value: written-4-all, name: DB_PASS}]"],
)
def test_a_secret_that_is_written_in_the_file_is_not_stored(folder, written):
    task = f"{{operator: PYTHON, python_callable: steps.call, op_kwargs: {{x: {written}}}}}"
    dag = folder.dag(f"d:\n  tasks: {{get_token: {task}}}")
    assert ("written-4-all" in stored_text(dag), "written-4-all" in str(dag.tasks[0].op_kwargs)) == (False, True)


@pytest.mark.parametrize(
    "command", ["TOKEN=$(cat file) run --password=$password", "join b on a.token=b.token", "run --secret-name=team/db"]
)
def test_code_that_only_names_a_secret_is_stored_as_it_is(folder, command):
    assert command in stored_text(folder.task(f"operator: BASH, bash_command: '{command}'").dag)


@pytest.mark.parametrize(
    ("source", "name"),
    [("values: {password: given-4-all}", "values.password"), ("for_each: {token: [given-4-all]}", "token")],
)
def test_a_secret_that_a_placeholder_takes_to_a_harmless_key_is_not_stored(folder, source, name):
    dag = folder.dag(f"d:\n  {source}\n  tasks: {{t: {{operator: BASH, bash_command: 'login ${{{{ {name} }}}}'}}}}")
    assert ("given-4-all" in stored_text(dag), dag.tasks[0].bash_command) == (False, "login given-4-all")


def test_a_secret_from_for_each_is_not_stored(folder):
    dag = folder.dag("""
        d:
          for_each: {key: [listed-4-all]}
          tasks: {t: {operator: BASH, bash_command: x, env: {API_TOKEN: "${{ key }}"}}}
    """)
    assert ("listed-4-all" in stored_text(dag), dag.tasks[0].env) == (False, {"API_TOKEN": "listed-4-all"})


@pytest.mark.parametrize(
    "task",
    [
        "{operator: BASH, bash_command: x, env: {api_key: hunter2}, retrys: 3}",
        """{operator: BASH, bash_command: x, env: {A: '{"token": "hunter2"}'}, retrys: 3}""",
        "{operator: BASH, bash_command: 'curl https://me:hunter2@host', retrys: 3}",
        "{operator: BASH, env: {api_key: 'hunter2}",
        "{operator: EMPTY, env_vars: [{name: DB_PASS, value: hunter2}]}",
        "\n      operator: EMPTY\n      params:\n        name: DB_PASS\n        value: !nope hunter2",
        "\n      operator: EMPTY\n      pasword_x: 1\n      db_password: Open hunter2",
        "\n      operator: BASH\n      bash_command: x\n      env:\n        token: |\n          hunter2 {{ !",
        "\n      operator: steps.Login\n      password: &p hunter2\n      retries: *p",
        "\n      operator: steps.Login\n      password: hunter2-x\n      retries: hunter2-x",
    ],
)
def test_a_problem_does_not_quote_a_written_secret(folder, task):
    problems = folder.problems(f"d:\n  tasks:\n    t: {task}")
    assert problems
    assert "hunter2" not in stored_text(problem_dag("problems", problems))


def test_a_masked_line_keeps_its_columns_and_what_is_no_secret(folder):
    task = "{operator: BASH, bash_command: x, env: {api_key: hunter2, token: $API_TOKEN}, retrys: 3}"
    line, carets = folder.problem(f"d:\n  tasks:\n    get_token: {task}").excerpt()
    assert line.endswith("env: {api_key: ***    , token: $API_TOKEN}, retrys: 3}")
    assert line[carets.index("^") :].startswith("retrys")


def test_a_weak_password_changes_nothing_that_the_scheduler_reads(folder, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    monkeypatch.setenv("SECRET_NAME", "team/db-1")
    dag = folder.dag("""
        d:
          params: {secret: $SECRET_NAME, kind: postgres}
          default_args: {queue: postgres}
          tasks:
            postgres: {decorator: TASK, python_callable: steps.call}
            each: {operator: steps.Login, password: $DB_PASSWORD, expand: {site: +postgres}}
    """)
    text = stored_text(dag)
    each = serialization.serializer().from_dict(json.loads(text)).get_task("each")
    assert (each.queue, each.partial_kwargs["password"]) == ("postgres", "$DB_PASSWORD")
    assert text.count("$DB_PASSWORD") == 1


@pytest.mark.skipif(AIRFLOW < (3, 3), reason="offloading needs Airflow 3.3")
def test_a_task_with_a_secret_starts_on_a_worker(folder, monkeypatch):
    monkeypatch.setenv("AIRFLOW__DAGWRIGHT__REQUEST_QUEUE_URL", "sqlite:///queue.db#requests")
    monkeypatch.setenv("AIRFLOW__DAGWRIGHT__RESULT_QUEUE_URL", "sqlite:///queue.db#results")
    folder.write(
        "fast.py",
        """
        from airflow.sdk import BaseOperator
        from airflow.triggers.base import StartTriggerArgs

        class Fast(BaseOperator):
            def __init__(self, *, token, **kwargs):
                super().__init__(**kwargs)
                self.start_from_trigger = True
                self.start_trigger_args = StartTriggerArgs("a.B", "execute", trigger_kwargs={"token": token})
        """,
    )
    dag = folder.dag("""
        d:
          tasks:
            open: {operator: fast.Fast, token: none}
            closed: {operator: fast.Fast, token: $API_TOKEN}
            job: {offload: job, data: {token: $API_TOKEN}}
    """)
    text = stored_text(dag)
    stored = serialization.serializer().from_dict(json.loads(text))
    assert "hunter2" not in text
    assert [task.task_id for task in stored.tasks if task.start_from_trigger] == ["open"]


def test_a_secret_variable_as_an_argument_is_read_once_and_masked_in_logs(folder, monkeypatch):
    from dagwright.secrets.logs import masked_values

    read = []
    monkeypatch.setattr("dagwright.loader.calls.Variable.get", lambda name, _: read.append(name) or "only-here-7731")
    task = "{operator: steps.Login, variables_as_arguments: [{variable: shop_pw, attribute: site}]}"
    folder.dag(f"d: {{tasks: {{a: {task}, b: {task}}}}}")
    assert (read, "only-here-7731" in masked_values()) == (["shop_pw"], True)


def test_defaults_from_a_dictionary_have_their_placeholders_filled_and_their_secrets_kept(folder):
    folder.write("d.yml", "d: {tasks: {t: {operator: steps.Login}}}")
    defaults = {"default_args": {"owner": "${{ env.STAGE }}", "password": "given-4-all"}}
    dag = folder.load(defaults_config_dict=defaults)["d"]
    assert (dag.owner, dag.tasks[0].password, "given-4-all" in stored_text(dag)) == ("staging", "given-4-all", False)
