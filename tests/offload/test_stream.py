"""A job that a running task follows, on the embedded queue."""

from types import SimpleNamespace

import pytest

from dagwright.offload import stream
from dagwright.offload.protocol import Result, Status, Update
from dagwright.offload.queues import open_queue
from dagwright.offload.settings import queue_environment


@pytest.mark.parametrize(
    ("update", "phrase"),
    [
        (None, "If its worker is one of Ergo's, the job goes on."),
        (Update(delivery=1, sequence=0), "Job talk was cancelled."),
        (Update(delivery=1, sequence=0, obstacle="thread"), "the job goes on until its current call returns."),
    ],
)
@pytest.mark.parametrize("result", [None, Result("a second delivery", Status.JOB_RAISED)])
def test_cancelling_says_what_becomes_of_the_job(database, tmp_path, monkeypatch, update, phrase, result):
    def put(key, value):
        with database.ledger.changing() as ledger:
            ledger.tables.put(key, value)

    state = SimpleNamespace(get=lambda key: database.rows().get(key), set=put, delete=lambda key: put(key, None))
    monkeypatch.setattr(stream, "AssetState", lambda _: state)
    monkeypatch.setattr(stream, "runs_inline", lambda: False)
    for name, url in (queues := queue_environment(tmp_path, {})).items():
        monkeypatch.setenv(name, url)
    owner = database.defer().owner
    job = stream.send_job({"ti": SimpleNamespace(id=owner.instance_id, **owner._asdict())}, "talk", {})
    database.answer(SimpleNamespace(name="talk", key=job.key), status=0, update=update)

    assert job.poll() == []
    job.result = result
    assert job.cancel().endswith(phrase)
    assert open_queue(queues["AIRFLOW__DAGWRIGHT__REQUEST_QUEUE_URL"]).cancelled([job.key]) == {job.key}
