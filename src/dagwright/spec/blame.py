"""Finds the argument that a constructor's error is about."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from dagwright.source.nodes import Node
from dagwright.source.problems import Mistake, Span
from dagwright.spec.extension import ArgumentError
from dagwright.spec.imports import describe


def blame(error: BaseException, title: str, entries: Mapping[Any, Node], at: Span) -> Mistake:
    if isinstance(error, Mistake):
        return error
    if isinstance(error, ArgumentError):
        return Mistake(_follow(error.keys, entries) or at, str(error))
    text = str(error)
    words = [*re.findall(r"\w+", text), *(key for key in entries if "_" in str(key) and key.replace("_", " ") in text)]
    quoted = (each for entry in entries.values() for each in entry.walk() if each.text and repr(each.text) in text)
    named = next((entries[word] for word in words if word in entries), None) or next(quoted, None)
    return Mistake(named.at if named else at, f"{title} failed with {describe(error)}")


def _follow(keys: tuple[str | int, ...], entries: Mapping[Any, Node]) -> Span | None:
    found = None
    for key in keys:
        if key not in entries:
            break
        found = entries[key]
        entries = found.value if type(found.value) is dict else dict(enumerate(found.children()))
    return None if found is None else found.key_at if found.children() else found.at
