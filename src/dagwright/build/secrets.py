"""Environment variables that hold secrets reach a DAG's tasks, and neither its logs nor Airflow's database."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from dagwright.engine.masking import is_secret
from dagwright.source.definitions import Definition
from dagwright.source.problems import Report, Span

# A password such as "postgres" may be in a DAG by chance.
_COMMON_WORD = re.compile(r".{,4}|[A-Za-z][a-z]{,9}|[0-9]{,6}")
_STORED_KEYS = ("params", "executor_config", "schedule", "timetable", "inlets", "outlets", "tags")
_SAYS_WHERE = ("_ARN", "_BUCKET", "_DIR", "_FILE", "_NAME", "_PATH")


def secrets_of(report: Report) -> dict[str, str]:
    return {name: value for name, value in report.variables().items() if is_secret(name, value)}


def refuse_stored(stored: Any, secrets: Mapping[str, str], definition: Definition, report: Report) -> None:
    """What the scheduler needs cannot be concealed, such as `params`."""
    text = json.dumps(stored) if secrets else ""
    for name, value in secrets.items():
        if name.upper().endswith(_SAYS_WHERE) or _COMMON_WORD.fullmatch(value) or json.dumps(value)[1:-1] not in text:
            continue
        report.error(
            _place_of(value, definition),
            f"${name} looks like a secret, and here Airflow would store it where all who see the DAG can read it. "
            "Put it into an argument of a task's operator, or rename the variable if it is no secret.",
        )


def _place_of(value: str, definition: Definition) -> Span:
    body = definition.body()
    likely = [entry for node in body.walk() for key in _STORED_KEYS if (entry := node.get(key))]
    holders = (node for part in (*likely, body) for node in part.walk() if value in (node.text or ""))
    return next((node.at for node in holders), definition.at)
