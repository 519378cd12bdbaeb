"""Task groups: plain, mapped, and the kinds that are a group class of ours."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

from dagwright.build.calls import CallReader
from dagwright.build.group_items import GroupItems
from dagwright.build.overrides import Documentation
from dagwright.build.site import Built, Place, Task
from dagwright.engine.mapped_groups import MappedGroup
from dagwright.engine.sdk import TaskGroup
from dagwright.source.problems import Mistake
from dagwright.spec.arguments import NOT_RENDERED, read_keywords, rendered_by
from dagwright.spec.blame import blame
from dagwright.spec.imports import USER_ERRORS
from dagwright.spec.keys import EXPAND_KEYS, MAPPING_KEYS, GroupKeys, MemberKeys
from dagwright.spec.signatures import Signature, signature_of

_LANGUAGE_KEYS = (*signature_of(GroupKeys).parameters, *signature_of(MemberKeys).parameters)
_ITEMS = Signature("A mapped group", {}, is_open=True)


@cache
def group_signature(group_class: type) -> Signature:
    signature = signature_of(group_class).without("group_id", "dag", "parent_group")
    return replace(signature, is_open=False).retyped({"doc_md": Documentation()})


def build_group(task: Task) -> tuple[Built, Place]:
    """Returns the group and the place inside it."""
    site, node = task.site, task.node
    defaults = task.place.default_args.nested(node.get("default_args"), site.scope, site.report)
    entries = node.without("default_args", *_LANGUAGE_KEYS).value
    arguments = read_keywords(group_signature(TaskGroup), entries, site.scope, other_keys=_LANGUAGE_KEYS)
    arguments |= _where(task) | {"default_args": defaults.values}
    mapping = {key: entry for key in MAPPING_KEYS if (entry := node.get(key))}
    call = CallReader(replace(task, node=node.holding(mapping)), _ITEMS, NOT_RENDERED).read(is_operator=False)
    if call.is_mapped and task.place.items:
        raise Mistake(task.at, "Airflow cannot map a group inside a mapped group. Use for_each for one of them.")
    try:
        if not call.is_mapped:
            group = TaskGroup(**arguments)
            return Built(group), Place(group, defaults, task.place.items)
        mapped = MappedGroup(call.expand, call.expand_kwargs, **arguments)
    except USER_ERRORS as error:
        raise blame(error, "TaskGroup", entries, task.at) from error
    items = GroupItems(mapped, call.mapped_names, call.entries, site.dag)
    return Built(mapped.group), Place(mapped.group, defaults, items)


def build_from_class(task: Task, group_class: type[TaskGroup]) -> Built:
    for key in EXPAND_KEYS:
        if mapped := task.node.get(key):
            raise Mistake(mapped.key_at, f"This kind of task cannot be mapped with {key!r}. Use for_each.")
    site, signature = task.site, group_signature(group_class)
    defaults = task.place.default_args.nested(task.node.get("default_args"), site.scope, site.report)
    task = replace(task, node=task.node.without("default_args"))
    call = CallReader(task, signature, rendered_by(group_class)).read(is_operator=False)
    if defaults.values:
        call.fixed["default_args"] = defaults.values
    try:
        return Built(group_class(**_where(task), **call.fixed))
    except USER_ERRORS as error:
        raise blame(error, signature.title, call.entries, task.at) from error


def _where(task: Task) -> dict[str, Any]:
    return {"group_id": task.name, "dag": task.site.dag, "parent_group": task.place.group or task.site.dag.task_group}
