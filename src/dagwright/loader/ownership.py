"""Whose a DAG id is, where a file under a policy defines it and so does another. The order of files has no say."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from dagwright.language.parse.definitions import Definition, read_definitions
from dagwright.language.parse.discovery import find_files
from dagwright.language.parse.folder import DagsFolder
from dagwright.language.parse.policies import Policy
from dagwright.language.problems import ProblemReport, SourceError
from dagwright.registry import SCHEDULE_TYPES

_OURS = "dagwright_problems"
_MOST_SEARCHED = 20


@dataclass(slots=True)
class _Claim:
    path: Path
    line: int
    policies: frozenset[Policy]
    has_companions: bool

    def beats(self, other: "_Claim") -> bool:
        """The less limited file wins, then the one in a folder above the other's, then the first in one folder."""
        if self.policies != other.policies:
            return self.policies < other.policies
        if self.path.parent == other.path.parent:
            return self.path.name < other.path.name
        return self.path.parent in other.path.parents


class Ownership:
    def __init__(self, folder: DagsFolder) -> None:
        self.folder = folder
        self._claims: dict[str, list[_Claim]] = {}
        self._read: set[Path] = set()

    def note(self, definition: Definition) -> None:
        self._read.add(definition.at.file.path)
        # A DAG that is left out here still owns its id, but only against files that are more limited.
        if not (definition.guard and (definition.is_left_out or _refusing(definition))):
            self._claims.setdefault(definition.dag_id, []).append(_claim(definition))

    def look_around(self, dag_ids: Collection[str], ignore_syntax: str) -> None:
        """Also notes the files that are not being loaded."""
        wanted = dag_ids if len(dag_ids) <= _MOST_SEARCHED else ()
        for path in find_files(self.folder.root, ProblemReport(), ignore_syntax=ignore_syntax):
            if path not in self._read:
                for definition in read_definitions(path, self.folder, ProblemReport(), wanted):
                    self.note(definition)

    def refuse_takeover(self, definition: Definition) -> None:
        dag_id, at, own = definition.dag_id, definition.at, _claim(definition)
        if policy := _refusing(definition):
            raise policy.unlisted(at, f"the DAG id {dag_id!r}", "dag_ids", dag_id)
        if dag_id.startswith(_OURS):
            raise SourceError(at, f"Ids that start with {_OURS!r} are Dagwright's own.")
        for rival in self._rivals(dag_id):
            if rival.path != own.path and not own.beats(rival):
                other = f"{os.path.relpath(rival.path, own.path.parent)} defines it on line {rival.line}"
                if rival.beats(own):
                    raise SourceError(at, f"The DAG id {dag_id!r} is taken: {other}.")
                remedy = "Neither is loaded. Rename one, or give each folder's policy its 'dag_ids'."
                raise SourceError(at, f"The DAG id {dag_id!r} is taken in another folder too: {other}. {remedy}")

    def _rivals(self, dag_id: str) -> Iterator[_Claim]:
        yield from self._claims.get(dag_id, ())
        while dag_id := dag_id.rpartition("__")[0]:
            yield from (each for each in self._claims.get(dag_id, ()) if each.has_companions)


def _claim(definition: Definition) -> _Claim:
    schedule = definition.template.get("schedule")
    entry = SCHEDULE_TYPES.get(kind.text or "") if schedule and (kind := schedule.get("type")) else None
    policies = frozenset(definition.guard.policies if definition.guard else ())
    return _Claim(definition.at.file.path, definition.at.line, policies, entry is not None and not entry.is_built_in)


def _refusing(definition: Definition) -> Policy | None:
    policies = definition.guard.policies if definition.guard else ()
    limiting = (each for each in policies if "dag_ids" in each.lists)
    return next((each for each in limiting if not each.lists_name("dag_ids", definition.dag_id)), None)
