"""What the commands share: options, exit codes, and importing Airflow quietly."""

import enum
import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NoReturn, TextIO

import typer
from typer.core import TyperCommand, TyperGroup

from dagwright.language.parse.discovery import NOT_YAML
from dagwright.local.home import NO_IMPORT_LIMIT, find_dev_home, isolated_environment

PROBLEMS_FOUND = 1
WRONG_CALL = 2


class Format(str, enum.Enum):
    TEXT = "text"
    JSON = "json"


def _with_bare_flags(parameters: list[Any]) -> list[Any]:
    """Typer's help would show `--keep <bool>`, as if it took a value."""
    for flag in (each for each in parameters if getattr(each, "is_flag", False)):
        flag.metavar = ""
    return parameters


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))


class Command(TyperCommand):
    """Refuses an option that is given twice, of which only the last value would count."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if given.count(option) > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(f"{option.opts[0]} is given more than once, and takes one value.")
        return super().parse_args(ctx, args)


def _yaml_file(path: Path) -> Path:
    if path.suffix == ".py":
        refuse(f"{path}: {NOT_YAML}")
    return path


FormatOption = Annotated[Format, typer.Option("--format", help="How to write the report.")]
DagOption = Annotated[str | None, typer.Option("--dag", metavar="ID", help="Which DAG, if the file holds several.")]
EnvOption = Annotated[
    str | None, typer.Option("--env", metavar="NAME", help="The environment; by default the configured one.")
]
FileArgument = Annotated[
    Path, typer.Argument(exists=True, dir_okay=False, callback=_yaml_file, help="A YAML file of DAGs.")
]
PathsArgument = Annotated[
    list[Path] | None, typer.Argument(exists=True, help="Files or folders; by default this folder.")
]
WorkerOption = Annotated[str | None, typer.Option(metavar="MODULE:NAME", help="A worker for offloaded jobs.")]
RevealOption = Annotated[bool, typer.Option("--reveal", help="Show environment variables' values, not their names.")]
RootOption = Annotated[
    Path | None,
    typer.Option(
        exists=True, file_okay=False, help="The DAGs folder, for defaults and imports, if it is not called 'dags'."
    ),
]


def fail(message: str) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(PROBLEMS_FOUND)


def refuse(message: str) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(WRONG_CALL)


def require_airflow() -> None:
    if importlib.util.find_spec("airflow") is None:
        refuse("This command needs Airflow. Install Dagwright with its 'airflow' extra.")


def use_project_airflow() -> None:
    """Where `dagwright dev` keeps an Airflow, and no other is named, commands that read Airflow's database mean it."""
    if "AIRFLOW_HOME" not in os.environ and (home := find_dev_home(Path.cwd())):
        isolated = isolated_environment(home)
        os.environ.clear()
        os.environ.update(isolated)


@contextmanager
def quiet_airflow() -> Iterator[TextIO]:
    """For commands that import Airflow and users' code, whose output must not mix with a report. Yields stdout."""
    require_airflow()
    has_home = Path(os.environ.get("AIRFLOW_HOME", "~/airflow")).expanduser().exists()
    os.environ.setdefault("AIRFLOW__LOGGING__LOGGING_LEVEL", "CRITICAL")
    os.environ.update(NO_IMPORT_LIMIT)
    report, sys.stdout = sys.stdout, sys.stderr
    try:
        with tempfile.TemporaryDirectory(prefix="dagwright-") as scratch:
            if not has_home:  # Importing Airflow would create one.
                os.environ["AIRFLOW_HOME"] = scratch
            yield report
    finally:
        sys.stdout = report
