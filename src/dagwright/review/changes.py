"""Differences become entries: what one edit does to many DAGs and tasks is told once."""

import difflib
import functools
import json
import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dagwright.review.comparing import Difference, Pair
from dagwright.review.masking import Masker
from dagwright.views.origins import Origin, origins_of

_WORD = re.compile(r"\w+|\W")
_MOST_WORDS = 300
_KIND_ORDER = ["dag_broken", "dag_removed", "dag_renamed", "dag_added", "dag_mended"]
_KIND_ORDER += ["task_removed", "task_renamed", "task_added", "edge_removed", "edge_added", "value"]


@dataclass
class Variant:
    """One difference, and the tasks of each DAG that have it. Its values are masked."""

    key: str | None
    old: Any
    new: Any
    places: dict[str, list[str]] = field(default_factory=dict)
    environments: list[str] = field(default_factory=list)


@dataclass
class Change:
    kind: str
    file: Path | None
    line: int | None
    alike: list[list[Variant]]
    """Those in one list differ in the same way, as `echo a` and `echo b` do when each gains an option."""

    @property
    def variants(self) -> list[Variant]:
        return [variant for variants in self.alike for variant in variants]

    @property
    def dags(self) -> list[str]:
        return sorted({dag for variant in self.variants for dag in variant.places})


def environments_of(variants: Iterable[Variant]) -> list[str]:
    return sorted({name for variant in variants for name in variant.environments})


@dataclass
class _Alike:
    kind: str
    keys: set[str | None] = field(default_factory=set)
    sources: set[Any] = field(default_factory=set)
    variants: dict[Hashable, Variant] = field(default_factory=dict)


def gather(pairs: Iterable[Pair], masker_of: Callable[[Pair], Masker]) -> list[Change]:
    """First by what the difference is, then by where it comes from."""
    found: dict[Hashable, _Alike] = {}
    for pair in (each for each in pairs if each.differences):
        masker, sources = masker_of(pair), _Sources(pair)
        dag_id = masker.text(pair.latest.dag_id)
        for each in pair.differences:
            key = masker.text(".".join(each.path)) or None
            old, new = (masker.value(value, each.path) for value in (each.old, each.new))
            task = each.task and masker.text(each.task)
            alike = found.setdefault((each.kind, _likeness(each.kind, dag_id, task, key, old, new)), _Alike(each.kind))
            alike.keys.add(key)
            alike.sources.add(sources.of(each))
            variant = alike.variants.setdefault((key, repr(old), repr(new)), Variant(key, old, new))
            variant.environments = sorted({*variant.environments, *pair.environments})
            tasks = variant.places.setdefault(dag_id, [])
            tasks += [task] if task else []
    merged: dict[Hashable, list[_Alike]] = {}
    for alike in found.values():
        same_edit = (alike.kind, frozenset(alike.keys), *alike.sources)
        merged.setdefault(same_edit if len(alike.sources) == 1 else id(alike), []).append(alike)
    return sorted(map(_change, merged.values()), key=lambda each: _KIND_ORDER.index(each.kind))


def _change(group: list[_Alike]) -> Change:
    first = group[0]
    files = {file for file, _ in first.sources}
    file = next(iter(files)) if len(files) == 1 else None
    line = next(iter(first.sources))[1] if len(first.sources) == 1 else None
    alike = [list(each.variants.values()) for each in group]
    for variant in (variant for variants in alike for variant in variants):  # Each environment has added them.
        variant.places = {dag: list(dict.fromkeys(tasks)) for dag, tasks in variant.places.items()}
    return Change(first.kind, file if isinstance(file, Path) else None, line, alike)


class _Sources:
    """Where a DAG's differences come from: an edited line if that is known, or its edited files, or else the DAG."""

    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        old, new = ({file.path: file.text for file in side.files} if side else {} for side in (pair.old, pair.new))
        self.edited = {path for path in old.keys() | new.keys() if old.get(path) != new.get(path)}
        if not (pair.old and pair.new):
            self.edited = {pair.latest.file}
        self.whole = next(iter(self.edited)) if len(self.edited) == 1 else frozenset(self.edited) or pair.latest.dag_id

    def of(self, difference: Difference) -> tuple[Any, int | None]:
        path = difference.path[difference.path[:1] in (("op_kwargs",),) :]
        if path[:1] == ("schedule",) and len(path) > 1:
            path = ("schedule", "value", *path[1:])
        for end in range(len(path), 0, -1) if self.edited else ():
            origins = self._origins.get((difference.task, ".".join(path[:end])), [])
            if len(places := {each for each in origins if each[0] in self.edited}) == 1:
                return next(iter(places))
        return self.whole, None

    @functools.cached_property
    def _origins(self) -> dict[tuple[str | None, str], list[tuple[Path, int]]]:
        assert self.pair.new
        assert self.pair.new.loaded
        dag, definition = self.pair.new.loaded
        origins: dict[tuple[str | None, str], list[tuple[Path, int]]] = {}
        for each in origins_of(definition, dag, None):
            origins.setdefault(_named(each), []).append((_path(each.file), each.line))
        return origins


_path = functools.cache(Path)


def _named(origin: Origin) -> tuple[str | None, str]:
    return None if origin.holder == "dag" else origin.name, origin.key.removeprefix("partial.")


def _likeness(kind: str, dag_id: str, task: str | None, key: str | None, old: Any, new: Any) -> Hashable:
    """Equal for the differences that one edit may have made. A component's tasks are in a group of any name."""
    if kind.startswith("dag_"):
        return dag_id
    if kind != "value":
        return tuple(each.rpartition(".")[2] for each in (task, old, new) if isinstance(each, str))
    if isinstance(old, str) and isinstance(new, str):
        edits = _edits(old, new)
        # A word that becomes another under several keys is an edit of one value that they all use.
        is_telling = any(
            len(before) > 3 and before != "***" and re.search("[A-Za-z]{3}", before) for before, _ in edits
        )
        return None if is_telling else key, edits
    if isinstance(old or [], list) and isinstance(new or [], list) and any(items := item_changes(old, new)):
        return key, repr(items)
    return key, task is None, repr(old), repr(new)


def item_changes(old: list[Any] | None, new: list[Any] | None) -> tuple[list[Any], list[Any]]:
    """The items that a list loses, and those that it gains."""
    before, after = ({json.dumps(each, sort_keys=True): each for each in side or ()} for side in (old, new))
    return [each for key, each in before.items() if key not in after], [v for k, v in after.items() if k not in before]


@functools.lru_cache(maxsize=4096)
def _edits(old: str, new: str) -> tuple[tuple[str, str], ...]:
    before, after = _WORD.findall(old), _WORD.findall(new)
    for _ in ("start", "end"):
        same = next(
            (n for n, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), min(len(before), len(after))
        )
        before, after = before[same:][::-1], after[same:][::-1]
    if not 1 < min(len(before), len(after)) <= max(len(before), len(after)) <= _MOST_WORDS:
        return (("".join(before), "".join(after)),)
    steps = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return tuple(("".join(before[a:b]), "".join(after[c:d])) for step, a, b, c, d in steps if step != "equal")
