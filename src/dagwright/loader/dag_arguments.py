"""A DAG's own keys become the DAG, still without tasks."""

import re
import zoneinfo
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta, timezone, tzinfo
from functools import cache
from typing import Any

import pendulum

from dagwright.compat.dags import STILL_ON_DAGS, new_dag
from dagwright.compat.sdk import DAG, BaseOperator
from dagwright.language.extension import ScheduleType, locate_error
from dagwright.language.parse.defaults import is_anchor_key
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import ProblemReport, SourceError, Span, misspelling_of, suggest
from dagwright.language.values import legacy
from dagwright.language.values.arguments import ArgumentReader, callable_target, known_elsewhere
from dagwright.language.values.compound_shapes import Items, Table
from dagwright.language.values.imports import USER_ERRORS
from dagwright.language.values.keys import DagKeys
from dagwright.language.values.reading import Scope
from dagwright.language.values.signatures import Signature, signature_of
from dagwright.loader import overrides
from dagwright.loader.default_args import DefaultArgs
from dagwright.loader.schedules import Schedule, Timetable

_IGNORED = frozenset(key for key in legacy.RETIRED_ON_DAGS if not key.startswith(tuple(STILL_ON_DAGS)))
_COUNTS = ("concurrency", "max_active_runs", "max_active_tasks", "max_consecutive_failed_dag_runs")
_LARGEST_COUNT = 2**31 - 1
"""What Airflow's columns hold."""


@dataclass
class EmptyDag:
    dag: DAG
    scope: Scope
    default_args: DefaultArgs
    schedule_type: ScheduleType | None = None


@cache
def dag_signature() -> Signature:
    airflows = signature_of(DAG).without("dag_id", "task_group", "schedule_interval", *_IGNORED)
    return replace(airflows.joined(signature_of(DagKeys)), title="A DAG").retyped(
        {
            "access_control": dict[str, Any] | None,
            "doc_md": overrides.Documentation(),
            "params": overrides.PARAMS,
            "schedule": Schedule(),
            "tags": list[str],
            "template_searchpath": Items(overrides.Folder(as_text=False)),
            "timetable": Timetable(),
            "user_defined_filters": dict[str, Callable[..., Any]],
            "user_defined_macros": Table(overrides.Macros()),
        }
    )


def without_anchor_holders(settings: Node) -> Node:
    """A key that no DAG takes is in use all the same if it holds anchors, as `vars` often does."""
    signature = dag_signature()
    if not (unknown := settings.value.keys() - signature.parameters.keys() - _IGNORED):
        return settings
    known = [*signature.parameters, *overrides.signature_for(BaseOperator).parameters]

    def is_holder(key: str) -> bool:
        is_meant = key in known or known_elsewhere(signature, key) or callable_target(key, signature, settings.value)
        return not is_meant and _holds_used_anchor(settings.value[key]) and not misspelling_of(str(key), known)

    return settings.without(*(key for key in unknown if is_anchor_key(key) or is_holder(key)))


def _holds_used_anchor(entry: Node) -> bool:
    if entry.key_event is None:
        return False
    # An alias has the event of its anchor, which stands before it.
    inside = (each.event for each in entry.walk() if each.event.start_mark.index > entry.key_event.start_mark.index)
    anchors = {event.anchor for event in inside if event.anchor}
    return bool(anchors) and any(alias[1] in anchors for alias in re.finditer(r"\*([\w-]+)", entry.file.text))


def build_empty_dag(dag_id: str, at: Span, settings: Node, report: ProblemReport) -> EmptyDag:
    """If the DAG cannot be made, a stand-in is, so that its tasks can still be checked."""
    errors = report.error_count
    written = settings.get("default_args") or settings.holding({})
    zone, zone_of_defaults = _zone(settings, report), _zone(written, report)
    scope = ArgumentReader(zone_of_defaults or zone or timezone.utc, report=report)
    default_args = DefaultArgs().nested(written, scope, report)
    scope.zone = zone or scope.zone
    for key in (_IGNORED | legacy.RETIRED_LOOKS).intersection(settings.value):
        report.warn(settings.value[key].key_at, legacy.retired(key))
    entries = settings.without("default_args", *_IGNORED).value
    with report:
        arguments = scope.read_keywords(dag_signature(), _without_misplaced(entries, report))
        _check_ranges(arguments, entries, report)
        if report.error_count == errors:
            try:
                _translate(arguments, settings)
                return _empty_dag(dag_id, arguments, zone or zone_of_defaults, scope, default_args)
            except USER_ERRORS as error:
                raise locate_error(error, "The DAG", entries, at) from error
    stand_in = DAG("stand_in", schedule=None, default_args=default_args.values)
    with report:  # Templates cannot be judged without these.
        for key in ("template_searchpath", "user_defined_filters", "user_defined_macros"):
            if entry := settings.get(key):
                setattr(stand_in, key, scope.read_keywords(dag_signature(), {key: entry})[key])
    return EmptyDag(stand_in, scope, default_args)


def _check_ranges(arguments: dict[str, Any], entries: dict[Any, Node], report: ProblemReport) -> None:
    if (end := arguments.get("end_date")) and end < (arguments.get("start_date") or end):
        report.warn(entries["end_date"].at, "'end_date' is before 'start_date', so nothing is ever scheduled.")
    if (arguments.get("dagrun_timeout") or timedelta()) < timedelta():
        report.error(entries["dagrun_timeout"].at, "'dagrun_timeout' cannot be negative. For none, leave it out.")
    for key in _COUNTS:
        if not 0 <= (arguments.get(key) or 0) <= _LARGEST_COUNT:
            report.error(entries[key].at, f"{key!r} must be between 0 and {_LARGEST_COUNT}.")


def _without_misplaced(entries: dict[Any, Node], report: ProblemReport) -> dict[Any, Node]:
    unknown = entries.keys() - dag_signature().parameters.keys()
    hints = {
        key: "Move it under 'default_args'."
        for key in unknown
        if key in overrides.signature_for(BaseOperator).parameters
    }
    hints |= dict.fromkeys(unknown & {"default"}, "A defaults file holds a DAG's keys directly: remove this level.")
    for key, hint in hints.items():
        report.error(entries[key].key_at, f"A DAG has no argument {key!r}. {hint}")
    return {key: entry for key, entry in entries.items() if key not in hints} if hints else entries


def _empty_dag(
    dag_id: str, arguments: dict[str, Any], zone: tzinfo | None, scope: Scope, defaults: DefaultArgs
) -> EmptyDag:
    schedule = arguments.get("schedule")
    schedule_type = schedule if isinstance(schedule, ScheduleType) else None
    arguments["schedule"] = schedule_type.timetable(zone or pendulum.UTC) if schedule_type else schedule
    if schedule == "@continuous":  # Airflow allows it no other number.
        arguments.setdefault("max_active_runs", 1)
    return EmptyDag(
        new_dag(zone, dag_id=dag_id, default_args=defaults.values, **arguments), scope, defaults, schedule_type
    )


def _translate(arguments: dict[str, Any], settings: Node) -> None:
    """Turn the language's own keys into Airflow's."""
    own = DagKeys(**{key: arguments.pop(key) for key in signature_of(DagKeys).parameters if key in arguments})
    if own.concurrency is not None:
        arguments["max_active_tasks"] = own.concurrency
    if own.timetable is not None:
        if arguments.get("schedule") is not None:
            raise SourceError(settings.value["timetable"].key_at, "Give 'schedule' or 'timetable', not both.")
        arguments["schedule"] = own.timetable
    if own.doc_md_python_callable is not None:
        arguments["doc_md"] = own.doc_md_python_callable(**own.doc_md_python_arguments or {})
    elif own.doc_md_file_path is not None:
        arguments["doc_md"] = overrides.read_text(settings.value["doc_md_file_path"])


def _zone(holder: Node, report: ProblemReport) -> tzinfo | None:
    with report:
        if (node := holder.get("timezone")) is not None:
            name = node.name("'timezone'")
            try:
                return pendulum.timezone(name)
            except (ValueError, LookupError, OSError):
                hint = suggest(name, sorted(zoneinfo.available_timezones()), "Write one such as Europe/Berlin.")
                raise SourceError(node.at, f"There is no time zone {name!r}.{hint}") from None
    return None
