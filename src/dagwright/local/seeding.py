"""Puts a project's `airflow_settings.yaml` into the database that the environment names."""

from __future__ import annotations

import sys
from pathlib import Path

from dagwright.engine import seeds
from dagwright.local.settings import FILE_NAME, as_text, read_settings
from dagwright.source.problems import Problem, Report, SourceFile, Span


def apply_settings(project: Path) -> list[Problem]:
    report = Report()
    settings = read_settings(project, report)
    for connection in settings.connections:
        try:
            seeds.set_connection(connection.arguments())
        except Exception as error:  # Its text may quote a password.
            message = f"Airflow refuses the connection {connection.conn_id!r} with {type(error).__name__}."
            report.error(Span(SourceFile(project / FILE_NAME)), f"{message} Check its id, URI and extra.")
    for variable in settings.variables:
        seeds.set_variable(variable.variable_name, as_text(variable.variable_value) or "")
    for pool in settings.pools:
        seeds.set_pool(pool.pool_name, pool.pool_slot, pool.pool_description)
    return report.problems


if __name__ == "__main__":
    problems = apply_settings(Path(sys.argv[1]))
    sys.exit("\n".join(problem.describe() for problem in problems) or 0)
