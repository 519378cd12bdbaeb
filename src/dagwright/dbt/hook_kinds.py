"""Tells the project hooks that can run once, anywhere, from those that belong to the dbt process around them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes

from dagwright.dbt.graph import Hook, HookKind

_JINJA = Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
_RESULTS = {"results", "schemas", "database_schemas"}
# These differ from one process to the next.
_OF_THE_PROCESS = {"invocation_id", "run_started_at", "invocation_args_dict", "selected_resources"}
# Any other use of `graph` may keep state in it, as Elementary does.
_SECTIONS = {"nodes", "sources", "exposures", "metrics", "groups", "semantic_models", "saved_queries", "functions"}
_CHANGES = {"update", "setdefault", "append", "extend", "pop"}
# Statements whose effect ends with the session.
_SESSION = re.compile(
    r"(?im)(?:\A|;|['\"]|%\})\s*(?:--.*\s*)*"
    r"(?:attach\s|load\s+\w+\s*(?:;|$|['\"])|use\s+\S+(?:\s+\S+)?\s*(?:;|$)|pragma\s|alter\s+session\s"
    r"|set\s+(?:\w+\s+)?[\w.]+\s*(?:=|to\s)|create\s+(?:or\s+replace\s+)?(?:temp|temporary|secret)\b)"
)


def hooks_of(manifest: Mapping[str, Any]) -> list[Hook]:
    hooks, is_repeatable = [], []
    for entry in manifest["nodes"].values():
        named = re.fullmatch(r".*-on-run-(start|end)-(\d+)", entry["name"])
        if named and entry["resource_type"] == "operation":
            code = list(_reached(entry, manifest.get("macros") or {}))
            hooks.append(Hook(entry["package_name"], _kind(named[1] == "start", code), int(named[2])))
            is_repeatable.append(bool(re.match(r"(?i)\s*create\s[^;]*\bif not exists\b[^;]*;?\s*$", code[0][0])))
    # A report may write to a table that the hook before it makes.
    reports = [hook for hook in hooks if hook.kind == "report"]
    return [
        hook.in_every_process()
        if repeatable
        and hook.kind == "end"
        and any(r.package == hook.package and r.position > hook.position for r in reports)
        else hook
        for hook, repeatable in zip(hooks, is_repeatable, strict=True)
    ]


def _kind(is_start: bool, code: list[tuple[str, nodes.Node]]) -> HookKind:
    names = {name for _, tree in code for name in _free_names(tree)}
    if not is_start and names & _RESULTS:
        return "report"
    if names & _OF_THE_PROCESS or any(
        _keeps_state(tree) or (is_start and _SESSION.search(text)) for text, tree in code
    ):
        return "setup" if is_start else "teardown"
    return "start" if is_start else "end"


def _reached(hook: Mapping[str, Any], macros: Mapping[str, Any]) -> Iterator[tuple[str, nodes.Node]]:
    """The code of a hook and of the macros that it can reach, except dbt's own."""
    by_name = defaultdict(list)
    for unique_id in macros:
        by_name[unique_id.rpartition(".")[2]].append(unique_id)
    seen: set[str] = set()
    unread = [hook]
    while unread:
        entry = unread.pop()
        text = entry.get("raw_code") or entry.get("macro_sql") or ""
        try:
            tree: nodes.Node = _JINJA.parse(text)
        except TemplateSyntaxError:  # One of dbt's own tags.
            tree = nodes.Template([nodes.Name(word, "load") for word in re.findall(r"\w+", text)])
        yield text, tree
        # dbt records only the calls that a hook makes while it is parsed, not those under `if execute`.
        called = {str(getattr(call.node, "attr", getattr(call.node, "name", ""))) for call in tree.find_all(nodes.Call)}
        found = {
            *((entry.get("depends_on") or {}).get("macros") or ()),
            *(id_ for name in called for id_ in by_name[name]),
        }
        new = {id_ for id_ in found - seen if id_ in macros and not id_.startswith("macro.dbt.")}
        seen |= new
        unread += [macros[id_] for id_ in new]


def _free_names(tree: nodes.Node) -> set[str]:
    """The names that come from dbt's context: `{% set results = run_query(...) %}` makes one of its own."""
    names = list(tree.find_all(nodes.Name))
    reused = {
        name.name
        for assignment in tree.find_all(nodes.Assign)
        for name in (assignment.node, *assignment.node.find_all(nodes.Name))
        if isinstance(name, nodes.Name) and name.name == getattr(assignment.target, "name", None)
    }
    return {name.name for name in names} - ({name.name for name in names if name.ctx != "load"} - reused)


def _keeps_state(tree: nodes.Node) -> bool:
    reads = 0
    for node in tree.find_all((nodes.Getattr, nodes.Getitem, nodes.Call)):
        owner: Any = node.node  # type: ignore[attr-defined]
        if isinstance(node, nodes.Call) and getattr(owner, "attr", None) == "get" and node.args:
            owner, key = owner.node, getattr(node.args[0], "value", None)
        else:
            key = getattr(node, "attr", None) or getattr(getattr(node, "arg", None), "value", None)
        root = getattr(owner.node if isinstance(owner, nodes.Call) else owner, "name", None)
        if key in _CHANGES and root in ("var", "target"):
            return True
        reads += root == "graph" and key in _SECTIONS
    return sum(name.name == "graph" for name in tree.find_all(nodes.Name)) > reads
