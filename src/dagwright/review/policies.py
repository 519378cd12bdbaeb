"""A change may loosen or delete a policy. Each side is then held to the other's too, or it could run any Python."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dagwright.language.parse.nodes import Node
from dagwright.language.parse.policies import POLICY_NAMES, Policy, further_policies, read_lists
from dagwright.language.problems import Problem, SourceError, Span

_NOT_COMPARED = "So this was not compared. If you trust the change, add --trust."
# These keep no code from running.
_NOT_CARRIED_OVER = ("dag_ids", "locked")


class _OtherSidesPolicy(Policy):
    def __init__(self, path: Path, written: dict[str, list[Node]], side: str) -> None:
        super().__init__(path, written)
        self.side = side

    def refusal(self, at: Span, what: str, remedy: str) -> SourceError:
        name = os.path.relpath(self.path, at.file.path.parent)
        return SourceError(at, f"The policy {name}, as it is {self.side}, does not allow {what}. {_NOT_COMPARED}")


def is_from_other_side(problem: Problem) -> bool:
    return _NOT_COMPARED in problem.message


@contextmanager
def held_to(counterpart: Callable[[Path], Path], side: str) -> Iterator[None]:
    """`counterpart` gives the other side's place for a file of this one."""

    @functools.cache
    def policies_of(folder: Path) -> list[Policy]:
        found = ((folder / name, counterpart(folder / name)) for name in POLICY_NAMES)
        return [
            _OtherSidesPolicy(own, lists, side)
            for own, other in found
            if (lists := _limits(other)) is not None and _as_data(lists) != _as_data(_limits(own))
        ]

    token = further_policies.set(policies_of)
    try:
        yield
    finally:
        further_policies.reset(token)


def _limits(path: Path) -> dict[str, list[Node]] | None:
    """None where there is no policy. A broken one allows nothing."""
    if not os.path.lexists(path):
        return None
    try:
        return {section: items for section, items in read_lists(path).items() if section not in _NOT_CARRIED_OVER}
    except SourceError:
        return {}


def _as_data(lists: dict[str, list[Node]] | None) -> object:
    return lists and {section: {each.value for each in items} for section, items in lists.items()}
