"""The arrival DAGs that a reader may see, each with its newest partitions."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from dagwright.arrivals.report import GROWN
from dagwright.arrivals.status import ArrivalStatus, PartitionStatus, read_status
from dagwright.secrets.redaction import Redactor
from dagwright.ui.readers import Reader, narrowed

_NAMED_CRONS = {"0 * * * *": "hourly", "0 0 * * *": "daily", "0 0 1 * *": "monthly"} | {
    f"0 0 * * {weekday}": "weekly" for weekday in range(7)
}


def read_arrivals(reader: Reader, wanted: Collection[str] | None, partitions: int) -> list[ArrivalStatus]:
    """Not yet masked. Those in trouble or with a failed partition come first."""
    found = read_status(narrowed(reader, wanted), limit=partitions)
    allowed = reader.with_runs([each.dag_id for each in found])
    return sorted((each for each in found if each.dag_id in allowed), key=_urgency)


def masked_arrival(status: ArrivalStatus, redactor: Redactor) -> ArrivalStatus:
    return replace(
        status,
        paths=tuple(map(redactor.text, status.paths)),
        summary=list(map(redactor.text, status.summary)),
        errors=list(map(redactor.text, status.errors)),
        partitions=[replace(each, reason=each.reason and redactor.text(each.reason)) for each in status.partitions],
    )


def rhythm(status: ArrivalStatus) -> str:
    return f"{_NAMED_CRONS.get(status.cron, status.cron)}, {status.timezone}"


def awaited(status: ArrivalStatus) -> PartitionStatus | None:
    """The partition that the summary begins with, if it does. Its key and reason say the same in fewer words."""
    line = "".join(status.summary[:1])
    return next(
        (each for each in status.partitions if each.reason and each.key in line and line.endswith(each.reason)), None
    )


def trouble(status: ArrivalStatus) -> str | None:
    """Why data could go unnoticed. The summary names the controller only when that is not looking."""
    stalled = [] if status.is_paused else [line for line in status.summary[:1] if status.controller_id in line]
    grown = [line for line in status.summary if GROWN in line]
    return next(iter(stalled + status.errors + grown), None)


def _urgency(status: ArrivalStatus) -> tuple[bool, bool, str]:
    return not trouble(status), all(each.state != "failed" for each in status.partitions), status.dag_id
