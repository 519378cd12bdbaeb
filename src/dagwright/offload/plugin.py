"""Offloading's part in Airflow's services. Every Airflow process imports this, whatever its version."""

from __future__ import annotations

import math
import sys
import time
from importlib import import_module

from dagwright.compat.patches import AirflowPlugin, before_asset_upkeep, before_triggers_run, hookimpl


@hookimpl
def on_starting(component: object) -> None:
    before_asset_upkeep(sweep_mailbox)
    before_triggers_run(_warm_up)


def _warm_up() -> bool:
    """Where offloading is set up, the first job should not wait for imports."""
    from dagwright.offload.deployment import read_settings
    from dagwright.offload.queues import is_embedded

    if url := read_settings("result_queue_url").result_queue_url:
        import_module("dagwright.offload.trigger")
        if not is_embedded(url):
            import_module("dagwright.offload.queues.sqs")
    return bool(url)


def sweep_mailbox() -> None:
    from dagwright.compat.database import asset_rows
    from dagwright.offload.deployment import read_settings
    from dagwright.offload.mailbox.pages import ASSET_NAME, RESUME_METHOD, job_key
    from dagwright.offload.mailbox.sweeping import sweep

    def waiting() -> dict[str, float]:
        return {
            job_key(each.instance_id, each.number): each.started_at if each.resumes_in == RESUME_METHOD else math.inf
            for each in rows.unfinished_tries()
        }

    with asset_rows(ASSET_NAME) as rows:
        sweep(rows, waiting, time.time(), read_settings("history_secs").history_secs)


class OffloadPlugin(AirflowPlugin):
    name = "dagwright_offload"
    listeners = [sys.modules[__name__]]  # noqa: RUF012 (Airflow declares it as a list)
