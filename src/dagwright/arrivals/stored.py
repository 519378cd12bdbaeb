"""Where an arrival DAG's state is stored, and the version of its format."""

from __future__ import annotations

from typing import Any, Protocol

from dagwright.common.records import FormatError as FormatError

FORMAT = 1

CURSOR_KEY = "cursor"
REQUESTS_KEY = "requests"
REPORT_KEY = "report"
FILES_KEY = "files"
UNPAUSED_KEY = "unpaused"
# The earliest that the first partition has been, while a DAG's `start_date` decides it.
FIRST_KEY = "first"
# What a run that the controller did not make found, by the second of its logical date.
LISTED_KEY = "listed"


class Store(Protocol):
    def get(self, key: str) -> Any: ...

    def set(self, key: str, value: Any) -> None: ...


def controller_id(dag_id: str) -> str:
    return f"{dag_id}__arrivals"


def state_asset(dag_id: str) -> str:
    return f"dagwright.arrivals.{dag_id}"


def versioned(data: dict[str, Any], version: int = FORMAT) -> dict[str, Any]:
    return {"version": version, **data}


def unversioned(data: dict[str, Any], what: str, newest: int = FORMAT) -> dict[str, Any]:
    if (version := data.get("version")) not in range(1, newest + 1):
        raise FormatError(
            f"The stored arrival {what} has format {version}, but this Dagwright reads format {newest}. "
            "Install the release that wrote it, or a later one."
        )
    return {name: value for name, value in data.items() if name != "version"}
