"""Which tables a node writes and reads, named as OpenLineage names them. Only the run's own dbt can tell."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from dagwright.dbt.graph.model import RELATIONS
from dagwright.dbt.project import with_variables
from dagwright.dbt.run.results import NodeResult, Table
from dagwright.secrets.policy import is_guessable, secrets_in
from dagwright.secrets.redaction import Redactor

if TYPE_CHECKING:
    from dagwright.dbt.run.workspace import Workspace

# These only choose a value's type, and a namespace is text.
_DBT_FILTER = re.compile(r"\|\s*as_(?:number|text|native|bool)\b")
_SPARK_PORTS = {"http": 443, "odbc": 443, "thrift": 10001}
# Gives one of a target's settings, or else the default.
Setting = Callable[..., str]


def _snowflake(account: str) -> str:
    parts = account.split(".")
    if "-" in parts[0]:
        return parts[0]
    return ".".join([*parts, *("us-west-1", "aws")[len(parts) - 1 :]])


def _server(scheme: str, port: int, host: str = "host") -> Callable[[Setting], str]:
    return lambda setting: f"{scheme}://{setting(host)}:{setting('port', port)}"


_NAMESPACES: dict[str, Callable[[Setting], str]] = {
    "athena": lambda setting: f"awsathena://athena.{setting('region_name')}.amazonaws.com",
    "bigquery": lambda _: "bigquery",
    "clickhouse": lambda setting: f"clickhouse://{setting('host', 'localhost')}:{setting('port', 8123)}",
    "databricks": lambda setting: f"databricks://{setting('host')}",
    "dremio": _server("dremio", 443, "software_host"),
    # What follows a question mark is for MotherDuck, and holds its token.
    "duckdb": lambda setting: f"duckdb://{setting('path', ':memory:').partition('?')[0]}",
    "glue": lambda setting: (
        f"arn:aws:glue:{setting('region')}:{setting('account_id', '') or setting('role_arn').split(':')[4]}"
    ),
    "postgres": _server("postgres", 5432),
    "presto": _server("presto", 8080),
    "redshift": _server("redshift", 5439),
    "snowflake": lambda setting: f"snowflake://{_snowflake(setting('account'))}",
    "spark": lambda setting: _server("spark", _SPARK_PORTS.get(setting("method", ""), 10000))(setting),
    "sqlserver": lambda setting: f"mssql://{setting('server', '') or setting('host')}:{setting('port', 1433)}",
    "trino": _server("trino", 8080),
}


def namespace_of(target: Mapping[str, Any], environ: Mapping[str, str] | None = None) -> str | None:
    """None where the target does not tell. With `environ`, its settings are as written in profiles.yml."""

    def setting(name: str, default: object = None) -> str:
        text = "" if target.get(name) is None else str(target[name])
        if environ is not None:
            text = with_variables(_DBT_FILTER.sub("", text), environ)
        if "{{" in text or "{%" in text or (not text and default is None):
            raise LookupError(name)
        return text or str(default)

    try:
        adapter = setting("type")
        if adapter in _NAMESPACES:
            return _NAMESPACES[adapter](setting)
        return f"{adapter}://{setting('host', '') or setting('server')}:{setting('port', '')}".removesuffix(":")
    except LookupError:
        return None


class Tables:
    """A table whose name would give a secret away is left out."""

    def __init__(self, namespace: str | None, manifest: Mapping[str, Any], secrets: Iterable[str] = ()) -> None:
        self._namespace = namespace
        self._redactor = Redactor([each for each in secrets if not is_guessable(each)])
        sections = (manifest.get(name) or {} for name in ("nodes", "sources", "unit_tests"))
        # Only what is needed, as a manifest is large and this lasts as long as dbt runs.
        self._parents: dict[str, list[str]] = {}
        self._names: dict[str, list[str]] = {}
        self._ephemeral: set[str] = set()
        for unique_id, entry in (item for section in sections for item in section.items()):
            self._parents[unique_id] = (entry.get("depends_on") or {}).get("nodes") or []
            if (entry.get("config") or {}).get("materialized") == "ephemeral":
                self._ephemeral.add(unique_id)
            elif entry["resource_type"] in (*RELATIONS, "source"):
                name = entry.get("identifier") or entry.get("alias") or entry["name"]
                self._names[unique_id] = [part for part in (entry.get("database"), entry.get("schema"), name) if part]

    @classmethod
    def of(cls, workspace: Workspace, manifest: Mapping[str, Any]) -> Tables:
        if workspace.warehouse is not None:
            namespace = namespace_of(workspace.warehouse)
        else:
            project, environ = workspace.project, workspace.dbt_environ
            _, target = project.read_target(project.profiles_file(environ), environ) or ("", {})
            namespace = namespace_of(target, environ)
        return cls(namespace, manifest, secrets_of(workspace))

    def add_to(self, result: NodeResult) -> NodeResult:
        result.table = self._table(result.unique_id)
        result.reads = [table for each in self._read_by(result.unique_id) if (table := self._table(each))]
        return result

    def _read_by(self, unique_id: str) -> list[str]:
        """An ephemeral model is a part of the SQL that refers to it, so its parents are read."""
        found: dict[str, None] = {}
        unseen = self._parents.get(unique_id, [])[::-1]
        while unseen:
            if (parent := unseen.pop()) not in found:
                found[parent] = None
                unseen += self._parents[parent][::-1] if parent in self._ephemeral else ()
        return list(found)

    def _table(self, unique_id: str) -> Table | None:
        if not self._namespace or unique_id not in self._names:
            return None
        table = Table(self._namespace, ".".join(self._names[unique_id]))
        text = f"{table.namespace} {table.name} "
        return table if self._redactor.text(text) == text else None


def secrets_of(workspace: Workspace) -> set[str]:
    """All that dbt is given and must not pass on."""
    environ = workspace.dbt_environ
    hidden = {value for name, value in environ.items() if name.startswith("DBT_ENV_SECRET") and value.strip()}
    return {*workspace.secrets, *hidden, *secrets_in([dict(workspace.variables), environ])}
