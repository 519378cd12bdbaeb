"""`dagwright init`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from dagwright.cli.options import quiet_airflow, refuse

_EXAMPLE_STEPS = [
    "dagwright check",
    "dagwright run dags/hello.yml --show greet",
    "dagwright run dags/analysts/sales.yml --env dev --task build",
    "pip install pytest && pytest",
    "dagwright dev --env dev",
]


def init(
    folder: Annotated[
        Path, typer.Argument(file_okay=False, metavar="[DIR]", help="It is created if need be.")
    ] = Path(),
) -> None:
    """Write a small project with environments, a policy and tests. In an existing one, add only what is missing."""
    with quiet_airflow() as stdout:
        from dagwright.local import scaffold
        from dagwright.views.schema import project_schema

        try:
            added = [
                name for name, text in list(scaffold.missing_files(folder)) if scaffold.add_file(folder / name, text)
            ]
            (folder / "include").mkdir(exist_ok=True)
            if not (folder / scaffold.SCHEMA_FILE).exists():
                # An existing project's code is not imported unasked.
                schema = project_schema([folder / "dags"] if scaffold.EXAMPLE in added else [])
                scaffold.add_file(folder / scaffold.SCHEMA_FILE, json.dumps(schema, indent=1) + "\n")
                added.append(scaffold.SCHEMA_FILE)
        except OSError as error:
            refuse(f"Cannot write {error.filename}: {error.strerror}.")
        lines = [f"Added {folder / name}" for name in added] or ["Nothing is missing."]
        if b"dagwright" not in (folder / "requirements.txt").read_bytes():
            lines += ["", f"Add this line to requirements.txt: {scaffold.requirement()}"]
        if scaffold.needs_importer(folder) and b"YamlImporter" not in (folder / "Dockerfile").read_bytes():
            lines += ["", "Unless Airflow's settings load YAML files already, add this line to the Dockerfile:"]
            lines += [f"  {scaffold.IMPORTER_LINE}"]
        if "airflow_settings.yaml" in added and ".gitignore" not in added:
            lines += ["", "Keep airflow_settings.yaml out of git: it is for local passwords."]
        steps = [f"cd {shlex.quote(str(folder))}"] if folder != Path() else []
        steps += _EXAMPLE_STEPS if scaffold.EXAMPLE in added else ["dagwright check", "dagwright dev"]
        typer.echo("\n".join([*lines, "", "Next:", *(f"  {step}" for step in steps)]), stdout)
