"""`airflow_settings.yaml`: the connections, variables and pools of a local Airflow, in Astro's format.

As a program, it applies the file of the project that its argument names.
"""

import json
import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dagwright.language.parse.nodes import Node
from dagwright.language.parse.parser import parse, read_file
from dagwright.language.problems import Problem, ProblemReport, SourceError, SourceFile, Span
from dagwright.language.values import values
from dagwright.language.values.arguments import ArgumentReader
from dagwright.language.values.compound_shapes import Items, OneOf, Table
from dagwright.language.values.reading import Slot
from dagwright.language.values.shapes import shape_of

FILE_NAME = "airflow_settings.yaml"
_DATA = values.Anything(dates_as_text=True)
_Text = OneOf([shape_of(str), Table(_DATA), Items(_DATA)])


@dataclass
class Connection:
    conn_id: str
    conn_type: str | None = None
    conn_host: str | None = None
    conn_schema: str | None = None
    conn_login: str | None = None
    conn_password: str | None = None
    conn_port: int | None = None
    conn_uri: str | None = None
    conn_extra: _Text = None  # type: ignore[valid-type]

    def __post_init__(self) -> None:
        if not (self.conn_type or self.conn_uri):
            raise ValueError("it needs conn_type or conn_uri")
        if self.conn_uri and any(self._parts().values()):
            raise ValueError("with conn_uri, the host, login and all else belong in the URI")

    def arguments(self) -> dict[str, Any]:
        if self.conn_uri:
            return {"conn_id": self.conn_id, "uri": self.conn_uri}
        return {"conn_id": self.conn_id, "conn_type": self.conn_type, **self._parts()}

    def _parts(self) -> dict[str, Any]:
        parts = {name: getattr(self, f"conn_{name}") for name in ("host", "schema", "login", "password", "port")}
        return parts | {"extra": as_text(self.conn_extra or None)}


@dataclass
class Variable:
    variable_name: str
    variable_value: _Text = ""  # type: ignore[valid-type]


@dataclass
class Pool:
    pool_name: str
    pool_slot: int
    pool_description: str = ""


@dataclass
class Settings:
    connections: list[Connection] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)
    pools: list[Pool] = field(default_factory=list)


def as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


def apply_settings(project: Path) -> list[Problem]:
    """Write them to the database that the environment names."""
    from airflow import models  # Not at the top: `dagwright dev` reads this module and never imports Airflow.
    from airflow.utils.session import create_session
    from sqlalchemy import delete

    report = ProblemReport()
    settings = read_settings(project, report)
    for connection in settings.connections:
        try:
            row = models.Connection(**connection.arguments())
            with create_session() as session:
                session.execute(delete(models.Connection).where(models.Connection.conn_id == row.conn_id))
                session.add(row)
        except Exception as error:  # Its text may quote a password.
            message = f"Airflow refuses the connection {connection.conn_id!r} with {type(error).__name__}."
            report.error(Span(SourceFile(project / FILE_NAME)), f"{message} Check its id, URI and extra.")
    for variable in settings.variables:
        models.Variable.set(variable.variable_name, as_text(variable.variable_value) or "")
    for pool in settings.pools:
        models.Pool.create_or_update_pool(pool.pool_name, pool.pool_slot, pool.pool_description, include_deferred=False)
    return report.problems


def read_settings(project: Path, report: ProblemReport) -> Settings:
    path = project / FILE_NAME
    with report:
        for document in parse(read_file(path)) if path.is_file() else ():
            if document.errors:
                raise document.errors[0][1]
            for key, entry in document.root.mapping(FILE_NAME).items():
                if key != "airflow":
                    raise SourceError(entry.key_at, f"{FILE_NAME} has one top-level key, 'airflow'.")
                _refuse_variables(entry)
                sections = {name: _without_blanks(each) for name, each in entry.mapping("'airflow'").items()}
                settings: Settings = values.read(
                    entry.holding(sections), shape_of(Settings), Slot(key, ArgumentReader())
                )
                return settings
    return Settings()


def _refuse_variables(settings: Node) -> None:
    """Astro takes them as text, as a password with a dollar sign needs. A value that is only one is surely meant."""
    for node in settings.walk():
        if (found := re.fullmatch(r"\$(?:\{\w+\}|(\w+))", node.text or "")) and (
            not found[1] or found[1] in os.environ
        ):
            advice = "Set AIRFLOW_CONN_<ID> or AIRFLOW_VAR_<NAME> in the environment instead."
            raise SourceError(node.at, f"Environment variables are not expanded in {FILE_NAME}. {advice}")


def _without_blanks(section: Node) -> Node:
    """Astro's template comes with one entry of each kind whose name is left empty."""

    def is_blank(entry: Node) -> bool:
        keys = entry.mapping("Each entry")
        return any(name in keys and not entry.get(name) for name in ("conn_id", "variable_name", "pool_name"))

    return section.holding([entry for entry in section.items() if not is_blank(entry)])


if __name__ == "__main__":
    sys.exit("\n".join(problem.describe() for problem in apply_settings(Path(sys.argv[1]))) or 0)
