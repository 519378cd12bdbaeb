"""The arrival DAGs that a reader may see, and what they are told of the partitions that they choose."""

from collections.abc import Collection
from dataclasses import replace

from dagwright.arrivals.partitions import parse_partition_date
from dagwright.arrivals.related import Related, Surroundings, read_surroundings
from dagwright.arrivals.report import GROWN
from dagwright.arrivals.status import ArrivalStatus, PartitionStatus, read_partitions, read_status
from dagwright.secrets.redaction import Redactor
from dagwright.ui.view import Reader, narrowed


def read_arrivals(reader: Reader, wanted: Collection[str] | None, partitions: int) -> list[ArrivalStatus]:
    """Not yet masked. Those in trouble or with a failed partition come first."""
    found = read_status(narrowed(reader, wanted), limit=partitions)
    allowed = reader.with_runs([each.dag_id for each in found])
    return sorted((each for each in found if each.dag_id in allowed), key=_urgency)


def with_newest(arrivals: list[ArrivalStatus], partitions: int) -> list[ArrivalStatus]:
    newest = read_partitions([each.dag_id for each in arrivals], limit=partitions)
    return [replace(each, partitions=newest.get(each.dag_id, [])) for each in arrivals]


def masked_arrival(status: ArrivalStatus, redactor: Redactor) -> ArrivalStatus:
    return replace(
        status,
        paths=tuple(map(redactor.text, status.paths)),
        summary=list(map(redactor.text, status.summary)),
        errors=list(map(redactor.text, status.errors)),
        partitions=masked_partitions(status.partitions, redactor),
    )


def masked_partitions(partitions: list[PartitionStatus], redactor: Redactor) -> list[PartitionStatus]:
    return [replace(each, reason=redactor.text(each.reason)) if each.reason else each for each in partitions]


def read_chosen(reader: Reader, dag_id: str, ends: tuple[str, str], redactor: Redactor) -> Surroundings | None:
    """The partitions between two keys. Of a hidden DAG it tells only what this one's schedule does: its name."""
    try:
        found = read_surroundings(dag_id, *map(parse_partition_date, ends))
    except ValueError:
        return None
    if found is None:
        return None
    allowed = reader.with_runs([each.dag_id for each in (*found.upstream, *found.downstream)])

    def masked(related: Related) -> Related:
        if related.dag_id not in allowed:
            return Related(related.dag_id, None)
        return replace(related, partitions=related.partitions and masked_partitions(related.partitions, redactor))

    return replace(
        found,
        first=masked_partitions([found.first], redactor)[0],
        paths=list(map(redactor.text, found.paths)),
        upstream=list(map(masked, found.upstream)),
        downstream=[masked(each) for each in found.downstream if each.dag_id in allowed],
    )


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
    return not trouble(status), not status.failed, status.dag_id
