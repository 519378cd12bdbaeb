"""The logical dates that a timetable of Airflow 3.3 or later gives its runs, in whole seconds since the epoch."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import count
from typing import Any

import pendulum
from airflow.serialization.decoders import decode_relativedelta, decode_timetable
from airflow.serialization.encoders import encode_timetable
from airflow.timetables.base import DagRunInfo, TimeRestriction

_HELD = 4096
# From a minute to some thirty years.
_STEPS_BACK = [60 * 4**power for power in range(13)]


def serialized_timetable(dag: Any) -> dict[str, Any]:
    return encode_timetable(dag.timetable)


class Ticks:
    """`never` stands for the date after the last. `anchor` is one of the dates, if the timetable only has a delta."""

    def __init__(self, serialized: dict[str, Any], anchor: int, never: int) -> None:
        self._timetable = decode_timetable(serialized)
        fields = serialized["__var"]
        self._delta = (fields["timetable"]["__var"] if "timetable" in fields else fields).get("delta")
        self._anchor = anchor
        self._never = never
        self.ceil = lru_cache(maxsize=_HELD)(self._ceil)

    @cached_property
    def is_by_time(self) -> bool:
        timetable = self._timetable
        return bool(timetable.periodic and timetable.can_be_scheduled and self._sample and self._sample.logical_date)

    @cached_property
    def has_intervals(self) -> bool:
        interval = self._sample and self._sample.data_interval
        return bool(interval and interval.start != interval.end)

    def first_from(self, earliest: int) -> int:
        """The first date of a DAG that starts then. It is earlier if the run's interval lies before the run."""
        return self.ceil(earliest) if self._delta else next(self._dates(earliest))

    def following(self, date: int) -> int:
        """The date after that of a scheduled run, which an edit or a pause may have left out of step."""
        return next(each for each in self._dates(date) if each > date)

    def floor(self, instant: int) -> int:
        dates = (self.ceil(instant - step) for step in _STEPS_BACK)
        date = next((each for each in dates if each <= instant), instant)
        while (later := self.ceil(date + 1)) <= instant:
            date = later
        return date

    def _ceil(self, instant: int) -> int:
        start = instant
        if isinstance(self._delta, int | float):
            start = int(instant - (instant - self._anchor) % self._delta)
        elif self._delta:
            anchor, delta = pendulum.from_timestamp(self._anchor), decode_relativedelta(self._delta)
            earlier = (int((anchor - steps * delta).timestamp()) for steps in count())
            start = next(each for each in earlier if each <= instant)
        return next(each for each in self._dates(start) if each >= instant)

    @cached_property
    def _sample(self) -> DagRunInfo | None:
        return next(self._runs(self._anchor), None)

    def _dates(self, earliest: int) -> Iterator[int]:
        yield from (int(run.logical_date.timestamp()) for run in self._runs(earliest) if run.logical_date)
        yield self._never

    def _runs(self, earliest: int) -> Iterator[DagRunInfo]:
        restriction = TimeRestriction(pendulum.from_timestamp(earliest), latest=None, catchup=True)
        run = None
        while run := self._timetable.next_dagrun_info_v2(last_dagrun_info=run, restriction=restriction):
            yield run
