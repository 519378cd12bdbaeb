"""Whose a DAG id is, where a file under a policy defines it and so does another. The order of files has no say."""

import contextlib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from dagwright.language.parse.definitions import Definition, read_definitions
from dagwright.language.parse.discovery import find_files
from dagwright.language.parse.folder import DagsFolder
from dagwright.language.parse.parser import read_file
from dagwright.language.parse.policies import Policy
from dagwright.language.problems import ProblemReport, SourceError, Span
from dagwright.registry import SCHEDULE_TYPES

Rivals = Mapping[str, Sequence[str]]
"""For each id of a file under a policy, the other files that may own it, by their paths from the root."""

_OURS = "dagwright_problems"
_MOST_SEARCHED = 20
_WRITTEN_ID = re.compile(r"""dag_id: *["']?([\w.-]+)|["']?([\w.-]+)["']? *:""")


@dataclass(slots=True)
class Claim:
    """A place that defines an id."""

    dag_id: str
    at: Span
    has_companions: bool = False

    @classmethod
    def of(cls, definition: Definition) -> "Claim":
        schedule = definition.template.get("schedule")
        entry = SCHEDULE_TYPES.get(kind.text or "") if schedule and (kind := schedule.get("type")) else None
        return cls(definition.dag_id, definition.at, entry is not None and not entry.is_built_in)

    @property
    def path(self) -> Path:
        return self.at.file.path

    @property
    def policies(self) -> tuple[Policy, ...]:
        return self.at.file.guard.policies if self.at.file.guard else ()

    def beats(self, other: "Claim") -> bool:
        """The less limited file wins, then the one in a folder above the other's, then the first in one folder."""
        if set(self.policies) != set(other.policies):
            return set(self.policies) < set(other.policies)
        if self.path.parent == other.path.parent:
            return self.path.name < other.path.name
        return self.path.parent in other.path.parents

    def refusal(self) -> SourceError | None:
        """If its policies do not allow this id at all."""
        for policy in self.policies:
            if "dag_ids" in policy.lists and not policy.lists_name("dag_ids", self.dag_id):
                return policy.unlisted(self.at, f"the DAG id {self.dag_id!r}", "dag_ids", self.dag_id)
        if self.policies and self.dag_id.startswith(_OURS):
            return SourceError(self.at, f"Ids that start with {_OURS!r} are Dagwright's own.")
        return None


def claims_of_broken(path: Path, folder: DagsFolder) -> Iterator[Claim]:
    """A file that cannot be parsed for the moment keeps the ids that can be made out in its text."""
    with contextlib.suppress(SourceError):
        guard = folder.policies.guard_of(path)
        file = read_file(path).view(guard=guard)
        for number, line in enumerate(file.lines, 1):
            if found := _WRITTEN_ID.match(line):
                yield Claim(found[1] or found[2], Span(file, number))


def possible_owners(dag_id: str) -> Iterator[str]:
    """The id itself, and those of which it may be a companion."""
    while dag_id:
        yield dag_id
        dag_id = dag_id.rpartition("__")[0]


class Ownership:
    def __init__(self, folder: DagsFolder) -> None:
        self.folder = folder
        self._claims: dict[str, list[Claim]] = {}
        self._read: set[Path] = set()

    def note(self, definition: Definition) -> None:
        self._read.add(definition.at.file.path)
        # A DAG that is left out here still owns its id, but only against files that are more limited.
        if not (definition.guard and definition.is_left_out):
            self._add(Claim.of(definition))

    def _add(self, claim: Claim) -> None:
        if claim.refusal() is None:
            self._claims.setdefault(claim.dag_id, []).append(claim)

    def look_around(self, dag_ids: Collection[str], ignore_syntax: str, rivals: Rivals) -> None:
        """Also notes the files that are not being loaded: all of them, unless `rivals` knows each of the ids."""
        root, wanted = self.folder.root, dag_ids if len(dag_ids) <= _MOST_SEARCHED else ()
        paths: Iterable[Path]
        if all(each in rivals for each in dag_ids):
            paths = sorted({root / name for each in dag_ids for name in rivals[each]})
        else:
            paths = find_files(root, ProblemReport(), ignore_syntax=ignore_syntax)
        for path in (each for each in paths if each not in self._read):
            report = ProblemReport()
            for definition in read_definitions(path, self.folder, report, wanted):
                self.note(definition)
            for claim in claims_of_broken(path, self.folder) if report.error_count and path not in self._read else ():
                self._add(claim)

    def refuse_takeover(self, own: Claim) -> None:
        dag_id, at = own.dag_id, own.at
        for rival in (claim for each in possible_owners(dag_id) for claim in self._claims.get(each, ())):
            if (rival.dag_id == dag_id or rival.has_companions) and rival.path != own.path and not own.beats(rival):
                other = f"{os.path.relpath(rival.path, own.path.parent)} defines it on line {rival.at.line}"
                if rival.beats(own):
                    raise SourceError(at, f"The DAG id {dag_id!r} is taken: {other}.")
                remedy = "Neither is loaded. Rename one, or give each folder's policy its 'dag_ids'."
                raise SourceError(at, f"The DAG id {dag_id!r} is taken in another folder too: {other}. {remedy}")
