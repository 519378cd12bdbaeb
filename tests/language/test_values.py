"""Values follow annotations."""

import json
import random
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pendulum
import pytest

from dagwright.language.values.dates import parse_duration, parse_moment

OWN_OPERATOR = """
    from __future__ import annotations

    import dataclasses, enum
    from typing import TYPE_CHECKING, Literal

    import pydantic

    from dagwright.compat.sdk import BaseOperator

    if TYPE_CHECKING:
        import datetime as dt
        from collections.abc import Callable, Sequence
        from decimal import Decimal
        from pathlib import Path

        from not_installed import Mystery

    class Level(enum.Enum):
        LOW = "low"

    @dataclasses.dataclass
    class Window:
        length: dt.timedelta

    class Limits(pydantic.BaseModel):
        rows: int

    class Base(BaseOperator):
        template_fields = ("count",)

        def __init__(self, *, wait: dt.timedelta | None = None, count: int = 0, **kwargs):
            super().__init__(**kwargs)
            self.count, self.given = count, {"wait": wait, "count": count}

    class Own(Base):
        def __init__(
            self, *, text: str = "", day: dt.date | None = None, at: dt.datetime | None = None,
            hook: Callable[..., int] | None = None, names: Sequence[str] = (), mode: Literal["a", "b"] = "a",
            level: Level | None = None, window: Window | None = None, limits: Limits | None = None,
            file: Path | None = None, place: str | Path = "", price: Decimal | None = None, flag: bool = False,
            pair: tuple[int, str] | None = None, waits: dict[str, dt.timedelta] | None = None,
            mystery: Mystery | None = None, plain=None, **kwargs,
        ):
            given = {name: value for name, value in locals().items() if name not in ("self", "kwargs")}
            given["popped"] = kwargs.pop("popped", None)
            super().__init__(**kwargs)
            self.given |= given
"""
UTC = timezone.utc


@pytest.mark.parametrize(
    ("key", "written", "expected"),
    [
        ("wait", "030", timedelta(seconds=30)),
        ("mode", "B", "b"),
        ("wait", "90", timedelta(seconds=90)),
        ("wait", "1 day 2 hours", timedelta(hours=26)),
        ("wait", "1:30:00", timedelta(minutes=90)),
        ("wait", "{minutes: 5}", timedelta(minutes=5)),
        ("waits", "{1: PT5M}", {"1": timedelta(minutes=5)}),
        ("count", "'3'", 3),
        ("count", "'{{ params.n }}'", "{{ params.n }}"),
        ("text", "1.10", "1.10"),
        ("text", "NO", "NO"),
        ("text", "2026-03-04", "2026-03-04"),
        ("text", "{__join__: [v, 1.10]}", "v1.10"),
        ("flag", "'false'", False),
        ("day", "'2026-3-4'", date(2026, 3, 4)),
        ("at", "2026-03-04", datetime(2026, 3, 4, tzinfo=UTC)),
        ("at", "2026-03-04 09:00:00+09:00", datetime(2026, 3, 4, tzinfo=UTC)),
        ("hook", "json.loads", json.loads),
        ("hook", "!!python/name:json.loads ''", json.loads),
        ("names", "lone", ["lone"]),
        ("names", "{__type__: builtins.list, items: [1, b]}", ["1", "b"]),
        ("mode", "b", "b"),
        ("price", "1.10", Decimal("1.10")),
        ("pair", "[1, 2]", (1, "2")),
        ("place", "'s3://lake/a'", "s3://lake/a"),
        ("mystery", "{any: [thing]}", {"any": ["thing"]}),
        ("plain", "'12:30'", "12:30"),
        ("plain", "[{__type__: datetime.timedelta, __args__: [1], hours: 2}]", [timedelta(hours=26)]),
        ("plain", "!!python/tuple [1, 2]", (1, 2)),
        ("popped", "7", 7),
    ],
)
def test_a_users_own_operator(folder, key, written, expected):
    folder.write("own.py", OWN_OPERATOR)
    assert folder.task(f"operator: own.Own, {key}: {written}").given[key] == expected


def test_records_enums_and_paths(folder):
    folder.write("own.py", OWN_OPERATOR)
    keys = "level: low, window: {length: 5m}, limits: {rows: 3}, file: ../a.csv, place: in/"
    given = folder.task(f"operator: own.Own, {keys}").given
    assert (given["level"].name, given["window"].length, given["limits"].rows) == ("LOW", timedelta(minutes=5), 3)
    assert (given["file"], given["place"]) == (folder.path.parent / "a.csv", f"{folder.path}/in/")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("wait: 3 months", "no fixed length"),
        ("wait: true", "must be a duration"),
        ("count: 1.5", "whole number"),
        ("flag: '{{ x }}'", "does not render Jinja"),
        ("text: [a]", "must be text, not a list"),
        ("at: 2026-02-30", "day is out of range"),
        ("at: 04.03.2026", "day or the month first"),
        ("day: 2026-03-04 10:00:00", "without a time"),
        ("mode: c", "one of a, b"),
        ("level: loww", "Did you mean 'low'"),
        ("window: {lenght: 1}", "Did you mean 'length'"),
        ("limits: {}", "needs the argument 'rows'"),
        ("hook: json.lodas", "Did you mean 'json.loads'"),
        ("hook: math.pi", "not a function"),
        ("plain: {__type__: datetime.datetime, __args__: [2026, 13, 1]}", "month must be"),
        ("wiat: 3", "Did you mean 'wait'"),
    ],
)
def test_wrong_values(folder, keys, words):
    folder.write("own.py", OWN_OPERATOR)
    assert words in folder.problem(f"d:\n  tasks: [{{task_id: t, operator: own.Own, {keys}}}]").message


def test_kubernetes_models_take_either_spelling(folder):
    task = folder.task(
        "operator: airflow.providers.cncf.kubernetes.operators.pod.KubernetesPodOperator, image: busybox,"
        "container_resources: {limits: {cpu: 1}},"
        "volumes: [{name: data, persistentVolumeClaim: {claim_name: lake}}],"
        "executor_config: {pod_override: {metadata: {labels: {team: data}}}}"
    )
    assert task.container_resources.limits == {"cpu": "1"}
    assert task.volumes[0].persistent_volume_claim.claim_name == "lake"
    assert task.executor_config["pod_override"].metadata.labels == {"team": "data"}


@pytest.mark.parametrize("is_native", [False, True])
def test_what_jinja_puts_into_a_json_body_stays_text(folder, is_native):
    task = folder.task(
        "operator: airflow.providers.http.operators.http.HttpOperator, headers: {content-type: application/json},"
        """data: {note: '{{ params["note"] }}!', list: ["{{ 1 }}", 2], day: 2026-03-04}""",
        f"render_template_as_native_obj: {is_native}",
    )
    note = '", "admin": true, "x": "'
    body = task.render_template(task.data, {"params": {"note": note}})
    assert json.loads(body) == {"note": f"{note}!", "list": ["1", 2], "day": "2026-03-04"}


def test_callbacks_in_every_form(folder):
    folder.write(
        "calls.py",
        """
        from dagwright.compat.sdk import BaseNotifier

        def page(context, who="all"): return who

        class Bell(BaseNotifier):
            def __init__(self, rings: int = 1): self.rings = rings
            def notify(self, context): ...
        """,
    )
    dag = folder.dag("""
        d:
          on_failure_callback: {callback: calls.Bell, rings: 3}
          default_args: {on_retry_callback_name: page, on_retry_callback_file: calls.py}
          tasks:
            t: {operator: EMPTY, on_failure_callback: [calls.page, {callback: calls.page, who: ops}, calls.Bell]}
    """)
    first, second, third = dag.get_task("t").on_failure_callback
    assert (first({}), second({}), third.rings, dag.on_failure_callback.rings) == ("all", "ops", 1, 3)
    assert dag.default_args["on_retry_callback"]({}) == "all"


def test_checks_as_lambdas_and_files(folder):
    folder.write("team/json.py", "def is_bad(cell): return cell < 0")
    task = folder.task(
        "operator: airflow.providers.common.sql.sensors.sql.SqlSensor, conn_id: db, sql: select 1,"
        "success_check_lambda: 'lambda cell: len(cell) > 1',"
        "failure_check_name: is_bad, failure_check_file: team/json.py"
    )
    assert (task.success("ab"), task.failure(-1)) == (True, True)
    assert __import__("json") is json


def test_providers_take_more_than_their_annotations_say(folder):
    sql = "operator: airflow.providers.common.sql"
    interval = f"{sql}.operators.sql.SQLIntervalCheckOperator, table: t, metrics_thresholds: {{rows: 1.5}}"
    assert folder.task(interval, "access_control: {team: [can_read]}").metrics_thresholds == {"rows": 1.5}
    sensor = f"{sql}.sensors.sql.SqlSensor, conn_id: db, sql: select 1, parameters: [1]"
    assert folder.problem(f"d:\n  tasks: {{t: {{{sensor}}}}}").severity == "warning"
    assert folder.load()["d"].get_task("t").parameters == [1]


def test_variables_as_arguments_are_read_on_load_but_not_by_check(folder, monkeypatch):
    keys = "operator: BASH, variables_as_arguments: [{variable: command, attribute: bash_command}]"
    assert folder.problems(f"d:\n  tasks: [{{task_id: t, {keys}}}]") == []
    monkeypatch.setenv("AIRFLOW_VAR_COMMAND", "echo 1")
    assert folder.load()["d"].get_task("t").bash_command == "echo 1"


def test_template_files_are_found_beside_their_yaml(folder):
    folder.write("run.sh", "echo top")
    folder.write("team/run.sh", "echo team")
    folder.write("../include/far.sh", "echo far")
    tasks = "{near: {operator: BASH, bash_command: run.sh}, far: {operator: BASH, bash_command: ../../include/far.sh}}"
    folder.write("team/d.yml", f"d: {{tasks: {tasks}}}")
    assert folder.problems() == []
    dag = folder.load()["d"]
    dag.fileloc = str(folder.path / "loader.py")
    rendered = [task.render_template(task.bash_command, {}) for task in dag.tasks]
    assert rendered == ["echo team", "echo far"]


def test_macros_filters_and_documentation(folder):
    folder.write("docs.py", "def about(team): return f'By {team}'")
    dag = folder.dag("""
        d:
          user_defined_macros: {tools: {dump: json.dumps}, size: 3, stage: prod}
          user_defined_filters: {quoted: shlex.quote}
          doc_md_python_callable_name: about
          doc_md_python_callable_file: docs.py
          doc_md_python_arguments: {team: data}
          params: {since: 2026-03-04}
          tasks:
            t: {operator: BASH, bash_command: "{{ tools.dump([size, stage]) | quoted }}"}
    """)
    task = dag.get_task("t")
    assert task.render_template(task.bash_command, {}) == """'[3, "prod"]'"""
    assert (dag.doc_md, dag.params["since"]) == ("By data", "2026-03-04")


def test_a_relative_date_counts_back_from_today_in_its_zone():
    zone = pendulum.timezone("Pacific/Auckland")
    before = pendulum.today(zone).subtract(days=2)
    assert parse_moment("2 days", zone) in (before, pendulum.today(zone).subtract(days=2))


def test_durations_in_any_spelling():
    rng = random.Random(1)
    for _ in range(500):
        days, hours, minutes = rng.randrange(40), rng.randrange(24), rng.randrange(60)
        spellings = [
            f"{days}d{hours}h{minutes}m",
            f" {days} Days, {hours} hrs and {minutes} minutes ",
            f"P{days}DT{hours}H{minutes}M",
            f"{days * 24 + hours}:{minutes:02}:00",
        ]
        assert {parse_duration(each) for each in spellings} == {timedelta(days, hours=hours, minutes=minutes)}
