import pytest

from tests.offload.stand_ins import QueueMaker
from tests.worker.client import Client, Gate


@pytest.fixture
def sqs(ministack, monkeypatch):
    for name, value in ministack.env.items():
        monkeypatch.setenv(name, value)
    return QueueMaker(ministack.client("sqs"))


@pytest.fixture
def client(redis_server):
    with Client(redis_server.create(), redis_server.create()) as client:
        yield client


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)
