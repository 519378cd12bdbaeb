"""`${{ name }}` inside a mapped task group, whose value is known only at run time."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

import jinja2

from dagwright.build.outputs import PLUS
from dagwright.engine.mapped_groups import MappedGroup, Picked
from dagwright.engine.sdk import DAG
from dagwright.source.nodes import Node, rewrite
from dagwright.source.placeholders import PLACEHOLDER
from dagwright.source.problems import Mistake
from dagwright.source.spelling import suggest

_MACRO = "group_item"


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
                return each.holding(self._stand_in(plus["task"], [plus["key"]] if plus["key"] else []))
            found = list(PLACEHOLDER.finditer(each.value))
            for match in found:
                if self.names is not None and match[1] not in self.names:
                    hint = suggest(match[1], [*self.names, *self.fixed])
                    raise Mistake(each.at, f"{match[0]} is not defined here.{hint}")
                if not is_rendered:
                    message = f"{match[0]} is known only at run time, and Airflow does not render {argument!r}."
                    raise Mistake(each.at, message)
            if found and found[0][0] == each.value:
                return each.holding(self._stand_in(found[0][1], found[0][2].split(".")[1:]))
            return each.holding(PLACEHOLDER.sub(self._as_jinja, each.value)) if found else each

        return rewrite(node, replace, lambda key, _: key, {})

    def _stand_in(self, name: str, keys: list[str]) -> Any:
        return Picked(self.mapped.item(name), keys) if keys else self.mapped.item(name)

    def _as_jinja(self, match: re.Match[str]) -> str:
        return f"{{{{ {self.macro}({', '.join(map(repr, (match[1] + match[2]).split('.')))}) }}}}"
