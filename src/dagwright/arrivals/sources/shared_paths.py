"""Finds two partitions that the same files would start, by trying those where date formats repeat themselves."""

from __future__ import annotations

import math
import re
import time
from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import islice, pairwise

from dateutil.relativedelta import relativedelta

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.partitions import Grid, Partition
from dagwright.arrivals.sources.patterns import WILDCARD, Pattern

_DAY = 86400
_IN_A_ROW = 32
_PERIODS = (relativedelta(hours=12), relativedelta(days=1), relativedelta(weeks=1))
_PERIODS_OF_MONTHS = (1, 2, 3, 12)
# These spare the usual paths the trial, which every load would pay for.
_OWN_TIME = re.compile(r"\{\{ *ts(?:_nodash_with_tz)? *\}\}")
_OWN_DAY = re.compile(r"\{\{ *(?:ds|ds_nodash|ts_nodash) *\}\}")


def find_shared_path(config: ArrivalConfig) -> str | None:
    """A message that names the two partitions, if there are any."""
    is_daily = "T" not in config.grid.holding(config.begins).key
    if any(_OWN_TIME.search(path) or (is_daily and _OWN_DAY.search(path)) for path in config.paths):
        return None
    patterns = [Pattern(path) for path in config.paths]
    samples = {each.begins: each for each in _samples(config, is_daily) if each.begins < (config.ends or math.inf)}
    globs = sorted(([each.as_written(sample) for each in patterns], begins) for begins, sample in samples.items())
    for (wide, one), (narrow, other) in pairwise(globs):
        if all(map(_covers, wide, narrow)):
            first, second = sorted((one, other))
            return (
                f"The partitions {samples[first]} and {samples[second]} would both run on {narrow[0]}. "
                "Put the whole date in the path, with %z or in UTC if a clock change repeats the hour; "
                "or add a `condition` that tells them apart."
            )
    return None


def _covers(wide: str, narrow: str) -> bool:
    return wide == narrow or (narrow.startswith(WILDCARD.split(wide)[0]) and fnmatchcase(narrow, wide))


def _samples(config: ArrivalConfig, is_daily: bool) -> Iterator[Partition]:
    grid = config.grid
    yield from islice(grid.between(config.begins, math.inf), _IN_A_ROW)
    first = datetime.fromtimestamp(config.begins, grid.timezone)
    for period in (*_PERIODS, *(relativedelta(months=count) for count in _PERIODS_OF_MONTHS)):
        yield grid.holding((first + period).timestamp())
    if not is_daily:
        for since in (config.begins, max(config.begins, int(time.time()))):
            for instant in _around_repeated_time(grid, since):
                yield grid.holding(max(instant, config.begins))


def _around_repeated_time(grid: Grid, since: int) -> tuple[int, ...]:
    """Two instants that the clock shows alike, when it is next set back."""

    def offset(instant: int) -> int:
        return int(datetime.fromtimestamp(instant, grid.timezone).utcoffset().total_seconds())  # type: ignore[union-attr]

    for low, high in pairwise(range(since, since + 400 * _DAY, 20 * _DAY)):
        if (step := offset(low) - offset(high)) > 0:
            change = low + bisect_left(range(low, high), -offset(high), key=lambda instant: -offset(instant))
            return change - step, change
    return ()
