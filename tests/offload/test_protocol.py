import json
import random
from datetime import date
from decimal import Decimal

import pytest

from dagwright.offload.protocol import (
    MalformedResult,
    Result,
    encode_data,
    read_result,
    request_message,
    result_message,
)
from dagwright.offload.queues import MAX_BYTES, Incoming, Refused


def request(name="score", body="{}", **options):
    return request_message(name, body, key="key.1", deadline=0, **options)


def test_a_request_is_bare_data_grouped_by_name():
    message = request(body=encode_data({"day": date(2026, 3, 1), "price": Decimal("1.10"), "ids": range(2)}))
    assert (message.body, message.group) == ('{"day":"2026-03-01","price":"1.10","ids":[0,1]}', "score")
    assert message.attributes == {
        "dagwright.version": "1",
        "dagwright.job": "score",
        "dagwright.key": "key.1",
        "dagwright.deadline": "1970-01-01T00:00:00+00:00",
    }


@pytest.mark.parametrize(("data", "body"), [(None, "{}"), ('{ "a": 1 }', '{ "a": 1 }'), (0, "0"), ([], "[]")])
def test_default_and_text_data(data, body):
    assert encode_data(data) == body


@pytest.mark.parametrize("data", [float("nan"), {"a": object()}, {(1, 2): 3}])
def test_data_that_is_not_json_is_refused(data):
    with pytest.raises(ValueError, match=r"JSON|serialize|keys"):
        encode_data(data)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"name": "two words"}, "job's name must be"),
        ({"name": None}, "job's name must be"),
        ({"group": "é"}, "group must be"),
        ({"body": ""}, "empty"),
        ({"body": "a\x01"}, r"U\+0001 at position 1"),
        ({"body": "é" * (MAX_BYTES // 2 - 10)}, "too large"),
    ],
)
def test_what_sqs_would_refuse_is_found_first(arguments, complaint):
    with pytest.raises(Refused, match=complaint):
        request(**arguments).check()


def test_a_result_has_ergos_shape():
    message = result_message(Incoming("m1", "receipt", "{}", "score", {}, 1), Result("m1", 200, {"rows": 3}))
    metadata = {"status": 200, "error": None}
    assert json.loads(message.body) == {"taskId": "score", "jobId": "m1", "data": {"rows": 3}, "metadata": metadata}
    assert message.group == "score"


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"status": 200}, Result("m", 200)),
        (
            {"status": 500, "error": {"message": "no", "traceback": "at Job.kt"}},
            Result("m", 500, None, "no", "at Job.kt"),
        ),
        ({"status": 400, "error": {"traceback": {"line": 1}}}, Result("m", 400, None, None, '{\n  "line": 1\n}')),
        ({"status": 400, "error": "\ud800"}, Result("m", 400, None, "\\ud800")),
    ],
)
def test_ergos_workers_are_understood(metadata, expected):
    assert read_result(json.dumps({"jobId": "m", "metadata": metadata})) == expected


@pytest.mark.parametrize("body", ["", "{", "[]", "null", '{"jobId": 7}', '{"jobId": "\\ud800"}', "[" * 100_000])
def test_a_result_that_names_no_job_is_malformed(body):
    with pytest.raises(MalformedResult):
        read_result(body)


@pytest.mark.parametrize(
    "rest",
    [
        '"data": 1',
        '"metadata": {"status": "200"}',
        '"metadata": {"status": true}',
        f'"metadata": {{"status": 200}}, "data": {"[" * 101}{"]" * 101}',
    ],
)
def test_an_unusable_result_fails_its_job(rest):
    assert read_result(f'{{"jobId": "m", {rest}}}').status == 502


def random_json(chance, depth=3):
    text = "".join(chr(chance.choice([0, 9, 34, 92, 233, 0xD800, 0xFFFE, 0xFFFF, 0x1F600])) for _ in range(3))
    makers = [lambda: None, lambda: True, lambda: chance.getrandbits(70), chance.random, lambda: 1.0, lambda: text]
    if depth:
        makers += [
            lambda: [random_json(chance, depth - 1) for _ in range(3)],
            lambda: {text: random_json(chance, depth - 1)},
        ] * 3
    return chance.choice(makers)()


def test_any_json_crosses_a_queue_unchanged():
    chance = random.Random(4)
    for _ in range(500):
        value = random_json(chance)
        message = result_message(Incoming("m", "receipt", "{}", "score", {}, 1), Result("m", 200, value))
        message.check()
        assert repr(read_result(message.body).data) == repr(value)
