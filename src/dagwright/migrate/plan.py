"""What the rules want changed in one text, and what they leave to the user."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from dagwright.language.problems import Severity
from dagwright.migrate import edits
from dagwright.migrate.edits import Edit, NotEditable
from dagwright.migrate.syntax import Entry, Item, Text

_SHARED = "An alias also uses this where it means something else."
_UNUSUAL = "The way that it is written cannot be edited safely."


class Finding(NamedTuple):
    """An error must be fixed by hand. A warning says how behaviour changes."""

    offset: int
    width: int
    severity: Severity
    message: str


@dataclass(eq=False)
class _Proposal:
    edits: dict[Item, Edit]
    advice: str
    is_certain: bool


@dataclass
class EditPlan:
    """An anchored value is written once and may be used in many places. It changes only if all of them agree."""

    text: Text
    airflow_major: int | None
    findings: list[Finding] = field(default_factory=list)
    is_old_dialect: bool = False
    """Whether something here was read by dag-factory 0.x alone."""
    _uses: Counter[Item] = field(default_factory=Counter)
    _proposals: list[_Proposal] = field(default_factory=list)
    _removals: set[Item] = field(default_factory=set)

    def count_uses(self, values: Iterable[Item]) -> None:
        pending = list(values)
        while pending:
            self._uses[item := pending.pop().target] += 1
            pending += item.parts

    def by_hand(self, item: Item, message: str) -> None:
        self._find(item, "error", message)

    def note(self, item: Item, message: str) -> None:
        self._find(item, "warning", message)

    def propose(self, advice: str, *changes: tuple[Item, Callable[[], Edit]], is_certain: bool = False) -> None:
        """Changes that stand or fall together, each with the item that it is about.

        `advice` says how to make them by hand. With `is_certain`, they are right wherever the items are used.
        """
        try:
            self._proposals.append(_Proposal({item: make() for item, make in changes}, advice, is_certain))
        except NotEditable:
            self.by_hand(changes[0][0], f"{advice} {_UNUSUAL}")

    def rename(self, entry: Entry, name: str) -> None:
        if any(each.name == name for each in entry.mapping.own_entries()):
            self.by_hand(entry.key, f"{entry.name!r} is now {name!r}, which is also given here. Keep one, as {name!r}.")
        else:
            self.propose(
                f"Rename {entry.name!r} to {name!r}.", (entry.key, lambda: edits.rename(self.text, entry, name))
            )

    def remove(self, entry: Entry) -> None:
        self._removals.add(entry.key)
        self.propose(f"Remove {entry.name!r}.", (entry.key, lambda: edits.remove(self.text, entry)))

    def settle(self) -> list[Edit]:
        agreed = self._proposals
        while True:
            votes = Counter(change for proposal in agreed for change in proposal.edits.items())
            disputed = {
                proposal
                for proposal in agreed
                if not proposal.is_certain
                and any(votes[item, edit] < self._uses[item] for item, edit in proposal.edits.items())
            }
            if not disputed:
                break
            for proposal in disputed:
                self.by_hand(next(iter(proposal.edits)), f"{proposal.advice} {_SHARED}")
            agreed = [proposal for proposal in agreed if proposal not in disputed]
        removal_from = {item.parent: item for item, _ in votes if item in self._removals}
        return [edit for item, edit in votes if item not in self._removals or removal_from[item.parent] is item]

    def _find(self, item: Item, severity: Severity, message: str) -> None:
        width = min(item.end, self.text.line_end(item.start)) - item.start
        self.findings.append(Finding(item.start, width, severity, message))
