"""`dagwright dbt prepare`: ask dbt now, so that loading the DAGs needs neither dbt nor a warehouse."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from dagwright.cli.options import PROBLEMS_FOUND, EnvOption, Format, FormatOption, RootOption, quiet_airflow
from dagwright.cli.problems import as_json, print_text
from dagwright.common.text import count
from dagwright.language.parse.environments import VARIABLE
from dagwright.language.problems import Problem

app = typer.Typer(help="Work with the dbt projects that DAGs use.", no_args_is_help=True)


@app.command()
def prepare(
    path: Annotated[Path, typer.Argument(exists=True, help="A DAG file, in YAML or Python, or a folder of them.")],
    root: RootOption = None,
    form: FormatOption = Format.TEXT,
    env: EnvOption = None,
) -> None:
    """Store each dbt task's graph in its project's .dagwright folder. Deploy that folder with the project."""
    with quiet_airflow() as output:
        from dagwright.dbt.graph_store import preparing

        with preparing() as prepared:
            problems = _load_dags(Path(os.path.abspath(path)), root, env)  # noqa: PTH100 (a link is not followed)

    if form is Format.JSON:
        graphs = [{"file": str(file), "nodes": len(graph.nodes)} for file, graph in prepared.items()]
        report = {"prepared": graphs, "problems": as_json(problems)}
        typer.echo(json.dumps(report, indent=2), output)
    else:
        print_text(problems, output)
        for file, graph in prepared.items():
            what = count(len(graph.nodes), "node") if graph.project_name else "commands"
            typer.echo(f"Prepared {what}: {os.path.relpath(file)}", output)
        if not prepared and not problems:
            typer.echo(f"No DAG in {path} has a dbt task. Give the path of the DAGs, not of the dbt project.", output)
    if not prepared or any(problem.severity == "error" for problem in problems):
        raise typer.Exit(PROBLEMS_FOUND)


def _load_dags(path: Path, root: Path | None, env: str | None) -> list[Problem]:
    from unittest import mock

    from dagwright.compat.dags import import_dag_files
    from dagwright.compat.sdk import conf
    from dagwright.language.parse.discovery import find_root, import_folders
    from dagwright.loader.check import check
    from dagwright.loader.collection import put_on_path

    is_python = path.is_file() and path.suffix == ".py"
    problems = [] if is_python else check(path, root=root, env=env)
    if is_python or path.is_dir():
        folder, configured = path.parent if is_python else path, Path(conf.get("core", "dags_folder") or "")
        inside = (each for each in (configured, folder / "dags") if each.is_relative_to(folder) and each.is_dir())
        root = root.absolute() if root else find_root(next(inside, folder), configured=configured)
        put_on_path(*import_folders(root))
        # A loader file reads Airflow's DAGs folder and environment, which must be those that were asked for.
        settings = {"AIRFLOW__CORE__DAGS_FOLDER": str(root)} | ({VARIABLE: env} if env else {})
        with mock.patch.dict(os.environ, settings):
            problems += [Problem(file, 1, 1, "error", error) for file, error in import_dag_files(path).items()]
    return problems
