import json
import os
import random
import subprocess
from datetime import date, timedelta

import pytest
import yaml

from dagwright.compat.version import AIRFLOW
from tests.commands.conftest import dagwright
from tests.dbt.support import write_project

needs_3_3 = pytest.mark.skipif(AIRFLOW < (3, 3), reason="It needs Airflow 3.3.")


class Repository:
    def __init__(self, folder, call):
        self.folder, self.call, self.path = folder, call, folder.path.parent
        self.write = folder.write
        self.git("init", "--initial-branch=main")

    def git(self, *arguments, cwd=None):
        settings = (
            "user.name=Test",
            "user.email=test@example.org",
            "commit.gpgsign=false",
            "maintenance.auto=false",
            "protocol.file.allow=always",
        )
        command = ["git", *(word for each in settings for word in ("-c", each)), *arguments]
        return subprocess.run(command, cwd=cwd or self.path, check=True, capture_output=True, text=True).stdout

    def commit(self, **files):
        for name, text in files.items():
            self.write(f"{name}.yml", text)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", "A step")

    def edit(self, name, old, new):
        file = self.folder.path / f"{name}.yml"
        assert old in file.read_text()
        self.write(file.relative_to(self.folder.path), file.read_text().replace(old, new))

    def diff(self, *arguments, code=0):
        done = self.call("diff", *(arguments or ["HEAD"]))
        assert done.exit_code == code, done.output
        return done.output

    def data(self, *arguments, code=0):
        return json.loads(self.diff("HEAD", "--format", "json", *arguments, code=code))

    def changes(self, *arguments):
        """Each entry's kind, with the key, the old and the new value of its first difference."""
        entries = self.data(*arguments)["changes"]
        return [(each["kind"], *(each["differences"][0][key] for key in ("key", "old", "new"))) for each in entries]

    def consequences(self, *arguments, code=0):
        found = self.data(*arguments, code=code)["consequences"]
        return {each["kind"]: [(case["dag"], case["detail"]) for case in each["cases"]] for each in found}


@pytest.fixture
def repository(folder, call):
    return Repository(folder, call)


STEPS = """
    import functools

    def take(rows=None): pass
    def note(context, who="all"): pass
    def make(who): return lambda context: print(who)

    class Client:
        def __init__(self, host): self.host, self._session, self.itself = host, object(), self
"""
RICH = """
    d:
      schedule: {datasets: "s3://lake/a | s3://lake/b"}
      params: {size: {__type__: airflow.sdk.Param, default: 3, type: integer}}
      tags: [x, y]
      default_args: {retry_delay: 5m, on_failure_callback: {callback: steps.note, who: us}}
      task_groups: {each: {expand: {row: +first}}}
      tasks:
        first: {decorator: TASK, python_callable: steps.take, rows: {__type__: steps.Client, host: here}}
        script: {operator: BASH, bash_command: script.sh, cwd: ., outlets: ["s3://lake/a", "s3://lake/b"]}
        mapped: {decorator: TASK, python_callable: steps.take, expand: {rows: +first}}
        inner: {decorator: TASK, python_callable: steps.take, rows: "${{ row }}", task_group_name: each}
        filed: {operator: PYTHON, python_callable_name: take, python_callable_file: steps.py, retries: 0}
        asks: {operator: EMPTY, params: {needed: {__type__: airflow.sdk.Param}}}
        short: {operator: PYTHON, python_callable_lambda: "lambda: 1", dependencies: [first, script]}
        closed: {operator: EMPTY, on_success_callback: {__type__: steps.make, who: us}}
        variable: {operator: BASH, variables_as_arguments: [{variable: command, attribute: bash_command}]}
"""


@pytest.fixture
def rich(repository):
    repository.write("steps.py", STEPS)
    repository.write("script.sh", "echo one\necho two\n")
    repository.commit(d=RICH)
    return repository


def test_what_means_the_same_is_no_change(rich):
    data, rng = yaml.safe_load((rich.folder.path / "d.yml").read_text())["d"], random.Random(1)
    data["tasks"] = dict(rng.sample(sorted(data["tasks"].items()), len(data["tasks"])))
    data["tasks"]["short"]["dependencies"].reverse()
    del data["tasks"]["filed"]["retries"]
    rich.write("defaults.yml", yaml.safe_dump({"default_args": data.pop("default_args") | {"retry_delay": 300}}))
    (rich.folder.path / "d.yml").unlink()
    rich.write("moved.yml", "# A comment\n" + yaml.safe_dump({"d": data | {"tags": ["y", "x"]}}, sort_keys=False))
    rich.write("steps.py", f"{STEPS}\n    # Another\n")
    assert rich.diff().startswith("No changes to 1 DAG, since ")


def test_every_kind_of_value_is_compared(rich):
    edits = {
        "lake/a | s3": "lake/a & s3",
        "default: 3": "default: 4",
        "[x, y]": "[x, z]",
        "5m": "90",
        "steps.note, who: us": "steps.note, who: you",
        "host: here": "host: there",
        "{rows: +first}": "{rows: [1]}",
        "{row: +first}": "{row: [2]}",
        "lambda: 1": "lambda: 2",
        "steps.make, who: us": "steps.make, who: them",
        "variable: command": "variable: other",
        "dependencies: [first, script]": "dependencies: [first, filed], params: {own: 1}",
    }
    for old, new in edits.items():
        rich.edit("d", old, new)
    rich.write("script.sh", "echo one\necho three\n")
    found = {key or kind: (old, new) for kind, key, old, new in rich.changes()}
    assert {key.partition(".")[0] for key in found} == {
        *("schedule", "params", "tags", "retry_delay", "on_failure_callback", "op_kwargs", "expand", "python_callable"),
        *("on_success_callback", "variables_as_arguments", "bash_command", "edge_added", "edge_removed"),
    }
    assert (found["retry_delay"], found["params.size.value"]) == (("5m", "1m 30s"), (3, 4))
    assert (found["op_kwargs.rows.host"], found["expand.row"]) == (("here", "there"), ("+first", [2]))
    text = rich.diff()
    assert all(
        each in text for each in ('tags: loses "y" and gains "z"', "-echo two\n      +echo three", "filed -> short")
    )


COMPONENT = """
    inputs: {table: string}
    tasks:
      load: {operator: BASH, bash_command: "load ${{ inputs.table }} into ${{ values.schema }}"}
      count: {operator: EMPTY, dependencies: [load]}
"""


@pytest.mark.parametrize(
    ("name", "old", "new", "source"),
    [
        ("defaults", "retries: 2", "retries: 3", ("dags/defaults.yml", 1)),
        ("defaults", "default_args: {retries: 2}", "", ("dags/defaults.yml", None)),
        ("defaults", "[all]", "[all, more]", ("dags/defaults.yml", 2)),
        ("defaults", "scratch", "analytics", ("dags/defaults.yml", None)),
        ("part", '"load $', '"load --fast $', ("dags/part.yml", 3)),
        ("part", 'schema }}"', 'schema }}.${{ inputs.table }}"', ("dags/part.yml", 3)),
        ("part", "  count:", "  check_${{ inputs.table }}: {operator: EMPTY}\n  count:", ("dags/part.yml", None)),
        ("part", "  count:", "  tally:", ("dags/part.yml", None)),
        ("part", ", dependencies: [load]", "", ("dags/part.yml", None)),
    ],
)
def test_one_edit_that_reaches_many_dags_is_one_entry(repository, name, old, new, source):
    dags = {f"team/d{n}": f"d{n}:\n  tasks: {{use{n}: {{component: ../part.yml, table: t{n}}}}}" for n in range(30)}
    shared = {
        "defaults": "default_args: {retries: 2}\ntags: [all]\nvalues: {schema: scratch}",
        "team/defaults": "tags: [t]",
    }
    repository.commit(part=COMPONENT, **shared, **dags)
    repository.edit(name, old, new)
    (entry,) = repository.data()["changes"]
    assert (len(entry["dags"]), entry["file"], entry["line"]) == (30, *source)


def test_renames_lose_history_and_are_one_entry_each(repository):
    tasks = (
        "a: {decorator: TASK, python_callable: steps.take}, b: {decorator: TASK, python_callable: steps.take, rows: +a}"
    )
    waits = "operator: airflow.providers.standard.sensors.external_task.ExternalTaskSensor, external_dag_id: d"
    repository.write("steps.py", STEPS)
    repository.commit(
        d=f"d:\n  tasks: {{{tasks}, old: {{operator: EMPTY}}}}",
        e="e:\n  tasks: {t: {operator: BASH, bash_command: echo e}}",
        w=f"w:\n  tasks: {{t: {{{waits}, external_task_id: a}}}}",
        x="x:\n  tasks: {t: {operator: EMPTY}}",
    )
    for old, new in (
        ("{a:", "{first:"),
        ("+a", "+first"),
        ("old: {operator: EMPTY", "new: {operator: BASH, bash_command: b"),
    ):
        repository.edit("d", old.replace("EMPTY", "airflow.providers.standard.operators.empty.EmptyOperator"), new)
    repository.edit("e", "e:", "f:")
    (repository.folder.path / "x.yml").unlink()
    kinds = ["dag_removed", "dag_renamed", "task_removed", "task_renamed", "task_added"]
    assert [each[0] for each in repository.changes()] == kinds
    assert repository.consequences() == {
        "dag_removed": [("x", "")],
        "dag_renamed": [("f", "e -> f")],
        "task_renamed": [("d", "a -> first")],
        "task_removed": [("d", "old")],
        "target_gone": [("w", "d.a")],
    }
    assert "A renamed task loses its history" in repository.diff()


def test_added_tasks_of_one_name_are_each_shown(repository):
    repository.commit(**{name: f"{name}:\n  tasks:\n    t: {{operator: EMPTY}}\n" for name in "ab"})
    for name in "ab":
        repository.edit(name, "    t:", f"    tidy: {{operator: BASH, bash_command: rm {name}}}\n    t:")
    text = repository.diff()
    assert (text.count("task added"), '"rm a"' in text, '"rm b"' in text) == (1, True, True)


def days_ago(days):
    """Before the day after the DAGs' last, so that the clock plays no part."""
    return date(2026, 3, 1) - timedelta(days)


def test_catchup_says_how_many_runs_start(repository):
    def dag(name, days, catchup):
        # Due at the end of each day, on every version of Airflow.
        schedule = "{__type__: airflow.timetables.interval.CronDataIntervalTimetable, cron: 0 0 * * *, timezone: UTC}"
        settings = f"schedule: {schedule}, start_date: {days_ago(days)}, end_date: {days_ago(1)}, catchup: {catchup}"
        return f"{name}: {{{settings}, tasks: {{{name}: {{operator: EMPTY}}}}}}\n"

    repository.commit(
        d=dag("switched", 40, False) + dag("earlier", 10, True) + dag("later", 9, True) + dag("off", 5, False)
    )
    now = dag("switched", 40, True) + dag("earlier", 17, True) + dag("later", 3, True) + dag("off", 50, False)
    repository.write("d.yml", now + dag("fresh", 1, True))
    assert repository.consequences() == {
        "catchup": [("fresh", f"1 run, for {days_ago(1)}")],
        "catchup_if_never_run": [
            ("earlier", f"7 runs, {days_ago(17)} to {days_ago(11)}"),
            ("switched", f"40 runs, {days_ago(40)} to {days_ago(1)}"),
        ],
    }


def test_a_later_end_starts_the_runs_that_were_held_back(repository):
    schedule = "{__type__: airflow.timetables.interval.CronDataIntervalTimetable, cron: 0 0 * * *, timezone: UTC}"
    dates = "start_date: 2026-01-01, end_date: 2026-01-10"
    repository.commit(d=f"d: {{schedule: {schedule}, {dates}, catchup: true, tasks: {{t: {{operator: EMPTY}}}}}}")
    repository.edit("d", "01-10", "01-14")
    assert repository.consequences() == {"catchup": [("d", "4 runs, 2026-01-11 to 2026-01-14")]}


@needs_3_3
def test_an_earlier_start_says_how_many_partitions_run(repository):
    value = "{path: 'in/{{ ts_nodash }}', every: hour, start: 2026-03-30, end: 2026-04-02}"
    tasks = "tasks: {t: {operator: EMPTY}}"
    repository.commit(d=f"d: {{timezone: Europe/Berlin, schedule: {{type: arrival, value: {value}}}, {tasks}}}")
    repository.edit("d", "03-30", "03-29")
    assert repository.changes() == [("value", "schedule.start", str(date(2026, 3, 30)), "2026-03-29")]
    # The clocks go forward on that day.
    assert repository.consequences() == {
        "partitions": [("d", "23 runs, 2026-03-29T00:00+01:00 to 2026-03-29T23:00+02:00")]
    }


@needs_3_3
def test_what_keeps_a_dag_waiting_after_another_is_told(repository):
    def after(value):
        return f"d: {{schedule: {{type: arrival, value: {{start: 2026-03-02, {value}}}}}, {tasks}}}"

    tasks = "tasks: {t: {operator: EMPTY}}"
    upstreams = {name: f"{name}: {{schedule: '@daily', start_date: 2026-03-01, {tasks}}}" for name in "ab"}
    repository.commit(d=after("after: [a, b], lookback: 1 day"), **upstreams)
    repository.write("d.yml", after("after: [b, a], lookback: 24h"))
    assert repository.changes() == []
    repository.write("d.yml", after("after: a, lookback: 1 day"))
    assert repository.changes() == [("value", "schedule.after", ["a", "b"], ["a"])]
    repository.edit("a", "03-01", "04-01")
    assert ["can never be due" in each["message"] for each in repository.data("dags/d.yml", code=1)["problems"]] == [
        True
    ]
    repository.write("a.yml", "c" + upstreams["a"][1:])
    assert repository.consequences(code=1) == {"dag_renamed": [("c", "a -> c")], "target_gone": [("d", "a")]}


@pytest.mark.parametrize("policy", ["operators: [EMPTY]", "operators: [EMPTY]\ncallables: [os.*]", None])
def test_neither_side_runs_what_the_others_policy_refuses(repository, policy):
    ran, plain = repository.path / "ran", "d: {tasks: {t: {operator: EMPTY}}}"
    repository.write("team/dagwright-policy.yml", "operators: [EMPTY]")
    repository.commit(**{"team/d": plain, "team/e": "e" + plain[1:]})
    repository.git("switch", "--create", "proposal")
    repository.write("team/dagwright-policy.yml", policy or "")
    if policy is None:
        (repository.folder.path / "team/dagwright-policy.yml").unlink()
    repository.edit(
        "team/d", "tasks", f"params: {{p: {{__type__: os.makedirs, name: '{ran}', exist_ok: true}}}}, tasks"
    )
    repository.edit("team/e", "tasks", "description: new, tasks")
    repository.commit()
    is_loosened = policy != "operators: [EMPTY]"
    for branch, other, failure in (("proposal", "main", "dag_broken"), ("main", "proposal", "dag_mended")):
        repository.git("switch", branch)
        report = json.loads(repository.diff(other, "--format", "json", code=is_loosened or branch == "proposal"))
        assert [each["kind"] for each in report["changes"]] == [failure] * (not is_loosened) + ["value"]
        assert any("add --trust" in each["message"] for each in report["problems"]) == is_loosened
        assert not ran.exists()
    if policy is None:
        assert repository.diff("proposal", code=1).endswith("Not all was compared.\n")
        repository.diff("proposal", "--trust")
        assert ran.exists()


def test_a_tightened_policy_does_not_hide_what_was_there(repository):
    repository.commit(d="d: {tasks: {t: {operator: EMPTY}, u: {operator: BASH, bash_command: x}}}")
    repository.write("dagwright-policy.yml", "operators: [EMPTY]")
    assert repository.consequences(code=1).keys() == {"dag_broken", "policy"}
    repository.write("d.yml", "d: {tasks: {t: {operator: EMPTY}}}")
    assert repository.consequences().keys() == {"task_removed", "policy"}


def test_a_consumer_that_is_left_waiting_is_named_even_in_another_file(repository):
    def consumer(name, asset):
        return f"{name}: {{schedule: ['s3://lake/{asset}'], tasks: {{{name}: {{operator: EMPTY}}}}}}\n"

    producer = "p:\n  tasks: {t: {operator: EMPTY, outlets: ['s3://lake/orders', 's3://lake/users']}}"
    repository.commit(p=producer, c=consumer("c", "orders") + consumer("outside", "manual") + consumer("u", "users"))
    repository.edit("p", "lake/orders", "lake/sales")
    repository.write("n.yml", consumer("n", "typo"))
    assert repository.consequences("dags/p.yml") == {"asset_not_emitted": [("c", "s3://lake/orders")]}
    assert repository.consequences()["asset_not_emitted"] == [("c", "s3://lake/orders"), ("n", "s3://lake/typo")]


def test_assets_of_python_dags_count_and_none_of_that_python_runs(repository):
    def waits(name):
        return f"{name}: {{schedule: ['s3://lake/{name}'], tasks: {{{name}: {{operator: EMPTY}}}}}}\n"

    repository.write("../include/assets.py", "URI = 's3://lake/shared'\nSHARED = Asset(URI)\nUNUSED = Asset('unused')")
    producer = "raise SystemExit\nA(outlets=[assets.SHARED, Dataset('s3://lake/direct'), Asset(uri='s3://lake/gone')])"
    repository.write("producer.py", producer)
    repository.write("consumer.py", "DAG(schedule=Asset('s3://lake/orders') & Asset('s3://lake/only_read'))")
    repository.write("broken.py", "outlets = (")
    repository.commit(p="p:\n  tasks: {t: {operator: EMPTY, outlets: ['s3://lake/orders']}}", gone=waits("gone"))
    repository.write("n.yml", waits("shared") + waits("direct") + waits("only_read"))
    repository.write("producer.py", producer.replace("gone", "other"))
    repository.edit("p", "orders", "sales")
    assert repository.consequences()["asset_not_emitted"] == [
        ("dags/consumer.py", "s3://lake/orders"),
        ("gone", "s3://lake/gone"),
        ("only_read", "s3://lake/only_read"),
    ]


def test_what_no_argument_or_id_shows_is_compared_too(repository):
    make = "from dagwright.compat.tasks import EmptyOperator\ndef make(): EmptyOperator(task_id='x')"
    repository.write("parts.py", f"{make}\ndef tidy(): EmptyOperator(task_id='x').as_teardown()")
    groups = "task_groups: {a: {prefix_group_id: false}, b: {prefix_group_id: false}}"
    tasks = ", ".join(f"{name}: {{operator: EMPTY, task_group_name: {name[0]}}}" for name in ("a1", "b1"))
    moved = "t: {operator: EMPTY, task_group_name: a}"
    repository.commit(d=f"d:\n  {groups}\n  tasks: {{g: {{component: parts.make}}, {tasks}, {moved}}}")
    repository.edit("d", "parts.make", "parts.tidy")
    repository.edit("d", "a}}", "b}}")
    assert {("value", "is_teardown", None, True), ("value", "task_group_name", "a", "b")} <= {*repository.changes()}


def test_dbt_nodes_come_and_go(repository):
    models = {"models/a.sql": "select 1 as id", "models/b.sql": "select * from {{ ref('a') }}"}
    project = write_project(repository.path / "shop", models)
    repository.commit(d="d:\n  tasks: {w: {dbt: ../shop}}")
    (project / "models/b.sql").rename(project / "models/c.sql")
    repository.edit("d", "../shop", "../shop, select: a+")
    before = repository.git("status", "--porcelain", "--ignored")
    report = repository.data()
    assert [(each["kind"], each["differences"][0]["places"]) for each in report["changes"]] == [
        ("task_removed", {"d": ["w.b"]}),
        ("task_added", {"d": ["w.c"]}),
        ("value", {"d": ["w"]}),
    ]
    nodes = {each["kind"]: each["cases"][0]["detail"] for each in report["consequences"] if "dbt" in each["kind"]}
    assert nodes == {"dbt_nodes_added": "model.shop.c", "dbt_nodes_removed": "model.shop.b"}
    assert repository.git("status", "--porcelain", "--ignored") == before


def test_each_environment_is_compared(repository):
    overlays = "environments: {dev: {default_args: {retries: 0}}, prod: {default_args: {retries: 3}}}"
    repository.commit(
        d=f"d:\n  {overlays}\n  description: one\n  tasks: {{t: {{operator: EMPTY}}, u: {{operator: EMPTY, pool: p}}}}",
        e="e:\n  tasks: {t: {operator: EMPTY}, u: {operator: EMPTY, only_in: [staging]}}",
    )
    for old, new in (("retries: 3", "retries: 4"), ("one", "two"), ("pool: p", "pool: p, only_in: [prod]")):
        repository.edit("d", old, new)
    repository.edit("e", "staging", "test")
    found = {
        (each["kind"], each["differences"][0]["key"]): each["environments"] for each in repository.data()["changes"]
    }
    assert found == {
        ("task_removed", None): ["dev", "staging"],
        ("task_added", None): ["test"],
        ("value", "description"): ["dev", "prod"],
        ("value", "retries"): ["prod"],
    }
    assert [key for _, key, _, _ in repository.changes("dags/d.yml", "--env", "prod")] == ["description", "retries"]
    repository.write("n.yml", "n: {environments: {dev: {}, prod: {schedule: '@daily'}}, tasks: {t: {operator: EMPTY}}}")
    text = repository.diff()
    assert ("~ value changed [prod]" in text, '    n [prod]\n      schedule: "@daily"' in text) == (True, True)


@pytest.mark.parametrize("report_format", ["text", "markdown", "json"])
def test_no_secret_is_shown(repository, monkeypatch, report_format):
    secrets = {"API_TOKEN": "tok-from-the-environment", "DB_PASS": "x7q", "BUCKET": "only-ours"}
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    repository.write("steps.py", STEPS)
    text = """
        d:
          for_each: {token: [first-looped-7]}
          tasks:
            t:
              decorator: TASK
              python_callable: steps.take
              rows:
                login: with ${{ token }}
                password: hunter
                api_key: first-literal-key
                copy: uses first-literal-key
                url: postgres://me:in-the-url-1@db/one
                env: [{name: DB_PASSWORD, value: listed}]
                pair: {name: SECRET_KEY, value: paired}
                line: one ${{ env.API_TOKEN }} with $DB_PASS in $BUCKET
    """
    repository.commit(d=text)
    for old, new in {
        "hunter": "gatherer",
        "first-": "second-",
        "url-1": "url-2",
        "listed": "hidden",
        "paired": "coupled",
    }.items():
        text = text.replace(old, new)
    repository.write("d.yml", text.replace("one", "two"))
    repository.write("e.yml", "e:\n  tasks: {t: {operator: EMPTY}}")
    shown = repository.diff("HEAD", "--format", report_format)
    hidden = [
        *secrets.values(),
        "hunter",
        "gatherer",
        "-looped-7",
        "-literal-key",
        "in-the-url",
        "listed",
        "hidden",
        "paired",
        "coupled",
    ]
    assert [each for each in hidden if each in shown] == []
    assert "two $API_TOKEN with $DB_PASS in $BUCKET" in shown
    assert "op_kwargs.rows.password" in shown


def test_a_broken_dag_is_not_taken_for_a_removed_one(repository):
    tasks = "tasks: {t: {operator: EMPTY}}"
    repository.commit(a=f"a: {{{tasks}}}", b=f"b: {{{tasks}}}", c=f"c: {{schedule: never, {tasks}}}")
    repository.write("a.yml", f"a: {{{tasks}")
    repository.write("b.yml", f"b: {{catchp: true, {tasks}}}")
    repository.write("c.yml", f"c: {{{tasks}}}")
    report = repository.data(code=1)
    assert [(each["kind"], *each["dags"]) for each in report["changes"]] == [
        ("dag_broken", "a"),
        ("dag_broken", "b"),
        ("dag_mended", "c"),
    ]
    assert [each["file"] for each in report["problems"]] == ["dags/a.yml", "dags/b.yml"]
    assert repository.data("dags/c.yml")["problems"] == []


def test_markdown_keeps_the_files_text_as_text(repository):
    repository.commit(d="d:\n  description: one\n  tasks: {t: {operator: EMPTY}}")
    repository.edit("d", "one", r'"two\n```\n@all <img> \e[2J"')
    opening, inside, closing = repository.diff("HEAD", "--format", "markdown").split("````")
    assert ("@all <img> \\x1b[2J" in inside, "@" in opening, closing) == (True, False, "\n")


def test_revisions_and_wrong_calls(repository, tmp_path_factory):
    repository.commit(d="d:\n  description: one\n  tasks: {t: {operator: EMPTY}}")
    repository.git("branch", "work")
    repository.commit(e="e:\n  tasks: {t: {operator: EMPTY}}")
    repository.git("switch", "work")
    assert ("DAG removed" in repository.diff("main"), "No changes" in repository.diff("main...")) == (True, True)
    assert "- DAG removed  (dags/e.yml)" in repository.diff("main", "dags/e.yml")
    for arguments, words in (
        (["nope"], "git finds no revision 'nope'"),
        (["--", "--output=x"], "git finds no revision"),
        (["main..work"], "is a range"),
        (["main", "dags/typo.yml"], "holds no YAML DAG"),
        (["main", "no/such/folder"], "holds no YAML DAG"),
        (["main", str(tmp_path_factory.mktemp("elsewhere"))], "not a git repository"),
    ):
        assert words in repository.diff(*arguments, code=2)


def test_each_side_has_its_own_python_and_the_working_tree_is_left_alone(repository, tmp_path_factory):
    library = tmp_path_factory.mktemp("library")
    (library / "names.py").write_text("ALL = ['a']")
    for arguments in (["init"], ["add", "--all"], ["commit", "--message", "One"]):
        repository.git(*arguments, cwd=library)
    repository.git("submodule", "add", str(library), "library")
    make = "import local\nfrom library import names\nfrom dagwright.compat.tasks import EmptyOperator\n"
    repository.write(
        "../include/parts.py", f"{make}def make():\n  for n in names.ALL: EmptyOperator(task_id=n, pool='one')"
    )
    repository.write("../local.py", "")
    repository.write("../.gitignore", "local.py\n")
    repository.commit(d="d:\n  tasks: {g: {component: include.parts.make}}")
    (repository.path / "library/names.py").write_text("ALL = ['a', 'b']")
    (parts := repository.path / "include/parts.py").write_text(parts.read_text().replace("one", "two"))
    repository.git("add", "include")

    def everything():
        return {path: path.stat().st_mtime_ns for path in repository.path.rglob("*")}

    before, temporary = everything(), tmp_path_factory.mktemp("temporary")
    env = {name: each for name, each in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    done = dagwright("diff", "HEAD", cwd=repository.path, env=env | {"PYTHONPATH": ".", "TMPDIR": str(temporary)})
    assert done.returncode == 0, done.stdout + done.stderr
    assert ('pool: "one" -> "two"' in done.stdout, "+ task added\n    g.b" in done.stdout) == (True, True), done.stdout
    assert (everything(), list(temporary.iterdir())) == (before, [])


@pytest.mark.parametrize("seed", range(5))
def test_the_entries_lead_from_the_old_dag_to_the_new(repository, seed):
    rng = random.Random(seed)

    def graph():
        names = sorted(rng.sample("abcdefgh", 6))
        return {
            name: {"bash_command": rng.choice("xyz"), "dependencies": sorted(rng.sample(names[:n], min(n, 1)))}
            for n, name in enumerate(names)
        }

    def text(tasks):
        return yaml.safe_dump({"d": {"tasks": {name: {"operator": "BASH", **each} for name, each in tasks.items()}}})

    old, new = graph(), graph()
    repository.commit(d=text(old))
    repository.write("d.yml", text(new))
    entries = [(each["kind"], one) for each in repository.data()["changes"] for one in each["differences"]]
    steps = [(kind, task, one["old"], one["new"]) for kind, one in entries for task in one["places"]["d"]]
    called = {before: after for kind, _, before, after in steps if kind == "task_renamed"}
    gone = {task for kind, task, _, _ in steps if kind == "task_removed"}
    commands = {called.get(name, name): each["bash_command"] for name, each in old.items() if name not in gone}
    edges = {(up, name) for name, each in old.items() for up in each["dependencies"] if not {up, name} & gone}
    edges = {(called.get(up, up), called.get(name, name)) for up, name in edges}
    for kind, task, before, after in steps:
        if kind == "task_added":
            edges |= {(up, task) for up in after.get("after", ())} | {(task, down) for down in after.get("before", ())}
        if kind in ("task_added", "value"):
            commands[task] = after["bash_command"] if kind == "task_added" else after
        edges ^= {(before or after, task)} if kind.startswith("edge") else set()
    assert commands == {name: each["bash_command"] for name, each in new.items()}
    assert edges == {(up, name) for name, each in new.items() for up in each["dependencies"]}
