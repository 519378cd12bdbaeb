"""The ledger on Airflow's own tables."""

import asyncio
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timezone
from types import SimpleNamespace
from unittest import mock

import pytest
from airflow.jobs.scheduler_job_runner import SchedulerJobRunner
from airflow.models.taskinstance import TaskInstance
from cryptography.fernet import Fernet
from sqlalchemy import event, select

from dagwright.common.records import FormatError
from dagwright.compat.ledger_tables import Tables
from dagwright.compat.version import AIRFLOW
from dagwright.offload import history
from dagwright.offload.ledger import cleanup
from dagwright.offload.ledger.access import Ledger
from dagwright.offload.protocol import Update, read_result
from dagwright.offload.trigger import OffloadTrigger
from dagwright.offload.trigger_messages import JobOutcome, decode_message
from dagwright.secrets.encryption import decrypt
from tests.offload.database import FAST, ON_WORKER, QUEUE, Database
from tests.offload.noise import noise
from tests.support.mariadb import MariaDB


@pytest.fixture(autouse=True)
def fernet_key(monkeypatch):
    fernet = Fernet(Fernet.generate_key())
    monkeypatch.setattr("dagwright.secrets.encryption._fernet", lambda: fernet)


@pytest.fixture(params=[pytest.param("sqlite", marks=pytest.mark.newest), "postgres", "mariadb"])
def any_database(request, monkeypatch):
    if request.param == "sqlite":
        yield request.getfixturevalue("database")
    elif request.param == "postgres":
        with Database(request.getfixturevalue("postgres").create_database(), monkeypatch) as database:
            yield database
    else:
        with MariaDB() as server, Database(server.url, monkeypatch) as database:
            yield database


def ergo_result(message_id, data=None, status=200):
    return json.dumps({"jobId": message_id, "data": data, "metadata": {"status": status}})


def resumed_with(database, job):
    payload = database.task(job).next_kwargs["event"]
    return decode_message(JobOutcome, database.rows().get(payload, payload))


def end(database, job, state="failed"):
    database.change_task(job, state=state)
    with database.ledger.changing() as ledger:
        ledger.stop_jobs([job.key])
        ledger.close_jobs([(job.key, None, False)])


def news(database, job):
    return database.ledger.survey([job.key], checks_tasks=False).news.get(job.key)


def test_racing_triggerers_end_each_task_once(any_database):
    """Each result comes twice, in any order with the record of its sending, and is known only by its message id."""
    database, chance = any_database, random.Random(3)
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda _: Ledger().clean_up(3600), range(3)))
    jobs = [database.start_job(route=ON_WORKER if number % 5 == 0 else FAST) for number in range(30)]

    def note_sent(job):
        with database.ledger.changing() as ledger:
            ledger.note_sent([(job.key, f"m-{job.key}")])

    steps = [(note_sent, job) for job in jobs]
    steps += [(database.receive, ergo_result(f"m-{job.key}", [job.key, copy])) for job in jobs for copy in (1, 2)]
    chance.shuffle(steps)
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda step: step[0](step[1]), steps))

    for number, job in enumerate(jobs):
        if number % 5:
            ((key, copy),) = database.xcoms(job)
            assert (database.task(job).state, database.task(job).trigger_id) == ("success", None)
        else:
            key, copy = read_result(resumed_with(database, job).text).data
            assert (database.task(job).state, database.xcoms(job)) == ("scheduled", [])
        (shown,) = history.find_jobs(None, task=job.owner[2:5]).jobs
        assert (key, json.loads(shown.result)) == (job.key, [key, copy])
    assert history.find_jobs(None, words=["SCORE", "task1"], limit=3).counts["succeeded"] == 11
    assert history.list_stray_results() == []

    for job in jobs[::5]:
        end(database, job, "success")
    database.ledger.clean_up(3600)
    assert database.kinds() == {"ledger", "past", "done", "tally"}
    database.ledger.clean_up(-1)
    assert database.kinds() == {"ledger"}


def test_a_task_that_another_has_locked_is_left_to_its_trigger(postgres, monkeypatch):
    with Database(postgres.create_database(), monkeypatch) as database:
        job = database.start_job("m")
        with database.session() as scheduler:
            scheduler.execute(select(TaskInstance.id).with_for_update())
            database.answer(job, "kept")
        assert (database.task(job).state, read_result(news(database, job).result).data) == ("deferred", "kept")

        # A process that freezes in mid-transaction loses it, and holds up no other for long.
        monkeypatch.setattr("dagwright.compat.ledger_tables._IDLE_SECONDS", 1)
        other, frozen = database.start_job(), database.ledger.changing()
        frozen.__enter__().stop_jobs([other.key])
        database.answer(other, "through")
        with pytest.raises(Exception, match=r"idle-in-transaction|closed the connection"):
            frozen.__exit__(None, None, None)
        assert database.xcoms(other) == ["through"]

        # A long upgrade is no frozen process, or it would never end.
        with database.ledger.changing() as ledger:
            ledger.tables.put("head", {"format": 1})
        monkeypatch.setattr("dagwright.offload.ledger.upgrade._jobs", lambda _: time.sleep(1.2) or [])
        database.ledger.clean_up(3600)
        assert "head" not in database.rows()


def test_a_crash_before_the_commit_leaves_no_part_of_a_result(database):
    job = database.start_job("m")

    with mock.patch.object(Tables, "flush", side_effect=SystemExit), pytest.raises(SystemExit):
        database.answer(job, 1)
    assert (database.task(job).state, database.xcoms(job), database.record(job).state) == ("deferred", [], "waiting")
    database.answer(job, 1)
    assert (database.task(job).state, database.xcoms(job)) == ("success", [1])


@pytest.mark.parametrize("change", [{"state": "failed"}, {"try_number": 2}, {"state": None}])
def test_a_result_does_not_reach_a_task_that_has_moved_on(database, change):
    job = database.start_job("m")
    database.change_task(job, **change)
    before = database.task(job)
    database.answer(job, "late")
    assert (database.task(job), database.xcoms(job), news(database, job).result) == (before, [], None)


def test_a_job_that_its_worker_refuses_after_the_deadline_has_timed_out(database):
    late, early = database.start_job("m1", deadline=time.time()), database.start_job("m2")
    for job in (late, early):
        database.answer(job, status=503)
    assert [database.task(job).state for job in (late, early)] == ["deferred", "scheduled"]
    with database.ledger.changing() as ledger:
        ledger.stop_jobs([late.key])
    assert [database.record(job).state for job in (late, early)] == ["timed out", "failed"]


@pytest.mark.parametrize("is_closed", [False, True])
def test_an_abandoned_job_stays_so_when_it_is_answered(database, is_closed):
    job = database.start_job("m")
    database.change_task(job, state="failed")
    with database.ledger.changing() as ledger:
        ledger.stop_jobs([job.key])
        ledger.close_jobs([(job.key, None, False)] * is_closed)
    database.receive(ergo_result("m", status=500))
    assert database.answer(job, status=503) == job.key
    assert [(each.state, each.status) for each in history.list_jobs(None)] == [("abandoned", None)]
    assert history.list_stray_results() == []


@pytest.mark.parametrize(
    ("data", "fields"), [("\0", {}), (None, {"stored": True}), (None, {"status": 500, "message": "no"})]
)
def test_what_is_no_plain_success_goes_to_a_worker(database, data, fields):
    job = database.start_job("m")
    database.answer(job, data, **fields)
    assert (database.task(job).state, database.xcoms(job)) == ("scheduled", [])
    assert (read_result(resumed_with(database, job).text).data, news(database, job).is_gone) == (data, True)


def test_a_large_result_is_stored_once_and_serves_a_try_that_begins_again(database):
    fast, slow = database.start_job("m1"), database.start_job("m2", ON_WORKER)
    for job in (fast, slow) * 3:
        database.answer(job, noise(100_000))
    assert [key for key, value in database.rows().items() if len(str(value)) > 10_000] == [f"live/result/{slow.key}"]
    assert database.xcoms(fast) == [read_result(resumed_with(database, slow).text).data] == [noise(100_000)]

    database.change_task(slow, state="up_for_reschedule")
    database.ledger.clean_up(0)
    database.change_task(slow, state="deferred")
    with database.ledger.changing() as ledger:
        assert ledger.open_jobs([(slow, QUEUE, ON_WORKER)])[0].state == "succeeded"
    assert read_result(news(database, slow).result).data == noise(100_000)


def test_a_custom_xcom_backend_gets_a_success_through_the_trigger(database, monkeypatch):
    monkeypatch.setattr("dagwright.offload.ledger.transaction.HAS_XCOM_BACKEND", True)
    job = database.start_job("m")
    database.answer(job, 7)
    assert (database.task(job).state, database.xcoms(job)) == ("deferred", [])
    assert read_result(news(database, job).result).data == 7

    unanswered, retried = database.start_job("m2"), database.start_job("m3")
    database.answer(retried, 8)
    database.change_task(retried, try_number=2)
    with database.ledger.changing() as ledger:
        assert ledger.end_tasks([job.key, unanswered.key, retried.key]) == [True, False, False]
    assert [database.task(each).state for each in (job, unanswered, retried)] == ["success", "deferred", "deferred"]
    assert (database.xcoms(job), news(database, job).is_pushed) == ([], True)


@pytest.mark.skipif(AIRFLOW >= (3, 4), reason="An XCom belongs to its try")
def test_a_new_try_deletes_the_earlier_result_but_a_new_trigger_does_not(database):
    first = database.start_job("m")
    database.answer(first, "old")
    database.change_task(first, state="deferred", try_number=2)
    second = replace(first, owner=first.owner._replace(try_number=2))
    for expected in ([], ["new"]):
        with database.ledger.changing() as ledger:
            ledger.open_jobs([(second, QUEUE, FAST)])
        assert database.xcoms(second) == expected
        database.answer(second, "new")


def test_a_trigger_that_starts_again_deletes_no_result_of_its_own_try(database, monkeypatch):
    job, trigger, deleting = database.defer(try_number=2), OffloadTrigger(""), mock.AsyncMock()
    monkeypatch.setattr("dagwright.offload.trigger.HAS_XCOM_BACKEND", True)
    monkeypatch.setattr("dagwright.offload.trigger.trigger_services", lambda: mock.Mock(xcoms=deleting))
    monkeypatch.setattr(
        "dagwright.offload.trigger.AssetState.aget", mock.AsyncMock(side_effect=lambda key: database.rows().get(key))
    )
    monkeypatch.setattr(
        OffloadTrigger, "task_instance", SimpleNamespace(id=job.owner.instance_id, try_number=2), raising=False
    )

    def deletes():
        deleting.reset_mock()
        asyncio.run(trigger._planned_job({}))
        return deleting.delete_result.called

    assert deletes()
    with database.ledger.changing() as ledger:
        ledger.open_jobs([(job, QUEUE, FAST)])
    assert not deletes()
    database.answer(job, "new")
    assert not deletes()


def test_a_cleared_task_does_not_keep_the_end_of_its_earlier_try(database):
    job = database.defer(try_number=2)
    database.change_task(job, start_date=datetime.now(timezone.utc), end_date=datetime(2020, 1, 1, tzinfo=timezone.utc))
    with database.ledger.changing() as ledger:
        ledger.open_jobs([(job, QUEUE, FAST)])
    # It may be the trigger that ends the task.
    assert database.task(job).end_date is None
    database.answer(job, 1)
    assert (database.task(job).state, database.task(job).duration >= 0) == ("success", True)


def test_a_result_resumes_no_other_task_if_its_own_has_no_trigger(database):
    jobs = [database.start_job(name, ON_WORKER) for name in "ab"]
    for job in jobs:
        database.change_task(job, trigger_id=None)
    database.answer(jobs[0], 1)
    assert [database.task(job).state for job in jobs] == ["scheduled", "deferred"]


@pytest.mark.parametrize("seed", range(6))
def test_updates_are_logged_in_order_and_the_task_ends_after_them(database, seed):
    job, chance, logged = database.start_job("m"), random.Random(seed), []
    order = [*range(6), *chance.sample(range(6), 3)]
    chance.shuffle(order)
    for position, number in enumerate(order, 1):
        update = Update(delivery=1, sequence=number, lines=[str(number)], progress=number / 5)
        database.answer(job, status=200 if number == 5 else 0, update=update)
        found = news(database, job)
        logged += [line for each in found.updates.values() for line in each.lines] if found else []
        with database.ledger.changing() as ledger:
            ledger.forget_updates([list(found.updates)] if found else [])
        has_ended = bool(found and (found.is_gone or (found.result and found.is_complete)))
        assert has_ended == (len(set(order[:position])) == 6)
    assert (logged, history.list_jobs(None)[0].progress) == (list("012345"), 1)


@pytest.mark.parametrize(("answering", "expected"), [(1, [0, 1, 2, 3]), (2, [0, 1, "result"])])
def test_a_running_task_gets_the_events_of_one_delivery(database, answering, expected):
    job = database.start_job(route=None, stream_id="s")
    for delivery, sequence in [(1, 1), (2, 0), (1, 0), (1, 1), (2, 1), (2, 2)]:
        database.answer(job, status=0, update=Update(delivery=delivery, sequence=sequence, events=[sequence]))
    database.answer(job, update=Update(delivery=answering, sequence=3, events=[3]))
    database.answer(job, status=0, update=Update(delivery=1, sequence=2, events=[2]))
    stored = [read_result(decrypt(value)).update for key, value in sorted(database.rows().items()) if "event/" in key]
    assert [each.events[0] if each.delivery == 1 else "result" for each in stored] == expected
    end(database, job)
    database.ledger.clean_up(3600)
    assert "event" not in database.kinds()


def test_what_is_shown_is_masked_cut_and_encrypted(database):
    job = database.start_job("m", ON_WORKER, secrets=["hunter22"])
    lines = [f"line {number} hunter22" for number in range(1000)]
    database.answer(job, status=0, update=Update(delivery=1, sequence=0, lines=lines, progress=0.5, note="a hunter22"))
    (shown,) = history.list_jobs(["dag"])
    assert (shown.state, shown.progress, shown.progress_message) == ("running", 0.5, "a ***")
    assert (shown.output[:7], shown.output[-13:], len(shown.output) < 3100) == ("…\nline ", "\nline 999 ***", True)

    database.answer(job, status=500, message="no hunter22", traceback="frame\n" * 5000 + "innermost hunter22")
    assert not [word for word in ("hunter22", "line 9", "innermost") if word in json.dumps(database.rows())]
    end(database, job)
    (shown,) = history.list_jobs(["dag"])
    assert (shown.state, shown.error, shown.traceback[-19:]) == ("failed", "no ***", "frame\ninnermost ***")
    assert "hunter22" not in decrypt(database.record(job).details)


def test_an_error_that_every_waiting_task_logs_quotes_no_data():
    with pytest.raises(ValueError, match="private") as caught:
        Update.model_validate({"delivery": "private"})
    assert "private" not in Ledger.explain(caught.value) + Ledger.explain(OSError("no\nDETAIL: private"))


def test_an_early_result_is_kept_only_while_it_may_be_claimed(database):
    early = database.start_job()
    database.receive(ergo_result("early", 1))
    database.receive(ergo_result("stranger"))
    database.receive("<junk>")
    database.ledger.clean_up(3600)
    database.start_job()
    with database.ledger.changing() as ledger:
        ledger.note_sent([(early.key, "early")])
    database.ledger.clean_up(3600)
    assert (database.xcoms(early), "early" in database.kinds()) == ([1], False)
    assert [each.body[:19] for each in history.list_stray_results()] == ["<junk>", '{"jobId":"stranger"']


def test_a_page_reads_only_its_own_jobs_however_long_the_history(database, monkeypatch):
    def fill(count):
        for number in range(count):
            job = database.start_job(dag_id="ab"[number % 2])
            database.answer(job, number, status=500 if number % 4 == 0 else 200)
            if number % 4 == 0:
                end(database, job)

    def cost():
        statements, decrypted = [], []
        listen = lambda *arguments: statements.append(arguments[2])  # noqa: E731
        event.listen(database.engine, "before_cursor_execute", listen)
        with monkeypatch.context() as patched:
            patched.setattr(
                "dagwright.offload.ledger.details.decrypt", lambda text: decrypted.append(1) or decrypt(text)
            )
            history.find_jobs(None, limit=3)
        event.remove(database.engine, "before_cursor_execute", listen)
        return len(statements), len(decrypted), [each for each in statements if "count(" in each]

    waiting = database.start_job("m", dag_id="c")
    fill(8)
    small = cost()
    fill(24)
    assert cost() == small == (small[0], 3, [])

    found = history.find_jobs(None, limit=3)
    assert ({s: n for s, n in found.counts.items() if n}, history.dags_with_jobs()) == (
        {"waiting": 1, "succeeded": 24, "failed": 8},
        set("abc"),
    )
    assert [(job.key == waiting.key, job.result) for job in found.jobs] == [(True, None), (False, "23"), (False, "22")]
    assert [job.result for job in history.find_jobs(["a"], state="succeeded", start=1, limit=2).jobs] == ["18", "14"]
    for words in (["failed"], ["%"], ["\0"], ["score", "nothing"]):
        assert not any(history.find_jobs(None, words=words).counts.values())

    monkeypatch.setattr(cleanup, "MAX_PAST_JOBS", 5)
    database.ledger.clean_up(3600)
    assert [job.result for job in history.list_jobs(["a", "b"])] == ["23", "22", "21", None, "19"]
    assert sum(history.find_jobs(["a", "b"]).counts.values()) == 5


@pytest.mark.newest
def test_the_scheduler_keeps_the_ledger_though_no_dag_names_its_asset(database):
    job = database.start_job("m")
    with database.session() as session:
        SchedulerJobRunner._update_asset_orphanage(SchedulerJobRunner, session=session)
    database.receive(ergo_result("m", "kept"))
    assert database.xcoms(job) == ["kept"]


def test_a_later_format_is_refused_and_a_damaged_row_harms_no_other(database):
    damaged, sound = database.start_job("m1"), database.start_job("m2")
    change = "update asset_state_store set value = :value where key = :key"
    database.sql(change, key=f"live/job/{damaged.key}", value='{"format": 2}')
    database.receive(ergo_result("m1"))
    database.receive(ergo_result("m2"))
    assert [job.key for job in history.list_jobs(None)] == [sound.key]
    database.sql(change, key="ledger", value='{"format": 3}')
    for use in (lambda: history.list_jobs(None), lambda: database.receive("{}")):
        with pytest.raises(FormatError):
            use()


def test_the_mailbox_is_shown_before_a_triggerer_upgrades_it_and_its_jobs_end_after(database):
    jobs = {name: database.defer() for name in ("queued", "stored", "unrecorded", "ended", "abandoned", "refused")}
    for name in ("ended", "abandoned", "refused"):
        database.change_task(jobs[name], state="failed")

    def sent(name, **facts):
        shared = {"name": name, "queue_url": QUEUE, "request": "{}", "deadline": time.time() + 60}
        return {"kind": "job", "at": 1.0, "owner": jobs[name].owner, **shared, **facts}

    def came(name, body, *answers, **facts):
        return {"kind": "result", "at": 2.0, "id": f"r-{name}", "answers": answers, "body": body, **facts}

    long = ergo_result("stored", "x" * 2000)
    entries = [
        *(sent(name, message_id=name) for name in ("queued", "stored", "ended", "abandoned")),
        sent("refused", problem="No such queue.", refused=True),
        None,
        came("stored", long[:1000], "stored", status=200, whole=False),
        came("ended", ergo_result("ended", "y" * 2000)[:1000], "ended", status=200, whole=False),
        came("unrecorded", ergo_result("lost", 3), "lost", jobs["unrecorded"].key, status=200),
        came("junk", "<junk>", problem="It is not JSON."),
    ]
    mailbox = {"head": {"format": 1, "epoch": "e"}, "claim/0": "c", "taken/0": 1.0, "body/r-stored stored": long}
    mailbox["page/0"] = {"format": 1, "full": False, "entries": entries}
    with database.ledger.changing() as ledger:
        for key, value in (mailbox | {"ledger": None}).items():
            ledger.tables.put(key, value)

    shown = {job.name: (job.state, (job.result or "")[:3]) for job in history.list_jobs(None)}
    assert shown == {
        "queued": ("waiting", ""),
        "stored": ("succeeded", '"xx'),
        "ended": ("succeeded", '"yy'),
        "abandoned": ("abandoned", ""),
        "refused": ("refused", ""),
    }
    assert database.rows().keys() == mailbox.keys()

    Ledger().clean_up(10**10)
    assert database.rows().keys().isdisjoint(mailbox)
    with database.ledger.changing() as ledger:
        opened = ledger.open_jobs([(jobs[name], QUEUE, FAST) for name in ("queued", "stored", "unrecorded")])
    assert [record.state for record in opened] == ["waiting", "succeeded", "waiting"]
    database.receive(ergo_result("queued", 1))
    assert (database.xcoms(jobs["queued"]), database.xcoms(jobs["unrecorded"])) == ([1], [3])
    assert read_result(news(database, jobs["stored"]).result).data == "x" * 2000
    assert [each.body for each in history.list_stray_results()] == ["<junk>"]
