"""`for_each`, and the placeholders `${{ name }}` and `${{ name.key }}` that it fills."""

import itertools
import math
import re
from collections.abc import Collection, Mapping

from dagwright.language.parse import limits
from dagwright.language.parse.nodes import Node, rewrite, weight
from dagwright.language.parse.policies import guarded_by
from dagwright.language.problems import SourceError, Span, suggest

PLACEHOLDER = re.compile(r"\$\{\{\s*([A-Za-z_]\w*)((?:\.[\w-]+)*)\s*\}\}")
Names = Mapping[str, Node]


class Budget:
    """What repetition may still add to one file."""

    def __init__(self) -> None:
        self.values = limits.FOR_EACH_VALUES

    def spend(self, values: int, node: Node) -> None:
        self.values -= values
        if self.values < 0:
            limit = f"the limit of {limits.FOR_EACH_VALUES:,} values in one file"
            message = f"for_each, components and placeholders make more than {limit}."
            raise SourceError(node.key_at, message)


class Substitution:
    """Puts values in place of the names that it knows, and leaves the others."""

    pattern = PLACEHOLDER

    def __init__(self, names: Names, budget: Budget) -> None:
        self.names = names
        self.budget = budget

    def apply(self, node: Node) -> Node:
        return rewrite(node, self._value, self._key, {})

    def _key(self, key: str, node: Node) -> str:
        if "${{" not in key:
            return key
        used: list[Node] = []
        filled = self.text(key, node, used)
        # Such a key would make Python of another file's value.
        for guard in (each.file.guard for each in used) if filled.startswith("__") else ():
            if guard:
                raise guard.refusal(node.key_at, f"computing the key {filled!r}")
        return filled

    def text(self, text: str, node: Node, used: list[Node] | None = None) -> str:
        def replacement(match: re.Match[str]) -> str:
            if (value := self.look_up(match, node)) is None:
                return match[0]
            if value.text is None:
                raise SourceError(
                    span_of(text, node), f"{match[0]} is {value.shown()}, which cannot be part of a text."
                )
            self.budget.spend(len(value.text) // limits.CHARACTERS_PER_VALUE, node)
            if used is not None:
                used.append(value)
            return value.text

        return self.pattern.sub(replacement, text) if "${{" in text else text

    def look_up(self, match: re.Match[str], node: Node) -> Node | None:
        if match[1] not in self.names:
            return None
        return self.follow(self.names[match[1]], match[1], match[2].split(".")[1:], match, node)

    def follow(self, value: Node, path: str, keys: list[str], match: re.Match[str], node: Node) -> Node:
        for key in keys:
            entries = value.value if type(value.value) is dict else {}
            if key not in entries:
                entries = {str(name): entry for name, entry in entries.items()}
            if key not in entries:
                hint = suggest(key, entries, f"It is {value.shown()}, written on line {value.at.line}.")
                raise SourceError(span_of(match.string, node), f"{path!r} has no key {key!r}.{hint}")
            value, path = entries[key], f"{path}.{key}"
        return value

    def placed(self, value: Node, node: Node) -> Node:
        """What a node becomes that is nothing but a placeholder."""
        return guarded_by(node.holding(value.value, value.written), [value], is_text=False)

    def _value(self, node: Node) -> Node:
        if "${{" not in node.value:
            return node
        if whole := self.pattern.fullmatch(node.value):
            if (value := self.look_up(whole, node)) is None:
                return node
            self.budget.spend(weight(value), node)
            return self.placed(value, node)
        used: list[Node] = []
        return guarded_by(node.holding(self.text(node.value, node, used)), used, is_text=True)


def refuse_leftovers(node: Node, known: Collection[str], later: Collection[str] = ()) -> None:
    """Where names are in scope, any other `${{` is an error. Those in `later` get their values afterwards."""

    def check(text: str, holder: Node) -> str:
        for opening in re.finditer(r"\$\{\{", text):
            match = PLACEHOLDER.match(text, opening.start())
            if match is None:
                raise SourceError(
                    span_of(text, holder), "Write ${{ name }} or ${{ name.key }}; nothing else may be inside."
                )
            if match[1] not in later:
                hint = suggest(match[1], [*known, *later], "For a dollar sign before Jinja, write {{ '$' }}.")
                raise SourceError(span_of(text, holder), f"{match[0]} is not defined here.{hint}")
        return text

    # A converter's task definition is checked when it gets its node.
    rewrite(node, lambda each: each.holding(check(each.value, each)), check, {"node_converters": lambda each: each})


def span_of(text: str, node: Node) -> Span:
    return node.at if node.value == text else node.key_at


def combinations(definition: Node, budget: Budget) -> list[Names]:
    """The names for each copy of a DAG, group or task. Without `for_each` there is one copy, with no names."""
    for_each = definition.value.get("for_each")
    if for_each is None:
        return [{}]
    lists = _lists(for_each)
    copies = math.prod(map(len, lists.values()))
    if copies > limits.FOR_EACH_COPIES:
        raise SourceError(for_each.key_at, f"for_each makes more than the limit of {limits.FOR_EACH_COPIES:,} copies.")
    body = definition.without("for_each")
    if copies * _weight_when_repeated(body) > budget.values:
        budget.spend(budget.values + 1, for_each)
    budget.spend(copies * weight(body), for_each)
    return [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]


def _lists(for_each: Node) -> dict[str, list[Node]]:
    if type(for_each.value) is not dict or not for_each.value:
        raise SourceError(for_each.at, "for_each takes names with lists of values, such as {table: [orders, users]}.")
    for name, values in for_each.value.items():
        if not (isinstance(name, str) and name.isidentifier() and name.isascii()):
            raise SourceError(
                values.key_at, f"{name!r} cannot be a for_each name. Use letters, digits and underscores."
            )
        if type(values.value) is not list:
            raise SourceError(values.at, f"for_each needs a list of values for {name!r}, not {values.shown()}.")
    return {name: values.value for name, values in for_each.value.items()}


def _weight_when_repeated(body: Node) -> int:
    """Counts a DAG's repeated tasks in advance, so that too many are refused before the first is built."""
    total = weight(body)
    for task in tasks.children() if (tasks := body.get("tasks")) else []:
        if for_each := task.get("for_each"):
            copies = math.prod(len(values.items()) for values in for_each.children())
            total += copies * weight(task.without("for_each"))
    return total
