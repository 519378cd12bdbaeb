"""The contract that SQS and the embedded queue share, and what is particular to each."""

import asyncio
import sqlite3
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from dagwright.offload.background import receive
from dagwright.offload.queues import MAX_BYTES, Outgoing, Refused, Unavailable, open_queue
from tests.offload.relay import Relay


def message(body="{}", group="jobs", deduplication_id=None, **attributes):
    return Outgoing(body, group, deduplication_id or uuid.uuid4().hex, attributes)


def bodies(messages):
    return [each.body for each in messages]


@pytest.fixture(params=["embedded", "sqs", "redis_server"])
def new_url(request, tmp_path):
    if request.param != "embedded":
        return request.getfixturevalue(request.param).create
    return lambda suffix="": f"sqlite:///{tmp_path}/queues.db#{uuid.uuid4().hex}{suffix}"


@pytest.fixture(params=["", ".fifo"], ids=["standard", "fifo"])
def queue(request, new_url):
    return open_queue(new_url(request.param))


def test_a_message_arrives_as_sent(queue):
    [message_id] = queue.send([message('é😀\t"\r\n', "score", colour="réd")])
    [received] = queue.receive(10, wait=1, hide=60)
    assert (received.id, received.body, received.group) == (message_id, 'é😀\t"\r\n', "score")
    assert (received.attributes, received.deliveries) == ({"colour": "réd"}, 1)


def test_a_received_message_is_hidden_until_handed_back(queue):
    queue.send([message()])
    first = queue.receive(1, wait=1, hide=60)
    assert queue.receive(1, wait=0, hide=60) == []
    queue.hide(first, 0)
    [second] = queue.receive(1, wait=1, hide=60)
    assert (second.id, second.deliveries) == (first[0].id, 2)


def test_hiding_can_be_extended(queue):
    queue.send([message()])
    queue.hide(queue.receive(1, wait=1, hide=0), 60)
    assert queue.receive(1, wait=0, hide=60) == []


def test_an_undeleted_message_comes_again(new_url):
    queue = open_queue(new_url())
    queue.send([message("again")])
    queue.receive(1, wait=1, hide=1)
    assert bodies(queue.receive(1, wait=20, hide=60)) == ["again"]


def test_a_deleted_message_is_gone_and_a_stale_receipt_is_harmless(queue):
    queue.send([message("deleted", "a"), message("kept", "b")])
    received = queue.receive(1, wait=1, hide=0)
    queue.delete(received)
    queue.delete(received)
    queue.hide(received, 0)
    assert bodies(queue.receive(10, wait=1, hide=60)) == ["kept"]


@pytest.mark.parametrize("body", ["", "nul \x00", "\ufffe"])
def test_a_message_that_the_back_end_forbids_fails_alone(queue, body):
    before, odd, after = queue.send([message("before"), message(body), message("after")])
    received = {each.id: each.body for each in queue.receive(10, wait=1, hide=60)}
    if queue.limits.refusal(message(body)):
        assert isinstance(odd, Refused)
    else:
        assert received.pop(odd) == body
    assert list(received) == [before, after]


def test_the_largest_message_passes(queue):
    queue.send([message("x" * MAX_BYTES)])
    assert len(queue.receive(1, wait=1, hide=60)[0].body) == MAX_BYTES


def test_only_fifo_deduplicates(new_url):
    for suffix, count in (("", 2), (".fifo", 1)):
        queue = open_queue(new_url(suffix))
        ids = {queue.send([message(deduplication_id="same")])[0] for _ in range(2)}
        assert len(ids) == len(queue.receive(10, wait=1, hide=60)) == count


def test_only_fifo_blocks_a_group(new_url):
    for suffix, expected in (("", ["a2", "b1"]), (".fifo", ["b1"])):
        queue = open_queue(new_url(suffix))
        queue.send([message("a1", "a"), message("a2", "a"), message("b1", "b")])
        assert bodies(queue.receive(1, wait=1, hide=60)) == ["a1"]
        assert bodies(queue.receive(10, wait=1, hide=60)) == expected


def test_queues_are_separate(new_url):
    one, other = open_queue(new_url()), open_queue(new_url())
    one.send([message()])
    assert other.receive(1, wait=0, hide=60) == []


def test_competing_receivers_get_each_message_once(new_url):
    queue = open_queue(new_url())
    sent = [message_id for _ in range(4) for message_id in queue.send([message() for _ in range(10)])]
    with ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(lambda _: queue.receive(2, wait=0, hide=60), range(20)))
    assert sorted(each.id for batch in batches for each in batch) == sorted(sent)


def test_a_cancelled_long_poll_hands_back_what_it_gets(new_url):
    queue = open_queue(new_url())
    handed_back = threading.Event()
    watched = SimpleNamespace(receive=queue.receive, hide=lambda *both: (queue.hide(*both), handed_back.set()))
    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(receive(watched, 1, wait=20, hide=600), 0.2))
    queue.send([message("late")])
    assert handed_back.wait(30)
    assert bodies(queue.receive(1, wait=1, hide=60)) == ["late"]


@pytest.mark.parametrize("url", ["orders", "", "sqlite:///file.db", "sqlite://file.db#name", "https://host", None])
def test_a_malformed_url_is_explained(url):
    with pytest.raises(Refused, match="is not a queue URL"):
        open_queue(url)


def test_sqs_tells_refusal_from_outage(sqs, ministack, monkeypatch):
    with Relay(ministack.port) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        queue = open_queue(sqs.create() + "-missing")
        with pytest.raises(Refused, match="does not exist"):
            queue.send([message()])
        for fault in ("throttling", "down"):
            setattr(relay, fault, True)
            with pytest.raises(Unavailable):
                queue.send([message()])
    assert relay.calls == {"SendMessageBatch": 3}


@pytest.mark.parametrize(
    ("host", "region"),
    [
        ("sqs.eu-west-2.amazonaws.com", "eu-west-2"),
        ("us-gov-east-1.queue.amazonaws.com", "us-gov-east-1"),
        ("vpce-1a.sqs.cn-north-1.vpce.amazonaws.com.cn", "cn-north-1"),
        ("127.0.0.1:9324", None),
    ],
)
def test_the_region_comes_from_the_url(host, region):
    regions = []
    client = SimpleNamespace(meta=SimpleNamespace(endpoint_url="http://127.0.0.1:9324"))
    open_queue(f"https://{host}/1/orders", connect=lambda region, _: regions.append(region) or client)
    assert regions == [region]


def test_a_local_url_is_not_sent_to_aws():
    client = SimpleNamespace(meta=SimpleNamespace(endpoint_url="https://sqs.us-east-1.amazonaws.com"))
    with pytest.raises(Refused, match="AWS_ENDPOINT_URL"):
        open_queue("http://127.0.0.1:9324/1/orders", connect=lambda *_: client)


@pytest.mark.parametrize(
    ("script", "complaint"),
    [("create table orders (id)", "another program's database"), (None, "has queue format 2")],
)
def test_the_embedded_queue_leaves_other_files_alone(tmp_path, script, complaint):
    file = tmp_path / "queues.db"
    queue = open_queue(f"sqlite:///{file}#jobs")
    if script is None:
        queue.send([message()])
    with closing(sqlite3.connect(file)) as database:
        database.executescript(script or "pragma user_version = 2")
    before = file.read_bytes()
    with pytest.raises(Refused, match=complaint):
        queue.send([message()])
    assert file.read_bytes() == before


def test_the_embedded_queue_keeps_nothing_of_a_deleted_message(tmp_path):
    file = tmp_path / "queues.db"
    queue = open_queue(f"sqlite:///{file}#jobs")
    queue.send([message("private"), message("private" * 100_000)])
    queue.delete(queue.receive(2, wait=0, hide=60))
    assert (b"private" in file.read_bytes(), file.stat().st_size < 50_000) == (False, True)


def test_the_embedded_queue_needs_its_folder(tmp_path):
    with pytest.raises(Refused, match="does not exist"):
        open_queue(f"sqlite:///{tmp_path}/absent/queues.db#jobs").send([message()])
