"""A component in YAML: its file, its typed inputs, and the tasks and groups that one use of it makes."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dagwright.language.parse.defaults import is_anchor_key
from dagwright.language.parse.definitions import Definition
from dagwright.language.parse.environments import bound_names
from dagwright.language.parse.folder import DagsFolder
from dagwright.language.parse.for_each import PLACEHOLDER, Budget, Substitution, span_of
from dagwright.language.parse.nodes import Node, weight
from dagwright.language.parse.parser import only_document, read_file
from dagwright.language.parse.policies import Guard, is_yaml_path
from dagwright.language.parse.variables import expand_variables
from dagwright.language.problems import SourceError, SourceFile, Span, raise_all, suggest
from dagwright.language.values import scalar_shapes
from dagwright.language.values.arguments import ArgumentReader
from dagwright.language.values.keys import (
    ComponentKeys,
    InputKeys,
    MemberKeys,
    TaskKeys,
    names_of,
    only_keys,
)
from dagwright.language.values.reading import Shape, Slot
from dagwright.language.values.values import unwrap_list

INPUT_TYPES: dict[str, Shape | type | None] = {
    **dict.fromkeys(("string", "str", "text"), scalar_shapes.TEXT),
    **dict.fromkeys(("integer", "int"), scalar_shapes.WholeNumber()),
    **dict.fromkeys(("number", "float"), scalar_shapes.Number()),
    **dict.fromkeys(("boolean", "bool"), scalar_shapes.Flag()),
    **dict.fromkeys(("duration", "timedelta"), scalar_shapes.Duration()),
    **dict.fromkeys(("date", "datetime"), scalar_shapes.Moment()),
    **dict.fromkeys(("list", "array"), list),
    **dict.fromkeys(("mapping", "object", "dict"), dict),
    "any": None,
}
_USE_KEYS = frozenset({*names_of(MemberKeys), *names_of(TaskKeys), "component", "default_args"})
_KNOWN_LATER = re.compile(rf"""\+[A-Za-z_][\w.-]*(?:\[['"][\w.-]*['"]\])?|{PLACEHOLDER.pattern}""")
"""Another task's output, or a mapped group's item."""


def names_a_file(task: Node) -> bool:
    """Whether the task is a use of a YAML component. To an operator or a decorator, `component` is an argument."""
    path = task.get("component")
    return (
        path is not None and is_yaml_path(path.text or "") and task.value.keys().isdisjoint(("operator", "decorator"))
    )


@dataclass
class Input:
    name: str
    node: Node
    type: str
    default: Node | None
    choices: list[Node] | None

    def check(self, given: Node) -> Node:
        """The value in the form that its type gives it: `1.10` stays text, and "3" becomes a number."""
        comes_later = isinstance(given.value, str) and _KNOWN_LATER.fullmatch(given.value)
        if not comes_later or self.choices is not None:
            given = self._typed(given)
        elif self.must_be_written(given):
            raise SourceError(
                given.at, f"Under a policy, {self.name!r} must be written out, as nothing checks its type at run time."
            )
        if self.choices is None:
            return given
        # The component's own node takes the place of the given one: a policy trusts it.
        for choice in self.choices:
            if self._typed(choice).data() == given.data():
                return self._typed(choice)
        texts = [each.text or each.shown() for each in self.choices]
        hint = suggest(given.text, texts)
        raise SourceError(
            given.at, f"{self.name!r} cannot be {given.shown()}. Its choices are {', '.join(texts)}.{hint}"
        )

    def must_be_written(self, given: Node) -> bool:
        """Nothing checks a value that comes at run time, and a component may rely on these for safe commands."""
        wanted = INPUT_TYPES[self.type]
        is_narrow = isinstance(wanted, Shape) and wanted is not scalar_shapes.TEXT
        return self.choices is not None or (is_narrow and given.file.guard is not None)

    def _typed(self, given: Node) -> Node:
        wanted = INPUT_TYPES[self.type]
        if isinstance(wanted, Shape):
            value = wanted.read(given, Slot(self.name, ArgumentReader()))
            if isinstance(value, str | int | float):
                return given.holding(value, None if isinstance(value, str) else str(value).lower())
        elif wanted is list and type(given.value) is not dict:
            if ", " in (given.written or ""):
                raise SourceError(given.at, f"{self.name!r} takes a list: [{given.written}].")
            return given.holding(given.items())
        elif wanted is not None and type(given.value) is not wanted:
            raise SourceError(given.at, f"{self.name!r} must be a {self.type}, not {given.shown()}.")
        return given


def read_inputs(root: Node) -> dict[str, Input]:
    """Checks the form of a component's file."""
    if dag_id := root.get("dag_id"):
        raise SourceError(dag_id.key_at, "This file is a DAG, not a component.")
    own = root.holding({key: each for key, each in root.mapping("A component").items() if not is_anchor_key(key)})
    only_keys(own, "A component", ("tasks",), tuple(name for name in names_of(ComponentKeys) if name != "tasks"))
    inputs, errors = {}, []
    for key, node in declared.mapping("'inputs'").items() if (declared := root.get("inputs")) else ():
        try:
            inputs[node.key_text(key)] = _read_input(node.key_text(key), node)
        except SourceError as error:
            errors.append(error)
    raise_all(errors)
    return inputs


def _read_input(name: str, node: Node) -> Input:
    if name in _USE_KEYS or name in ("operator", "decorator") or not re.fullmatch(r"[\w-]+", name):
        cause = "a task has that key already" if name.isidentifier() else "use letters, digits and underscores"
        raise SourceError(node.key_at, f"An input cannot be called {name!r}: {cause}.")
    if isinstance(node.value, str):
        node = node.holding({"type": node})
    only_keys(node, f"The input {name!r}", (), names_of(InputKeys))
    kind = node.get("type")
    if kind is not None and kind.text not in INPUT_TYPES:
        types = "string, integer, number, boolean, duration, date, list, mapping and any"
        hint = suggest(kind.text, INPUT_TYPES, f"The types are {types}.")
        raise SourceError(kind.at, f"There is no type {kind.shown()}.{hint}")
    listed, default = node.get("choices"), node.mapping(name).get("default")
    if listed is not None and not (type(listed.value) is list and listed.value):
        raise SourceError(listed.at, f"'choices' must be a list with at least one item, not {listed.shown()}.")
    found = Input(name, node, str(kind.text) if kind else "any", default, listed.value if listed else None)
    for choice in found.choices or ():
        found.check(choice)
    if default is not None and default.value is not None and "${{" not in (default.text or ""):
        found.default = found.check(default)
    return found


def use_component(use: Node, scope: object, definition: Definition) -> tuple[Node, Node]:
    """The keys of the group that a use becomes, and the component's content with its inputs filled in."""
    path = use.value["component"]
    root = _read(path, definition.folder)
    if root.file not in definition.files:
        definition.files.append(root.file)
    definition.budget.spend(weight(root), path)
    root = _through(root, path.at, {root.file: root.file.view(via=path.at, use=scope)})
    root = definition.environment.fill(root, definition.budget)
    inputs = read_inputs(root)
    given, mapped = _arguments(use, inputs)
    for name in inputs.keys() - given.keys() - mapped.keys():
        definition.environment.refuse_unfilled(inputs[name].node)
    content = root.holding(
        {key: each for key, each in root.value.items() if key != "inputs" and not is_anchor_key(key)}
    )
    _refuse_capture(content, given, mapped)
    filling = _Inputs(inputs, given, mapped, definition.budget)
    definition.parts.append(content := filling.apply(content))
    definition.pasted += [(scope, each) for each in filling.pasted]
    keys = {key: each for key, each in use.value.items() if key == "dependencies"}
    keys |= _typed_mapping(use, inputs, mapped)
    if description := content.get("description"):
        keys["tooltip"] = description
    own, outer = content.get("default_args"), use.get("default_args")
    if defaults := outer or own:
        arguments = [each.mapping("default_args") for each in (own, outer) if each]
        keys["default_args"] = defaults.holding(arguments[0] | arguments[-1])
    return use.holding(keys), content


def _read(named: Node, folder: DagsFolder) -> Node:
    path = Path(os.path.normpath(named.folder / named.value))
    if named.file.guard:
        path = named.file.guard.allow_component(named, path)
    # Whoever uses it, a file under a policy is trusted only if that policy lists it, or a component that uses it.
    if named.file.use is None and (policies := folder.policies.above(folder.policies.real(path).parent)):
        Guard(policies, frozenset()).allow_component(named, path)
    outer: Span | None = named.at
    while outer is not None:
        if outer.file.path == path and outer.file.use is not None:
            raise SourceError(named.at, f"The component {path.name} uses itself, in a cycle.")
        outer = outer.file.via
    if (root := folder.components.setdefault(path, None)) is None:
        if not os.path.isfile(path):  # noqa: PTH113 (`Path` raises for a name that is too long.)
            beside = (each.name for each in path.parent.glob("*.y*ml")) if os.path.isdir(path.parent) else ()  # noqa: PTH112
            hint = suggest(path.name, beside, "Its path starts at this file.")
            raise SourceError(named.at, f"There is no component file {named.value!r}.{hint}")
        try:
            root = folder.components[path] = expand_variables(only_document(read_file(path), "A component"))
        except SourceError as error:
            for each in error.all:
                each.at = each.at._replace(file=each.at.file.view(via=named.at, use=named))
            raise
    assert isinstance(root, Node)
    return root


def _arguments(use: Node, inputs: dict[str, Input]) -> tuple[dict[str, Node], dict[str, Node]]:
    """The inputs that have one value, checked, and those that the use is mapped over."""
    title = f"The component {Path(use.value['component'].value).name}"
    if variables := use.get("variables_as_arguments"):
        raise SourceError(variables.key_at, f"{title} takes no Variables. Use '{{{{ var.value.name }}}}' in an input.")
    fixed = {key: each for key, each in use.value.items() if key not in _USE_KEYS}
    expand, rows, partial = (use.get(key) for key in ("expand", "expand_kwargs", "partial"))
    if partial and not (expand or rows):
        raise SourceError(partial.key_at, "'partial' needs 'expand' or 'expand_kwargs' beside it.")
    fixed |= partial.mapping("'partial'") if partial else {}
    varied = list(expand.mapping("'expand'").items()) if expand else []
    varied += [
        entry for row in (rows.children() if rows else ()) if type(row.value) is dict for entry in row.value.items()
    ]
    mapped = dict(varied)
    if rows and not rows.children():  # A task's output holds whatever else is required.
        mapped = {name: rows for name, each in inputs.items() if each.default is None and name not in fixed}
    given, errors = {}, []
    for row in (each for each in (rows.children() if rows else ()) if type(each.value) is dict):
        errors += [
            SourceError(row.at, f"Each item needs {key!r}, as another has it.")
            for key in mapped
            if key not in row.value
        ]
    for key, node in (*fixed.items(), *varied):
        try:
            if key not in inputs:
                hint = suggest(key, [*inputs, *_USE_KEYS], f"Its inputs are {', '.join(inputs) or 'none'}.")
                is_operators = not hint.startswith(" Did") and str(key) in ("retries", "pool", "queue", "owner")
                hint = " Put it under 'default_args'." if is_operators else hint
                raise SourceError(_with_line(node.key_at, inputs, None), f"{title} has no input {key!r}.{hint}")
            if key in fixed and key in mapped:
                raise SourceError(node.key_at, f"{key!r} is mapped over, so it cannot also have a fixed value.")
            if node.value is not None and key not in mapped:
                given[key] = inputs[key].check(node)
        except SourceError as error:
            error.at = _with_line(error.at, inputs, key) if key in inputs else error.at
            errors.append(error)
    said = " ".join(each.message for each in errors)
    for name, each in inputs.items():
        if each.default is None and name not in (*given, *mapped) and repr(name) not in said:
            errors.append(
                SourceError(_with_line(use.value["component"].at, inputs, name), f"{title} needs the input {name!r}.")
            )
    raise_all(errors)
    return given, mapped


def _refuse_capture(content: Node, given: dict[str, Node], mapped: dict[str, Node]) -> None:
    """A mapped item reaches the component as `${{ name }}`, which its own `for_each` of that name would fill."""
    nodes = (each for node in given.values() for each in node.walk())
    later = {match[1]: each for each in nodes for match in PLACEHOLDER.finditer(each.text or "")} | mapped
    for name, bound in bound_names(content, later).items():
        at = later[name].key_at
        at = at._replace(file=at.file.view(via=bound.key_at))
        raise SourceError(at, f"{name!r} is mapped over, and the component repeats over that name too. Rename one.")


def _typed_mapping(use: Node, inputs: dict[str, Input], mapped: Collection[str]) -> dict[str, Node]:
    """The use's `expand` or `expand_kwargs`, with each value checked as its input's."""

    def checked(name: str, node: Node) -> Node:
        try:
            return node if node.value is None else inputs[name].check(node)
        except SourceError as error:
            error.at = _with_line(error.at, inputs, name)
            raise

    def unchecked(names: Collection[str], node: Node) -> Node:
        for name in (each for each in names if inputs[each].must_be_written(node)):
            cause = "has choices" if inputs[name].choices else f"has the type {inputs[name].type} and is under a policy"
            raise SourceError(_with_line(node.at, inputs, name), f"{name!r} {cause}, so write out a list to map over.")
        return node

    def column(name: str, node: Node) -> Node:
        is_list = type(node.value) is list
        return node.holding([checked(name, each) for each in node.value]) if is_list else unchecked([name], node)

    def row(node: Node) -> Node:
        if type(node.value) is not dict:
            return unchecked(mapped, node)
        return node.holding({name: checked(name, each) for name, each in node.value.items()})

    keys = {}
    if expand := use.get("expand"):
        keys["expand"] = expand.holding({name: column(name, unwrap_list(each)) for name, each in expand.value.items()})
    if rows := use.get("expand_kwargs"):
        is_list = type(rows.value) is list
        keys["expand_kwargs"] = rows.holding([*map(row, rows.value)]) if is_list else unchecked(mapped, rows)
    return keys


def _with_line(at: Span, inputs: dict[str, Input], name: str | None) -> Span:
    """A place in the file of use that also leads to where the component declares the input."""
    declared = inputs[name] if name else next(iter(inputs.values()), None)
    return at._replace(file=at.file.view(via=declared.node.key_at)) if declared else at


class _Inputs(Substitution):
    def __init__(
        self, inputs: dict[str, Input], given: dict[str, Node], mapped: dict[str, Node], budget: Budget
    ) -> None:
        super().__init__({}, budget)
        self.values = {name: each.default for name, each in inputs.items() if each.default is not None} | given
        self.mapped = mapped
        self.pasted: list[Node] = []

    def text(self, text: str, node: Node, used: list[Node] | None = None) -> str:
        used = [] if used is None else used
        filled = super().text(text, node, used)
        self.pasted += [_through(each, node.at, {}) for each in used if str(each.value).startswith("+")]
        return filled

    def look_up(self, match: re.Match[str], node: Node) -> Node | None:
        if match[1] != "inputs":
            return None
        name, *keys = match[2].split(".")[1:] or [""]
        if name in self.mapped:
            return self.mapped[name].holding(f"${{{{ {'.'.join([name, *keys])} }}}}")
        if name not in self.values:
            hint = suggest(name, [*self.values, *self.mapped], "Declare it under 'inputs'.")
            raise SourceError(span_of(match.string, node), f"The component has no input {name!r}.{hint}")
        return self.follow(self.values[name], f"inputs.{name}", keys, match, node)

    def placed(self, value: Node, node: Node) -> Node:
        """A given value stays in the file of use, where its paths start and its `+task` is looked for."""
        if value.file.use is node.file.use:
            return super().placed(value, node)
        moved = _through(value, node.at, {})
        guard = moved.file.guard
        return moved.moved_to(moved.file.view(guard=replace(guard, wrote_key=False))) if guard else moved


def _through(node: Node, via: Span, views: dict[SourceFile, SourceFile]) -> Node:
    if node.file not in views:
        views[node.file] = node.file.view(via=via)
    value: Any = node.value
    if type(value) is dict:
        value = {key: _through(each, via, views) for key, each in value.items()}
    elif type(value) is list:
        value = [_through(each, via, views) for each in value]
    return Node(value, views[node.file], node.event, node.key_event, node.written)
