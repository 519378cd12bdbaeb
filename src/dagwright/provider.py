"""Registers Dagwright with Airflow as a provider."""

from typing import Any

# Name -> type, built-in value, description. Airflow is told of no default, because one would hide an `[ergo]` value.
_OFFLOAD_SETTINGS: dict[str, tuple[str, str | None, str]] = {
    "request_queue_url": ("string", None, "The queue for offloaded tasks that name none."),
    "result_queue_url": ("string", None, "The queue on which workers answer."),
    "aws_conn_id": ("string", None, "The AWS connection for the result queue, and for tasks that name none."),
    "max_task_requests": ("integer", "10", "A queue's requests leave when this many are waiting."),
    "queue_wait_threshold_secs": ("float", "0.4", "A queue's requests leave when the oldest has waited this long."),
    "max_runs_dag_task_queuer": ("integer", "1", "Concurrent sends, per queue and triggerer."),
    "max_runs_dag_job_collector": ("integer", "1", "Concurrent receives, per triggerer."),
    "poke_interval_task_collect_secs": ("float", "10", "The longest pause between tries to send a request."),
    "poke_interval_result_collect_secs": ("float", "2", "The longest pause between looks for results."),
    "fast_path": (
        "string",
        "auto",
        "Whether offloaded tasks may start and end in the triggerer: 'auto' where they behave the same, "
        "'ignore_listeners' also where a plugin listens for task events, or 'off'.",
    ),
}


def _option(kind: str, built_in: str | None, description: str) -> dict[str, Any]:
    fallback = "If empty, the same key under [ergo] applies" + (f", and then {built_in}." if built_in else ".")
    return {
        "description": f"{description}\n{fallback}\n",
        "type": kind,
        "default": None,
        "example": built_in,
        "version_added": "0.1.0",
    }


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "dagwright",
        "name": "Dagwright",
        "description": "Declarative pipelines for Apache Airflow",
        "config": {
            "dagwright": {
                "description": "Offloading tasks to outside workers.",
                "options": {name: _option(*facts) for name, facts in _OFFLOAD_SETTINGS.items()},
            }
        },
    }
