"""Who may skip and replay through the page's routes, and what is kept of it."""

import json

import httpx
import pytest

from tests.ui.site import DONE, FAILED, MISSED, TODAY, WAITING, WAREHOUSE_PASSWORD

pytestmark = pytest.mark.cluster


def requests(site):
    return site.airflow.sql("select value from asset_state_store where key = 'requests'")


@pytest.mark.parametrize(
    ("user", "dag_id", "code"),
    [
        (None, "orders", 401),
        ("shop", "orders", 403),
        ("pauser", "orders", 403),
        ("operator", "salaries", 403),
        ("operator", "report", 400),
        ("lister", "orders", 400),
    ],
)
@pytest.mark.parametrize("action", ["skip", "replay"])
def test_it_needs_the_right_to_edit_that_dags_runs(acting, action, user, dag_id, code):
    for dry_run in (True, False):
        assert acting.act(action, dag_id, DONE, WAITING, user, dry_run=dry_run).status_code == code
    assert (requests(acting), acting.audit_log()) == ([], [])


def test_a_hidden_dag_is_not_suggested(site):
    answers = [site.act("skip", "reports", DONE, user=user).json()["message"] for user in ("admin", "operator")]
    assert ["'report'" in each for each in answers] == [True, False]


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
        ({"Content-Type": ""}, 415),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://other.invalid"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "OWN"}, 200),
        ({"Sec-Fetch-Site": "same-origin", "Origin": "https://proxy.invalid"}, 200),
    ],
)
def test_another_site_cannot_use_the_cookie(acting, headers, code):
    headers = {name: value.replace("OWN", acting.airflow.url) for name, value in headers.items()}
    answer = httpx.post(
        f"{acting.url}/dagwright/api/act",
        content=json.dumps({"action": "skip", "dag_id": "orders", "first": WAITING}),
        headers={"Content-Type": "application/json", "Cookie": f"_token={acting.token('admin')}"} | headers,
        timeout=120,
    )
    assert (answer.status_code, len(requests(acting))) == (code, code == 200)


def test_bad_input_is_explained_and_changes_nothing(acting):
    for arguments, message in (
        ({"first": "03/04/2026"}, "2026"),
        ({"first": "9999-01-01"}, "The year"),
        ({"first": FAILED, "last": DONE}, "before it begins"),
        ({"conf": "{size: 1}"}, "not JSON"),
        ({"conf": "[1]"}, "a JSON object"),
        ({"conf": '{"a": NaN}'}, "The conf holds"),
        ({"conf": {"a": "\0"}}, "The conf holds"),
        ({"conf": "[" * 100_000}, "not JSON"),
        ({"conf": {"files": []}}, "cannot have 'files'"),
        ({"conf": {"size": "large"}}, "does not fit the params"),
        ({"conf": {"size": 1}, "action": "skip"}, "takes no conf"),
        ({"dag_id": "a\0"}, "no arrival DAG"),
        ({"dryrun": True}, "dryrun"),
    ):
        answer = acting.act(**{"action": "replay", "dag_id": "orders", "first": DONE} | arguments)
        assert answer.status_code in (400, 422)
        assert message in answer.json()["message"]
    assert (requests(acting), acting.audit_log()) == ([], [])


def test_the_audit_log_has_who_and_what_but_no_secret(acting):
    conf = {"note": f"with {WAREHOUSE_PASSWORD}", "api_key": "abc123"}
    acting.act("replay", "orders", DONE, user="operator", conf=conf).raise_for_status()
    details = {"first": DONE, "last": DONE, "partitions": 1, "conf": {"note": "with ***", "api_key": "***"}}
    assert acting.audit_log() == [("dagwright_replay", "orders", "operator", details)]


def test_skipping_a_failure_releases_what_follows(acting):
    answer = acting.act("skip", "orders", DONE, str(TODAY)).json()
    assert answer["partitions"] == [FAILED, MISSED, WAITING]
    assert answer["downstream"] == [{"dag_id": "report", "partitions": [FAILED, MISSED, WAITING]}]
    told = acting.request("GET", "/dagwright/api/why", params={"dag_id": "orders"}).json()
    assert [each["state"] for each in told["partitions"]] == ["done", "skipped", "skipped", "skipped"]
    assert [line for line in told["summary"] if "Waiting" in line] == []
