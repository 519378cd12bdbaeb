"""`dagwright dbt prepare`: ask dbt now, so that loading the DAGs needs neither dbt nor a warehouse."""

import json
import os
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from dagwright.cli.arrivals import Format, FormatOption

app = typer.Typer(help="Work with the dbt projects that DAGs use.", no_args_is_help=True)


@app.callback()
def _group() -> None:
    """Without this, Typer would make the only command stand for the group."""


@app.command()
def prepare(
    path: Annotated[Path, typer.Argument(exists=True, help="A DAG file, in YAML or Python, or a folder of them.")],
    form: FormatOption = Format.text,
) -> None:
    """Store each dbt task's graph in its project's .dagwright folder. Deploy that folder with the project."""
    # A large project may take dbt minutes.
    os.environ["AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT"] = "0"
    os.environ.setdefault("AIRFLOW__LOGGING__LOGGING_LEVEL", "WARNING")
    path = path.absolute()
    with redirect_stdout(sys.stderr):
        from dagwright import Problem, check
        from dagwright.dbt.graph_store import preparing
        from dagwright.engine.python_files import import_dag_files

        with preparing() as prepared:
            problems = [] if path.suffix == ".py" else check(path)
            if path.is_dir() or path.suffix == ".py":
                sys.path.append(str(path if path.is_dir() else path.parent))
                problems += [Problem(file, 1, 1, "error", error) for file, error in import_dag_files(path).items()]

    if form is Format.json:
        graphs = [{"file": str(file), "nodes": len(graph.nodes)} for file, graph in prepared.items()]
        typer.echo(json.dumps({"prepared": graphs, "problems": [asdict(each) for each in problems]}, indent=2))
    else:
        for problem in problems:
            typer.echo(problem.describe())
        for file, graph in prepared.items():
            typer.echo(f"Prepared {len(graph.nodes)} nodes of {graph.project_name}: {os.path.relpath(file)}")
        if not prepared and not problems:
            typer.echo(f"No DAG in {path} has a dbt task. Give the path of the DAGs, not of the dbt project.")
    if not prepared or any(problem.severity == "error" for problem in problems):
        raise typer.Exit(1)
