"""Task groups: plain, mapped with their `${{ item }}`, and the kinds that are a group class of ours."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import jinja2

from dagwright.compat.dags import MappedGroup, Picked
from dagwright.compat.sdk import DAG, TaskGroup
from dagwright.language.extension import locate_error
from dagwright.language.parse.for_each import PLACEHOLDER
from dagwright.language.parse.nodes import Node, rewrite
from dagwright.language.problems import SourceError, suggest
from dagwright.language.values.imports import USER_ERRORS
from dagwright.language.values.keys import EXPAND_KEYS, MAPPING_KEYS, GroupKeys, MemberKeys
from dagwright.language.values.reading import NOT_RENDERED, rendered_by
from dagwright.language.values.signatures import Signature, signature_of
from dagwright.loader.calls import CallReader, known_too_late
from dagwright.loader.context import Built, GroupContext, Task
from dagwright.loader.dependencies import PLUS
from dagwright.loader.overrides import Documentation

_MACRO = "group_item"
_LANGUAGE_KEYS = (*signature_of(GroupKeys).parameters, *signature_of(MemberKeys).parameters)
_ITEMS = Signature("A mapped group", {}, is_open=True)


class GroupItems:
    """`names` is None when they come from a task's output, and so cannot be checked."""

    def __init__(self, mapped: MappedGroup, names: Collection[str] | None, fixed: Mapping[str, Node], dag: DAG) -> None:
        self.mapped = mapped
        self.names = names
        self.fixed = fixed
        self.macro = f"{_MACRO}_{re.sub(r'[^0-9A-Za-z]', lambda each: f'_{ord(each[0])}', str(mapped.group.group_id))}"

        @jinja2.pass_context
        def item(context: jinja2.runtime.Context, name: str, *keys: str) -> Any:
            return Picked(mapped.item(name), list(keys)).resolve(context.get_all())

        dag.user_defined_macros = {**(dag.user_defined_macros or {}), self.macro: item}

    def put_into(self, argument: str, node: Node, is_rendered: bool, takes_outputs: bool) -> Node:
        def replace(each: Node) -> Node:
            if takes_outputs and (plus := PLUS.fullmatch(each.value)) and plus["task"] in (self.names or ()):
                if not is_rendered:
                    raise known_too_late(plus[0], each, argument)
                return each.holding(self._stand_in(plus["task"], [plus["key"]] if plus["key"] else []))
            found = list(PLACEHOLDER.finditer(each.value))
            for match in found:
                if self.names is not None and match[1] not in self.names:
                    hint = suggest(match[1], [*self.names, *self.fixed])
                    raise SourceError(each.at, f"{match[0]} is not defined here.{hint}")
                if not is_rendered:
                    raise known_too_late(match[0], each, argument)
            if found and found[0][0] == each.value:
                return each.holding(self._stand_in(found[0][1], found[0][2].split(".")[1:]))
            return each.holding(PLACEHOLDER.sub(self._as_jinja, each.value)) if found else each

        return rewrite(node, replace, lambda key, _: key, {})

    def _stand_in(self, name: str, keys: list[str]) -> Any:
        return Picked(self.mapped.item(name), keys) if keys else self.mapped.item(name)

    def _as_jinja(self, match: re.Match[str]) -> str:
        return f"{{{{ {self.macro}({', '.join(map(repr, (match[1] + match[2]).split('.')))}) }}}}"


@cache
def group_signature(group_class: type) -> Signature:
    signature = signature_of(group_class).without("group_id", "dag", "parent_group")
    return replace(signature, is_open=False).retyped({"doc_md": Documentation()})


def build_group(task: Task) -> tuple[Built, GroupContext]:
    """Returns the group and what its members inherit."""
    context, node = task.context, task.node
    defaults = task.parent.default_args.nested(node.get("default_args"), context.scope, context.report)
    entries = node.without("default_args", *_LANGUAGE_KEYS).value
    arguments = context.scope.read_keywords(group_signature(TaskGroup), entries, other_keys=_LANGUAGE_KEYS)
    arguments |= _where(task) | {"default_args": defaults.values}
    mapping = {key: entry for key in MAPPING_KEYS if (entry := node.get(key))}
    call = CallReader(replace(task, node=node.holding(mapping)), _ITEMS, NOT_RENDERED).read(is_operator=False)
    if call.is_mapped and task.parent.items:
        raise SourceError(task.at, "Airflow cannot map a group inside a mapped group. Use for_each for one of them.")
    try:
        if not call.is_mapped:
            group = TaskGroup(**arguments)
            return Built(group), GroupContext(group, defaults, task.parent.items)
        mapped = MappedGroup(call.expand, call.expand_kwargs, **arguments)
    except USER_ERRORS as error:
        raise locate_error(error, "TaskGroup", entries, task.at) from error
    items = GroupItems(mapped, call.mapped_names, call.entries, context.dag)
    return Built(mapped.group), GroupContext(mapped.group, defaults, items)


def build_from_class(task: Task, group_class: type[TaskGroup]) -> Built:
    for key in EXPAND_KEYS:
        if mapped := task.node.get(key):
            raise SourceError(mapped.key_at, f"This kind of task cannot be mapped with {key!r}. Use for_each.")
    context, signature = task.context, group_signature(group_class)
    defaults = task.parent.default_args.nested(task.node.get("default_args"), context.scope, context.report)
    task = replace(task, node=task.node.without("default_args"))
    call = CallReader(task, signature, rendered_by(group_class)).read(is_operator=False)
    if defaults.values:
        call.fixed["default_args"] = defaults.values
    try:
        return Built(group_class(**_where(task), **call.fixed))
    except USER_ERRORS as error:
        raise locate_error(error, signature.title, call.entries, task.at) from error


def _where(task: Task) -> dict[str, Any]:
    return {
        "group_id": task.name,
        "dag": task.context.dag,
        "parent_group": task.parent.group or task.context.dag.task_group,
    }
