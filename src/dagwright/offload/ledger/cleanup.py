"""Deletes from the ledger what has expired, and what a crash has left behind. Jobs are closed as their tasks end."""

import time
from collections import Counter

from dagwright.compat.ledger_tables import Tables
from dagwright.offload.ledger import records as rows
from dagwright.offload.ledger.transaction import load_job, unfinished

MAX_PAST_JOBS = 50_000
MAX_STRAYS = 1000
_ROWS_AT_ONCE = 2000
# A trigger has this long to log the last output of a job that has ended.
_GRACE_SECONDS = 30


class Cleanup:
    """Keep one for each process: it remembers what it saw before, and so compares no two machines' clocks."""

    def __init__(self) -> None:
        self._unlogged_since: dict[str, float] = {}
        self._may_answer: dict[str, set[str]] = {}

    def run(self, tables: Tables, history_seconds: float) -> bool:
        """Return whether there is more to delete."""
        live = {key.removeprefix(rows.JOB) for key in tables.keys(rows.JOB)}
        self._delete_leftovers(tables)
        self._delete_unlogged(tables, live)
        self._delete_early(tables, live)
        return _expire(tables, time.time() - history_seconds)

    def _delete_leftovers(self, tables: Tables) -> None:
        owners = {key: key.rpartition(" ")[2] for key in tables.keys(rows.BODY)}
        owners |= {key: key.removeprefix(rows.RESULT) for key in tables.keys(rows.RESULT)}
        owners |= {key: key.split("/")[1] for key in tables.keys(rows.EVENT)}
        wanted = unfinished(tables, set(owners.values()))
        tables.delete(key for key, owner in owners.items() if owner not in wanted)

    def _delete_unlogged(self, tables: Tables, live: set[str]) -> None:
        now = time.monotonic()
        unlogged = (key for key in tables.keys(rows.UPDATE) if key.split("/")[2] not in live)
        self._unlogged_since = {key: self._unlogged_since.get(key, now) for key in unlogged}
        tables.delete(key for key, since in self._unlogged_since.items() if now > since + _GRACE_SECONDS)

    def _delete_early(self, tables: Tables, live: set[str]) -> None:
        """A result can be early only for a job that was being sent when it came, or for a try that it names."""
        names = {key.removeprefix(rows.EARLY) for key in tables.keys(rows.EARLY)}
        records = map(load_job, tables.read(rows.JOB + key for key in live).values()) if names else ()
        unsent = {record.key for record in records if record and record.state == "sending"}
        self._may_answer = {name: self._may_answer.get(name, unsent) & unsent for name in names}
        tables.delete(rows.EARLY + name for name in names - unfinished(tables, names) if not self._may_answer[name])


def _expire(tables: Tables, before: float) -> bool:
    strays_before = max(before, tables.surplus_time(rows.STRAY, MAX_STRAYS))
    tables.delete(strays := tables.written_before(rows.STRAY, strays_before, _ROWS_AT_ONCE))
    tallies = tables.read(tables.keys(rows.TALLY))
    if sum(sum(tally.values()) for tally in tallies.values()) > MAX_PAST_JOBS:
        before = max(before, tables.surplus_time(rows.PAST, MAX_PAST_JOBS))
    tables.delete(done := tables.written_before(rows.DONE, before, _ROWS_AT_ONCE))
    tables.delete(past := tables.written_before(rows.PAST, before, _ROWS_AT_ONCE))
    for row, dag_id in past.items():
        key = f"{rows.TALLY}{dag_id}"
        tables.put(key, dict(Counter(tables.get(key)) - Counter([rows.past_state(row)])) or None)
    return _ROWS_AT_ONCE in map(len, (strays, done, past))
