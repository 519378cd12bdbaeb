"""One file's text before and after, and the diff between them."""

import difflib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import yaml

from dagwright.language.parse import limits, recognition
from dagwright.language.parse.defaults import FILE_NAMES
from dagwright.language.parse.parser import parse, unknown_tag
from dagwright.language.problems import Severity, SourceError, SourceFile, Span
from dagwright.migrate.edits import Revision
from dagwright.migrate.plan import EditPlan, Finding
from dagwright.migrate.rules import OLD_TAGS, Rules
from dagwright.migrate.syntax import Text, read_mappings

_OLD_TAG_ERRORS = frozenset(map(unknown_tag, OLD_TAGS))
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
    """Raises `SourceError` for a file that cannot be parsed."""
    result = Rewrite(source, Text(source.text))
    forms = list(_forms(result))
    roots = read_mappings(result.before)
    for _ in range(_MOST_ROUNDS):
        plan = EditPlan(result.after, airflow_major)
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
    raise SourceError(Span(source), message)


def _forms(result: Rewrite) -> Iterator[bool | None]:
    """For each document that is a mapping, whether it is one DAG; None if it holds none. Reports the others' errors."""
    is_defaults = result.source.path.name in FILE_NAMES
    for document in parse(result.source):
        if isinstance(document.root.event, yaml.MappingStartEvent):
            is_ours = is_defaults or recognition.holds_dags(document.root)
            for _, error in document.errors:
                if is_ours and error.message not in _OLD_TAG_ERRORS:
                    result.add_finding(error.at, "error", error.message)
            yield (is_defaults or recognition.is_one_dag(document.root)) if is_ours else None


def unified_diff(rewrite: Rewrite, name: str, byte_order_mark: str) -> str:
    old, new = rewrite.before.lines, rewrite.after.lines
    old[0], new[0] = byte_order_mark + old[0], byte_order_mark + new[0]
    lines = [f"--- a/{name}\n", f"+++ b/{name}\n"]
    for group in _KnownMatches(rewrite, old, new).get_grouped_opcodes():
        (_, start, _, new_start, _), (_, _, end, _, new_end) = group[0], group[-1]
        lines.append(f"@@ -{start + 1},{end - start} +{new_start + 1},{new_end - new_start} @@\n")
        for kind, start, end, new_start, new_end in group:
            lines += [(" " if kind == "equal" else "-") + line for line in old[start:end]]
            lines += ["+" + line for line in new[new_start:new_end] if kind != "equal"]
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


class _KnownMatches(difflib.SequenceMatcher[str]):
    """The edits say where each line went. Searching for that would take quadratic time in a repetitive file."""

    def __init__(self, rewrite: Rewrite, old: list[str], new: list[str]) -> None:
        super().__init__()
        self.blocks: list[difflib.Match] = []
        last = difflib.Match(-1, -1, 0)
        for index, line in enumerate(old):
            there = rewrite.after.line(rewrite.follow(rewrite.before.starts[index]))
            if new[there : there + 1] != [line] or there < last.b + last.size:
                continue
            if (last.a + last.size, last.b + last.size) == (index, there):
                self.blocks[-1] = last = last._replace(size=last.size + 1)
            else:
                self.blocks.append(last := difflib.Match(index, there, 1))
        self.blocks.append(difflib.Match(len(old), len(new), 0))

    def get_matching_blocks(self) -> list[difflib.Match]:
        return self.blocks
