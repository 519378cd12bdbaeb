"""What `status` and `arrivals` answer, as JSON. The commands call this directly, or through the page's routes."""

import json
from collections.abc import Collection
from datetime import datetime
from typing import Any

from dagwright.arrivals.actions import Action, ActionError, ActionResult, request
from dagwright.arrivals.partitions import parse_partition_date
from dagwright.arrivals.status import arrival_ids
from dagwright.compat import patches
from dagwright.compat.database import known_dags
from dagwright.language.problems import suggest
from dagwright.secrets.database import report_redactor
from dagwright.ui.arrivals import Masker, read_arrivals
from dagwright.ui.jobs import read_jobs, read_strays
from dagwright.ui.problems import masked_problem, read_problems
from dagwright.ui.view import Reader, narrowed

_KEYS_NAMED = 5
_NOTHING = {
    "skip": "Nothing to skip: all of these partitions have been started, skipped or missed.",
    "replay": "Nothing to replay: these partitions have not had their turn, and each will run when its data is there.",
}
_DOWNSTREAM = {"skip": "That no longer holds back:", "replay": "Once that succeeds, these run again:"}


class Forbidden(ActionError):
    """The user may see the DAG, but not change it."""


def status(reader: Reader, dag_ids: Collection[str], partitions: int, jobs: int) -> dict[str, Any]:
    """With `dag_ids`, it has only the problems that keep those DAGs from loading, and no stray results."""
    redactor, wanted = report_redactor(), dag_ids or None
    stored = read_problems(reader)
    problems = [masked_problem(each, redactor) for each in stored.errors]
    if dag_ids:
        known = set(narrowed(reader, known_dags()) or ())
        if unknown := [each for each in dag_ids if each not in known]:
            lines = [f"Airflow has no DAG {unknown[0]!r}.{suggest(unknown[0], known)}"]
            lines += ["It may be kept from loading by one of these errors:"] if problems else []
            raise ActionError("\n".join([*lines, *(f"  {each.place}: {each.message}" for each in problems)]))
        problems = [each for each in problems if not set(dag_ids).isdisjoint(each.unloaded)]
    counts, found = read_jobs(reader, redactor, wanted, limit=jobs)
    arrivals = Masker(reader, redactor).arrivals(read_arrivals(reader, wanted, partitions))
    return _as_json(
        arrivals=arrivals,
        jobs=[_without(vars(each.job), "problem") | {"error": each.error} for each in found],
        job_counts={state: count for state, count in counts.items() if count},
        stray_results=[] if dag_ids else read_strays(reader, redactor, jobs),
        problems=problems,
        other_import_errors=0 if dag_ids else stored.other_files,
        patch_problems=patches.problems(),
    )


def why(reader: Reader, dag_id: str) -> dict[str, Any]:
    if not (found := read_arrivals(reader, [dag_id], 62)):
        raise _no_such_dag(reader, dag_id)
    return _as_json(**vars(Masker(reader, report_redactor()).arrivals(found)[0]))


def act(
    reader: Reader,
    action: Action,
    dag_id: str,
    first: str,
    last: str | None = None,
    conf: str | dict[str, Any] | None = None,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Skip or replay. `summary` says the rest in words. A DAG that the reader may not see is only counted."""
    if not reader.with_runs(arrival_ids([dag_id])):
        raise _no_such_dag(reader, dag_id)
    if not reader.edits_runs(dag_id):
        raise Forbidden(f"To {action} a partition, you must be allowed to edit the runs of {dag_id}.")
    try:
        moments = parse_partition_date(first), parse_partition_date(last or first)
    except ValueError as error:
        raise ActionError(str(error)) from None
    result = request(action, dag_id, *moments, dry_run=dry_run, conf=_read_conf(conf), user=reader.name)
    visible = reader.with_runs(result.downstream)
    downstream = {name: keys for name, keys in result.downstream.items() if name in visible}
    hidden = len(result.downstream) - len(downstream)
    return _as_json(
        dag_id=dag_id,
        action=action,
        dry_run=dry_run,
        partitions=result.partitions,
        held_by=result.held_by,
        downstream=[{"dag_id": name, "partitions": keys} for name, keys in downstream.items()],
        hidden_dags=hidden,
        summary=_summary(action, dry_run, result, downstream, hidden),
    )


def _summary(
    action: Action, dry_run: bool, result: ActionResult, downstream: dict[str, list[str]], hidden: int
) -> list[str]:
    if not result.partitions:
        return [_NOTHING[action]]
    lines = [f"{'Would' if dry_run else 'Will'} {action} {_named(result.partitions)}."]
    lines += [_DOWNSTREAM[action]] if result.downstream else []
    lines += [f"  {dag_id}: {_named(keys)}" for dag_id, keys in downstream.items()]
    lines += [f"  {hidden} DAG{'s' if hidden > 1 else ''} that you may not read"] if hidden else []
    return lines + ([f"Nothing runs while {result.held_by}."] if result.held_by else [])


def _named(keys: list[str]) -> str:
    return ", ".join(keys) if len(keys) <= _KEYS_NAMED else f"{len(keys):,} partitions, from {keys[0]} to {keys[-1]}"


def _read_conf(conf: str | dict[str, Any] | None) -> dict[str, Any] | None:
    if not isinstance(conf, str):
        return conf
    try:
        read = json.loads(conf.strip().removeprefix("\ufeff") or "{}")
    except (ValueError, RecursionError) as error:
        raise ActionError(f"The conf is not JSON: {error}") from None
    if not isinstance(read, dict):
        raise ActionError('The conf must be a JSON object, such as {"full_refresh": true}.')
    return read


def _no_such_dag(reader: Reader, dag_id: str) -> ActionError:
    """The same for a DAG that is hidden from the reader."""
    return ActionError(f"Airflow has no arrival DAG {dag_id!r}.{suggest(dag_id, reader.with_runs(arrival_ids(None)))}")


def _without(fields: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key != name}


def _as_json(**fields: Any) -> dict[str, Any]:
    # `asdict` would copy each date, which takes longer than all the rest.
    text = json.dumps(fields, default=lambda value: value.isoformat() if isinstance(value, datetime) else vars(value))
    plain: dict[str, Any] = json.loads(text)
    return plain
