"""A Redis stream as a `Queue`.

A received message is pending in the stream's consumer group, and can be taken again once it has been idle for
`_IDLE_MS`. To hide it for some seconds, its idle time is set that far short of this. So only Redis's clock counts.

`NAME:recent:ID` holds the id and position of the message with that deduplication id. For a request it lasts as long as
the message, so that a cancellation can find it.
"""

import json
import re
import time
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from dagwright.offload.queues import (
    CANCELLATION_SECONDS,
    DEDUPLICATION_SECONDS,
    KEY_ATTRIBUTE,
    LONGEST_HIDE_SECONDS,
    Incoming,
    Outgoing,
    Queue,
    QueueError,
    Refused,
    Unavailable,
    limits_of,
    public_url,
)

_IDLE_MS = LONGEST_HIDE_SECONDS * 1000
# Nothing wakes a receiver when a hidden message comes due, or a FIFO group becomes free.
_FIRST_BLOCK_MS, _LONGEST_BLOCK_MS = 20, 500
# Longer than any job's timeout.
_REQUEST_SECONDS = 400 * 86400
_LASTING_FAULT = re.compile(r"WRONGTYPE|NOPERM|permission|unknown command|DB index|syntax error|AUTH", re.IGNORECASE)

# Each script takes one JSON argument, as the client is slow to encode many.
_SEND = """
local ids = {}
for number, message in ipairs(cjson.decode(ARGV[1])) do
    local id, recent = message[1], KEYS[message[5]]
    local earlier = recent and redis.call('GET', recent)
    if not earlier then
        local position = redis.call(
            'XADD', KEYS[1], '*', 'id', id, 'group', message[2], 'attributes', message[3], 'body', message[4])
        if recent then redis.call('SET', recent, id .. ' ' .. position, 'EX', message[6]) end
    end
    ids[number] = earlier and string.match(earlier, '[^ ]*') or id
end
return cjson.encode(ids)
"""
# In a FIFO queue, a pending message's consumer is its group. One that must wait its turn is pending, but not hidden.
# Only a group's first batch can be hidden or taken, so the rest of its backlog is not read.
_RECEIVE = """
local stream, limit, due, idle, fifo = KEYS[1], tonumber(ARGV[1]), ARGV[2], ARGV[3], ARGV[4] == '1'
local taken, blocked = {}, {}
local function claim(consumer, position, since, deliveries)
    redis.call('XCLAIM', stream, 'dagwright', consumer, 0, position, 'IDLE', since, 'RETRYCOUNT', deliveries, 'JUSTID')
end
local function offer(entry, deliveries)
    local consumer = fifo and entry[2][4] or 'any'
    if blocked[consumer] then return claim(consumer, entry[1], due, deliveries) end
    claim(consumer, entry[1], idle, deliveries + 1)
    taken[#taken + 1] = {entry[1], deliveries + 1, entry[2][2], entry[2][4], entry[2][6], entry[2][8]}
end
local pending = redis.pcall('XPENDING', stream, 'dagwright', unpack(fifo and {} or {'IDLE', due, '-', '+', limit}))
if pending.err then
    if not string.find(pending.err, 'NOGROUP') then return pending end
    redis.call('XGROUP', 'CREATE', stream, 'dagwright', 0, 'MKSTREAM')
    pending = {}
elseif fifo then
    local groups = pending[4] or {}
    pending = {}
    for _, group in ipairs(groups) do
        for _, each in ipairs(redis.call('XPENDING', stream, 'dagwright', '-', '+', ARGV[5], group[1])) do
            if each[3] < tonumber(due) then blocked[each[2]] = true end
            local time, sequence = string.match(each[1], '(%d+)%-(%d+)')
            each.time, each.sequence = tonumber(time), tonumber(sequence)
            pending[#pending + 1] = each
        end
    end
    table.sort(pending, function(a, b) return a.time < b.time or a.time == b.time and a.sequence < b.sequence end)
end
for _, each in ipairs(pending) do
    if #taken < limit and not blocked[each[2]] then
        local entry = redis.call('XRANGE', stream, each[1], each[1])[1]
        if entry then offer(entry, each[4]) else redis.call('XACK', stream, 'dagwright', each[1]) end
    end
end
while #taken < limit do
    local new = redis.call('XREADGROUP', 'GROUP', 'dagwright', 'any', 'COUNT', limit - #taken, 'STREAMS', stream, '>')
    if not new then break end
    for _, entry in ipairs(new[1][2]) do
        if #entry[2] == 8 and entry[2][7] == 'body' then offer(entry, 0) else
            redis.call('XACK', stream, 'dagwright', entry[1])
        end
    end
end
if #taken > 0 then return cjson.encode(taken) end
local last = redis.call('XREVRANGE', stream, '+', '-', 'COUNT', 1)[1]
return cjson.encode(last and last[1] or '0')
"""
_HIDE = """
for _, receipt in ipairs(cjson.decode(ARGV[1])) do
    local position, deliveries = string.match(receipt, '(.*) (.*)')
    local each = redis.pcall('XPENDING', KEYS[1], 'dagwright', position, position, 1)[1]
    if each and each[4] == tonumber(deliveries) then
        local idle, count = ARGV[2], deliveries - ARGV[3]
        redis.call('XCLAIM', KEYS[1], 'dagwright', each[2], 0, position, 'IDLE', idle, 'RETRYCOUNT', count, 'JUSTID')
    end
end
"""
_REMOVE = """
local function remove(position, group)
    local was_pending = redis.call('XACK', KEYS[1], 'dagwright', position) == 1
    redis.call('XDEL', KEYS[1], position)
    if was_pending and group and #redis.call('XPENDING', KEYS[1], 'dagwright', '-', '+', 1, group) == 0 then
        redis.call('XGROUP', 'DELCONSUMER', KEYS[1], 'dagwright', group)
    end
end
"""
_DELETE = f"""{_REMOVE}
for _, message in ipairs(cjson.decode(ARGV[1])) do remove(string.match(message[1], '[^ ]*'), message[2]) end
for number = 2, #KEYS do redis.call('EXPIRE', KEYS[number], {DEDUPLICATION_SECONDS}) end
"""
_CANCEL = f"""{_REMOVE}
local now = redis.call('TIME')[1]
redis.call('ZREMRANGEBYSCORE', KEYS[2], 0, now - {CANCELLATION_SECONDS})
for number, key in ipairs(cjson.decode(ARGV[1])) do
    redis.call('ZADD', KEYS[2], now, key)
    local position = string.match(redis.call('GET', KEYS[number + 2]) or '', ' (.*)')
    local pending = position and redis.pcall('XPENDING', KEYS[1], 'dagwright', position, position, 1)[1]
    if position and (not pending or pending[3] >= {_IDLE_MS}) then
        remove(position, ARGV[2] == '1' and pending and pending[2])
        redis.call('EXPIRE', KEYS[number + 2], {DEDUPLICATION_SECONDS})
    end
end
redis.call('EXPIRE', KEYS[2], {CANCELLATION_SECONDS})
"""


class RedisQueue(Queue):
    """`redis://HOST:PORT/DB#NAME`. The stream is made on first use. A name that ends in `.fifo` acts as on SQS."""

    releases_uncounted = True

    def __init__(self, url: str) -> None:
        server, _, self._name = url.rpartition("#")
        self._shown = public_url(url)
        self._fifo = self._name.endswith(".fifo")
        self.limits = limits_of(url)
        # Before version 6, the library took a certificate made for any host.
        tls: dict[str, Any] = {"ssl_check_hostname": True} if url.startswith("rediss:") else {}
        try:
            # Callers retry, each within its own deadline.
            self._client = redis.Redis.from_url(
                server, socket_connect_timeout=5, socket_timeout=10, retry=Retry(NoBackoff(), 0), protocol=2, **tls
            )
            self._client.connection_pool.make_connection()
        except (ValueError, TypeError, redis.RedisError):
            # The library's message may quote a part of the password.
            raise Refused(f"{self._shown} has a port or an option that the redis library does not accept.") from None
        self._scripts = {
            text: self._client.register_script(text) for text in (_SEND, _RECEIVE, _HIDE, _DELETE, _CANCEL)
        }

    def send(self, messages: Sequence[Outgoing]) -> list[str | QueueError]:
        refusals = [self.limits.refusal(message) for message in messages]
        fit = [message for message, refusal in zip(messages, refusals, strict=True) if not refusal]
        entries, keys = [], [self._name.encode()]
        for each in fit:
            if is_unique := self._fifo or each.is_request:
                keys.append(self._recent(each.deduplication_id))
            # Not the stream's own ids: two queues would give the same ones, and results name their jobs by them.
            fields = str(uuid.uuid4()), each.group, json.dumps(dict(each.attributes)), each.body
            seconds = _REQUEST_SECONDS if each.is_request else DEDUPLICATION_SECONDS
            entries.append((*fields, len(keys) if is_unique else 0, str(seconds)))
        ids = iter(json.loads(self._run(_SEND, keys, _packed(entries))))
        return [refusal or next(ids) for refusal in refusals]

    def receive(self, limit: int, *, wait: int, hide: int) -> list[Incoming]:
        end, block = time.monotonic() + wait, _FIRST_BLOCK_MS
        arguments = limit, _IDLE_MS, _IDLE_MS - hide * 1000, int(self._fifo), self.limits.batch
        while True:
            reply = self._run(_RECEIVE, [self._name], *arguments)
            if isinstance(found := json.loads(reply.decode(errors="replace")), list):
                return [
                    Incoming(message_id, f"{position} {deliveries}", body, group, _attributes(attributes), deliveries)
                    for position, deliveries, message_id, group, attributes, body in found
                ]
            if (left := int((end - time.monotonic()) * 1000)) <= 0:
                return []
            # This only waits. A blocking XREADGROUP would take a message without saying for how long.
            with self._classified():
                self._client.xread({self._name: found}, count=1, block=min(left, block))
            block = min(2 * block, _LONGEST_BLOCK_MS)

    def delete(self, messages: Sequence[Incoming]) -> None:
        recent = [self._recent(key) for each in messages if (key := each.attributes.get(KEY_ATTRIBUTE))]
        receipts = [(each.receipt, self._fifo and each.group) for each in messages]
        self._run(_DELETE, [self._name, *recent], _packed(receipts))

    def hide(self, messages: Sequence[Incoming], seconds: int) -> None:
        self._run(_HIDE, [self._name], _packed([each.receipt for each in messages]), _IDLE_MS - seconds * 1000, 0)

    def release(self, messages: Sequence[Incoming]) -> None:
        self._run(_HIDE, [self._name], _packed([each.receipt for each in messages]), _IDLE_MS, 1)

    def cancel(self, keys: Collection[str]) -> None:
        names: list[str | bytes] = [self._name, f"{self._name}:cancelled", *map(self._recent, keys)]
        self._run(_CANCEL, names, _packed(list(keys)), int(self._fifo))

    def cancelled(self, keys: Collection[str]) -> set[str]:
        with self._classified():
            times: Any = self._client.zmscore(f"{self._name}:cancelled", list(keys)) if keys else []
        return {key for key, at in zip(keys, times, strict=True) if at is not None}

    def _recent(self, deduplication_id: str) -> bytes:
        """Another program may have written the id, and it need not be text."""
        return f"{self._name}:recent:{deduplication_id}".encode(errors="replace")

    def _run(self, script: str, keys: Sequence[str | bytes], *arguments: bytes | int) -> Any:
        with self._classified():
            return self._scripts[script](keys, arguments)

    @contextmanager
    def _classified(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            if "read only" in str(error):
                # After a failover, the host's name leads to the new primary, but open connections do not.
                self._client.connection_pool.disconnect(inuse_connections=False)
            lasting = isinstance(error, redis.AuthenticationError | redis.exceptions.NoPermissionError) or (
                _LASTING_FAULT.search(str(error)) if isinstance(error, redis.ResponseError) else "VERIFY" in str(error)
            )
            raise (Refused if lasting else Unavailable)(f"{self._shown}: {error}") from None


def _attributes(text: str) -> dict[str, str]:
    """Another program may have written them."""
    with suppress(ValueError, AttributeError, RecursionError):
        return {name: value for name, value in json.loads(text).items() if isinstance(value, str)}
    return {}


def _packed(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()
