"""Registers Dagwright with Airflow as a provider."""

import configparser
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from dagwright.offload.queues import public_url
from dagwright.offload.settings import Settings, queue_environment, variable_name

_ENVIRONMENT = {
    "description": "The environment whose overlays and `only_in` apply to YAML DAGs. Set it on every machine.\n",
    "type": "string",
    "default": None,
    "example": "prod",
    "version_added": "0.2.0",
}


def _has_password(key: str) -> bool:
    """Airflow hides a sensitive value on its Config page, but also in logs, where other queues' URLs are of use."""
    url = ""
    with suppress(configparser.Error, RuntimeError, ValueError):
        home = Path(os.environ.get("AIRFLOW_HOME", "~/airflow")).expanduser()
        url = queue_environment(home).get(variable_name(key), "")
    return public_url(url) != url


def _option(key: str, field: FieldInfo) -> dict[str, Any]:
    built_in = None if field.default is None else str(field.default)
    fallback = "If empty, the same key under [ergo] applies" + (f", and then {built_in}." if built_in else ".")
    return {
        "description": f"{field.description}\n{fallback}\n",
        "type": "integer" if field.annotation is int else "float" if field.annotation is float else "string",
        # Airflow is told of no default, because one would hide an `[ergo]` value.
        "default": None,
        "example": built_in,
        "sensitive": not field.repr or (key.endswith("queue_url") and _has_password(key)),
        "version_added": "0.1.0",
    }


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "dagwright",
        "name": "Dagwright",
        "description": "Declarative pipelines for Apache Airflow",
        "config": {
            "dagwright": {
                "description": "YAML DAGs, and offloading tasks to outside workers.",
                "options": {"environment": _ENVIRONMENT}
                | {name: _option(name, field) for name, field in Settings.model_fields.items()},
            }
        },
    }
