"""The arrival DAGs that a reader may see, and what they are told of the partitions that they choose."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache, cached_property

from dagwright.arrivals.partitions import parse_partition_date
from dagwright.arrivals.related import Related, Surroundings, read_surroundings
from dagwright.arrivals.report import GROWN, without_dags
from dagwright.arrivals.status import ArrivalStatus, PartitionStatus, read_partitions, read_status
from dagwright.compat.database import known_dags
from dagwright.secrets.redaction import Redactor
from dagwright.ui.view import Reader, narrowed

_WAITS_FOR_HIDDEN = "it waits for a DAG that you may not read"


def read_arrivals(reader: Reader, wanted: Collection[str] | None, partitions: int) -> list[ArrivalStatus]:
    """Not yet masked. Those in trouble or with a failed partition come first."""
    found = read_status(narrowed(reader, wanted), limit=partitions)
    allowed = reader.with_runs([each.dag_id for each in found])
    return sorted((each for each in found if each.dag_id in allowed), key=_urgency)


def with_newest(arrivals: list[ArrivalStatus], partitions: int) -> list[ArrivalStatus]:
    newest = read_partitions([each.dag_id for each in arrivals], limit=partitions)
    return [replace(each, partitions=newest.get(each.dag_id, [])) for each in arrivals]


class Masker:
    """Takes secrets, and all word of the DAGs that the reader may not see, out of what is told of partitions."""

    def __init__(self, reader: Reader, redactor: Redactor) -> None:
        self._reader = reader
        # A reason comes in a partition and in the summary, and many DAGs have the same.
        self._text = cache(redactor.text)
        self._is_hidden: dict[str, bool] = {}

    def arrivals(self, found: list[ArrivalStatus]) -> list[ArrivalStatus]:
        # One question to the auth manager for all of them.
        self._hidden({dag_id for each in found for dag_id in each.after})
        return list(map(self._arrival, found))

    def partitions(self, partitions: list[PartitionStatus], after: Collection[str]) -> list[PartitionStatus]:
        """Of a DAG that comes `after` these."""
        return [replace(each, reason=self._reason(each.reason, after)) if each.reason else each for each in partitions]

    def surroundings(self, found: Surroundings, after: Collection[str]) -> Surroundings:
        hidden = self._hidden([each.dag_id for each in (*found.upstream, *found.downstream)])

        def masked(related: list[Related]) -> list[Related]:
            shown = (each for each in related if each.dag_id not in hidden)
            return [replace(each, partitions=self.partitions(each.partitions, each.after)) for each in shown]

        return replace(
            found,
            first=self.partitions([found.first], after)[0],
            paths=list(map(self._text, found.paths)),
            upstream=masked(found.upstream),
            downstream=masked(found.downstream),
        )

    def _arrival(self, status: ArrivalStatus) -> ArrivalStatus:
        hidden = self._hidden(status.after)
        return replace(
            status,
            paths=tuple(map(self._text, status.paths)),
            after=tuple(each for each in status.after if each not in hidden),
            hidden_upstreams=len(hidden),
            summary=[
                self._reason(each, status.after if each.startswith("Waiting for") else ()) for each in status.summary
            ],
            errors=list(map(self._text, status.errors)),
            partitions=self.partitions(status.partitions, status.after),
        )

    def _reason(self, text: str, after: Collection[str]) -> str:
        return self._text(without_dags(text, after, self._hidden, _WAITS_FOR_HIDDEN))

    def _hidden(self, dag_ids: Collection[str]) -> set[str]:
        """A name that no DAG has is a mistake, which the reader must hear of."""
        if new := set(dag_ids) - self._is_hidden.keys():
            allowed = self._reader.with_runs(new)
            self._is_hidden |= {each: each not in allowed and each in self._known for each in new}
        return {each for each in dag_ids if self._is_hidden[each]}

    @cached_property
    def _known(self) -> set[str]:
        return known_dags()


def read_chosen(status: ArrivalStatus, ends: tuple[str, str], masker: Masker) -> Surroundings | None:
    """The partitions between two keys. `status` is not yet masked."""
    try:
        found = read_surroundings(status.dag_id, *map(parse_partition_date, ends))
    except ValueError:
        return None
    return found and masker.surroundings(found, status.after)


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
