"""Import paths that Airflow or a provider has moved or removed. It reads Airflow's source, and does not import it."""

import ast
import importlib.util
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

_PACKAGES = ("contrib.operators", "contrib.sensors", "decorators", "operators", "sensors")
RECORDED = Path(__file__).with_name("recorded_moves.txt")
GONE = "-"
SQL_OPERATOR = "airflow.providers.common.sql.operators.sql.SQLExecuteQueryOperator"

_PROVIDERS = "airflow.providers."
_TASK_CLASSES = ("Operator", "Sensor")
_DECORATORS = (
    *("bash.bash_task", "branch_external_python.branch_external_python_task", "branch_python.branch_task"),
    *("branch_virtualenv.branch_virtualenv_task", "external_python.external_python_task", "python.python_task"),
    *("python_virtualenv.virtualenv_task", "sensor.sensor_task", "short_circuit.short_circuit_task"),
)
# The moves of which Airflow keeps no table.
_UNRECORDED_IN_2 = {
    f"{_PROVIDERS}cncf.kubernetes.operators.kubernetes_pod.KubernetesPodOperator": (
        f"{_PROVIDERS}cncf.kubernetes.operators.pod.KubernetesPodOperator"
    ),
    f"{_PROVIDERS}http.operators.http.SimpleHttpOperator": f"{_PROVIDERS}http.operators.http.HttpOperator",
    f"{_PROVIDERS}slack.transfers.sql_to_slack.SqlToSlackOperator": (
        f"{_PROVIDERS}slack.transfers.sql_to_slack_webhook.SqlToSlackWebhookOperator"
    ),
    "airflow.kubernetes.secret.Secret": f"{_PROVIDERS}cncf.kubernetes.secret.Secret",
    "airflow.operators.subdag": GONE,
}
_UNRECORDED_IN_3 = {
    **{f"airflow.decorators.{name}": f"{_PROVIDERS}standard.decorators.{name}" for name in _DECORATORS},
    **{f"airflow.datasets.Dataset{end}": f"airflow.sdk.Asset{end}" for end in ("", "Alias", "All", "Any")},
    "airflow.Dataset": "airflow.sdk.Asset",
    "airflow.models.baseoperator.BaseOperator": "airflow.sdk.BaseOperator",
    "airflow.models.param.Param": "airflow.sdk.Param",
    "airflow.models.Param": "airflow.sdk.Param",
    "airflow.timetables.datasets.DatasetOrTimeSchedule": GONE,
}
_INSTEAD = {
    "BigQueryExecuteQueryOperator": "Use BigQueryInsertJobOperator, with the query under 'configuration'.",
    "DatasetOrTimeSchedule": "Write 'schedule: {datasets: ..., timetable: ...}'.",
    "SubDagOperator": "Put its tasks into a task group.",
}
_SDK_HOMES = (
    *("decorators", "models", "models.baseoperator", "io.path", "utils.task_group", "utils.trigger_rule"),
    *("timetables.assets", "timetables.events", "timetables.interval", "timetables.trigger"),
)


def installed_folder() -> Path | None:
    spec = importlib.util.find_spec("airflow")
    return Path(spec.origin).parent if spec and spec.origin else None


def installed_major() -> int | None:
    folder = installed_folder()
    return None if folder is None else 2 if (folder / "contrib").is_dir() else 3


def read_record(folder: Path) -> dict[str, str]:
    """Old paths with their successors, from the folder of the package `airflow`."""
    moves: dict[str, str] = {}
    for package in _PACKAGES:
        file = folder.joinpath(*package.split("."), "__init__.py")
        for module, names in _table(file).items() if file.is_file() else ():
            home = ".".join(filter(None, ["airflow", package, module]))
            moves |= {f"{home}.{name}".removesuffix(".*"): new for name, new in names.items()}
    return {old: new for old, new in moves.items() if "._" not in old and old != new}


def _table(file: Path) -> dict[str, dict[str, str]]:
    for statement in ast.parse(file.read_bytes()).body:
        match statement:
            case ast.Assign([ast.Name("__deprecated_classes")], ast.Dict(modules, names)) | ast.AnnAssign(
                ast.Name("__deprecated_classes"), _, ast.Dict(modules, names)
            ):
                # The key `__name__` stands for the package itself.
                return {
                    getattr(module, "value", ""): ast.literal_eval(each)
                    for module, each in zip(modules, names, strict=True)
                }
    return {}


class SqlOperator(NamedTuple):
    """An operator that was SQLExecuteQueryOperator with a connection argument of its own."""

    database: str
    hook_arguments: tuple[str, ...] = ()


SQL_OPERATORS = {
    _PROVIDERS + path: facts
    for path, facts in {
        "apache.drill.operators.drill.DrillOperator": SqlOperator("drill"),
        "jdbc.operators.jdbc.JdbcOperator": SqlOperator("jdbc"),
        "microsoft.mssql.operators.mssql.MsSqlOperator": SqlOperator("mssql"),
        "mysql.operators.mysql.MySqlOperator": SqlOperator("mysql"),
        "oracle.operators.oracle.OracleOperator": SqlOperator("oracle"),
        "postgres.operators.postgres.PostgresOperator": SqlOperator("postgres", ("runtime_parameters",)),
        "snowflake.operators.snowflake.SnowflakeOperator": SqlOperator(
            "snowflake", ("authenticator", "database", "role", "schema", "session_parameters", "warehouse")
        ),
        "sqlite.operators.sqlite.SqliteOperator": SqlOperator("sqlite"),
        "trino.operators.trino.TrinoOperator": SqlOperator("trino"),
        "vertica.operators.vertica.VerticaOperator": SqlOperator("vertica"),
    }.items()
}


class Move(NamedTuple):
    path: str
    """The newest path; for what is gone, the last that it had."""
    major: int
    """The Airflow in which the old path became old."""
    is_gone: bool = False

    @property
    def advice(self) -> str:
        name = self.path.rpartition(".")[2]
        instead = _INSTEAD.get(name, "Its provider's changelog names what replaces it.")
        return f"{name} is gone from today's Airflow and providers. {instead}"


@cache
def _steps() -> dict[str, tuple[str, int]]:
    """The installed Airflow adds whatever it has moved since our copy of the record was made."""
    folder, major = installed_folder(), installed_major()
    rows = [line.split() for line in RECORDED.read_text(encoding="utf-8").splitlines()[1:]]
    return {
        **({old: (new, major) for old, new in read_record(folder).items()} if folder and major else {}),
        **{old: (new, int(since)) for old, new, since in rows},
        **dict.fromkeys(SQL_OPERATORS, (GONE, 2)),
        **{old: (new, 2) for old, new in _UNRECORDED_IN_2.items()},
        **{old: (new, 3) for old, new in _UNRECORDED_IN_3.items()},
    }


def _splits(path: str) -> Iterator[tuple[str, str]]:
    """`airflow.decorators.task.virtualenv` moves with `airflow.decorators.task`."""
    parts = path.split(".", 10)
    for length in range(len(parts), 1, -1):
        head = ".".join(parts[:length])
        yield head, path[len(head) :]


def move_of(path: str) -> Move | None:
    if not path.startswith("airflow."):
        return None
    steps, majors, seen = _steps(), [], set()
    while (found := next((each for each in _splits(path) if each[0] in steps), None)) and found[0] not in seen:
        seen.add(found[0])
        new, major = steps[found[0]]
        majors.append(major)
        if new == GONE:
            return Move(path, majors[0], is_gone=True)
        path = new + found[1]
    return Move(path, majors[0]) if majors else None


def older_paths(path: str) -> list[str]:
    """Where an older Airflow may keep what today has this path."""
    if not path.startswith("airflow."):
        return []
    earlier = sorted(_steps().items(), key=lambda step: -step[1][1])
    found = [old + rest for head, rest in _splits(path) for old, (new, _) in earlier if new == head]
    if path.startswith("airflow.sdk."):
        found += [path.replace("sdk", home, 1) for home in _SDK_HOMES]
    return found


def path_named(name: str) -> str | None:
    """Nearly all that a new user wants has moved at some time, so the record serves as an index."""
    if re.fullmatch(r"@?task(\.\w+)?", name):
        return f"airflow.sdk.{name.removeprefix('@')}"
    endings = (f".{name}".lower(), f".{name}operator".lower())
    moves = (move_of(old) for old in sorted(_steps()) if old.lower().endswith(endings) and old.endswith(_TASK_CLASSES))
    return next((move.path for move in moves if move and not move.is_gone), None)
