"""The source for `condition`: a user's function, which the triggerer finds again without loading the DAG."""

import asyncio
import importlib.util
import inspect
import logging
import sys
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from dagwright.arrivals.config import digest
from dagwright.arrivals.partitions import Partition
from dagwright.arrivals.sources import Reader, Source, SourceState

log = logging.getLogger(__name__)

Condition = Callable[[Partition], object]

# A condition's file may define DAGs, and Airflow keeps the DAG under construction in a global.
_loading = threading.Lock()


class ConditionSource(Source):
    is_slow = True

    def __init__(self, condition: Condition, name: str | None) -> None:
        self._condition = condition
        self._name = name
        # So that a lasting error logs one traceback for a partition, and not one at each poll.
        self._failing: set[int] = set()

    def __str__(self) -> str:
        return f"the condition {self._name}"

    def reader(self, partitions: Sequence[Partition], now: float) -> Reader:
        return self._ask

    def _ask(self, partition: Partition) -> SourceState:
        try:
            is_met = bool(call(self._condition, partition))
        # A condition's `sys.exit()` would otherwise end the triggerer.
        except (Exception, SystemExit) as error:
            if partition.begins not in self._failing:
                self._failing.add(partition.begins)
                log.exception("The condition %s failed for %s", self._name, partition)
            return SourceState("error", f"{self} raised {type(error).__name__}: {error}")
        self._failing.discard(partition.begins)
        return SourceState("ready") if is_met else SourceState("absent", f"{self} is not met")


class FunctionAddress(NamedTuple):
    file: str
    module: str
    name: str
    # What the file imports from beside it. Airflow puts the DAG folder on the path of tasks, but not of triggers.
    folders: list[str]


def call(function: Callable[[Any], object], argument: object) -> object:
    """Call a plain or an `async` function. A coroutine that nobody awaits would count as true."""
    result = function(argument)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def name_of(function: Callable[..., object]) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def address_of(function: Condition) -> FunctionAddress | None:
    """Where `load` finds the function, or None unless it is one at the top level of a file."""
    names = getattr(inspect.unwrap(function), "__globals__", {})
    if names.get(name_of(function)) is not function or not Path(names.get("__file__", "")).is_file():
        return None
    file = Path(names["__file__"])
    folders = [str(folder) for folder in file.parents if str(folder) in sys.path]
    return FunctionAddress(str(file), names["__name__"], name_of(function), folders)


def load(address: FunctionAddress) -> Condition:
    """The function as its file now has it. An import would keep the first version until the triggerer restarts."""
    with _loading:
        sys.path += [folder for folder in address.folders if folder not in sys.path]
        module = _execute(address.file, address.module, Path(address.file).read_bytes())
    function: Condition = getattr(module, address.name)
    return function


@lru_cache(maxsize=1024)
def _execute(file: str, module_name: str, source: bytes) -> Any:
    name = f"{module_name}_{digest(file)}"
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None:
        raise ImportError(f"{file} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if Path(file).stem == "__init__":
        module.__package__ = module_name
    exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    return module
