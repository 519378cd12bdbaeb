"""Registers Dagwright with Airflow as a provider."""

from typing import Any

from pydantic.fields import FieldInfo

from dagwright.offload.settings import Settings

_ENVIRONMENT = {
    "description": "The environment whose overlays and `only_in` apply to YAML DAGs. Set it on every machine.\n",
    "type": "string",
    "default": None,
    "example": "prod",
    "version_added": "0.2.0",
}


def _option(field: FieldInfo) -> dict[str, Any]:
    built_in = None if field.default is None else str(field.default)
    fallback = "If empty, the same key under [ergo] applies" + (f", and then {built_in}." if built_in else ".")
    return {
        "description": f"{field.description}\n{fallback}\n",
        "type": "integer" if field.annotation is int else "float" if field.annotation is float else "string",
        # Airflow is told of no default, because one would hide an `[ergo]` value.
        "default": None,
        "example": built_in,
        "sensitive": not field.repr,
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
                | {name: _option(field) for name, field in Settings.model_fields.items()},
            }
        },
    }
