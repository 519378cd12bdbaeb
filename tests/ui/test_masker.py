"""What a reader is told of the DAGs that theirs comes after."""

from datetime import datetime, timezone
from types import SimpleNamespace

import pytest

from dagwright.arrivals.pipeline import cycle_problem
from dagwright.arrivals.related import Related, Surroundings
from dagwright.arrivals.sources.dags import _NEVER_SCHEDULED, _REASONS
from dagwright.arrivals.spans import Spans
from dagwright.arrivals.status import ArrivalStatus, PartitionStatus
from dagwright.secrets.redaction import Redactor
from dagwright.ui import app, arrivals
from dagwright.ui.view import View

DAY, KEY = datetime(2026, 3, 1, tzinfo=timezone.utc), "2026-03-01"
HIDDEN = "it waits for a DAG that you may not read"
READER = SimpleNamespace(
    dag_ids={"report", "orders"}, with_runs={"report", "orders"}.intersection, edits_runs=lambda _: False
)


@pytest.fixture(autouse=True)
def known_dags(monkeypatch):
    monkeypatch.setattr(arrivals, "known_dags", lambda: {"report", "orders", "layoffs", "bonuses"})


def waiting(reason):
    return PartitionStatus(KEY, DAY, DAY.replace(day=2), "waiting", reason)


def report(reason):
    schedule = "0 0 * * *", "UTC", (), None, ("orders", "layoffs", "odrers")
    summary = [f"Waiting for {KEY} since {KEY} 00:00+00:00: {reason}"]
    return ArrivalStatus(
        "report", "report__arrivals", *schedule, False, DAY, summary, [], {}, [], [], [waiting(reason)]
    )


@pytest.mark.parametrize(
    ("reason", "shown"),
    [
        *((each.format(dag_id="layoffs", key=KEY), HIDDEN) for each in (*_REASONS.values(), _NEVER_SCHEDULED)),
        ("layoffs missed X; orders is running for X", f"orders is running for X; {HIDDEN}"),
        ("it needs orders and layoffs", HIDDEN),
        (cycle_problem(["report", "orders", "bonuses", "report"]), HIDDEN),
        (cycle_problem(["report", "orders", "report"]), None),
        ("Airflow has no DAG odrers", None),
        ("nothing matches /landing/layoffs/a.csv", None),
    ],
)
def test_a_reason_tells_nothing_of_a_hidden_dag(reason, shown):
    (told,) = arrivals.Masker(READER, Redactor()).arrivals([report(reason)])
    assert arrivals.awaited(told).reason == (shown or reason)
    assert told.summary[0].endswith(f"00:00: {shown or reason}")
    assert (told.after, told.hidden_upstreams) == (("orders", "odrers"), 1)


@pytest.mark.parametrize("chosen", [KEY, None])
def test_nor_do_the_calendar_and_the_links(monkeypatch, chosen):
    status = report(f"layoffs failed for {KEY}")
    upstream = [
        Related("orders", [waiting(f"bonuses missed {KEY}")], after=("bonuses",)),
        Related("layoffs", [waiting("")]),
        Related("odrers", [], note="cannot be waited for"),
    ]
    around = Surroundings(status.partitions[0], KEY, Spans(), {}, [], upstream, [Related("bonuses", [waiting("")])])
    monkeypatch.setattr(app, "report_redactor", Redactor)
    monkeypatch.setattr(arrivals, "read_status", lambda *_, **__: [status])
    monkeypatch.setattr(arrivals, "read_surroundings", lambda *_: around)
    for module in ("arrivals", "calendar"):
        monkeypatch.setattr(f"dagwright.ui.{module}.read_partitions", lambda *_, **__: {"report": status.partitions})
    text = app.arrivals(READER, View(open="report", at=chosen)).body.decode()
    assert [each for each in ("layoffs", "bonuses") if each in text] == []
    assert [each for each in ("/dags/orders", "/dags/odrers", "1 DAG that you may not read") if each not in text] == []
