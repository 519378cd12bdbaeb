"""Merging a DAG's sources: the `default` block, the `defaults.yml` hierarchy, and an environment's overlay in each."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dagwright.language.parse.nodes import Node
from dagwright.language.parse.parser import only_document, read_file
from dagwright.language.parse.policies import SPELLINGS_OF_SUFFIX, Policies
from dagwright.language.parse.variables import expand_variables
from dagwright.language.problems import SourceError, SourceFile, suggest
from dagwright.registry import TASK_KINDS

FILE_NAMES = tuple(f"defaults{suffix}" for suffix in SPELLINGS_OF_SUFFIX)
_WHOLE_VALUE_MARKS = frozenset({"__type__", "__and__", "__or__", "__join__"})
_TWO_NAMES = {"schedule": "timetable", "timetable": "schedule", "max_active_tasks": "concurrency"}
_ADDED_UP = ("environments", "values")
_NAME_KEYS = {"tasks": "task_id", "task_groups": "group_name"}
_PLACING_KEYS = {"task_id": "task_group_name", "group_name": "parent_group_name"}
_LAYERS: Any = object()
"""A key that no file can write. It lists, weakest first, `default_args` whose placeholders must be filled first."""

Entries = dict[Any, Node]


class Defaults:
    """The defaults files up to `root`, each read once; or `given`, which replaces them all."""

    def __init__(
        self, root: Path, policies: Policies, environment: str | None, given: Mapping[str, Any] | None = None
    ) -> None:
        self.root = root
        self._policies = policies
        self._environment = environment
        self._given = dict(given or {})
        self._given_file = SourceFile(root / "<defaults_config_dict>")
        self._merged: dict[Path, Entries] = {}
        self._files: dict[Path, list[SourceFile]] = {}

    def of(self, folder: Path) -> Entries:
        if self._given:
            given = Node.of(self._given, Node(None, self._given_file))
            return overlaid(given.value, self._environment)
        if folder not in self._merged:
            above = folder.parent if self.root in folder.parents else self.root
            weaker = {} if folder == self.root else self.of(above)
            self._files[folder] = [] if folder == self.root else list(self._files[above])
            self._merged[folder] = _layer(overlaid(self._read(folder), self._environment), weaker)
        return self._merged[folder]

    def files_of(self, folder: Path) -> list[SourceFile]:
        return [self._given_file] if self._given else self._files.get(folder, [])

    def _read(self, folder: Path) -> Entries:
        paths = [folder / name for name in FILE_NAMES if (folder / name).is_file()]
        if not paths:
            return {}
        guard = self._policies.guard_of(paths[0])
        file = read_file(paths[0])
        file.guard = guard
        self._files[folder].append(file)
        entries = expand_variables(only_document(file, "A defaults file")).mapping("A defaults file")
        return {key: entry for key, entry in entries.items() if not is_anchor_key(key)}


def is_anchor_key(key: object) -> bool:
    return isinstance(key, str) and key.startswith("x-")


def apply_defaults(dag: Node, block: Entries, files: Entries) -> Node:
    """The block merges deeply. From the files only `default_args` do; their other keys fill gaps."""
    weaker = _merge(block, {key: entry for key, entry in files.items() if key not in dag.value})
    if "default_args" in files:
        weaker["default_args"] = _merge_arguments(block.get("default_args"), files["default_args"])
    for key in _ADDED_UP:
        if key in files:
            weaker[key] = _merge(block, {key: files[key]})[key]
    for key in dag.value.keys() & _TWO_NAMES.keys():
        weaker.pop(_TWO_NAMES[key], None)
    return dag.holding(_merge(dag.value, weaker))


def overlaid(entries: Entries, environment: str | None) -> Entries:
    """One source's keys with its own overlay merged in. `environments` stays, as a mapping of mappings by name."""
    if (declared := entries.get("environments")) is None:
        return entries
    if type(declared.value) is list:
        overlays = {each.name("An environment's name"): each.holding({}) for each in declared.value}
    else:
        overlays = {each.key_text(name): each for name, each in declared.mapping("'environments'").items()}
        overlays = {name: each.holding(each.mapping(f"The environment {name!r}")) for name, each in overlays.items()}
    for overlay in overlays.values():
        for key in overlay.value.keys() & {"environments", "dag_id"}:
            raise SourceError(overlay.value[key].key_at, f"{key!r} cannot stand inside an environment.")
        if values := overlay.get("values"):
            values.mapping("'values'")
    chosen: Entries = overlays[environment].value if environment in overlays else {}
    replaced = {_TWO_NAMES[key] for key in chosen.keys() & _TWO_NAMES.keys()}
    merged = _overlay({key: entry for key, entry in entries.items() if key not in replaced}, chosen)
    return merged | {"environments": declared.holding(overlays)}


def _overlay(base: Entries, overlay: Entries, depth: int = 0) -> Entries:
    merged = dict(base)
    for key, entry in overlay.items():
        under = base.get(key)
        if under is not None and not depth and key in _NAME_KEYS and entry.children():
            merged[key] = _overlay_members(under, entry, _NAME_KEYS[key])
        elif under is not None and not depth and key == "default_args" and _must_wait(entry, under):
            merged[key] = _merge_arguments(entry, under)
        elif under is not None and _can_merge(entry, under) and (depth or key != "schedule" or _is_part(entry, under)):
            merged[key] = under.holding(_overlay(under.value, entry.value, depth + 1))
        elif entry.value is not None or key not in ("default_args", "values") or under is None:
            merged[key] = entry
    return merged


def _is_part(schedule: Node, under: Node) -> bool:
    """Whether an overlay changes some keys of a schedule such as an arrival, and does not give another."""
    kind, other = schedule.get("type"), under.get("type")
    if other is None or other.text != "arrival":
        return False
    return schedule.value.keys() <= {"type", "value"} and (kind is None or kind.text == other.text)


def _overlay_members(base: Node, overlay: Node, name_key: str) -> Node:
    """Tasks and groups are matched by name, whether either side writes them as a list or as a mapping."""

    def named(listed: Node) -> list[tuple[str | None, Node]]:
        if type(listed.value) is dict:
            return [(each.key_text(key), each) for key, each in listed.value.items()]
        return [(label.text if (label := each.get(name_key)) else None, each) for each in listed.items()]

    def place(member: Node) -> str | None:
        return group.text if (group := member.get(_PLACING_KEYS[name_key])) else None

    members = named(base)
    positions: dict[str, list[int]] = {}
    for index, (name, _) in enumerate(members):
        if name is not None:
            positions.setdefault(name, []).append(index)
    for name, change in named(overlay):
        if name is None:
            raise SourceError(change.at, f"{name_key!r} is missing.")
        if name not in positions:
            is_whole = name_key != "task_id" or any(change.get(kind) for kind in TASK_KINDS)
            if not is_whole and (hint := suggest(name, positions)):
                raise SourceError(change.key_at, f"There is no task {name!r} to change.{hint}")
            members.append((name, change))
        else:
            # Several groups may have a member of this name. The overlay means all, unless it names the group.
            there = [index for index in positions[name] if place(change) and place(members[index][1]) == place(change)]
            for index in there or positions[name]:
                under = members[index][1]
                members[index] = (name, under.holding(_overlay(under.mapping(name), change.mapping(name), 1)))
    if type(base.value) is dict:
        return base.holding(dict(members))
    return base.holding(
        [
            each.holding({name_key: Node(name, each.file, each.key_event, each.key_event), **each.mapping(name)})
            if name is not None and not each.get(name_key)
            else each
            for name, each in members
        ]
    )


def _layer(nearer: Entries, farther: Entries) -> Entries:
    merged = farther | nearer
    merged |= {key: _merge(nearer, {key: farther[key]})[key] for key in _ADDED_UP if key in farther}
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
    if _must_wait(stronger, weaker):
        return stronger.holding({_LAYERS: stronger.holding([weaker, stronger])})
    return stronger.holding(weaker.mapping("default_args") | stronger.mapping("default_args"))


def _must_wait(*arguments: Node) -> bool:
    return any(_LAYERS in each.value if type(each.value) is dict else "${{" in (each.text or "") for each in arguments)


def with_merged_arguments(dag: Node) -> Node:
    """Finishes the merging of `default_args` that were written as a placeholder."""

    def merged(arguments: Node) -> Entries:
        entries: Entries = {}
        for each in layers.items() if (layers := arguments.get(_LAYERS)) else ():
            entries = _merge(merged(each), entries, 1)
        return entries if layers else arguments.mapping("default_args")

    if (arguments := dag.get("default_args")) is None or arguments.get(_LAYERS) is None:
        return dag
    return dag.holding(dag.value | {"default_args": arguments.holding(merged(arguments))})


def _merge(stronger: Entries, weaker: Entries, depth: int = 0) -> Entries:
    merged = dict(stronger)
    for key, fallback in weaker.items():
        entry = merged.get(key)
        if entry is None or (entry.value is None and key in ("default_args", "values")):
            merged[key] = fallback
        elif not depth and key == "default_args" and _must_wait(entry, fallback):
            merged[key] = _merge_arguments(entry, fallback)
        elif _can_merge(entry, fallback) and (depth or key != "schedule"):
            merged[key] = entry.holding(_merge(entry.value, fallback.value, depth + 1))
    return merged


def _can_merge(first: Node, second: Node) -> bool:
    """Objects, and calls of different callbacks, are whole values although they are written as mappings."""
    if any(type(node.value) is not dict or not _WHOLE_VALUE_MARKS.isdisjoint(node.value) for node in (first, second)):
        return False
    return len({callback.text for node in (first, second) if (callback := node.get("callback"))}) < 2
