import pytest

from tests.offload.stand_ins import QueueMaker


@pytest.fixture
def sqs(ministack, monkeypatch):
    for name, value in ministack.env.items():
        monkeypatch.setenv(name, value)
    return QueueMaker(ministack.client("sqs"))
