"""Registers Dagwright with Airflow as a provider."""

from typing import Any


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "dagwright",
        "name": "Dagwright",
        "description": "Declarative pipelines for Apache Airflow",
    }
