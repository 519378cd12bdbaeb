import json
import time
import uuid
from types import SimpleNamespace

import pytest
from airflow.sdk import DAG
from airflow.sdk.execution_time.context import ConnectionAccessor, VariableAccessor
from airflow.sdk.execution_time.task_runner import _serialize_rendered_fields
from cryptography.fernet import Fernet

from dagwright.offload import JobFailed, OffloadOperator
from dagwright.offload.protocol import marked_secrets, request_message
from dagwright.offload.queues import Incoming
from dagwright.offload.trigger_messages import (
    JobOrder,
    JobOutcome,
    decode_message,
    encode_message,
    is_in_ledger,
    make_job,
)
from dagwright.secrets.logs import mask_values, redactor
from tests.offload.noise import noise

INSTANCE = SimpleNamespace(id=uuid.uuid4(), dag_id="d", run_id="r", task_id="t", map_index=-1, try_number=1)


def job_of(data):
    return make_job(INSTANCE, time.time() + 60, job="score", data=data, group=None)


@pytest.fixture
def use_key(monkeypatch):
    def use():
        fernet = Fernet(Fernet.generate_key())
        monkeypatch.setattr("dagwright.secrets.encryption._fernet", lambda: fernet)

    use()
    return use


def test_a_job_knows_the_secrets_of_its_request():
    mask_values(['read"from-a-variable'])
    job = job_of({"note": 'is read"from-a-variable', "api_key": "written-9", "day": "monday"})
    assert job.secrets == ['read"from-a-variable', "written-9"]
    assert json.loads(job.preview) == {"note": "is ***", "api_key": "***", "day": "monday"}


@pytest.mark.parametrize("secret", ["in-json-text-1", 'with"a-quote', "q7z"])
def test_rendered_templates_mask_json_text_as_a_mapping(secret):
    with DAG("dag"):
        task = OffloadOperator(task_id="t", job="score", data='{"day": "monday", "api_key": {{ key | tojson }}}')
    task.render_template_fields({"key": secret})
    shown = _serialize_rendered_fields(task)["data"]
    assert (secret[-3:] in shown, "monday" in shown, json.loads(task.data)["api_key"]) == (False, True, secret)


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("{{ var.value.db_pass }}", "by-our-name-1"),
        ("{{ var.value.get('db_url') }}", "in-a-url-2"),
        ("{{ var.json.settings.db_pass }}", "in-json-3"),
        ("{{ conn.shop.extra_dejson.db_pass }}", "in-an-extra-4"),
    ],
)
def test_a_secret_that_airflow_does_not_know_is_masked_under_a_harmless_key(monkeypatch, template, secret):
    monkeypatch.setenv("AIRFLOW_VAR_DB_PASS", "by-our-name-1")
    monkeypatch.setenv("AIRFLOW_VAR_DB_URL", "postgresql://me:in-a-url-2@db")
    monkeypatch.setenv("AIRFLOW_VAR_SETTINGS", '{"db_pass": "in-json-3"}')
    monkeypatch.setenv("AIRFLOW_VAR_REGION", "harmless-5")
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", '{"conn_type": "generic", "extra": {"db_pass": "in-an-extra-4"}}')
    variables = {"value": VariableAccessor(deserialize_json=False), "json": VariableAccessor(deserialize_json=True)}
    with DAG("dag"):
        task = OffloadOperator(task_id="t", job="score", data={"note": template, "region": "{{ var.value.region }}"})
    task.render_template_fields({"var": variables, "conn": ConnectionAccessor()})
    shown = _serialize_rendered_fields(task)["data"]
    assert (secret in task.data["note"], secret in shown["note"], shown["region"]) == (True, False, "harmless-5")
    assert secret in job_of(task.data).secrets


def test_a_worker_learns_of_a_secret_in_any_spelling_and_behind_many_others():
    mask_values(["zz/known only-here"])
    job = job_of({"url": "https://host/?q=zz%2Fknown+only-here", "tokens": [f"named-{each}" for each in range(50)]})
    sent = request_message("score", job.body, key="key", deadline=0, secrets=job.secrets)
    assert "zz%2Fknown+only-here" in marked_secrets(Incoming("id", "receipt", sent.body, None, sent.attributes, 1))


def test_a_resumed_task_masks_what_its_first_process_knew(use_key):
    error = {"message": "refused known-before-1", "traceback": None}
    body = json.dumps({"jobId": "j", "metadata": {"status": 500, "error": error}})
    event, _ = encode_message(JobOutcome("answered", "score", body, ["known-before-1"]), "key")
    task = OffloadOperator(task_id="t", job="score")
    with pytest.raises(JobFailed, match=r"status 500: refused \*\*\*$"):
        task.dagwright_take_result({}, event)
    use_key()
    with pytest.raises(JobFailed, match="fernet_key"):
        task.dagwright_take_result({}, event)


@pytest.mark.parametrize("length", [10, 3_900, 25_000, 35_000, 1_040_000])
def test_what_airflow_keeps_is_encrypted_and_fits_mysql(use_key, length):
    job = job_of({"value": noise(length)})
    text, large = encode_message(JobOrder(True, True, job=job), f"body/joborder {job.key}")
    assert len(Fernet(Fernet.generate_key()).encrypt(json.dumps({"order": text}).encode())) < 2**16
    assert (is_in_ledger(text), noise(10) in (large or text)) == (large is not None, False)
    assert decode_message(JobOrder, large or text).job.body == job.body


def test_a_secret_that_begins_with_another_is_masked_whole():
    from airflow.sdk._shared.secrets_masker import redact

    pairs = [(f"zq{number}-first-part", f"zq{number}-first-part-x9/rest{number}") for number in range(10)]
    for pair in pairs:
        for secret in pair:
            mask_values([secret])
    assert {redact(longer).replace("*", "") for _, longer in pairs} == {""}
    assert not redactor().found_in("unrelated-x9/rest1")
