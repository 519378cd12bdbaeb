import json
from dataclasses import fields
from datetime import timedelta

from dagwright.offload.history import OffloadedJob
from dagwright.offload.trigger_messages import preview
from dagwright.secrets.redaction import Redactor
from dagwright.ui.jobs import short_duration, show_jobs
from dagwright.ui.view import DatabaseOwner


def shown(state, status, data=None, error=None):
    body = json.dumps({"taskId": "t", "jobId": "j", "data": data, "metadata": {"status": status, "error": error}})
    facts = {field.name: "" for field in fields(OffloadedJob)} | {"state": state, "result": preview(body)}
    return show_jobs([OffloadedJob(**facts)], DatabaseOwner(), Redactor())[0]


def test_a_large_result_shows_the_start_of_its_data():
    result = shown("succeeded", 200, {"rows": 5, "text": "x" * 5000}).result
    assert result.startswith('{"rows": 5, "text": "xxx')
    assert result.endswith("…")


def test_a_long_traceback_does_not_hide_the_message():
    job = shown("failed", 500, error={"message": "KeyError: 'day'", "traceback": "Traceback\n" + "frame\n" * 500})
    assert job.error == "KeyError: 'day' (status 500)"
    assert job.traceback.startswith("Traceback\nframe\n")


def test_a_failure_whose_status_was_cut_off_is_given_no_other():
    job = shown("failed", 500, data="x" * 5000)
    assert job.error is None
    assert '"data":"xxx' in job.result


def test_a_result_after_the_deadline_is_shown_beside_the_timeout():
    job = shown("timed out", 200, 7)
    assert (job.result, job.error) == ("7", "No result came before the deadline.")


def test_durations_have_two_units():
    seconds = (-1, 0.25, 59, 60, 3725, 90000)
    shown = [short_duration(timedelta(seconds=each)) for each in seconds]
    assert shown == ["0.0s", "0.2s", "59s", "1m", "1h 2m", "1d 1h"]
