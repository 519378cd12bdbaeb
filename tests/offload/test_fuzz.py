"""Whatever lies on a queue, those who read it go on."""

import json
import random
from datetime import date
from typing import Any

import pytest
from pydantic import BaseModel

from dagwright.compat.triggers import find_unstorable
from dagwright.offload.job import preview
from dagwright.offload.protocol import Status, read_result, result_message
from dagwright.offload.queues import FORBIDDEN_CHARACTER, Incoming
from dagwright.secrets.redaction import Redactor
from dagwright.worker.current import Reporter
from dagwright.worker.jobs import Caller, JobFunction

PIECES = [
    *("null", "true", "0", "-1", "200", "200.0", '"200"', '""', "[]", "{}", "NaN", "-Infinity", "1e999", "1e-999"),
    *('"\\ud800"', '"\\u0000"', '"\\udfff\\ud800"', '"é😀"', '"self"', '"jobId"', '"%s{0}"', "\ufeff", "\\", '"', ","),
    *(str(2**64), "9" * 5000, "[" * 99 + "]" * 99, "[" * 900 + "]" * 900, '{"a":' * 3000 + "1" + "}" * 3000),
    *('{"__classname__":"x"}', '{"\\ud800":1}', '"' + "x" * 2000 + '"'),
]
RESULT = '{ "jobId" : "m" , "data" : { "n" : [ 1 ] } , "metadata" : { "status" : 200 , "error" : { "message" : 1 } }}'
REQUEST = '{ "order" : { "id" : 1 , "day" : "2026-03-01" } , "tags" : { "a" : 1.5 } , "anything" : [ 1 ] }'
ATTRIBUTES = ["", " ", "x" * 300, "é", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2999-01-01", "job"]


def mutations(valid, count, attributes):
    chance = random.Random(8)
    for number in range(count):
        tokens = valid.split()
        values = [place for place, token in enumerate(tokens) if token.strip("{}[]:,")]
        for _ in range(chance.choice([1, 1, 2, 4])):
            tokens[chance.choice(values if chance.random() < 0.9 else range(len(tokens)))] = chance.choice(PIECES)
        body = "".join(tokens)[: None if chance.random() < 0.95 else chance.randrange(1, 80)]
        assert not FORBIDDEN_CHARACTER.search(body)
        chosen = {name: chance.choice(ATTRIBUTES) for name in attributes if chance.random() < 0.2}
        yield Incoming(f"id{number}", "receipt", body, "job", chosen, 1)


def test_any_result_is_stored_and_ends_no_job_but_its_own(database):
    bystander, outcomes = database.start_job("bystander"), set()
    for message in mutations(RESULT, 150, ["dagwright.key"]):
        job = database.start_job("m")
        with database.ledger.changing() as ledger:
            ledger.receive([message])
        record = database.record(job)
        outcomes.add(record.status)
        if record.status is not None:
            assert '"jobId":"m"' in message.body
            assert record.status != Status.SUCCESS or '"status":200' in message.body
            assert database.task(job).state in ("success", "scheduled")
    assert outcomes >= {None, Status.SUCCESS, Status.WORKER_FAULT}
    assert database.task(bystander).state == "deferred"


class Order(BaseModel):
    id: int
    day: date


def job(order: Order, tags: dict[str, float], anything: Any = None):
    return [tags, anything]


def test_any_request_gets_an_answer_that_a_queue_takes():
    caller, outcomes = Caller({"job": JobFunction(job)}, owns_process=False), set()
    for request in mutations(REQUEST, 1500, ["dagwright.key", "dagwright.job", "dagwright.deadline"]):
        message = result_message(request, caller.answer(request, Reporter(print, None)))
        message.check()
        result = read_result(message.body)
        assert result.job_id == request.id
        assert result.status == Status.SUCCESS or result.message
        outcomes.add(result.status)
    assert outcomes >= {200, 400, 404, 422, 500}


@pytest.mark.parametrize(
    ("data", "part"),
    [
        ({"a": ["x\0"]}, "U+0000"),
        ({"\ud800": 1}, "U+D800"),
        ([2**64], "over 64 bits"),
        ([-(2**63) - 1], "over 64 bits"),
        ([{"__classname__": "x"}], "__classname__"),
        ({"__type": "dict", "__var": {}}, "__type and __var"),
    ],
)
def test_what_an_xcom_would_refuse_or_change_is_named(data, part):
    assert part in find_unstorable(data)


@pytest.mark.parametrize("number", ["NaN", "1e999", "9" * 5000], ids=["nan", "infinite", "long"])
def test_an_odd_number_hides_neither_the_job_nor_unmasks_a_secret(number):
    body = f'{{"jobId": "m", "data": {{"password": "hunter22", "n": {number}}}, "metadata": {{"status": 200}}}}'
    assert (read_result(body).job_id, find_unstorable(read_result(body).data)) == ("m", "NaN or a number out of range")
    assert json.loads(preview(body, Redactor()))["data"]["password"] == "***"
