"""One file's text before and after."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import yaml

from dagwright.migrate.edits import Revision
from dagwright.migrate.plan import Finding, Plan
from dagwright.migrate.rules import OLD_TAGS, Rules
from dagwright.migrate.syntax import Text, read_mappings
from dagwright.source import limits, recognition
from dagwright.source.defaults import FILE_NAMES
from dagwright.source.parser import parse
from dagwright.source.problems import Mistake, Severity, SourceFile, Span
from dagwright.source.scalars import unknown_tag

_OLD_TAG_FLAWS = frozenset(map(unknown_tag, OLD_TAGS))
_MOST_ROUNDS = limits.NESTING
"""Edits inside one another take a round each."""


@dataclass
class Rewrite:
    source: SourceFile
    before: Text
    revisions: list[Revision] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """Their offsets are in `before`."""
    is_old_dialect: bool = False

    @property
    def after(self) -> Text:
        return self.revisions[-1].text if self.revisions else self.before

    def follow(self, offset: int) -> int:
        for revision in self.revisions:
            offset = revision.follow(offset)
        return offset

    def add_finding(self, at: Span, severity: Severity, message: str) -> None:
        self.findings.append(Finding(self.before.starts[at.line - 1] + at.column - 1, at.width, severity, message))


def rewrite(source: SourceFile, airflow_major: int | None, outer_defaults: Collection[str] = ()) -> Rewrite:
    """Raises `Mistake` for a file that cannot be parsed."""
    result = Rewrite(source, Text(source.text))
    forms = list(_forms(result))
    roots = read_mappings(result.before)
    for _ in range(_MOST_ROUNDS):
        plan = Plan(result.after, airflow_major)
        for root, is_one_dag in zip(roots, forms, strict=True):
            if is_one_dag is not None:
                Rules(plan, outer_defaults).document(root, is_one_dag)
        edits = plan.settle()
        if not result.revisions:
            result.findings += plan.findings
            result.is_old_dialect = plan.is_old_dialect
        if not edits:
            return result
        result.revisions.append(revision := Revision(plan.text, edits))
        try:
            earlier, roots = roots, read_mappings(revision.text)
        except yaml.YAMLError:
            break
        if len(roots) != len(earlier) or not revision.keeps_values(earlier, roots):
            break
    message = "The changes would damage this file, so it is left alone. `dagwright check` names each old form."
    raise Mistake(Span(source), message)


def _forms(result: Rewrite) -> Iterator[bool | None]:
    """For each document that is a mapping, whether it is one DAG; None if it holds none. Reports the others' flaws."""
    is_defaults = result.source.path.name in FILE_NAMES
    for document in parse(result.source):
        if isinstance(document.root.event, yaml.MappingStartEvent):
            is_ours = is_defaults or recognition.holds_dags(document.root)
            for _, flaw in document.flaws:
                if is_ours and flaw.message not in _OLD_TAG_FLAWS:
                    result.add_finding(flaw.at, "error", flaw.message)
            yield (is_defaults or recognition.is_one_dag(document.root)) if is_ours else None
