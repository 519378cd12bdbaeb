"""Writes into triggers' task logs from a triggerer's main process, which holds their files.

What a trigger logs itself passes through a socket, of which the main process reads 4 kB in each turn of its loop. Much
output blocks all triggers there, and is lost to the task if its trigger ends first. It can also deadlock the two
processes, when the main one sends a large message meanwhile.
"""

import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from dagwright.compat.patches import TRIGGER_LOGS

_lines: deque[tuple[int, int, str]] = deque()


class TriggerLog:
    """For any thread of the main process, once `open_trigger_logs` has returned True."""

    def __init__(self, trigger_id: int) -> None:
        self._trigger_id = trigger_id

    def log(self, level: int, _: str, text: str) -> None:
        _lines.append((self._trigger_id, level, text))


def open_trigger_logs() -> bool:
    return TRIGGER_LOGS.wrap(_after_writing)


def _after_writing(handle: Callable[..., None], supervisor: Any, *args: Any, **kwargs: Any) -> None:
    """The triggers' process makes a request every second, and one that closes a log comes after that log's lines."""
    for _ in range(len(_lines)):
        trigger_id, level, text = _lines.popleft()
        try:
            with suppress(KeyError):  # Its trigger has ended.
                supervisor.logger_cache[trigger_id](_processors()).log(level, text, logger="dagwright.job")
        except Exception as error:  # It would stop the triggerer.
            logging.getLogger(__name__).warning("Dagwright could not write to a task's log: %r", error)
    handle(supervisor, *args, **kwargs)


@cache
def _processors() -> Any:
    from airflow.sdk.log import logging_processors

    return logging_processors(json_output=True)
