"""What the tests put around the code under test."""

import asyncio
import collections
import json
import time
import uuid


class QueueMaker:
    def __init__(self, client):
        self.client = client

    def create(self, suffix="", **attributes):
        if suffix == ".fifo":
            attributes["FifoQueue"] = "true"
        return self.client.create_queue(QueueName=uuid.uuid4().hex + suffix, Attributes=attributes)["QueueUrl"]

    def count(self, url):
        """Messages not yet deleted."""
        names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        attributes = self.client.get_queue_attributes(QueueUrl=url, AttributeNames=names)["Attributes"]
        return sum(int(attributes[name]) for name in names)


class MemoryStore:
    """The asset state store. With `chance`, calls interleave at random and fail before or after acting."""

    def __init__(self, chance=None, failure_rate=0.0, clock=time.time):
        self.values = {}
        self.stamps = {}
        self.clock = clock
        self.calls = collections.Counter()
        self.down = False
        self.failure_rate = failure_rate
        self._chance = chance

    async def aget(self, key):
        return await self._call("get", lambda: json.loads(self.values.get(key, "null")))

    async def aset(self, key, value):
        text = json.dumps(value)
        await self._call("set", lambda: (self.values.update({key: text}), self.stamps.update({key: self.clock()})))

    async def _call(self, name, act):
        self.calls[name] += 1
        await self._travel()
        result = act()
        await self._travel()
        return result

    async def _travel(self):
        for _ in range(self._chance.randrange(4) if self._chance else 1):
            await asyncio.sleep(0)
        if self.down or (self._chance and self._chance.random() < self.failure_rate):
            raise ConnectionError("the store is down")


class MemoryRows:
    """The sweep's access to a `MemoryStore`. It reads what was there when it was made, so writers can overtake it."""

    def __init__(self, store):
        self._store, self._values = store, dict(store.values)
        self._stamps = {key: store.stamps[key] for key in store.values}

    def stamps(self):
        return self._stamps

    def read(self, keys):
        return {key: json.loads(self._values[key]) for key in keys if key in self._values}

    def replace(self, key, value, stamp):
        if self._store.values.get(key) != self._values[key]:
            return False
        self._store.values[key], self._store.stamps[key] = json.dumps(value), stamp
        self.delete([key] if value is None else [])
        return True

    def delete(self, keys):
        for key in keys:
            self._store.values.pop(key, None)


async def until(probe):
    """The timeout only ends a hang."""

    async def look():
        while not (found := probe()):
            await asyncio.sleep(0.01)
        return found

    return await asyncio.wait_for(look(), 60)
