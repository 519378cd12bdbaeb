"""`default_args`, whose keys may belong to any operator."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from dagwright.compat.sdk import BaseOperator
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import ProblemReport, closest, misspelling_of
from dagwright.language.values import legacy, values
from dagwright.language.values.arguments import callable_target, known_elsewhere
from dagwright.language.values.reading import Scope, Slot
from dagwright.language.values.signatures import Signature
from dagwright.loader.overrides import signature_for

_STRUCTURE = ("dependencies", "task_groups", "tasks")


@dataclass
class DefaultArgs:
    values: dict[str, Any] = field(default_factory=dict)
    """This level's own, ready for Airflow."""
    operator_specific: dict[str, tuple[Node, Any]] = field(default_factory=dict)
    """This level's and the outer levels' keys that only some operators take. Each reads them in its own way."""
    unclaimed: dict[Node, str] = field(default_factory=dict)
    signatures: set[Signature] = field(default_factory=set)

    def nested(self, node: Node | None, scope: Scope, report: ProblemReport) -> DefaultArgs:
        inner = DefaultArgs({}, dict(self.operator_specific), self.unclaimed, self.signatures)
        with report:
            entries = node.mapping("default_args") if node else {}
            for key in entries:
                with report:
                    inner._read(key, entries, scope, report)
        return inner

    def _read(self, key: Any, entries: dict[Any, Node], scope: Scope, report: ProblemReport) -> None:
        common, entry = signature_for(BaseOperator), entries[key]
        if key in common.parameters or known_elsewhere(common, key):
            self.values = scope.read_keywords(common, {key: entry}) | self.values
        elif callable_target(key, common, entries):
            stem = key.rpartition("_")[0]
            pair = {name: each for name, each in entries.items() if str(name).startswith(f"{stem}_")}
            self.values |= scope.read_keywords(common, pair)
        elif key in legacy.RETIRED_ON_TASKS:
            report.warn(entry.key_at, legacy.retired(key))
        else:
            name = entry.key_text(key)
            self.values[name] = values.read(entry, values.ANYTHING, Slot(name, scope))
            self.operator_specific[name] = (entry, self.values[name])
            self.unclaimed[entry] = name

    def claim(self, signature: Signature) -> dict[str, Node]:
        """The operator-specific keys that a task with this signature takes."""
        if not self.operator_specific:
            return {}
        self.signatures.add(signature)
        entries = {key: entry for key, (entry, _) in self.operator_specific.items()}
        taken = {
            key: entry
            for key, entry in entries.items()
            if key in signature.parameters or callable_target(key, signature, entries)
        }
        for entry in taken.values():
            self.unclaimed.pop(entry, None)
        return taken

    def report_unused(self, dag_keys: Collection[str], report: ProblemReport) -> None:
        """A key that no task takes may serve other DAGs, unless it looks like a typo."""
        if not self.unclaimed:
            return
        known = {name for each in (signature_for(BaseOperator), *self.signatures) for name in each.parameters}
        for entry, key in self.unclaimed.items():
            if key in known or key == "timezone":
                continue
            if key in _STRUCTURE:
                report.error(entry.key_at, f"{key!r} does nothing in default_args. Check its indentation.")
            elif key in dag_keys:
                report.warn(entry.key_at, f"{key!r} does nothing in default_args. Move it up to the DAG.")
            elif meant := misspelling_of(key, known | {"timezone"}):
                report.error(entry.key_at, f"No task here takes {key!r} from default_args. Did you mean {meant!r}?")
            elif meant := closest(key, signature_for(BaseOperator).parameters, cutoff=0.77):
                report.warn(entry.key_at, f"No task here takes {key!r} from default_args. Did you mean {meant!r}?")
