"""Problems in a file: their positions, their messages, and suggestions for misspelt words."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from dagwright.secrets import policy
from dagwright.secrets.redaction import Redactor, redact_yaml_line, with_names

if TYPE_CHECKING:
    from dagwright.language.parse.policies import Guard

Severity = Literal["error", "warning"]

LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")

_WIDEST_EXCERPT = 160
_LONGEST_MESSAGE = 2000


@dataclass(eq=False)
class SourceFile:
    path: Path
    text: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    """The environment variables that were expanded in it."""
    unexpanded: set[str] = field(default_factory=set)
    """Those that have no value, as they are written."""
    guard: Guard | None = None
    """The policies that limit it."""
    use: object = None
    """In a component's file, stands for one use of it."""
    via: Span | None = None
    """The other line that a problem concerns: where the component is used, or where it takes an input."""
    _found: dict[str, bool] = field(default_factory=dict, repr=False)
    _original: SourceFile | None = field(default=None, repr=False)
    """For a view, the file that works out what follows from the text. A large file may have thousands of views."""

    def view(self, **changes: Any) -> SourceFile:
        """The same file, as some of its nodes see it."""
        changed = SourceFile.__new__(SourceFile)
        vars(changed).update(vars(self), _original=self._original or self, **changes)
        return changed

    def mentions(self, part: str) -> bool:
        """Searches once, however many of the file's DAGs ask."""
        if part not in self._found:
            self._found[part] = part in self.text
        return self._found[part]

    @cached_property
    def lines(self) -> list[str]:
        return self._original.lines if self._original else LINE_BREAK.split(self.text)

    @cached_property
    def may_hold_secrets(self) -> bool:
        if self._original:
            return self._original.may_hold_secrets
        return policy.mentions_a_secret(self.text) or not self.text

    @cached_property
    def redactor(self) -> Redactor:
        """Knows the secrets that are written in the file, which a message about any line may quote."""
        if self._original:
            return self._original.redactor
        lines = self.lines if self.may_hold_secrets else []
        hinted = (index for index, line in enumerate(lines) if policy.may_hold_secrets(line))
        found = {secret for index in hinted for secret in redact_yaml_line(lines, index)[1]}
        return Redactor([secret for secret in found if not policy.is_guessable(secret)])


class Span(NamedTuple):
    file: SourceFile
    line: int = 1
    column: int = 1
    width: int = 1

    def __str__(self) -> str:
        return f"{self.file.path}:{self.line}"


@dataclass(frozen=True)
class Problem:
    """One error in one file. `line` and `column` count from 1. An error keeps its DAG from loading."""

    file: str
    line: int
    column: int
    severity: Severity
    message: str
    source_line: str = ""
    width: int = 1

    def __str__(self) -> str:
        label = "warning: " if self.severity == "warning" else ""
        return f"{self.file}:{self.line}:{self.column}: {label}{self.message}"

    def excerpt(self) -> list[str]:
        """The line as written, and a line of carets under the error."""
        if not self.source_line:
            return []
        start = max(0, self.column - 1 - _WIDEST_EXCERPT // 2) if len(self.source_line) > _WIDEST_EXCERPT else 0
        shown = "".join(c if c.isprintable() else " " for c in self.source_line[start : start + _WIDEST_EXCERPT])
        offset = self.column - 1 - start
        carets = "^" * max(1, min(self.width, len(shown) - offset))
        return [f"{self.line:5} | {shown}", f"{'':5} | {' ' * offset}{carets}"]

    def describe(self) -> str:
        return "\n".join([str(self), *self.excerpt()])


class SourceError(Exception):
    """Ends work on one value. A `ProblemReport` turns it into a problem."""

    def __init__(self, at: Span, message: str) -> None:
        super().__init__(message)
        self.at = at
        self.message = message
        self.others: list[SourceError] = []

    @property
    def all(self) -> list[SourceError]:
        return [self, *self.others]


class PassedOver(SourceError):
    """Ends work on a DAG, and is no problem itself."""

    @property
    def all(self) -> list[SourceError]:
        return []


class Abandoned(Exception):
    """Carries an error past the reports on its way, where the rest of the DAG cannot be judged."""

    def __init__(self, error: SourceError) -> None:
        self.error = error


def raise_all(errors: Iterable[SourceError]) -> None:
    """Raise the first, if any, with the rest attached, so that all are reported at once."""
    if found := [each for error in errors for each in error.all]:
        for each in found:
            each.others = []
        found[0].others = found[1:]
        raise found[0]


class ProblemReport:
    """Collects problems. As a context manager it records a `SourceError` and carries on after the block."""

    def __init__(self) -> None:
        self.error_count = 0
        self._problems: dict[Problem, None] = {}
        self._files: Iterable[SourceFile] = ()
        self._in_components: set[tuple[str, int, str]] = set()

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if not isinstance(error, SourceError):
            return False
        self.record(error)
        return True

    def record(self, error: SourceError) -> None:
        for each in error.all:
            self.error(each.at, each.message)

    @property
    def problems(self) -> list[Problem]:
        return sorted(self._problems, key=lambda problem: (problem.file, problem.line, problem.column))

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]

    def error(self, at: Span, message: str) -> None:
        self.error_count += 1
        self._add(at, "error", message)

    def warn(self, at: Span, message: str) -> None:
        self._add(at, "warning", message)

    def conceal(self, files: Iterable[SourceFile]) -> None:
        """Keep these files' variables out of later messages, wherever those point: a value may be a secret."""
        self._files = files

    def variables(self) -> dict[str, str]:
        return {name: value for file in self._files for name, value in file.variables.items()}

    def include(self, problem: Problem) -> None:
        self.error_count += problem.severity == "error"
        self._problems[problem] = None

    def _add(self, at: Span, severity: Severity, message: str) -> None:
        """What concerns a component is told at each use. If it lies in the component, it is also told there, once."""
        places = [at]
        while (via := places[-1].file.via) is not None:
            places.append(via)
        use = next((place for place in places if place.file.use is None), at)
        inner = dict.fromkeys(_seen_from(use, place) for place in places if place.file.use is not None)
        if use is not at and (mistake := (str(at), at.column, message)) not in self._in_components:
            self._in_components.add(mistake)
            self._add_at(at, severity, f"{message} (Used at {_seen_from(at, use)}.)")
        if use is not at:  # The message may quote a line of the component.
            message = at.file.redactor.known(message)
        self._add_at(use, severity, f"{message} (In the component {', from '.join(inner)}.)" if inner else message)

    def _add_at(self, at: Span, severity: Severity, message: str) -> None:
        written, secrets = redact_yaml_line(at.file.lines, at.line - 1) if at.line <= len(at.file.lines) else ("", ())
        written = at.file.redactor.known(written)
        message = with_names(message, self.variables() | at.file.variables)
        message = at.file.redactor.known(Redactor(secrets).known(message))
        if len(message) > _LONGEST_MESSAGE:
            message = f"{message[: _LONGEST_MESSAGE // 2]} ... {message[-_LONGEST_MESSAGE // 4 :]}"
        self._problems[Problem(str(at.file.path), at.line, at.column, severity, message, written, at.width)] = None


def _seen_from(here: Span, there: Span) -> str:
    return f"{os.path.relpath(there.file.path, here.file.path.parent)}:{there.line}"


def closest(word: object, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    return _closest(str(word)[:250].lower(), tuple(choices), cutoff)


@lru_cache(maxsize=128)  # A key in an anchor, a component or the defaults is asked about for each task that has it.
def _closest(word: str, choices: tuple[str, ...], cutoff: float) -> str | None:
    by_lowercase = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word, by_lowercase, n=1, cutoff=cutoff)
    return by_lowercase[matches[0]] if matches else None


def suggest(word: object, choices: Iterable[str], otherwise: str = "") -> str:
    """A sentence to append to a message."""
    match = closest(word, choices)
    return f" Did you mean {match!r}?" if match else f" {otherwise}".rstrip()


def misspelling_of(key: str, known: Collection[str]) -> str | None:
    """Tells a typo from another real key, where an unknown key is not in itself an error."""
    return None if key in known else _misspelling_of(key, frozenset(known))


@lru_cache(maxsize=128)
def _misspelling_of(key: str, known: frozenset[str]) -> str | None:
    spelt = key.lower().replace("-", "_").replace(" ", "_")
    allowed = 0 if len(key) < 5 else 1 if len(key) < 6 else 2
    # Connection ids differ by a letter or two on purpose: mysql_conn_id and mssql_conn_id.
    candidates = [name for name in sorted(known) if not (name.endswith("_conn_id") and key.endswith("_conn_id"))]
    distances = {name: _edits(spelt, name) for name in candidates if abs(len(name) - len(key)) <= allowed}
    return min((name for name in distances if distances[name] <= allowed), key=distances.__getitem__, default=None)


def _edits(first: str, second: str) -> int:
    """Insertions, deletions, replacements and swaps. difflib's ratio cannot tell `retrys` from another real key."""
    rows = [list(range(len(second) + 1))]
    for i, a in enumerate(first, 1):
        row = [i]
        for j, b in enumerate(second, 1):
            row.append(min(rows[-1][j] + 1, row[-1] + 1, rows[-1][j - 1] + (a != b)))
            if i > 1 and j > 1 and (a, first[i - 2]) == (second[j - 2], b):
                row[j] = min(row[j], rows[-2][j - 2] + 1)
        rows.append(row)
    return rows[-1][-1]
