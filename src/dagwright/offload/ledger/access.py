"""Opens the ledger: for a change, or to see what is new for the jobs that a triggerer waits for. All calls block."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial

from dagwright.compat.ledger_tables import Tables, ledger_tables
from dagwright.offload.ledger import records as rows
from dagwright.offload.ledger.cleanup import Cleanup
from dagwright.offload.ledger.details import details_of
from dagwright.offload.ledger.records import ASSET_NAME, Head, JobRecord, State
from dagwright.offload.ledger.transaction import Transaction, load_job, unfinished
from dagwright.offload.ledger.upgrade import MAILBOX_HEAD, upgrade
from dagwright.offload.protocol import Update
from dagwright.offload.queues import Refused
from dagwright.offload.trigger_messages import JobOutcome, decode_message
from dagwright.secrets.encryption import decrypt


@dataclass
class News:
    """What a job's trigger has to log or do. A job that `is_gone` needs it no more, and `is_lost` if it was wiped.

    `updates` are by their rows' keys, in order. Those in `overtaking` have come before an earlier one.
    """

    updates: dict[str, Update] = field(default_factory=dict)
    overtaking: dict[str, Update] = field(default_factory=dict)
    is_complete: bool = True
    is_gone: bool = False
    is_lost: bool = False
    is_pushed: bool = False
    state: State | None = None
    problem: str | None = None
    result: str | Refused | None = None


@dataclass(frozen=True)
class Survey:
    """`at` is on the monotonic clock. `ended` are the live jobs whose tasks have moved on."""

    at: float
    live: set[str]
    ended: set[str]
    news: dict[str, News]


class Ledger:
    def __init__(self, tables: Callable[..., AbstractContextManager[Tables]] | None = None) -> None:
        self._tables = tables or partial(ledger_tables, ASSET_NAME)
        self._cleanup = Cleanup()

    @contextmanager
    def changing(self, *, pushes: bool = True) -> Iterator[Transaction]:
        """Raises `FormatError` if a later release has written the ledger."""
        with self._tables() as tables:
            yield _begin(tables, pushes)

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        with self._tables(commit=False) as tables:
            heads = tables.read([rows.HEAD, MAILBOX_HEAD])
            Head.load_if_any(heads.get(rows.HEAD))
            # Only a triggerer upgrades for good, since one of the earlier release may still be using the mailbox.
            if rows.HEAD not in heads and MAILBOX_HEAD in heads:
                _begin(tables, pushes=False)
            yield tables

    def clean_up(self, history_seconds: float) -> None:
        has_more = True
        while has_more:
            with self.changing() as ledger:
                has_more = self._cleanup.run(ledger.tables, history_seconds)

    def records(self, keys: Collection[str]) -> list[JobRecord]:
        with self._tables() as tables:
            return [job for row in tables.read(rows.JOB + key for key in keys).values() if (job := load_job(row))]

    @staticmethod
    def own_queue_url(record: JobRecord) -> str:
        """With its password, if the job's task named the queue."""
        return details_of(record).queue_url or record.queue_url

    @staticmethod
    def explain(error: Exception) -> str:
        """The first line of the cause. SQLAlchemy's own text, and the driver's details, quote users' data."""
        return repr(getattr(error, "orig", None) or error).partition("\\n")[0].partition("\n")[0][:300]

    def survey(self, awaited: Collection[str], *, checks_tasks: bool) -> Survey:
        """While nothing happens, this is one query for any number of jobs, and one more if it `checks_tasks`."""
        at = time.monotonic()
        with self._tables() as tables:
            listed = set(tables.keys(rows.LIVE))
            live = {key.removeprefix(rows.JOB) for key in listed if key.startswith(rows.JOB)}
            updated = {key.split("/")[2] for key in listed if key.startswith(rows.UPDATE)}
            ending = {key for key in awaited if key not in live or rows.RESULT + key in listed}
            keys = ending | updated.intersection(awaited)
            tables.read((rows.JOB if key in live else rows.DONE) + key for key in keys)
            # Listed again, so that every update that those records count is there.
            updates = _updates(tables, keys) if keys else {}
            wanted = unfinished(tables, ending | live if checks_tasks else ending)
            news = {key: News(updates.get(key, {})) for key in keys}
            for key, each in news.items():
                if key in live:
                    _of_live_job(each, tables, key, may_end=key in ending and key in wanted)
                else:
                    done = tables.get(rows.DONE + key) or {}
                    each.is_gone, each.is_lost = True, key in wanted and not done
                    each.state, each.problem = done.get("state"), done.get("problem")
                    each.is_pushed = done.get("is_pushed", False)
        return Survey(at, live, live - wanted if checks_tasks else set(), news)


def _begin(tables: Tables, pushes: bool) -> Transaction:
    tables.lock(rows.HEAD, Head().dump())
    heads = tables.read([rows.HEAD, MAILBOX_HEAD])
    Head.load(heads[rows.HEAD])
    ledger = Transaction(tables, pushes=pushes)
    if MAILBOX_HEAD in heads:
        upgrade(ledger)
    return ledger


def _updates(tables: Tables, job_keys: set[str]) -> dict[str, dict[str, Update]]:
    stored = tables.read(row for row in tables.keys(rows.UPDATE) if row.split("/")[2] in job_keys)
    found: dict[str, dict[str, Update]] = {}
    for row in sorted(stored, key=lambda row: [*map(int, row.split("/")[3:])]):
        if text := decrypt(stored[row]):
            found.setdefault(row.split("/")[2], {})[row] = Update.model_validate_json(text)
    return found


def _of_live_job(news: News, tables: Tables, key: str, *, may_end: bool) -> None:
    if (record := load_job(tables.get(rows.JOB + key))) is None:
        news.updates = {}
        return
    for row, update in list(news.updates.items()):
        if (update.delivery, update.sequence) >= (record.delivery or 0, record.next_sequence) and record.ahead:
            news.overtaking[row] = news.updates.pop(row)
    news.is_complete, news.state = not record.ahead, record.state
    news.is_gone = news.is_pushed = record.is_pushed
    if may_end and not record.is_pushed and (stored := tables.get(rows.RESULT + key)):
        try:
            news.result = decode_message(JobOutcome, stored).text
        except Refused as refusal:
            news.result = refusal
