"""One file's text before and after."""

from __future__ import annotations

import difflib
from collections.abc import Collection
from dataclasses import dataclass, field

from dagwright.migrate.edits import Revision
from dagwright.migrate.plan import Finding, Plan
from dagwright.migrate.rules import OLD_TAGS, Rules
from dagwright.migrate.syntax import Text, read_documents
from dagwright.source import recognition
from dagwright.source.defaults import FILE_NAMES
from dagwright.source.nodes import Node
from dagwright.source.parser import parse
from dagwright.source.problems import Mistake, SourceFile, Span
from dagwright.source.scalars import unknown_tag

_OLD_TAG_FLAWS = frozenset(map(unknown_tag, OLD_TAGS))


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

    def diff(self, name: str, prefix: str = "") -> str:
        """A unified diff. `prefix` is the file's byte order mark, if it has one."""
        old, new = self.before.lines, self.after.lines
        old[:1], new[:1] = [prefix + line for line in old[:1]], [prefix + line for line in new[:1]]
        groups = list(_KnownMatches(self, old, new).get_grouped_opcodes()) if self.revisions else []
        lines = [f"--- a/{name}\n", f"+++ b/{name}\n"] if groups else []
        for group in groups:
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


def rewrite(source: SourceFile, airflow_major: int | None, outer_defaults: Collection[str] = ()) -> Rewrite:
    """Raises `Mistake` for a file that cannot be parsed."""
    result = Rewrite(source, Text(source.text))
    documents = parse(source)
    is_defaults = source.path.name in FILE_NAMES
    is_one_dag = {
        index: is_defaults or recognition.is_one_dag(root)
        for index, root in enumerate(document.root for document in documents)
        if type(root.value) is dict and (is_defaults or recognition.holds_dags(root))
    }
    flaws = [flaw for index in is_one_dag for _, flaw in documents[index].flaws if flaw.message not in _OLD_TAG_FLAWS]
    result.findings += [finding_at(flaw.at, result.before, flaw.message) for flaw in flaws]
    starts = [_start(document.root, result.before) for document in documents]
    positions = {root.start: number for number, root in enumerate(read_documents(result.before))}
    wanted = {positions[starts[index]]: is_one for index, is_one in is_one_dag.items() if starts[index] in positions}
    # Edits inside one another take a round each.
    while True:
        plan = Plan(result.after, airflow_major)
        for number, root in enumerate(read_documents(plan.text)):
            if number in wanted:
                Rules(plan, outer_defaults).document(root, wanted[number])
        edits = plan.settle()
        if not result.revisions:
            result.findings += plan.findings
            result.is_old_dialect = plan.is_old_dialect
        if not edits:
            return result
        result.revisions.append(Revision(plan.text, edits))
        try:
            parse(SourceFile(source.path, result.after.content))
        except Mistake:
            message = "The changes would damage this file, so it is left alone. `dagwright check` names each old form."
            raise Mistake(Span(source), message) from None


def finding_at(at: Span, text: Text, message: str) -> Finding:
    return Finding(text.starts[at.line - 1] + at.column - 1, at.width, "error", message)


def _start(root: Node, text: Text) -> int:
    return text.starts[root.at.line - 1] + root.at.column - 1
