"""The contract that SQS, Redis and the embedded queue share, and what is particular to each."""

import asyncio
import random
import sqlite3
import subprocess
import threading
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import boto3
import pytest

from dagwright.offload.background import receive
from dagwright.offload.protocol import request_message
from dagwright.offload.queues import MAX_BYTES, Outgoing, Refused, Unavailable, check_url, open_queue, public_url
from tests.offload.relay import Relay
from tests.support.processes import free_port
from tests.support.redis import RedisServer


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
    hide, release = queue.hide, queue.release
    queue.hide = lambda *both: (hide(*both), handed_back.set())
    queue.release = lambda messages: (release(messages), handed_back.set())
    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(receive(queue, 1, wait=20, hide=600), 0.2))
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


class Intercepted(Exception):
    pass


def intercepted_call(url, fault=Intercepted, **options):
    """Receive through a real client whose request is stopped before it leaves."""

    def stop(request, **_):
        raise fault(request)

    def connect(region, config):
        client = boto3.client("sqs", region_name=region or "ap-south-1", config=config, **options)
        client.meta.events.register("before-send", stop)
        return client

    open_queue(url, connect=connect).receive(1, wait=0, hide=1)


VPC = "vpce-abc-123.sqs.eu-west-2.vpce.amazonaws.com"


@pytest.mark.parametrize(
    ("host", "configured", "reached", "region"),
    [
        ("sqs.eu-west-2.amazonaws.com", None, None, "eu-west-2"),
        ("sqs.cn-north-1.amazonaws.com.cn", None, None, "cn-north-1"),
        ("sqs.eusc-de-east-1.amazonaws.eu", None, None, "eusc-de-east-1"),
        ("sqs-fips.us-east-2.amazonaws.com", None, None, "us-east-2"),
        ("sqs.us-west-2.api.aws", None, None, "us-west-2"),
        (VPC, None, None, "eu-west-2"),
        ("queue.amazonaws.com", None, "sqs.us-east-1.amazonaws.com", "us-east-1"),
        ("us-gov-east-1.queue.amazonaws.com", None, "sqs.us-gov-east-1.amazonaws.com", "us-gov-east-1"),
        ("sqs.eu-west-2.amazonaws.com", f"https://{VPC}", VPC, "eu-west-2"),
        (VPC, "http://127.0.0.1:9324", "127.0.0.1:9324", "eu-west-2"),
        ("127.0.0.1:9324", "http://127.0.0.1:9324", None, "ap-south-1"),
    ],
)
def test_the_endpoint_and_the_region_come_from_the_url(host, configured, reached, region):
    with pytest.raises(Intercepted) as caught:
        intercepted_call(f"https://{host}/1/orders", endpoint_url=configured)
    [request] = caught.value.args
    assert urlsplit(request.url).netloc == (reached or host)
    assert f"/{region}/sqs/".encode() in request.headers["Authorization"]


def test_credentials_that_are_renewed_too_late_are_worth_another_try():
    with pytest.raises(Unavailable):
        intercepted_call("http://127.0.0.1:9324/1/orders", RuntimeError, endpoint_url="http://127.0.0.1:9324")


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


def test_a_stale_receipt_does_not_show_a_message_that_another_receiver_has(new_url):
    queue = open_queue(new_url())
    queue.send([message()])
    stale = queue.receive(1, wait=1, hide=0)
    assert queue.receive(1, wait=1, hide=60)
    queue.hide(stale, 0)
    assert queue.receive(1, wait=0, hide=60) == []


def test_a_released_message_comes_again_and_only_sqs_counts_that(queue):
    queue.send([message()])
    queue.release(received := queue.receive(1, wait=1, hide=60))
    queue.release(received)
    assert [each.deliveries for each in queue.receive(1, wait=1, hide=60)] == [1 if queue.releases_uncounted else 2]


def test_a_fifo_group_goes_on_in_order_once_it_is_free(new_url):
    queue = open_queue(new_url(".fifo"))
    queue.send([message("a1", "a"), message("a2", "a"), message("a3", "a")])
    first = queue.receive(1, wait=1, hide=60)
    assert queue.receive(10, wait=0, hide=60) == []
    queue.delete(first)
    assert [(each.body, each.deliveries) for each in queue.receive(10, wait=1, hide=60)] == [("a2", 1), ("a3", 1)]


def test_a_cancellation_is_no_message_and_belongs_to_its_queue(new_url):
    url = new_url()
    queue = open_queue(url)
    if not check_url(url).carries_cancellations:
        with pytest.raises(Refused, match="store_url"):
            queue.cancel(["a"])
        return
    assert queue.cancelled(["a"]) == set()
    queue.cancel(["a", "b"])
    queue.cancel(["a"])
    assert (open_queue(url).cancelled(["a", "c"]), open_queue(new_url()).cancelled(["a"])) == ({"a"}, set())
    assert queue.receive(10, wait=0, hide=60) == []


@pytest.mark.parametrize("seed", range(2))
def test_redis_does_what_the_embedded_queue_does(redis_server, tmp_path, seed):
    chance, suffix = random.Random(seed), ".fifo" * (seed % 2)
    url = redis_server.create(suffix)
    queues, held = [open_queue(url), open_queue(f"sqlite:///{tmp_path}/q.db#jobs{suffix}")], []
    for step in range(80):
        action = chance.choice(["send", "send", "receive", "receive", "delete", "hand back"])
        if action == "send":
            sent = message(str(step), chance.choice("abc"), str(chance.randrange(60)))
            assert all(isinstance(queue.send([sent])[0], str) for queue in queues)
        elif action == "receive":
            limit = chance.randint(1, 3)
            pairs = list(zip(*(queue.receive(limit, wait=0, hide=600) for queue in queues), strict=True))
            assert all((ours.body, ours.deliveries) == (theirs.body, theirs.deliveries) for ours, theirs in pairs)
            held += pairs
        elif held:
            for queue, each in zip(queues, held.pop(chance.randrange(len(held))), strict=True):
                queue.delete([each]) if action == "delete" else queue.hide([each], 0)


def test_redis_keeps_nothing_of_deleted_messages_and_survives_a_flush(redis_server):
    url = redis_server.create(".fifo")
    queue, name = open_queue(url), url.rpartition("#")[2]
    for _ in range(2):
        queue.send([message(group=group) for group in "aab"])
        queue.delete(received := queue.receive(10, wait=0, hide=60))
        [group] = redis_server.client.xinfo_groups(name)
        assert (len(received), redis_server.count(url), group["pending"], group["consumers"]) == (3, 0, 0, 1)
        redis_server.client.delete(name)
        redis_server.client.script_flush()
        queue.hide(received, 0)
        queue.delete(received)


def job(key):
    return request_message("job", key, key=key, deadline=0, group=key[0])


@pytest.mark.parametrize("new_url", ["embedded", "redis_server"], indirect=True)
def test_a_repeated_request_is_dropped_on_any_queue(queue):
    ids = queue.send([message(), job("a")]) + queue.send([job("b"), message(), job("a")])
    assert (ids[1] == ids[4], len(set(ids)), len(queue.receive(10, wait=0, hide=60))) == (True, 4, 4)


@pytest.mark.parametrize("new_url", ["embedded", "redis_server"], indirect=True)
def test_a_cancellation_deletes_a_request_unless_a_worker_has_it(queue):
    queue.send([job(key) for key in ("a-running", "b-lost", "c-queued", "d-kept")])
    running, lost = queue.receive(2, wait=0, hide=60)
    queue.hide([lost], 0)
    queue.cancel(["a-running", "b-lost", "c-queued", "unknown"])
    queue.hide([running], 0)
    assert bodies(queue.receive(10, wait=0, hide=60)) == ["a-running", "d-kept"]


def test_redis_forgets_a_request_soon_after_it_is_deleted(redis_server):
    queue = open_queue(url := redis_server.create())
    queue.send([job(key) for key in "abc"])
    queue.delete(queue.receive(1, wait=0, hide=60))
    queue.cancel(["b"])
    seconds = [redis_server.client.ttl(f"{url.rpartition('#')[2]}:recent:{key}") for key in "abc"]
    assert ([0 < each <= 300 for each in seconds], redis_server.count(url)) == ([True, True, False], 1)


def test_a_long_fifo_backlog_on_redis_keeps_its_order(redis_server):
    queue, received = open_queue(redis_server.create(".fifo")), []
    for start in range(0, 300, 100):
        queue.send([message(str(number), "ab"[number % 2]) for number in range(start, start + 100)])
    while batch := queue.receive(70, wait=0, hide=60):
        assert queue.receive(70, wait=0, hide=60) == []
        queue.delete(batch)
        received += bodies(batch)
    assert received == [str(number) for number in range(300)]


def test_redis_connects_anew_when_its_server_has_become_a_replica():
    with RedisServer() as server:
        queue = open_queue(server.create())
        queue.send([message()])
        server.client.replicaof("127.0.0.1", free_port())
        with pytest.raises(Unavailable):
            queue.send([message()])
        server.client.replicaof("no", "one")
        before = server.client.info()["total_connections_received"]
        queue.send([message()])
        assert server.client.info()["total_connections_received"] == before + 1


def test_redis_passes_over_entries_that_are_not_messages(redis_server):
    url = redis_server.create()
    queue, name = open_queue(url), url.rpartition("#")[2]
    redis_server.client.xadd(name, {"other": "program"})
    redis_server.client.xadd(name, {"id": "1", "group": "g", "attributes": "[", "body": b"\xff"})
    queue.send([message("ours")])
    assert bodies(queue.receive(10, wait=0, hide=60)) == ["\ufffd", "ours"]


def test_redis_tells_refusal_from_outage_and_shows_no_password(redis_server):
    redis_server.client.set("taken", "by another program")
    url, password = redis_server.url, redis_server.password
    for bad, kind, phrase in [
        (url.replace(password, f"{password}-not") + "#jobs", Refused, "invalid username-password"),
        (url.replace(f":{password}@", "") + "#jobs", Refused, "(?i)authentication"),
        (url.replace("/0", "/99") + "#jobs", Refused, "DB index"),
        (f"{url}#taken", Refused, "WRONGTYPE"),
        (f"{url}?colour=red#jobs", Refused, "an option"),
        (url, Refused, "is not a queue URL"),
        (url.replace(password, f"{password}/#?x") + "#jobs", Refused, "%2F"),
        (url.replace(f":{redis_server.port}", f":{free_port()}") + "#jobs", Unavailable, "(?i)refused"),
    ]:
        with pytest.raises(kind, match=phrase) as caught:
            open_queue(bad).receive(1, wait=0, hide=1)
        assert password not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("redis://me:p@ss#w/rd@host/0#a", "redis://me:***@host/0#a"),
        ("redis://hunter2@host#a", "redis://***@host#a"),
        ("rediss://host/0?password=hunter2&db=1#a", "rediss://host/0?password=***&db=1#a"),
        (":hunter2@host#a", "***@host#a"),
        ("sqlite:////home/a@b/q.db#a", "sqlite:////home/a@b/q.db#a"),
    ],
)
def test_a_url_is_shown_without_its_password(url, shown):
    assert public_url(url) == shown


@pytest.mark.long
def test_rediss_checks_the_servers_certificate(tmp_path):
    certificate, key, port = tmp_path / "certificate", tmp_path / "key", free_port()
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1", *files], check=True, capture_output=True)
    tls = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    with RedisServer(*tls) as server:
        url = f"rediss://:{server.password}@127.0.0.1:{port}/0"
        with pytest.raises(Refused, match="certificate"):
            open_queue(f"{url}#jobs").send([message()])
        queue = open_queue(f"{url}?ssl_ca_certs={certificate}#jobs")
        queue.send([message("safe")])
        assert bodies(queue.receive(1, wait=0, hide=60)) == ["safe"]
