"""The safe path without the guard. test_cluster.py provokes the race itself."""

import asyncio
import sys

import pytest

from dagwright.compat import late_reports
from dagwright.compat.patches import LATE_REPORTS
from dagwright.offload.trigger import OffloadTrigger


@pytest.mark.parametrize(("problem", "expected"), [(None, []), ("It has moved.", [10])])
def test_a_trigger_waits_before_it_resumes_a_task_only_if_the_guard_is_missing(monkeypatch, problem, expected):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    async def first_event():
        return await anext(OffloadTrigger("fernet:unreadable").run())

    monkeypatch.setattr(asyncio, "sleep", sleep)
    monkeypatch.setattr(sys, "argv", ["airflow", "triggerer"])
    monkeypatch.setattr(LATE_REPORTS, "problem", problem)
    monkeypatch.setattr(late_reports, "_is_unguarded", False)
    late_reports.on_starting(None)
    assert ("refused" in asyncio.run(first_event()).payload, waits) == (True, expected)
