"""`environments` and `only_in`, and the placeholders `${{ values.name }}` and `${{ env.NAME }}`."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dagwright.language.parse import limits, parser
from dagwright.language.parse.for_each import Budget, Substitution, span_of
from dagwright.language.parse.nodes import Node
from dagwright.language.parse.policies import Guard
from dagwright.language.problems import (
    Abandoned,
    PassedOver,
    ProblemReport,
    SourceError,
    SourceFile,
    Span,
    closest,
    suggest,
)
from dagwright.secrets.policy import is_secret

VARIABLE = "AIRFLOW__DAGWRIGHT__ENVIRONMENT"

_PLACEHOLDER = re.compile(r"""\$\{\{\s*(env|values)((?:\.[\w-]+)+|(?=\[))((?:"[^"]*"|'[^']*'|[^{}"']){,200})\}\}""")
_DEFAULT = re.compile(r"""\s+or\s+(?:"([^"]*)"|'([^']*)'|(-?[0-9][0-9.]*|true|false))\s*""")


@dataclass
class Choice:
    """The environment that DAGs are loaded in."""

    name: str | None = None
    is_trial: bool = False
    """Whether each name is being tried in turn, so that a DAG without this one is passed over."""
    is_elsewhere: bool = False
    """Whether this machine is set up for another environment, and so may lack this one's variables."""
    wanted: dict[str, None] = field(default_factory=dict)
    """The names that are worth trying for the DAGs that were read."""


class _Unset(SourceError):
    pass


class Environment:
    """What the chosen environment means for one DAG, whose overlays are already merged in."""

    def __init__(self, choice: Choice, dag: Node, sources: Collection[SourceFile]) -> None:
        self.choice = choice
        self.dag = dag
        self.sources = sources
        self.overlays: dict[str, Node] = declared.value if (declared := dag.get("environments")) else {}
        self.is_used = False
        """Whether the DAG may differ between environments."""
        self.has_unfilled = False

    def settle(self) -> None:
        """Raises unless the DAG can be made in the chosen environment."""
        name = self.choice.name
        if name is not None and self.overlays and name not in self.overlays:
            at = self.dag.value["environments"].key_at
            if self.choice.is_trial:
                raise PassedOver(at, "")
            self._note_use(at, self.overlays)
            hint = suggest(name, self.overlays)
            raise SourceError(at, f"There is no environment {name!r} here, only {', '.join(self.overlays)}.{hint}")
        for overlay in self.overlays.values():
            if overlay.mapping("An environment").keys() - {"values"}:
                self._note_use(overlay.key_at, self.overlays)

    def holds(self, definition: Node) -> bool:
        """Whether a DAG, group or task exists here."""
        if (listed := definition.value.get("only_in")) is None:
            return True
        if listed.value is None:
            raise SourceError(listed.key_at, "'only_in' needs a list of environments, such as [prod].")
        self.refuse_unfilled(listed)
        names = [self._known(each) for each in listed.items()]
        self._note_use(listed.key_at, self.overlays or names)
        if not self.overlays and (chosen := self.choice.name) and chosen not in names:
            for meant in (each for each in names if sorted(each.lower()) == sorted(chosen.lower())):
                remedy = "If they are two, list both under 'environments'."
                raise SourceError(listed.at, f"The environment is {chosen!r}. Did you mean {meant!r}? {remedy}")
        return self.choice.name in names

    def may_hold(self, definition: Node) -> bool:
        """The same before `for_each` is applied, which may have a say in `only_in`."""
        listed = definition.get("only_in")
        return listed is None or any("${{" in (each.text or "") for each in listed.walk()) or self.holds(definition)

    def fill(self, node: Node, budget: Budget) -> Node:
        """A placeholder without a value stays, as it may be in a task that is left out: see `refuse_unfilled`."""
        return _Filling(self, budget, bound_names(node), is_strict=False).apply(node)

    def fill_text(self, text: str, node: Node) -> str:
        return _Filling(self, Budget(), self._bound_names, is_strict=True).text(text, node)

    def refuse_unfilled(self, node: Node) -> None:
        if not self.has_unfilled:
            return
        try:
            _Filling(self, Budget(), self._bound_names | bound_names(node), is_strict=True).apply(node)
        except _Unset as error:
            if self.choice.is_elsewhere:
                raise Abandoned(PassedOver(error.at, "")) from None
            raise

    def value_at(self, keys: list[str], at: Span) -> Node | None:
        setters = [each for each in self.overlays.values() if _entry(each.get("values"), keys[0])]
        if setters:
            self._note_use(at, self.overlays)
        found = self.dag.get("values")
        for key in keys:
            found = _entry(found, key)
        return found

    def refuse_secrets(self, value: Node, guard: Guard, at: Span) -> None:
        """A trusted file may put a secret variable into a value for the components. That does not list it."""
        for name, text in (each for file in self.sources for each in file.variables.items()):
            if text and any(text in (each.text or "") for each in value.walk()) and is_secret(name, text):
                guard.allow(at, "this value, which holds the environment variable", "env", name)

    @cached_property
    def _bound_names(self) -> dict[str, Node]:
        return bound_names(self.dag)

    def has_set(self, node: Node) -> bool:
        """Whether the chosen overlay wrote the node, or a value that the node's text names."""
        written = _PLACEHOLDER.finditer(str(getattr(node.event, "value", "")))
        named = [self.value_at(match[2][1:].split("."), node.at) for match in written if match[1] == "values"]
        return any(each is not None and each.event in self._overlaid for each in (node, *named))

    @cached_property
    def _overlaid(self) -> set[Any]:
        overlay = self.overlays.get(self.choice.name or "")
        return {each.event for each in overlay.walk()} - {None} if overlay else set()

    def _known(self, item: Node) -> str:
        name = item.name("An environment's name")
        if "," in name:
            raise SourceError(item.at, f"'only_in' takes a list: [{name}].")
        # A component serves many DAGs, and not all of them have the same environments.
        if self.overlays and name not in self.overlays and (item.file.use is None or closest(name, self.overlays, 0.7)):
            hint = suggest(name, self.overlays, f"The environments are {', '.join(self.overlays)}.")
            raise SourceError(item.at, f"There is no environment {name!r}.{hint}")
        return name

    def _note_use(self, at: Span, names: Collection[str]) -> None:
        self.is_used = True
        self.choice.wanted.update(dict.fromkeys(names))
        if self.choice.name is None and names:
            message = (
                f"This needs an environment, and none is chosen. Choose one, such as {' or '.join(map(repr, names))}, "
                "with --env or the setting [dagwright] environment."
            )
            while at.file.use is not None and at.file.via:  # It is no mistake in the component.
                at = at.file.via
            raise Abandoned((PassedOver if self.choice.is_trial else SourceError)(at, message))


def warn_of_misspelt_names(nearer: dict[Any, Node], farther: dict[Any, Node], report: ProblemReport) -> None:
    """An overlay under a misspelt name would apply nowhere."""
    if (own := nearer.get("environments")) and (inherited := farther.get("environments")):
        known = inherited.mapping("'environments'").keys()
        for name in own.mapping("'environments'").keys() - known:
            others = known - own.value.keys()
            meant = closest(name, others, 0.7) or next((each for each in others if name.startswith(each)), None)
            if meant:
                message = f"The defaults have no environment {name!r}. Did you mean {meant!r}?"
                report.warn(own.value[name].key_at, message)


def warn_of_hidden_tasks(dag: Node, shared: dict[Any, Node], is_block: bool, report: ProblemReport) -> None:
    """Defaults do not change a DAG's own tasks, except that the `default` block merges with a mapping of them."""
    for overlay in declared.children() if (declared := shared.get("environments")) else ():
        changes, own = overlay.get("tasks"), dag.get("tasks")
        if changes and own and not (is_block and type(changes.value) is type(own.value) is dict):
            report.warn(changes.key_at, "This does not reach a DAG's own tasks. Put it in that DAG's 'environments'.")


def _entry(mapping: Node | None, key: str) -> Node | None:
    """By its key as written, which YAML may have taken for a number or a date."""
    entries: dict[Any, Node] = mapping.value if mapping is not None and type(mapping.value) is dict else {}
    if key in entries:
        return entries[key]
    found = entries.get(name := parser.unquoted_key(key))
    return found if found and found.key_text(name) == key else None


def bound_names(definition: Node, names: Collection[str] = ("env", "values")) -> dict[str, Node]:
    """Those that a `for_each` or a mapped group defines. Even `env` and `values` then keep that meaning."""

    def holders() -> Iterator[Node | None]:
        yield definition.get("for_each")
        for section in ("tasks", "task_groups"):
            for member in listed.children() if (listed := definition.get(section)) else ():
                yield member.get("for_each")
                if section == "task_groups":
                    yield from (member.get("expand"), member.get("partial"))
                    yield from rows.children() if (rows := member.get("expand_kwargs")) else ()

    return {name: bound for each in holders() if each for name in names if (bound := each.get(name))}


class _Filling(Substitution):
    pattern = _PLACEHOLDER

    def __init__(self, environment: Environment, budget: Budget, shadowed: Mapping[str, Node], is_strict: bool) -> None:
        super().__init__({}, budget)
        self.environment = environment
        self.shadowed = shadowed
        self.is_strict = is_strict
        self._filled: dict[str, Node] = {}
        self._filling: list[str] = []

    def look_up(self, match: re.Match[str], node: Node) -> Node | None:
        # Under a policy, a file must not change what these names mean in another.
        if (bound := self.shadowed.get(match[1])) and (not bound.file.guard or bound.file.path == node.file.path):
            return None
        try:
            default = _default(match, node)
            if match[1] == "env":
                return self._variable(match, node, default)
            found = self._named(match, node, default)
            if node.file.guard:
                self.environment.refuse_secrets(found, node.file.guard, span_of(match.string, node))
            return found
        except SourceError:
            if self.is_strict or self._filling:
                raise
            self.environment.has_unfilled = True
            return None

    def _variable(self, match: re.Match[str], node: Node, default: Node | None) -> Node:
        name, at = match[2][1:], span_of(match.string, node)
        if node.file.guard:
            node.file.guard.allow(at, "the environment variable", "env", name)
        text = os.environ.get(name)
        if default is not None and not text:
            return default
        if text is None:
            advice = f'Set it wherever DAGs are loaded, or give it a default: ${{{{ env.{name} or "..." }}}}.'
            raise _Unset(at, f"The environment variable {name} is not set. {advice}")
        node.file.variables[name] = text
        value = text if node.written is None else parser.unquoted(text)
        return node.holding(text if value is None else value, None if value == text else text)

    def _named(self, match: re.Match[str], node: Node, default: Node | None) -> Node:
        path, at, environment = match[2][1:], span_of(match.string, node), self.environment
        if path in self._filled:
            return self._filled[path]
        if (found := environment.value_at(path.split("."), at)) is None:
            if default is not None:
                return default
            *outer, last = path.split(".")
            holder = environment.value_at(outer, at) if outer else environment.dag.get("values")
            known = map(str, holder.value) if holder and type(holder.value) is dict else ()
            where = f" in the environment {environment.choice.name!r}" if environment.is_used else ""
            hint = suggest(last, known, "Set it under 'values'.")
            raise SourceError(at, f"There is no value {path!r}{where}.{hint}")
        if path in self._filling or len(self._filling) > limits.REFERENCES:
            raise SourceError(at, f"The value {path!r} is made from itself, or from too long a chain of others.")
        self._filling.append(path)
        try:
            return self._filled.setdefault(path, self.apply(found))
        finally:
            self._filling.pop()


def _default(match: re.Match[str], node: Node) -> Node | None:
    if not match[3].strip():
        return None
    if not (found := _DEFAULT.fullmatch(match[3])):
        name = match[1] + (match[2] or ".NAME")
        raise SourceError(span_of(match.string, node), f'Write ${{{{ {name} }}}} or ${{{{ {name} or "default" }}}}.')
    return node.holding(parser.unquoted(found[3]), found[3]) if found[3] else node.holding(found[1] or found[2] or "")
