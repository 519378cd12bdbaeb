"""A Redis stream as a `Queue`.

A received message is pending in the stream's consumer group, and can be taken again once it has been idle for
`_IDLE_MS`. To hide it for some seconds, its idle time is set that far short of this. So only Redis's clock counts.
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
# Nothing wakes a receiver when a hidden message comes due.
_LONGEST_BLOCK_MS = 500
_LASTING_FAULT = re.compile(r"WRONGTYPE|NOPERM|permission|unknown command|DB index|syntax error|AUTH", re.IGNORECASE)

# Each script takes one JSON argument, as the client is slow to encode many.
_SEND = """
local ids = {}
for number, message in ipairs(cjson.decode(ARGV[1])) do
    local id, recent = message[1], KEYS[message[5]]
    local earlier = recent and redis.call('GET', recent)
    if not earlier then
        redis.call('XADD', KEYS[1], '*', 'id', id, 'group', message[2], 'attributes', message[3], 'body', message[4])
        if recent then redis.call('SET', recent, id, 'EX', ARGV[2]) end
    end
    ids[number] = earlier or id
end
return cjson.encode(ids)
"""
# In a FIFO queue, a pending message's consumer is its group. One that must wait its turn is pending, but not hidden.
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
local pending = redis.pcall('XPENDING', stream, 'dagwright', 'IDLE', fifo and 0 or due, '-', '+', fifo and 1e9 or limit)
if pending.err then
    if not string.find(pending.err, 'NOGROUP') then return pending end
    redis.call('XGROUP', 'CREATE', stream, 'dagwright', 0, 'MKSTREAM')
    pending = {}
end
for _, each in ipairs(pending) do
    if each[3] < tonumber(due) then blocked[each[2]] = true end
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
_DELETE = """
for _, message in ipairs(cjson.decode(ARGV[1])) do
    local position, group = string.match(message[1], '[^ ]*'), message[2]
    local was_pending = redis.call('XACK', KEYS[1], 'dagwright', position) == 1
    redis.call('XDEL', KEYS[1], position)
    if was_pending and group and #redis.call('XPENDING', KEYS[1], 'dagwright', '-', '+', 1, group) == 0 then
        redis.call('XGROUP', 'DELCONSUMER', KEYS[1], 'dagwright', group)
    end
end
"""
_CANCEL = """
local now = redis.call('TIME')[1]
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now - ARGV[2])
for _, key in ipairs(cjson.decode(ARGV[1])) do redis.call('ZADD', KEYS[1], now, key) end
redis.call('EXPIRE', KEYS[1], ARGV[2])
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
        entries, keys = [], [self._name]
        for each in fit:
            if is_unique := self._fifo or each.is_request:
                keys.append(f"{self._name}:recent:{each.deduplication_id}")
            # Not the stream's own ids: two queues would give the same ones, and results name their jobs by them.
            attributes = json.dumps(dict(each.attributes))
            entries.append((str(uuid.uuid4()), each.group, attributes, each.body, len(keys) if is_unique else 0))
        ids = iter(json.loads(self._run(_SEND, keys, _packed(entries), DEDUPLICATION_SECONDS)))
        return [refusal or next(ids) for refusal in refusals]

    def receive(self, limit: int, *, wait: int, hide: int) -> list[Incoming]:
        end = time.monotonic() + wait
        while True:
            reply = self._run(_RECEIVE, [self._name], limit, _IDLE_MS, _IDLE_MS - hide * 1000, int(self._fifo))
            if isinstance(found := json.loads(reply.decode(errors="replace")), list):
                return [
                    Incoming(message_id, f"{position} {deliveries}", body, group, _attributes(attributes), deliveries)
                    for position, deliveries, message_id, group, attributes, body in found
                ]
            if (left := int((end - time.monotonic()) * 1000)) <= 0:
                return []
            # This only waits. A blocking XREADGROUP would take a message without saying for how long.
            with self._classified():
                self._client.xread({self._name: found}, count=1, block=min(left, _LONGEST_BLOCK_MS))

    def delete(self, messages: Sequence[Incoming]) -> None:
        self._run(_DELETE, [self._name], _packed([(each.receipt, self._fifo and each.group) for each in messages]))

    def hide(self, messages: Sequence[Incoming], seconds: int) -> None:
        self._run(_HIDE, [self._name], _packed([each.receipt for each in messages]), _IDLE_MS - seconds * 1000, 0)

    def release(self, messages: Sequence[Incoming]) -> None:
        self._run(_HIDE, [self._name], _packed([each.receipt for each in messages]), _IDLE_MS, 1)

    def cancel(self, keys: Collection[str]) -> None:
        self._run(_CANCEL, [f"{self._name}:cancelled"], _packed(list(keys)), CANCELLATION_SECONDS)

    def cancelled(self, keys: Collection[str]) -> set[str]:
        with self._classified():
            times: Any = self._client.zmscore(f"{self._name}:cancelled", list(keys)) if keys else []
        return {key for key, at in zip(keys, times, strict=True) if at is not None}

    def _run(self, script: str, keys: Sequence[str], *arguments: bytes | int) -> Any:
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
