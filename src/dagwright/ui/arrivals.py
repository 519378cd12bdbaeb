"""The arrival DAGs that a reader may see, and what they are told of the partitions that they choose."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

from dagwright.arrivals.partitions import parse_partition_date
from dagwright.arrivals.pipeline import cycle_problem
from dagwright.arrivals.related import Related, Surroundings, read_surroundings
from dagwright.arrivals.report import GROWN
from dagwright.arrivals.status import ArrivalStatus, PartitionStatus, read_partitions, read_status
from dagwright.compat.database import known_dags
from dagwright.secrets.redaction import Redactor
from dagwright.ui.view import Reader, narrowed

_WAITS_FOR_HIDDEN = "it waits for a DAG that you may not read"
_CYCLE = cycle_problem([])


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
        self._reader, self._redactor = reader, redactor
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
            paths=list(map(self._redactor.text, found.paths)),
            upstream=masked(found.upstream),
            downstream=masked(found.downstream),
        )

    def _arrival(self, status: ArrivalStatus) -> ArrivalStatus:
        hidden = self._hidden(status.after)
        return replace(
            status,
            paths=tuple(map(self._redactor.text, status.paths)),
            after=tuple(each for each in status.after if each not in hidden),
            hidden_upstreams=len(hidden),
            summary=[self._line(each, status.after) for each in status.summary],
            errors=list(map(self._redactor.text, status.errors)),
            partitions=self.partitions(status.partitions, status.after),
        )

    def _line(self, line: str, after: Collection[str]) -> str:
        start, colon, reason = line.partition(": ")
        is_waiting = line.startswith("Waiting for")
        return f"{start}{colon}{self._reason(reason, after)}" if is_waiting else self._redactor.text(line)

    def _reason(self, reason: str, after: Collection[str]) -> str:
        """It has a clause for each source. Those about hidden DAGs become one, which tells nothing of their state."""
        clauses = reason.split("; ")
        kept = [each for each in clauses if not (after and self._names_hidden(each, after))]
        return self._redactor.text("; ".join(kept if kept == clauses else [*kept, _WAITS_FOR_HIDDEN]))

    def _names_hidden(self, clause: str, after: Collection[str]) -> bool:
        # Only a cycle names DAGs that are further away.
        if clause.startswith(_CYCLE):
            return bool(self._hidden(clause.removeprefix(_CYCLE).split(" after ")))
        return not self._hidden(after).isdisjoint(re.split(r"[\s,:]+", clause))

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
