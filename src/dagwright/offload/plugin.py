"""What starts with a triggerer (a warm-up and the mailbox's sweep) and with a scheduler (a mask for its output).

Every Airflow process imports this, whatever its version.
"""

import contextlib
import logging
import math
import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

from airflow.configuration import conf
from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin

from dagwright.common.threads import start_thread
from dagwright.compat.patches import TRIGGERER_API
from dagwright.compat.version import AIRFLOW, HAS_STATE_STORES

# The triggerer forks soon after it starts, and no other thread should hold a lock then.
_FIRST_SWEEP_SECONDS = 10

log = logging.getLogger(__name__)


@hookimpl
def on_starting(component: object) -> None:
    if HAS_STATE_STORES and "triggerer" in sys.argv:
        _warm_up()
        start_thread(_keep_sweeping)
    elif AIRFLOW >= (3, 1) and "scheduler" in sys.argv:
        from dagwright.secrets.logs import mask_local_executor_output

        mask_local_executor_output()


def _warm_up() -> None:
    """Where offloading is set up, the first job should wait neither for imports nor for the triggerer's API."""
    from dagwright.offload.deployment import read_settings
    from dagwright.offload.queues import is_embedded

    def with_api(run: Callable[..., None], supervisor: Any, *args: Any, **kwargs: Any) -> None:
        with contextlib.suppress(Exception):  # It would stop the triggerer.
            supervisor.client.get("health/ping")
        run(supervisor, *args, **kwargs)

    if url := read_settings("result_queue_url").result_queue_url:
        TRIGGERER_API.wrap(with_api)
        import_module("dagwright.offload.trigger")
        if not is_embedded(url):
            import_module("dagwright.offload.queues.sqs")


def _keep_sweeping() -> None:
    time.sleep(_FIRST_SWEEP_SECONDS)
    while True:
        try:
            sweep_mailbox()
        except Exception:
            log.exception("Dagwright could not sweep the offloading mailbox")
        time.sleep(conf.getfloat("scheduler", "parsing_cleanup_interval"))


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
