"""The `default` block and the `defaults.yml` hierarchy."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dagwright.language.parse.nodes import Node
from dagwright.language.parse.parser import parse, read_file
from dagwright.language.parse.variables import expand_variables
from dagwright.language.problems import SourceError, SourceFile

FILE_NAMES = ("defaults.yml", "defaults.yaml")
_WHOLE_VALUE_MARKS = frozenset({"__type__", "__and__", "__or__", "__join__"})
_TWO_NAMES = {"schedule": "timetable", "timetable": "schedule", "max_active_tasks": "concurrency"}

Entries = dict[Any, Node]


class Defaults:
    """The defaults files up to `root`, each read once; or `given`, which replaces them all."""

    def __init__(self, root: Path, given: Mapping[str, Any] | None = None) -> None:
        self.root = root
        self._given = dict(given or {})
        self._merged: dict[Path, Entries] = {}
        self._files: dict[Path, SourceFile] = {}

    def of(self, folder: Path) -> Entries:
        if self._given:
            return Node.of(self._given, Node(None, SourceFile(self.root / "<defaults_config_dict>"))).mapping("")
        if folder not in self._merged:
            above = folder.parent if self.root in folder.parents else self.root
            weaker = {} if folder == self.root else self.of(above)
            self._merged[folder] = _layer(self._read(folder), weaker)
        return self._merged[folder]

    def files_of(self, folder: Path) -> list[SourceFile]:
        return [self._files[each] for each in (self.root, *folder.parents, folder) if each in self._files]

    def _read(self, folder: Path) -> Entries:
        paths = [folder / name for name in FILE_NAMES if (folder / name).is_file()]
        if not paths:
            return {}
        file = self._files[folder] = read_file(paths[0])
        documents = parse(file)
        if len(documents) > 1:
            raise SourceError(documents[1].root.at, "A defaults file holds one YAML document. Remove the '---' above.")
        for document in documents:
            if document.errors:
                raise document.errors[0][1]
            entries = expand_variables(document.root).mapping("A defaults file")
            return {key: entry for key, entry in entries.items() if not is_anchor_key(key)}
        return {}


def is_anchor_key(key: object) -> bool:
    return isinstance(key, str) and key.startswith("x-")


def apply_defaults(dag: Node, block: Entries, files: Entries) -> Node:
    """The block merges deeply. From the files only `default_args` do; their other keys fill gaps."""
    weaker = _merge(block, {key: entry for key, entry in files.items() if key not in dag.value})
    if "default_args" in files:
        weaker["default_args"] = _merge_arguments(block.get("default_args"), files["default_args"])
    for key in dag.value.keys() & _TWO_NAMES.keys():
        weaker.pop(_TWO_NAMES[key], None)
    return dag.holding(_merge(dag.value, weaker))


def _layer(nearer: Entries, farther: Entries) -> Entries:
    merged = farther | nearer
    if "default_args" in farther:
        merged["default_args"] = _merge_arguments(nearer.get("default_args"), farther["default_args"])
    if "tags" in nearer and "tags" in farther:
        merged["tags"] = nearer["tags"].holding([*_tags(farther["tags"]), *_tags(nearer["tags"])])
    return merged


def _tags(tags: Node) -> list[Node]:
    return (tags.get("items") or tags).items()


def _merge_arguments(stronger: Node | None, weaker: Node) -> Node:
    if stronger is None:
        return weaker
    return stronger.holding(weaker.mapping("default_args") | stronger.mapping("default_args"))


def _merge(stronger: Entries, weaker: Entries, depth: int = 0) -> Entries:
    merged = dict(stronger)
    for key, fallback in weaker.items():
        entry = merged.get(key)
        if entry is None or (key == "default_args" and entry.value is None):
            merged[key] = fallback
        elif _can_merge(entry, fallback) and (depth or key != "schedule"):
            merged[key] = entry.holding(_merge(entry.value, fallback.value, depth + 1))
    return merged


def _can_merge(first: Node, second: Node) -> bool:
    """Objects, and calls of different callbacks, are whole values although they are written as mappings."""
    if any(type(node.value) is not dict or not _WHOLE_VALUE_MARKS.isdisjoint(node.value) for node in (first, second)):
        return False
    return len({callback.text for node in (first, second) if (callback := node.get("callback"))}) < 2
