"""Triggers that share a triggerer, on a store in memory."""

import asyncio
import json
import time
from types import SimpleNamespace

from dagwright.arrivals import trigger
from dagwright.arrivals.rules import Rules
from dagwright.arrivals.stored import UNPAUSED_KEY, state_asset, versioned


def test_one_task_asks_after_all_paused_dags_and_tells_the_unpaused(monkeypatch):
    stored = {}

    def store(name):
        return SimpleNamespace(get=lambda key: stored.get((name, key)), aget=lambda _: asyncio.sleep(0))

    monkeypatch.setattr(trigger, "AssetState", store)
    monkeypatch.setattr(trigger, "has_task_group", lambda *_: True)
    monkeypatch.setattr(trigger, "_BETWEEN_CHECKS", (0.01, 0.01))
    monkeypatch.setattr(trigger, "_BETWEEN_PAUSE_CHECKS", (0.01, 3600))

    async def event_of(target, paused_for):
        orders = dict.fromkeys(("run_id", "rest", "memory", "false_edit")) | {
            "target": target,
            "rules": Rules("0 0 * * *", "UTC", 0).to_json(),
            "paused_since": time.time() - paused_for,
            "active": [],
            "trouble": [False, False],
            "carried": {"edition": ""},
        }
        return (await anext(trigger.ArrivalTrigger(json.dumps(versioned(orders))).run())).payload

    async def scenario():
        resting = {target: asyncio.ensure_future(event_of(target, 86400)) for target in ("b", "c")}
        assert (await event_of("a", 0))["also_paused"] == ["b", "c"]
        stored[state_asset("c"), UNPAUSED_KEY] = True
        assert "also_paused" not in await resting["c"]
        assert not resting["b"].done()

    asyncio.run(scenario())
    assert not trigger._Vigil._paused
