"""What a DAG does differently after the move, although no key of it can say so."""

from collections.abc import Iterable, Iterator

from dagwright.language.parse.definitions import Definition
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import Span

_MOST_NAMED = 20
_NOT_BY_TIME = ("", "none", "@once", "@continuous")
_DS = (
    "On Airflow 3, 'ds' and the logical date of {} are those of the moment that a run starts; on Airflow 2 they are "
    "one interval earlier. To keep that, set create_cron_data_intervals = True under [scheduler]."
)
_CATCHUP = (
    "'catchup' is not set for {}. By default Airflow 2 runs every missed interval and Airflow 3 only the latest. "
    "Write 'catchup: true' or 'catchup: false'."
)
_NO_SCHEDULE = (
    "There is no schedule for {}. dag-factory 0.x took that to mean daily; now it means only when triggered. "
    "Write 'schedule: 1 day' or 'schedule: null'."
)
_ZONE = (
    "dag-factory ran the schedule of {} in UTC, because 'timezone' is not beside 'start_date'. Now it runs in that "
    "time zone."
)


def changes_of(definitions: Iterable[Definition], is_old_dialect: bool) -> Iterator[tuple[Span, str]]:
    """DAGs that share a schedule's line share a message."""
    concerned: dict[tuple[Span, str], list[str]] = {}
    for definition in definitions:
        for change in _changes(definition, is_old_dialect):
            concerned.setdefault(change, []).append(repr(definition.dag_id))
    for (at, message), names in concerned.items():
        for first in range(0, len(names), _MOST_NAMED):
            yield at, message.format(", ".join(names[first : first + _MOST_NAMED]))


def _changes(definition: Definition, is_old_dialect: bool) -> Iterator[tuple[Span, str]]:
    dag = definition.template
    # A DAG's own keys come before those of its defaults.
    key = next((key for key in dag.value if key in ("schedule", "schedule_interval", "timetable")), None)
    if key is None:
        if is_old_dialect:
            yield definition.at, _NO_SCHEDULE
        return
    schedule = dag.value[key]
    at = schedule.key_at if schedule.file is definition.at.file else definition.at
    is_interval = key != "timetable" and _is_interval(schedule)
    if is_interval:
        yield at, _DS
        if _zone_had_no_effect(dag):
            yield at, _ZONE
    if dag.get("catchup") is None and (is_interval or _is_timetable(key, schedule)):
        yield at, _CATCHUP


def _zone_had_no_effect(dag: Node) -> bool:
    """dag-factory applied a time zone only to the dates beside it, and Airflow takes the DAG's from its start."""
    holders = [dag, *filter(None, [dag.get("default_args")])]
    starting = next((holder for holder in holders if holder.get("start_date")), None)
    zones = [zone.text for holder in holders if (zone := holder.get("timezone"))]
    return starting is not None and not starting.get("timezone") and any(zone != "UTC" for zone in zones)


def _schedule_type(schedule: Node) -> str:
    named = schedule.get("type") or schedule.get("__type__")
    return (named.text or "").lower() if named else ""


def _is_interval(schedule: Node) -> bool:
    if (text := schedule.text) is not None:
        return text.strip().lower() not in _NOT_BY_TIME and "://" not in text
    return _schedule_type(schedule).endswith(("cron", "timedelta", "relativedelta"))


def _is_timetable(key: str, schedule: Node) -> bool:
    return key == "timetable" or _schedule_type(schedule).endswith("timetable") or schedule.get("timetable") is not None
