"""A `path`: a template that gives each partition a glob, and the check that no two partitions share one."""

import math
import os
import re
import time
from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime
from fnmatch import fnmatchcase
from functools import cache
from importlib import import_module
from itertools import islice, pairwise
from pathlib import Path

from dateutil.relativedelta import relativedelta
from jinja2 import StrictUndefined, TemplateError, meta
from jinja2.sandbox import SandboxedEnvironment

from dagwright.arrivals.config import ArrivalConfig
from dagwright.arrivals.partitions import DATE_FORMATS, DATE_NAMES, Grid, Partition
from dagwright.language.problems import suggest

WILDCARD = re.compile(r"[*?[]")
_URL = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*)://(?:(?P<user>[^/{]*)@)?(?P<path>.*)", re.DOTALL)
_AZURE_SCHEMES = ("abfs", "abfss", "adl", "az", "wasb", "wasbs")
_AZURE_ROOT = re.compile(r"(?P<container>[^/@]+)@(?P<account>[^/.]+)\.(?:dfs|blob)\.[^/]+(?P<path>/.*)", re.DOTALL)
_RANGE = re.compile(r"(?<!\{)\{([0-9]{1,9})\.\.([0-9]{1,9})\}")
_MOST_EXPANDED = 100
_JINJA = re.compile(r"\{[{%#]")
_NAMES = [*DATE_NAMES, "partition", "macros"]
_LONGEST = 4096
_DAY = 86400
_IN_A_ROW = 32
_PERIODS = (relativedelta(hours=12), relativedelta(days=1), relativedelta(weeks=1))
_PERIODS_OF_MONTHS = (1, 2, 3, 12)
# These spare the usual paths the trial, which every load would pay for.
_OWN_TIME = re.compile(r"\{\{ *ts(?:_nodash_with_tz)? *\}\}")
_OWN_DAY = re.compile(r"\{\{ *(?:ds|ds_nodash|ts_nodash) *\}\}")


@cache
def _environment() -> SandboxedEnvironment:
    environment = SandboxedEnvironment(undefined=StrictUndefined)
    environment.filters.update(DATE_FORMATS)
    return environment


def expand_ranges(text: str) -> list[str]:
    """`{00..23}` stands for 24 paths, as in a shell."""
    texts = [text]
    while found := _RANGE.search(texts[0]):
        low, high = sorted(map(int, found.groups()))
        if len(texts) * (high + 1 - low) > _MOST_EXPANDED:
            raise ValueError(f"{text!r} stands for more than {_MOST_EXPANDED} paths. Use a wildcard and a marker.")
        width = max((len(each) for each in found.groups() if each.startswith("0")), default=0)
        texts = [_RANGE.sub(f"{number:0{width}}", each, count=1) for each in texts for number in range(low, high + 1)]
    return texts


class Pattern:
    """`scheme` is empty for a local file. `root` is the folder that is the same for all partitions.

    `store` is the scheme that Airflow knows the file system by. `store_root` is the root without Azure's `account`.
    """

    def __init__(self, text: str, folder: str = "") -> None:
        if len(text) > _LONGEST:
            raise ValueError(f"A path has at most {_LONGEST} characters.")
        self.scheme, self.conn_id, path = "", None, text
        if url := _URL.fullmatch(text):
            scheme, path = url["scheme"].lower(), url["path"]
            self.scheme = "" if scheme in ("file", "local") else scheme
            if ":" in (url["user"] or ""):
                raise ValueError("A path must not hold a password. Put it in a connection and give its conn_id.")
            if scheme in _AZURE_SCHEMES and _AZURE_ROOT.match(whole := text.partition("://")[2]):
                path = whole
            else:
                # As in Airflow's ObjectStoragePath, the user is a connection's id.
                self.conn_id = url["user"] or None
        fixed = WILDCARD.split(_JINJA.split(path)[0])[0]
        cut = fixed.rfind("/") + 1
        self.root, rest = path[:cut], path[cut:]
        self._written_root = f"{self.scheme}://{self.root}" if self.scheme else self.root
        if not self.scheme:
            self.root = os.path.normpath(Path(folder, Path(self.root).expanduser()).absolute()).rstrip("/") + "/"
        elif not self.root:
            raise ValueError(f"{text!r} must name its bucket or host, without dates or wildcards, and a path in it.")
        self.store = "abfs" if self.scheme in _AZURE_SCHEMES else self.scheme
        azure = _AZURE_ROOT.match(self.root) if self.store == "abfs" else None
        self.account = azure["account"].lower() if azure else None
        self.store_root = azure["container"] + azure["path"] if azure else self.root
        self.varies = bool(_JINJA.search(rest))
        try:
            self._uses = meta.find_undeclared_variables(_environment().parse(rest))
            self._template = _environment().from_string(rest)
        except (TemplateError, RecursionError) as error:
            raise ValueError(f"{text!r} is not a valid template: {error}") from None
        for name in sorted(self._uses.difference(_NAMES)):
            hint = suggest(name, _NAMES, f"It can use {', '.join(_NAMES)}.")
            raise ValueError(f"A path cannot use '{name}'.{hint}")

    def glob(self, partition: Partition) -> str:
        """The partition's glob, below `root`."""
        names = partition.template_names(self._uses.intersection(DATE_NAMES)) | {"partition": partition}
        if "macros" in self._uses:
            names["macros"] = import_module("dagwright.compat.tasks").macros
        return re.sub("/+", "/", self._template.render(names)).lstrip("/")

    def as_written(self, partition: Partition) -> str:
        """The partition's pattern, still relative if it was."""
        return self._written_root + self.glob(partition)

    def locate(self, name: str) -> str:
        """The full path or URL of something below `root`."""
        return f"{self.scheme}://{self.root}{name}" if self.scheme else self.root + name


def find_shared_path(config: ArrivalConfig) -> str | None:
    """A message that names two partitions with the same files. It tries those where date formats repeat themselves."""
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
