"""Tells the project hooks that can run once, anywhere, from those that belong to the dbt process around them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes

from dagwright.dbt.graph.model import Hook, HookKind

_JINJA = Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
_RESULTS = {"results", "schemas", "database_schemas"}
# These differ from one process to the next.
_OF_THE_PROCESS = {"invocation_id", "run_started_at", "invocation_args_dict", "selected_resources"}
# Any other use of `graph` may keep state in it, as Elementary does.
_SECTIONS = {"nodes", "sources", "exposures", "metrics", "groups", "semantic_models", "saved_queries", "functions"}
_CHANGES = {"update", "setdefault", "append", "extend", "pop"}
# Statements whose effect ends with the session.
_SESSION = re.compile(r"(attach|load \w+$|use|pragma|alter session|set|create (or replace )?(temp|temporary|secret))\b")
# Statements that would undo the work of the processes before.
_DESTRUCTIVE = re.compile(r"(truncate|delete|drop|create or replace table)\b")
_REPEATABLE = re.compile(r"create .*\bif not exists\b")
_NOT_CODE = re.compile(r"--.*|/\*(?s:.*?)\*/|'[^']*'")


def hooks_of(manifest: Mapping[str, Any]) -> list[Hook]:
    hooks, is_repeatable = [], []
    for entry in manifest["nodes"].values():
        named = re.fullmatch(r".*-on-run-(start|end)-(\d+)", entry["name"])
        if named and entry["resource_type"] == "operation":
            code = list(_reached(entry, manifest.get("macros") or {}))
            hooks.append(Hook(entry["package_name"], _kind(named[1] == "start", code), int(named[2])))
            is_repeatable.append(bool(sql := _statements(code[0])) and all(map(_REPEATABLE.match, sql)))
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


def _kind(is_start: bool, code: list[nodes.Node]) -> HookKind:
    names = {name for tree in code for name in _free_names(tree)}
    if not is_start and names & _RESULTS:
        return "report"
    sql = [statement for tree in code for statement in _statements(tree)]
    is_bound = names & _OF_THE_PROCESS or (is_start and any(map(_SESSION.match, sql)))
    destroys = any(_DESTRUCTIVE.match(each) and not any(name in each for name in _OF_THE_PROCESS) for each in sql)
    if any(map(_keeps_state, code)) or (is_bound and not destroys):
        return "setup" if is_start else "teardown"
    return "start" if is_start else "end"


def _statements(tree: nodes.Node) -> list[str]:
    """The SQL in a template, roughly: in lower case, with the names of each expression in place of its value."""

    def words(node: nodes.Node) -> str:
        return "_".join(
            ["x", *(each.name for each in (node, *node.find_all(nodes.Name)) if isinstance(each, nodes.Name))]
        )

    def text(node: nodes.Node) -> str:
        if isinstance(node, nodes.Output):
            pieces = (each.data if isinstance(each, nodes.TemplateData) else words(each) for each in node.nodes)
            return "".join(pieces)
        if isinstance(node, nodes.Expr):
            return ""
        inner = " ".join(map(text, node.iter_child_nodes()))
        return f"\n;{inner}\n;" if isinstance(node, nodes.Macro | nodes.CallBlock | nodes.AssignBlock) else inner

    queries = (call for call in tree.find_all(nodes.Call) if getattr(call.node, "name", "") == "run_query")
    texts = [text(tree), *(" x ".join(str(each.value) for each in call.find_all(nodes.Const)) for call in queries)]
    code = _NOT_CODE.sub(
        lambda found: " ".join(name for name in _OF_THE_PROCESS if name in found[0]), "\n;".join(texts)
    )
    return [statement for each in code.lower().split(";") if (statement := " ".join(each.split()))]


def _reached(hook: Mapping[str, Any], macros: Mapping[str, Any]) -> Iterator[nodes.Node]:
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
        yield tree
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
