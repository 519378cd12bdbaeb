import pytest

from tests.offload.stand_ins import QueueMaker


@pytest.fixture
def sqs(ministack, monkeypatch):
    for name, value in ministack.env.items():
        monkeypatch.setenv(name, value)
    return QueueMaker(ministack.client("sqs"))


@pytest.fixture
def database(tmp_path, monkeypatch):
    from tests.offload.database import Database

    with Database(f"sqlite:///{tmp_path}/airflow.db", monkeypatch) as database:
        yield database
