"""What each task does when one dbt process builds the nodes of many tasks, whatever is retried, cleared or marked.

The builder (`dbt_build`) runs dbt and sends each node's task a report. Both decisions here are pure functions of what
a task can see. A clear is recognised by the run's `clear_number`, or by the task's `max_tries` if the run has not
counted it (`reset_dag_runs: false`). The task state store is trusted only where no clear has come between, since
Airflow 3.4 empties it on a clear and 3.3 does not.
"""

from collections.abc import Collection, Mapping, Sequence
from enum import Enum
from typing import Protocol

from dagwright.dbt.shared_build.reports import BuildProgress, NodeReport, Rerun

FINISHED = frozenset({"success", "failed", "skipped", "upstream_failed", "removed"})
# In these states a task has its pool slot.
ACTIVE: frozenset[str | None] = frozenset({"queued", "running"})
# Until a cleared builder has started, its XComs are those of the build before.
_STARTED = FINISHED | {"running", "up_for_retry"}


class Situation(Protocol):
    """What a node's task can see. Each fact costs a call to Airflow, so it is read only if the decision needs it."""

    @property
    def clears(self) -> int:
        """How often any task of the run has been cleared."""

    @property
    def is_first_try(self) -> bool: ...

    @property
    def max_tries(self) -> int:
        """The task's retries, to which a clear adds the tries that it has had."""

    @property
    def follows_only_nodes(self) -> bool:
        """Whether the task has upstream tasks, and its own builder builds them all in this run."""

    @property
    def builder_state(self) -> str | None: ...

    @property
    def report(self) -> NodeReport | None:
        """No older than `builder_state`, once that has been read."""

    @property
    def progress(self) -> BuildProgress: ...

    @property
    def taken(self) -> str | None:
        """The id of the outcome that an earlier try of this task has had, if the state store still knows."""

    @property
    def parents_reruns(self) -> Sequence[Rerun]: ...

    @property
    def stoppers(self) -> Mapping[str, str | None]:
        """The present states of `progress.stopped_by`."""


class Step(Enum):
    TAKE_REPORT = "take the report"
    WAIT_FOR_BUILDER = "wait for the builder"
    FAIL_WITH_BUILDER = "fail, as the builder has"
    WAIT_FOR_STOPPER = "wait for a task whose node made dbt stop early"
    STAY_STOPPED = "fail, as a node that made dbt stop early is still failed"
    RUN_ALONE = "start dbt for this node"


def next_step(seen: Situation) -> Step:
    if _is_undisturbed(seen):
        return Step.TAKE_REPORT
    # The state is read before the report: all reports of a builder that has ended are there.
    state = seen.builder_state
    if state in _STARTED and _report_holds(seen):
        return Step.TAKE_REPORT
    if state not in FINISHED:
        return Step.WAIT_FOR_BUILDER
    if state == "failed" and seen.report is None and _is_news(seen):
        return Step.FAIL_WITH_BUILDER
    if seen.report is None:
        stoppers = set(seen.stoppers.values())
        if stoppers - FINISHED:
            return Step.WAIT_FOR_STOPPER
        if "failed" in stoppers:
            return Step.STAY_STOPPED
    return Step.RUN_ALONE


def _is_undisturbed(seen: Situation) -> bool:
    """The usual case, which costs one call: until a run counts a clear, a report shows whether a parent was rebuilt.

    A parent that builds alone marks it, and a builder that runs again deletes it before any parent can end.
    """
    if seen.clears or not (seen.is_first_try and seen.follows_only_nodes):
        return False
    return seen.report is not None and seen.report.is_of_first_build and not seen.report.is_doubted


def _report_holds(seen: Situation) -> bool:
    report = seen.report
    if report is None or report.id == seen.taken or _was_cleared_since(seen, report):
        return False
    # After a clear, only a task that has never run is sure not to have been cleared itself. It waits for the builder's
    # end, because a builder that runs again takes a while to delete its old reports.
    if report.clears != seen.clears and not (seen.is_first_try and seen.builder_state in FINISHED):
        return False
    return not _follows_a_rerun(seen, report.build, report.clears)


def _was_cleared_since(seen: Situation, report: NodeReport) -> bool:
    """Also by a clear that the run has not counted. Only a report of the first build can tell."""
    return report.is_of_first_build and not seen.is_first_try and report.max_tries != seen.max_tries


def _is_news(seen: Situation) -> bool:
    """A task fails with its builder once. After that, a retry or a clear is a request to build the node."""
    progress = seen.progress
    has_had_outcome = seen.taken is not None and seen.taken.startswith(f"{progress.build}:")
    was_cleared = seen.clears != progress.clears
    return not (has_had_outcome or was_cleared or _follows_a_rerun(seen, progress.build, progress.clears))


def _follows_a_rerun(seen: Situation, build: str, clears: int) -> bool:
    """Whether a parent was built again after this build had used it."""
    return any(rerun.build in (build, None) or rerun.clears > clears for rerun in seen.parents_reruns)


class Work(Enum):
    BUILD = "build the tasks that are left"
    BUILD_AGAIN = "build all tasks again, although they have succeeded"
    END_HOOKS = "run only the on-run-end hooks"
    NOTHING = "nothing"


def builders_work(
    *, left: Collection[str], built_earlier: Collection[str], states: Collection[str | None], hooks_read_results: bool
) -> Work:
    """`built_earlier` is what earlier tries have built since the last clear, and `states` are the node tasks'."""
    if left:
        return Work.BUILD
    if built_earlier:
        # That try ended in the hooks. One that reads `results` has nothing to read unless dbt builds something.
        return Work.BUILD_AGAIN if hooks_read_results else Work.END_HOOKS
    if set(states) - {"skipped"} == {"success"}:
        # The builder was cleared on its own. What made it fail, if anything, is gone with its XComs.
        return Work.BUILD_AGAIN
    return Work.END_HOOKS if {"success", "failed"}.intersection(states) else Work.NOTHING
