"""Any argument of a DAG or a task as JSON data, which is equal in two processes if the arguments mean the same."""

import enum
import functools
import hashlib
import inspect
import logging
import math
import re
import sys
from collections.abc import Mapping, Set
from datetime import date, time, timedelta, tzinfo
from pathlib import PurePath
from types import CodeType
from typing import Any

from dagwright.compat.sdk import DAG, Asset, TaskGroup, XComArg
from dagwright.language.values.signatures import signature_of

_DEEPEST = 110
"""Past the language's limit for data."""
_DEEPEST_OBJECT = 8
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


class Plain:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        """What the paths of a revision's files have before those of the working tree."""
        self._open: list[int] = []

    def __call__(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if kind is str:
            return value.replace(self.prefix, "") if self.prefix else value
        if value is None or kind is int or kind is bool or (kind is float and math.isfinite(value)):
            return value
        if depth > _DEEPEST:
            return "..."
        if isinstance(value, Mapping):
            # Airflow's params give their values alone, and refuse to give one that is required.
            entry = getattr(value, "get_param", value.__getitem__)
            return {str(self(key)): self(entry(key), depth + 1) for key in value}
        if isinstance(value, list | tuple):
            return [self(each, depth + 1) for each in value]
        if isinstance(value, Set):
            return sorted((self(each, depth + 1) for each in value), key=str)
        text = _as_text(value)
        return self(text) if text is not None else self._object(value, depth)

    def _object(self, value: Any, depth: int) -> Any:
        if id(value) in self._open or len(self._open) >= _DEEPEST_OBJECT:
            return type(value).__name__
        self._open.append(id(value))
        try:
            name = _name(value if isinstance(value, type) or inspect.isroutine(value) else type(value))
            fields = {key: each for key, each in self(_fields(value), depth + 1).items() if each not in (None, [], {})}
        finally:
            self._open.pop()
        if type(value).__name__ == "Param" and fields.keys() <= {"value", "source"}:
            return fields.get("value")
        if isinstance(value, Asset):
            usual = {"name": value.uri, "group": "asset"}
            fields = {key: each for key, each in fields.items() if each != usual.get(key)}
            if isinstance(fields.get("access_control"), str):  # Only its class's name, as it limits nothing.
                del fields["access_control"]
            return fields if len(fields) > 1 else self(value.uri)
        return {"__type__": self(name), **fields} if fields else self(name)


def _as_text(value: Any) -> str | None:
    if isinstance(value, enum.Enum):
        return str(value.value)
    if isinstance(value, timedelta):
        return _duration(value.total_seconds())
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, XComArg) and hasattr(value, "operator"):
        output: Any = value
        return f"+{output.operator.task_id}" + ("" if output.key == "return_value" else f"[{output.key!r}]")
    if isinstance(value, DAG | TaskGroup) or hasattr(type(value), "roots"):
        return f"<{type(value).__name__}>"
    if isinstance(value, tzinfo):
        return str(getattr(value, "name", value))
    if isinstance(value, str | float | PurePath):
        return str(value)
    if not (hasattr(value, "__dict__") or hasattr(value, "__slots__") or inspect.isroutine(value)):
        return _ADDRESS.sub("", repr(value))
    return None


def _duration(seconds: float) -> str:
    parts = []
    for unit, size in _UNITS if seconds > 0 else ():
        whole, seconds = divmod(seconds, size)
        parts += [f"{whole:.0f}{unit}"] if whole else []
    return " ".join([*parts, f"{round(seconds, 6):.10g}s"] if seconds or not parts else parts)


def _name(target: Any) -> str:
    module, name = getattr(target, "__module__", None) or "builtins", getattr(target, "__qualname__", "")
    if name.endswith("<lambda>"):
        return f"a lambda ({hashlib.sha256(repr(_meaning(target.__code__)).encode()).hexdigest()[:6]})"
    if re.match(r"dagwright_[0-9a-f]{12}_", module):  # Named by its file, and in a module named after the content.
        return f"{sys.modules[module].__file__}:{name}"
    return f"{module}.{name}"


def _meaning(code: CodeType) -> list[Any]:
    return [code.co_code, code.co_names, *(_meaning(c) if isinstance(c, CodeType) else c for c in code.co_consts)]


def _fields(value: Any) -> dict[str, Any]:
    """What the object was made with, less its defaults."""
    if isinstance(value, type | logging.Logger) or inspect.ismodule(value):
        return {}
    if isinstance(value, functools.partial):
        return {"function": value.func, "args": value.args, **value.keywords}
    if inspect.isroutine(value):
        is_made = inspect.isfunction(value) and "<locals>" in value.__qualname__
        return dict(inspect.getclosurevars(value).nonlocals) if is_made else {}
    names = [*getattr(value, "__dict__", ())]
    names += [name for owner in type(value).__mro__ for name in vars(owner).get("__slots__", ())]
    # Any other private one holds what the object has worked out, such as a logger or a client.
    kind: type = type(value)
    taken = signature_of(kind).parameters
    kept = (name for name in names if not name.startswith("_") or name.lstrip("_") in taken)
    fields = {name.lstrip("_"): getattr(value, name, None) for name in kept}
    return {name: each for name, each in fields.items() if name not in taken or each is not taken[name].default}
