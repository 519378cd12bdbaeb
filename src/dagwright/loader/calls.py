"""A task's keys become the arguments of a call: fixed ones, and those that it is mapped over."""

from dataclasses import dataclass, field
from typing import Any

from dagwright.compat.sdk import Variable, XComArg
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import SourceError, raise_all
from dagwright.language.values import legacy, values
from dagwright.language.values.arguments import callable_target
from dagwright.language.values.imports import USER_ERRORS, describe
from dagwright.language.values.keys import MAPPING_KEYS, MemberKeys, TaskKeys, VariableArgument
from dagwright.language.values.reading import Rendered, Slot
from dagwright.language.values.shapes import shape_of
from dagwright.language.values.signatures import Signature, signature_of
from dagwright.language.values.values import unwrap_list
from dagwright.loader.context import Task
from dagwright.secrets.logs import mask_in_logs

LANGUAGE_KEYS = frozenset({*signature_of(MemberKeys).parameters, *signature_of(TaskKeys).parameters})
_NEED_CARE = MAPPING_KEYS | legacy.RETIRED_ON_TASKS | {"default_args", "variables_as_arguments"}


@dataclass(slots=True)
class Call:
    entries: dict[Any, Node]
    """The fixed arguments as written, to point an error at."""
    fixed: dict[str, Any] = field(default_factory=dict)
    expand: dict[str, Any] = field(default_factory=dict)
    expand_kwargs: Any = None

    @property
    def is_mapped(self) -> bool:
        return bool(self.expand) or self.expand_kwargs is not None

    @property
    def mapped_names(self) -> list[str] | None:
        """None when they come from a task's output."""
        rows = [self.expand] if self.expand_kwargs is None else self.expand_kwargs
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            return None
        return list(dict.fromkeys(name for row in rows for name in row))

    def map(self, partial: Any) -> Any:
        return partial.expand(**self.expand) if self.expand else partial.expand_kwargs(self.expand_kwargs)


def known_too_late(what: str, node: Node, argument: str) -> SourceError:
    return SourceError(node.at, f"{what} is known only at run time, and Airflow does not render {argument!r}.")


class CallReader:
    def __init__(self, task: Task, signature: Signature, rendered: Rendered) -> None:
        self.task = task
        self.context = task.context
        self.signature = signature
        self.rendered = rendered
        self.errors: list[SourceError] = []

    def read(self, is_operator: bool = True) -> Call:
        """Raises all the errors in the arguments together."""
        node = self.task.node
        call = Call({key: entry for key, entry in node.value.items() if key not in LANGUAGE_KEYS})
        if _NEED_CARE.isdisjoint(node.value) and not self.task.parent.default_args.operator_specific:
            call.fixed = self._keywords(call.entries)  # The usual task, which inherits only what Airflow applies.
            if any(name not in call.fixed for name in self.signature.required):
                self._require({*call.entries}, call.entries)
        else:
            self._read_fully(call, is_operator)
        if is_operator and self.task.named_by in self.context.outputs:
            self._refuse_unresolved(call)
        if self.errors:
            raise_all(self.errors)
        return call

    def _read_fully(self, call: Call, is_operator: bool) -> None:
        node = self.task.node
        mapped = [] if MAPPING_KEYS.isdisjoint(node.value) else self._read_mapping(call)
        for key in legacy.RETIRED_ON_TASKS.intersection(call.entries).difference(self.signature.parameters):
            self.context.report.warn(call.entries.pop(key).key_at, legacy.retired(key))
        deferred = self._read_variables(call) if "variables_as_arguments" in node.value else []
        own = call.entries.pop("default_args", None) if is_operator else None
        defaults = self.task.parent.default_args
        if own is not None:
            defaults = defaults.nested(own, self.context.scope, self.context.report)
        claimed = defaults.claim(self.signature) if is_operator else {}
        inherited = {key: entry for key, entry in claimed.items() if key not in call.entries and key not in mapped}
        call.fixed = self._keywords(inherited | call.entries if inherited else call.entries)
        # Airflow applies default_args itself; only values that this task reads differently are passed.
        for key in inherited.keys() & call.fixed.keys():
            if call.fixed[key] == defaults.operator_specific[key][1]:
                del call.fixed[key]
        if own is not None:
            call.fixed["default_args"] = defaults.values
        lacking = [name for name in self.signature.required if name not in call.fixed]
        if lacking and call.mapped_names is not None:
            call.fixed |= {name: name for name in lacking if name in deferred}
            self._require({*call.entries, *claimed, *mapped, *deferred}, inherited | call.entries)

    def _refuse_unresolved(self, call: Call) -> None:
        """Airflow puts an output's value in its place only in the arguments that it renders."""
        for key, entry in call.entries.items():
            for output in () if key in self.rendered else entry.walk():
                if isinstance(output.value, XComArg):
                    self.errors.append(known_too_late("A task's output", output, key))

    def _require(self, given: set[str], entries: dict[Any, Node]) -> None:
        given.update(callable_target(key, self.signature, entries) or key for key in entries)
        # A misspelt argument is one error, not also a missing one.
        said = " ".join(each.message for error in self.errors for each in error.all)
        given.update(name for name in self.signature.required if f"Did you mean {name!r}" in said)
        try:
            self.signature.require(given, self.task.at)
        except SourceError as error:
            self.errors.append(error)

    def _keywords(self, entries: dict[Any, Node]) -> dict[str, Any]:
        try:
            prepared = {key: self._prepare(key, entry) for key, entry in entries.items()}
            return self.context.scope.read_keywords(self.signature, prepared, self.rendered, other_keys=LANGUAGE_KEYS)
        except SourceError as error:
            self.errors.append(error)
            return {}

    def _prepare(self, key: Any, node: Node) -> Node:
        is_rendered = key in self.rendered
        if (items := self.task.parent.items) and key != "node_converters":
            node = items.put_into(key, node, is_rendered, self.task.takes_outputs)
        return self.context.templates.prepare(key, node, self.rendered.endings) if is_rendered else node

    def _read_mapping(self, call: Call) -> list[Any]:
        """Returns the names that are mapped over."""
        node = self.task.node
        expand, rows, partial = node.get("expand"), node.get("expand_kwargs"), node.get("partial")
        if expand and rows:
            raise SourceError(rows.key_at, "Use 'expand' or 'expand_kwargs', not both.")
        if partial and not (expand or rows):
            raise SourceError(partial.key_at, "'partial' needs 'expand' or 'expand_kwargs' beside it.")
        for key, entry in partial.mapping("'partial'").items() if partial else ():
            if call.entries.setdefault(key, entry) is not entry:
                raise SourceError(entry.key_at, f"{key!r} is given both in 'partial' and beside it.")
        mapped = self._read_expand(call, expand) if expand else self._read_rows(call, rows) if rows else {}
        for key in mapped.keys() & call.entries.keys():
            raise SourceError(mapped[key].key_at, f"{key!r} is mapped over, so it cannot also have a fixed value.")
        return list(mapped)

    def _read_expand(self, call: Call, expand: Node) -> dict[Any, Node]:
        if not (entries := expand.mapping("'expand'")):
            raise SourceError(expand.key_at, "'expand' needs at least one argument to map over.")
        for key, entry in entries.items():
            entry = unwrap_list(entry)
            if type(entry.value) is list and entry.value:
                items = [Node(item.value, item.file, item.event, entry.key_event, item.written) for item in entry.value]
                call.expand[key] = [self._keywords({key: item}).get(key) for item in items]
            elif isinstance(entry.value, XComArg | list | dict):
                # Only its name can be checked.
                self._keywords({key: entry if isinstance(entry.value, XComArg) else entry.holding(object())})
                call.expand[key] = values.read(entry, values.ANYTHING, Slot(key, self.context.scope))
            else:
                forms = "a list, or a task's output such as 'task.output'"
                self.errors.append(SourceError(entry.at, f"To be mapped over, {key!r} needs {forms}."))
        return entries

    def _read_rows(self, call: Call, rows: Node) -> dict[Any, Node]:
        rows = unwrap_list(rows)
        if isinstance(rows.value, XComArg):
            call.expand_kwargs = rows.value
            return {}
        if type(rows.value) is not list:
            raise SourceError(
                rows.at, "'expand_kwargs' needs a list of mappings, or a task's output such as 'task.output'."
            )
        call.expand_kwargs = [
            row.value if isinstance(row.value, XComArg) else self._keywords(row.mapping("Each item of 'expand_kwargs'"))
            for row in rows.value
        ]
        return {key: entry for row in rows.value if type(row.value) is dict for key, entry in row.value.items()}

    def _read_variables(self, call: Call) -> list[str]:
        """Returns the arguments whose Variables were not looked up, because checking has no database."""
        deferred = []
        listed = self.task.node.value["variables_as_arguments"]
        for item in listed.items():
            wanted = values.read(item, shape_of(VariableArgument), Slot("variables_as_arguments", self.context.scope))
            if not isinstance(wanted, VariableArgument):
                raise SourceError(item.at, "Each of 'variables_as_arguments' needs 'variable' and 'attribute'.")
            written = item.value["attribute"]
            self._keywords({wanted.attribute: Node(object(), written.file, written.event)})
            if self.context.purpose.only_looks:
                deferred.append(wanted.attribute)
            elif (value := self._variable(wanted.variable, item)) is not None:
                item.file.variables[wanted.variable] = str(value)
                call.entries[wanted.attribute] = written.holding(value)
                if self.context.judge:  # Whoever may set the Variable must not get further than the file does.
                    self.context.judge.judge_value(wanted.attribute, written.holding(value))
        return deferred

    def _variable(self, name: str, node: Node) -> Any:
        known = self.context.variables
        if name not in known:
            try:
                known[name] = Variable.get(name, None)  # The default's keyword differs between versions.
            except USER_ERRORS as error:
                raise SourceError(node.at, f"Reading the Variable {name!r} failed with {describe(error)}") from error
            mask_in_logs(known[name], name)
        return known[name]
