"""What a parsed Jinja template names: Airflow's context, and other tasks."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from importlib import import_module

from jinja2 import nodes

from dagwright.engine.sdk import CONTEXT_KEYS
from dagwright.source.spelling import closest, misspelling_of

_RENAMED_IN_AIRFLOW_3 = {
    "execution_date": "logical_date",
    "next_ds": "data_interval_end",
    "next_execution_date": "data_interval_end",
}
_FORMS_OF_VAR = ("json", "value")


def unknown(tree: nodes.Template, names: set[str], built_in: Iterable[str]) -> Iterator[tuple[str, str | None]]:
    """Each name that will be undefined, with what may be meant. `names` are those that it takes from its context."""
    for name in sorted(names - CONTEXT_KEYS):
        yield name, closest(_RENAMED_IN_AIRFLOW_3.get(name, name), [*CONTEXT_KEYS, *built_in], 0.76)
    for each in tree.find_all(nodes.Getattr) if names else ():
        owner = each.node.name if isinstance(each.node, nodes.Name) and each.node.name in names else None
        if owner == "var" and each.attr not in _FORMS_OF_VAR:
            yield f"var.{each.attr}", f"var.{misspelling_of(each.attr, _FORMS_OF_VAR) or f'value.{each.attr}'}"
        # Plugins add macros, so only a near miss counts.
        elif owner == "macros" and (meant := misspelling_of(each.attr, _macro_names())):
            yield f"macros.{each.attr}", f"macros.{meant}"


def _macro_names() -> list[str]:
    return dir(import_module("dagwright.engine.macros").macros)


def guarded(tree: nodes.Template) -> set[int]:
    """The `id` of each part whose value is tested or has a fallback, and so is expected to be missing at times."""
    parts = [each.test for each in tree.find_all((nodes.If, nodes.CondExpr))]  # type: ignore[attr-defined]
    parts += [each.left for each in tree.find_all(nodes.Or)] + [each.node for each in tree.find_all(nodes.Test)]
    parts += [each.node for each in tree.find_all(nodes.Filter) if each.name in ("d", "default")]
    return {id(each) for part in parts if part for each in (part, *part.find_all(nodes.Expr))}


def has_branches(tree: nodes.Template) -> bool:
    return tree.find(nodes.If) is not None or tree.find(nodes.CondExpr) is not None or tree.find(nodes.Or) is not None


def keys_of(owner: str, tree: nodes.Template) -> Iterator[tuple[str, bool]]:
    """Each `owner.key`, `owner['key']` and `owner.get('key')`, and whether it may be missing."""
    if any(each.name == owner and each.ctx != "load" for each in tree.find_all(nodes.Name)):
        return
    optional = guarded(tree)
    calls = {id(call.node): call for call in tree.find_all(nodes.Call)}
    for each in tree.find_all((nodes.Getattr, nodes.Getitem)):
        if not isinstance(each, nodes.Getattr | nodes.Getitem) or getattr(each.node, "name", None) != owner:
            continue
        key = each.attr if isinstance(each, nodes.Getattr) else getattr(each.arg, "value", None)
        if call := calls.get(id(each)):
            key = getattr(call.args[0], "value", None) if key == "get" and call.args else None
        if isinstance(key, str):
            yield key, call is not None or id(each) in optional


def pulled_tasks(tree: nodes.Template) -> Iterator[str]:
    """The ids in this DAG whose results it asks for, and does not expect to be missing."""
    optional = guarded(tree)
    for call in (each for each in tree.find_all(nodes.Call) if id(each) not in optional):
        keywords = {each.key: each.value for each in call.kwargs}
        is_pull = isinstance(call.node, nodes.Getattr) and call.node.attr == "xcom_pull"
        if is_pull and len(call.args) < 2 and keywords.keys().isdisjoint(("dag_id", "default", "include_prior_dates")):
            ids = call.args[0] if call.args else keywords.get("task_ids")
            with contextlib.suppress(nodes.Impossible):
                named = ids.as_const() if isinstance(ids, nodes.Literal) else None
                yield from map(str, named if isinstance(named, list | tuple) else filter(None, [named]))
