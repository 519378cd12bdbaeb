"""The real trigger on real files, with a store in memory, and the messages of the previous release."""

import asyncio
import json
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from dagwright.arrivals import trigger
from dagwright.arrivals.messages import WaitOrder, Wakeup
from dagwright.arrivals.sources.condition import FunctionAddress
from dagwright.arrivals.state import REPORT_KEY, UNPAUSED_KEY, state_asset
from tests.arrivals.world import World, march


@pytest.fixture
def stored(monkeypatch):
    stored = {}

    def store(name):
        async def aset(key, value):
            stored[name, key] = value

        return SimpleNamespace(
            get=lambda key: stored.get((name, key)),
            aget=lambda key: asyncio.sleep(0, stored.get((name, key))),
            aset=aset,
        )

    monkeypatch.setattr(trigger, "AssetState", store)
    monkeypatch.setattr(trigger, "has_task_group", lambda *_: True)
    monkeypatch.setattr(trigger, "before_resuming", lambda: asyncio.sleep(0))
    monkeypatch.setattr(trigger, "_BETWEEN_NEWS", (0.01, 0.01))
    monkeypatch.setattr(trigger, "_BETWEEN_CHECKS", 0.01)
    monkeypatch.setattr(trigger, "BETWEEN_TASK_POLLS", 3600)
    return stored


@pytest.fixture
def order(tmp_path):
    config = World(tmp_path / "landing", poll=0.01).config.dump()
    return WaitOrder("orders", "run", config, str(tmp_path / "landing"), None, Wakeup(1, "a"), 3600, 0, "ok", None, {})


async def wakeup_from(orders):
    event = await asyncio.wait_for(anext(trigger.ArrivalTrigger(json.dumps(orders)).run()), 60)
    return Wakeup.load(json.loads(json.dumps(event.payload)))


async def after_polls(monkeypatch, count):
    poll, polls = trigger.Scanner.poll, []
    monkeypatch.setattr(trigger.Scanner, "poll", lambda *args, **kwargs: polls.append(1) or poll(*args, **kwargs))
    for _ in range(6000):
        if len(polls) > count:
            return
        await asyncio.sleep(0.01)
    pytest.fail("The trigger stopped polling.")


@pytest.mark.parametrize(("health", "reports"), [("ok", True), ("error", False), ("no folder", False)])
def test_work_wakes_the_task_at_once_whatever_it_saw(stored, order, tmp_path, monkeypatch, health, reports):
    async def scenario():
        waiting = asyncio.ensure_future(wakeup_from(replace(order, health=health).dump()))
        await after_polls(monkeypatch, 2)
        assert not waiting.done()
        World(tmp_path / "landing").land(*march(1))
        return await waiting

    wakeup = asyncio.run(scenario())
    assert (wakeup.began, wakeup.edition, len(wakeup.scan.ask_first)) == (1, "a", 1)
    assert ((state_asset("orders"), REPORT_KEY) in stored) == reports


@pytest.mark.parametrize("lacks", ["the folder", "the condition's file"])
def test_a_triggerer_that_cannot_see_leaves_the_polling_to_the_task(stored, order, tmp_path, monkeypatch, lacks):
    World(tmp_path / "landing").land(*march(1))
    address = FunctionAddress(str(tmp_path / "gone.py"), "gone", "ready", [])
    blind = (
        replace(order, folder=str(tmp_path / "gone")) if lacks == "the folder" else replace(order, condition=address)
    )

    async def scenario():
        waiting = asyncio.ensure_future(wakeup_from(blind.dump()))
        await after_polls(monkeypatch, 2)
        assert not waiting.done()
        monkeypatch.setattr(trigger, "BETWEEN_TASK_POLLS", 0)
        await waiting

    asyncio.run(scenario())
    assert stored == {}


def test_a_trigger_of_format_1_hands_back_to_its_task(stored, order):
    orders = {
        "version": 1,
        "target": "orders",
        "run_id": "run",
        "rules": order.config,
        "folder": order.folder,
        "trouble": [False, False],
        "carried": {"began": 7.5, "edition": "a"},
        "memory": {"seen": [], "notes": {}},
    }
    assert asyncio.run(wakeup_from(orders)) == Wakeup(7.5, "a")
    assert stored == {}


def test_an_event_of_format_1_keeps_what_cannot_be_found_again():
    event = {"began": 7.5, "edition": "a", "also_paused": ["b"], "disagrees": True, "memory": {"seen": [[1, "", 2]]}}
    assert Wakeup.of_event(event) == Wakeup(7.5, "a", also_paused=["b"])


def test_one_task_asks_after_all_paused_dags_and_tells_the_unpaused(stored, order, monkeypatch):
    monkeypatch.setattr(trigger, "_BETWEEN_PAUSE_CHECKS", (0.01, 3600))

    def paused(dag_id, seconds):
        return wakeup_from(replace(order, dag_id=dag_id, paused_since=time.time() - seconds, first_poll_at=None).dump())

    async def scenario():
        resting = {dag_id: asyncio.ensure_future(paused(dag_id, 86400)) for dag_id in ("b", "c")}
        assert (await paused("a", 0)).also_paused == ["b", "c"]
        stored[state_asset("c"), UNPAUSED_KEY] = True
        assert (await resting["c"]).also_paused == []
        assert not resting["b"].done()

    asyncio.run(scenario())
    assert not trigger.Poller._paused
