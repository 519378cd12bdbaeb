"""What starts with a triggerer (the exchange, and a warm-up) and with a scheduler (a mask for its output, imports).

Every Airflow process imports this, whatever its version.
"""

import asyncio
import contextlib
import os
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Any

from airflow.configuration import conf
from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin

from dagwright.compat.patches import TRIGGERER_API
from dagwright.compat.version import AIRFLOW, HAS_STATE_STORES
from dagwright.registry import PRELOADED

# On macOS, Airflow 3.4 spawns the triggers' process instead of forking it.
_FORK_SECONDS = 1 if sys.platform == "darwin" and AIRFLOW >= (3, 4) else 60


@hookimpl
def on_starting(component: object) -> None:
    if HAS_STATE_STORES and "triggerer" in sys.argv:
        from dagwright.compat.trigger_dags import share_trigger_dags
        from dagwright.offload.deployment import read_settings
        from dagwright.offload.settings import SettingError

        share_trigger_dags()
        # Where a setting is missing or unusable, each job fails with that cause.
        with contextlib.suppress(SettingError):
            _warm_up(read_settings().required("result_queue_url"))
            _start_exchange()
    elif AIRFLOW >= (3, 1) and "scheduler" in sys.argv:
        from dagwright.secrets.logs import mask_local_executor_output

        mask_local_executor_output()
        if HAS_STATE_STORES:
            with contextlib.suppress(Exception):  # It would stop the scheduler. The task that needs it will say why.
                _preload()


def _preload() -> None:
    """Forked workers inherit this, which each of hundreds of short tasks would otherwise do."""
    from dagwright.common.records import Record
    from dagwright.secrets.policy import environment_secrets

    for module in PRELOADED:
        import_module(module)
    Record.prepare()
    environment_secrets()


def _warm_up(url: str) -> None:
    """The first job should wait neither for imports nor for the triggerer's API."""

    def with_api(run: Callable[..., None], supervisor: Any, *args: Any, **kwargs: Any) -> None:
        with contextlib.suppress(Exception):  # It would stop the triggerer.
            supervisor.client.get("health/ping")
        run(supervisor, *args, **kwargs)

    TRIGGERER_API.wrap(with_api)
    import_module("dagwright.offload.trigger")
    import_module("dagwright.offload.ledger.access")
    if url.startswith("http"):
        with contextlib.suppress(ImportError):  # The first job will say what to install.
            import_module("dagwright.offload.queues.sqs")


def _start_exchange() -> None:
    from dagwright.compat.trigger_logs import TriggerLog, open_trigger_logs
    from dagwright.offload.background import spawn
    from dagwright.offload.channel import open_channel, serve
    from dagwright.offload.deployment import new_exchange

    channel, forked = open_channel(), threading.Event()
    log_of = TriggerLog if open_trigger_logs() else None
    os.register_at_fork(after_in_parent=forked.set)

    async def exchange_jobs() -> None:
        exchange = new_exchange(is_inline=False)
        spawn(exchange.keep_tidy(conf.getfloat("scheduler", "parsing_cleanup_interval")))
        await serve(channel, exchange, log_of)

    def run() -> None:
        # The triggerer is about to fork, and no other thread should hold a lock then.
        forked.wait(_FORK_SECONDS)
        asyncio.run(exchange_jobs())

    threading.Thread(target=run, name="dagwright-exchange", daemon=True).start()


class OffloadPlugin(AirflowPlugin):
    name = "dagwright_offload"
    listeners = [sys.modules[__name__]]  # noqa: RUF012 (Airflow declares it as a list)
