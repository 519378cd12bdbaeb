"""Calling a user's function, and finding it again in a process that has not loaded the DAG."""

from __future__ import annotations

import asyncio
import importlib.util
import inspect
import sys
import threading
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from dagwright.arrivals.partitions import Partition
from dagwright.arrivals.rules import digest

Condition = Callable[[Partition], object]

# A condition's file may define DAGs, and Airflow keeps the DAG under construction in a global.
_loading = threading.Lock()


def call(function: Callable[[Any], object], argument: object) -> object:
    """Call a plain or an `async` function. A coroutine that nobody awaits would count as true."""
    result = function(argument)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def name_of(function: Callable[..., object]) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def address_of(function: Condition) -> dict[str, Any] | None:
    """Where `load` finds the function, or None unless it is one at the top level of a file."""
    names = getattr(inspect.unwrap(function), "__globals__", {})
    if names.get(name_of(function)) is not function or not Path(names.get("__file__", "")).is_file():
        return None
    file, module = Path(names["__file__"]), names["__name__"]
    # What the file imports from beside it. Airflow puts the DAG folder on the path of tasks, but not of triggers.
    folders = [str(folder) for folder in file.parents if str(folder) in sys.path]
    return {"file": str(file), "module": module, "name": name_of(function), "folders": folders}


def load(address: dict[str, Any]) -> Condition:
    """The function as its file now has it. An import would keep the first version until the triggerer restarts."""
    with _loading:
        sys.path += [folder for folder in address["folders"] if folder not in sys.path]
        module = _execute(address["file"], address["module"], Path(address["file"]).read_bytes())
    function: Condition = getattr(module, address["name"])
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
