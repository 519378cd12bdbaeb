"""Assets, and expressions over them such as `(a & b) | c`, in all the ways that they are written."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from dagwright.compat.sdk import Asset, AssetAll, AssetAny
from dagwright.language.parse import limits
from dagwright.language.parse.nodes import Node
from dagwright.language.parse.parser import parse, read_file
from dagwright.language.parse.variables import expand_variables, unexpanded, why_unexpanded
from dagwright.language.problems import SourceError, raise_all, suggest
from dagwright.language.values import legacy, values
from dagwright.language.values.imports import USER_ERRORS, import_own
from dagwright.language.values.keys import only_keys
from dagwright.language.values.reading import Shape, Slot

# In a URI's query, `&key=` joins parameters, not assets.
_TOKEN = re.compile(r"[()&|]|[^\s()&|?]+(?:\?[^\s()&|]*(?:&[\w.-]+=[^\s()&|]*)*)?|\?")
_SIGNS = {"__and__": "&", "__or__": "|", "and": "&", "or": "|"}
Sign = Literal["&", "|"]


@dataclass(frozen=True)
class Condition:
    sign: Sign
    parts: tuple[Condition | str, ...]


def parse_condition(text: str) -> Condition | str:
    """`&` binds more tightly than `|`, as in Python. Raises ValueError with the cause."""
    tokens = _TOKEN.findall(text)[::-1]
    condition = _series("|", tokens, 0)
    if tokens:
        raise ValueError("a ')' has no '('" if tokens[-1] == ")" else f"'&' or '|' is missing before {tokens[-1]!r}")
    return condition


def _series(sign: Sign, tokens: list[str], depth: int) -> Condition | str:
    parts = []
    while True:
        parts.append(_series("&", tokens, depth) if sign == "|" else _operand(tokens, depth))
        if tokens[-1:] != [sign]:
            return parts[0] if len(parts) == 1 else Condition(sign, tuple(parts))
        tokens.pop()


def _operand(tokens: list[str], depth: int) -> Condition | str:
    if not tokens or tokens[-1] in (")", "&", "|"):
        raise ValueError(f"an asset is missing {f'before {tokens[-1]!r}' if tokens else 'at the end'}")
    if (token := tokens.pop()) != "(":
        return token
    if depth >= limits.NESTING:
        raise ValueError(f"brackets are nested deeper than the limit of {limits.NESTING} levels")
    inner = _series("|", tokens, depth + 1)
    if tokens[-1:] != [")"]:
        raise ValueError(f"'&' or '|' is missing before {tokens[-1]!r}" if tokens else "a '(' is not closed")
    tokens.pop()
    return inner


Catalogue = Callable[[str, Node], str]
"""Gives the URI for a name that is written at a node."""


def as_written(name: str, _: Node) -> str:
    return name


def read_catalogue(file: Node) -> Catalogue:
    """A file of the form `datasets: [{name, uri}]`."""
    path = file.folder / file.name("'file'")
    if guard := file.file.guard:
        guard.allow_path(file.at, path, (".yml", ".yaml"))
    if not path.is_file():
        raise SourceError(file.at, f"There is no file {str(path)!r}.")
    documents = parse(read_file(path).view(guard=guard))
    raise_all(error for document in documents for _, error in document.errors)
    listed = [expand_variables(document.root).get("datasets") for document in documents]
    entries = [(entry.get("name"), entry.get("uri")) for each in listed if each for entry in each.items()]
    uris: dict[str, list[Node]] = {}
    for label, written in entries:
        if label and written:
            uris.setdefault(label.name("A name"), []).append(written)

    def look_up(name: str, node: Node) -> str:
        if name not in uris:
            raise SourceError(node.at, f"{path.name} has no dataset {name!r} with a URI.{suggest(name, uris)}")
        first, uri = uris[name][0], uris[name][0].name("A URI")
        for other in (each for each in uris[name] if each.text != uri):
            raise SourceError(other.at, f"The dataset {name!r} has another URI on line {first.at.line}. Keep one.")
        for match in unexpanded(uri, [first.file]):
            raise SourceError(first.at, why_unexpanded(match))
        return uri

    return look_up


def read_asset(node: Node, slot: Slot, catalogue: Catalogue = as_written) -> Any:
    if type(node.value) is dict and not values.is_object(node):
        return _described_asset(node, slot)
    found = values.read(node, values.ANYTHING, slot)
    if isinstance(found, str):
        return _asset(catalogue(found.strip(), node), node)
    if found is None or isinstance(found, int | float | list):
        raise SourceError(node.at, f"An asset is a URI or a mapping with 'uri', not {node.shown()}.")
    return found


def _asset(uri: str, node: Node) -> Any:
    try:
        return Asset(uri)
    except USER_ERRORS as error:
        raise SourceError(node.at, f"{uri!r} is not a valid asset: {error}") from error


def _described_asset(node: Node, slot: Slot) -> Any:
    entries = dict(node.value)
    if watchers := node.get("watchers"):
        entries["watchers"] = watchers.holding([each.holding(_watcher(each, slot)) for each in watchers.items()])
    return values.construct(Asset, node.holding(entries), slot)


def _watcher(node: Node, slot: Slot) -> Any:
    if type(node.value) is not dict or values.is_object(node):
        return values.read(node, values.ANYTHING, slot)
    only_keys(node, "A watcher", ("name", "trigger"), ("callable",))
    factory = (
        values.callable_at(path) if (path := node.get("callable")) else import_own("airflow.sdk.AssetWatcher", node)
    )
    trigger = node.value["trigger"]
    entries = {"name": node.value["name"], "trigger": trigger.holding(values.read_call(trigger, "A trigger", slot))}
    return values.construct(factory, node.holding(entries), slot)


def read_condition(node: Node, slot: Slot, catalogue: Catalogue = as_written, is_typed: bool = False) -> Any:
    """A list means all of its items. Only the typed schedule may write `and` and `or` without underscores."""
    node = values.unwrap_list(node)
    if type(node.value) is list:
        return _combine("&", [read_condition(item, slot, catalogue, is_typed) for item in _present(node)], node)
    if mark := next((key for key in _SIGNS if type(node.value) is dict and key in node.value), None):
        if mark in ("and", "or") and not is_typed:
            raise SourceError(node.value[mark].key_at, legacy.old_form(repr(mark), f"'__{mark}__'"))
        parts = [read_condition(part, slot, catalogue, is_typed) for part in values.operands(node, mark)]
        return _combine(_SIGNS[mark], parts, node)
    if node.get("__join__") or isinstance(node.value, str):
        return _expression(values.read(node, values.ANYTHING, slot), node, catalogue)
    return read_asset(node, slot, catalogue)


def read_list(node: Node, slot: Slot) -> list[Any]:
    """A schedule that is a list. Its text items are whole URIs, not expressions."""
    return [
        read_asset(item, slot) if isinstance(item.value, str) else read_condition(item, slot) for item in _present(node)
    ]


def _present(node: Node) -> list[Node]:
    return [item for item in node.items() if item.value is not None and (item.text is None or item.text.strip())]


def _expression(text: str, node: Node, catalogue: Catalogue) -> Any:
    def build(part: Condition | str) -> Any:
        if isinstance(part, str):
            return _asset(catalogue(part, node), node)
        return _combine(part.sign, [build(each) for each in part.parts], node)

    try:
        return build(parse_condition(text))
    except ValueError as error:
        raise SourceError(node.at, f"This asset expression cannot be read: {error}.") from None


def _combine(sign: str, parts: list[Any], node: Node) -> Any:
    if len(parts) == 1:
        return parts[0]
    if not parts:
        raise SourceError(node.at, "This list of assets is empty, so the DAG would never run.")
    kind: Any = AssetAll if sign == "&" else AssetAny
    try:
        # As Airflow's own operators do, extend a condition of the same kind on the left.
        return kind(*parts[0].objects, *parts[1:]) if isinstance(parts[0], kind) else kind(*parts)
    except TypeError:
        raise SourceError(node.at, "Only assets can be combined with 'and' and 'or'.") from None


class Lineage(Shape):
    """`inlets` and `outlets`."""

    reads_objects = True

    def read(self, node: Node, slot: Slot) -> list[Any]:
        catalogue: Catalogue = as_written
        if node.get("file") or node.get("datasets"):
            only_keys(node, repr(slot.name), ("datasets",), ("file",))
            catalogue = read_catalogue(file) if (file := node.get("file")) else as_written
            node = node.value["datasets"]
        return [read_asset(item, slot, catalogue) for item in values.unwrap_list(node).items()]

    def schema(self) -> dict[str, Any]:
        return {"type": ["array", "object", "string"], "items": {"type": ["string", "object"]}}
