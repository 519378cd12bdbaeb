"""What a real API server gives to whom."""

import html
import json
import random
import re
import time
from collections import Counter
from datetime import timedelta

import httpx
import pytest

from dagwright.arrivals.partitions import Grid
from dagwright.arrivals.report import grown_line
from dagwright.arrivals.state import CURSOR_KEY, REPORT_KEY, spans_of, state_asset
from dagwright.dbt.run.artifacts import docs_checksum
from tests.arrivals.world import at
from tests.ui.fleet import MARKS, give_history
from tests.ui.site import DONE, FAILED, MARKUP, MISSED, PREFIX, SECRETS, TODAY, WAITING
from tests.ui.stored import AssetStore

pytestmark = pytest.mark.cluster

SECTIONS = ("arrivals", "dbt", "jobs", "problems")
ALL_ARRIVALS = ["archive", "orders", "report", "salaries"]
DOCS = "dbt/docs?dag=warehouse&task=docs.dbt_command"


def found(pattern, text):
    return [html.unescape(each) for each in re.findall(pattern, text)]


def arrival_ids(text):
    return found(r'class="arrival" aria-label="([^"]*)"', text)


def job_tasks(text):
    return [f"{dag} {task}" for dag, _, task in map(str.split, found(r'/tasks/[^"]*">([^<]*)</a>', text))]


def problem_places(text):
    return found(r'<code class="error">([^<]*?)(?::\d+)?<', text)


def calendar_keys(text):
    return found(r'aria-label="([^" ]*): ', text.partition('class="calendar')[2].partition('class="about"')[0])


@pytest.mark.parametrize("path", [*SECTIONS, "page.js", "page.css", DOCS, "api/status", "api/why?dag_id=orders"])
def test_nothing_is_served_without_a_login(site, path):
    assert site.request("GET", f"/dagwright/{path}").status_code == 200
    assert site.request("GET", f"/dagwright/{path}", user=None).status_code == 401
    assert httpx.get(f"{site.url}/dagwright/{path}", cookies={"_token": "ended"}, timeout=120).status_code == 403


def test_the_frame_sends_a_stranger_to_the_login(site):
    answer = site.request("GET", "/dagwright/", user=None)
    assert answer.headers["location"].startswith(f"{PREFIX}/api/v2/auth/login?next=")


def test_each_partition_has_its_state_and_a_waiting_one_its_reason(site):
    labels = found(r'class="cell"[^>]* aria-label="([^"]*)"', site.section("arrivals", q="orders"))
    assert labels[:3] == [f"{DONE}: done", f"{FAILED}: failed", f"{MISSED}: missed"]
    assert labels[3].startswith(f"{WAITING}: waiting\nnothing matches {site.airflow.home}/yaml/landing/{WAITING}/")


def test_a_dag_that_nothing_looks_after_comes_first(site):
    site.airflow.sql("update dag set is_paused = not is_paused where dag_id like 'salaries%'")
    try:
        text = site.section("arrivals")
    finally:
        site.airflow.sql("update dag set is_paused = not is_paused where dag_id like 'salaries%'")
    assert arrival_ids(text)[0] == "salaries"
    assert 'class="why error">Nothing looks for data' in text


def test_a_run_whose_files_went_on_growing_is_marked_until_it_is_skipped(site, acting):
    store = AssetStore(site.airflow, state_asset("orders"))
    stored = {key: store.get(key) for key in (CURSOR_KEY, REPORT_KEY)}
    partition = Grid("0 0 * * *", "UTC").holding(at(DONE))
    store.set(CURSOR_KEY, stored[CURSOR_KEY] | {"grown": spans_of(partition).pack()})
    store.set(REPORT_KEY, stored[REPORT_KEY] | {"lines": [grown_line(partition)], "looked_at": time.time()})
    try:
        text = site.section("arrivals", q="orders")
        acting.act("skip", "orders", DONE).raise_for_status()
        assert "grew" not in site.section("arrivals", q="orders")
    finally:
        for key, value in stored.items():
            store.set(key, value)
    assert f"{DONE}: done\nits files grew" in text
    assert f'class="why error">{DONE} may be incomplete' in text


def test_hours_are_shown_a_week_at_a_time_back_to_the_first(site):
    newest = site.section("arrivals", open="salaries")
    assert len({key[:10] for key in calendar_keys(newest)}) == 7
    assert re.search(r'id="later"[^>]* disabled', newest)
    oldest = site.section(
        "arrivals", open="salaries", until=re.search(r'"earlier" data-view="until=([\d-]+)', newest)[1]
    )
    keys = calendar_keys(oldest) + calendar_keys(newest)
    assert keys[0] == f"{TODAY - timedelta(days=10)}T00:00+09:00"
    assert [int(key[11:13]) for key in keys] == [hour % 24 for hour in range(len(keys))]
    assert re.search(r'id="earlier"[^>]* disabled', oldest)


def test_jobs_in_flight_come_first_and_the_rest_in_pages(site):
    first, second = site.section("jobs"), site.section("jobs", jobs_page=99)
    assert sorted(job_tasks(first)[:3]) == ["payroll pay[0]", "payroll pay[1]", "payroll train"]
    assert job_tasks(first)[3:5] == ["orders score"] * 2
    assert (len(job_tasks(first)), len(job_tasks(second))) == (25, 10)
    assert job_tasks(site.section("jobs", job="failed")) == ["orders score"]


def test_problems_come_from_both_ways_of_loading(site):
    text = site.section("problems")
    assert problem_places(text) == ["loaded.yml:2", "private.yml:6", "team/shared.yml:4", "torn.yml:3", "typo.py"]
    assert "<mark>retrys</mark>" in text
    assert "Did you mean 'retries'?" in html.unescape(text)


@pytest.mark.parametrize(
    ("user", "arrivals", "jobs", "files"),
    [
        ("admin", ALL_ARRIVALS, {"orders", "payroll", "private"}, "loaded private team/shared torn typo"),
        ("shop", ["orders"], {"orders"}, "team/shared torn typo"),
        ("auditor", ALL_ARRIVALS, {"orders", "payroll", "private"}, "loaded"),
        ("lister", [], set(), "loaded private team/shared torn typo"),
        ("newcomer", [], set(), ""),
    ],
)
def test_users_see_only_what_they_may_read(site, user, arrivals, jobs, files):
    assert sorted(arrival_ids(site.section("arrivals", user))) == arrivals
    told = site.request("GET", "/dagwright/api/status", user, params={"jobs": 99}).json()
    assert sorted(each["dag_id"] for each in told["arrivals"]) == arrivals
    assert {each["dag_id"] for each in told["jobs"]} == jobs
    assert [each["file"].partition(".")[0] for each in told["problems"]] == files.split()
    reads_dbt = "report" in arrivals
    assert ("warehouse" in site.section("dbt", user, dbt="warehouse/build")) == reads_dbt
    assert site.request("GET", f"/dagwright/{DOCS}", user).status_code == (200 if reads_dbt else 404)
    assert {task.split()[0] for task in job_tasks(site.section("jobs", user))} == jobs
    assert [place.partition(".")[0] for place in problem_places(site.section("problems", user))] == files.split()


def test_naming_a_hidden_dag_shows_what_naming_an_unknown_one_does(site):
    for section, parameter, hidden in (
        ("arrivals", "open", "salaries"),
        ("arrivals", "q", "salaries"),
        ("jobs", "dag", "payroll"),
    ):
        assert site.section(section, "shop", **{parameter: hidden}) == site.section(section, "shop", **{parameter: "x"})


def test_a_file_with_a_hidden_dag_keeps_its_errors_to_itself(site):
    text = site.section("problems", "shop")
    assert "must be allowed to read all its DAGs" in text
    assert "retrys" not in text


@pytest.mark.parametrize("user", ["auditor", "analyst"])
def test_results_need_the_right_to_read_xcoms_and_logs(site, user):
    # As a whole number: the same digits turn up in times and ids.
    result = re.compile(r"(?<![\w.-])1204(?![\w-])")
    assert result.search(site.section("jobs", "shop"))
    text = site.section("jobs", user)
    assert "You may not read" in text
    assert not result.search(text)
    assert [each for each in ("ValueError", "epoch", "fitting") if each in text] == []
    assert "configured to fail" in site.section("dbt", dbt="warehouse/build")
    assert "configured to fail" not in site.section("dbt", user, dbt="warehouse/build")


def test_stray_results_are_for_those_who_may_read_everything(site):
    users = ("admin", "operator", "lister", "auditor", "shop")
    assert [user for user in users if "It is not JSON." in site.section("jobs", user)] == ["admin"]


def test_secrets_are_masked_and_cannot_be_searched_for(site):
    text = html.unescape("".join(site.section(name, open="salaries", at=f"{TODAY}T00:00") for name in SECTIONS))
    text += "".join(site.request("GET", f"/dagwright/{path}").text for path in (DOCS, "api/status"))
    assert [secret for secret in SECRETS if secret in text] == []
    for masked in ('"api_key": "***"', '"used ***"', "//app:***@db", "&token=***", "</mark>: ***", "with *** and ***"):
        assert masked in text
    assert job_tasks(site.section("jobs", q="result-token")) == []


def test_users_text_stays_text(site):
    for name, view in (("jobs", {}), ("problems", {}), ("jobs", {"dag": MARKUP, "task": MARKUP, "run": MARKUP})):
        text = site.section(name, **view)
        assert html.escape(MARKUP) in text
        assert "<img" not in text
    assert "/&lt;b&gt;/" in site.section("arrivals", open="salaries")
    assert "script-src 'self'" in site.request("GET", "/dagwright/").headers["content-security-policy"]


def test_only_offload_tasks_link_to_the_page_and_each_to_its_own_job(site):
    ((run_id,),) = site.airflow.sql("select run_id from dag_run where dag_id = 'payroll'")

    def links(task, **params):
        path = f"/api/v2/dags/payroll/dagRuns/{run_id}/taskInstances/{task}/links"
        return site.request("GET", path, params=params).raise_for_status().json()["extra_links"]

    assert links("note") == {}
    link = httpx.URL(links("pay", map_index=1)["Offloaded job"])
    assert job_tasks(site.section("jobs", **link.params)) == ["payroll pay[1]"]


@pytest.mark.parametrize(
    ("change", "message"), [({"version": 99}, "has format 99"), ({"closed": "AAAA"}, "is damaged")]
)
def test_state_that_cannot_be_read_costs_only_its_own_row(site, change, message):
    store = AssetStore(site.airflow, state_asset("orders"))
    cursor = store.get(CURSOR_KEY)
    store.set(CURSOR_KEY, cursor | change)
    try:
        texts = [site.section("arrivals", open=dag_id, at=FAILED) for dag_id in ("orders", "report")]
        why = site.request("GET", "/dagwright/api/why", params={"dag_id": "orders"}).json()
        refusal = site.act("skip", "orders", WAITING).json()["message"]
    finally:
        store.set(CURSOR_KEY, cursor)
    assert [sorted(arrival_ids(text)) for text in texts] == [ALL_ARRIVALS] * 2
    assert all(message in text for text in (*texts, refusal, *why["summary"], why["errors"][0]))
    assert f"{DONE}: done" in texts[1]


@pytest.mark.parametrize("seed", range(4))
def test_every_partition_counts_and_none_is_green_without_a_success(site, seed):
    rng = random.Random(seed)
    marks = "".join(rng.choices([*MARKS, *"#" * 10 * seed], k=95))
    give_history(site.airflow, "archive", marks)
    expected = [MARKS[mark][2] for mark in marks]
    for shown in (95, 3):
        asked = {"dag_ids": "archive", "partitions": shown}
        (told,) = site.request("GET", "/dagwright/api/status", params=asked).json()["arrivals"]
        assert [each["state"] for each in told["partitions"]] == expected[-shown:]
        assert +Counter(told["counts"]) == Counter(expected)


def test_an_old_failure_is_in_the_row_the_counts_and_the_filter(site):
    give_history(site.airflow, "archive", "#x" + "#" * 93)
    text = site.section("arrivals", q="archive", partition="failed")
    assert arrival_ids(text) == ["archive"]
    assert "<b>1</b> failed" in text
    assert "<b>94</b> done" in text
    (view,) = found(r'data-view="([^"]*)">1 failed<', text)
    opened = site.section("arrivals", **{key: value for key, value in httpx.QueryParams(view).items() if value})
    assert found(r'data-key="([^"]*)" aria-pressed="true"', opened) == ["2026-03-27T01:00+01:00"]

    site.request("DELETE", "/api/v2/dags/archive/dagRuns/arrival__2026-03-27T01:00+01:00").raise_for_status()
    assert "<b>1</b> failed" in site.section("arrivals", q="archive")


def test_a_partition_shows_what_it_waits_for_and_what_follows_it(site):
    def about(user, dag_id, key, **more):
        return site.section("arrivals", user, open=dag_id, at=key, **more).partition('class="about"')[2]

    def related(text):
        return found(r'id="(?:before|after)-[^>]* aria-label="([^"\n]*)', text)

    waiting = about("admin", "report", FAILED)
    assert related(waiting) == [f"orders {FAILED}: failed", f"rates {FAILED}T00:00+00:00: done"]
    assert f"/dags/rates/runs/scheduled__{FAILED}" in waiting
    assert related(about("reporter", "report", FAILED)) == []
    assert "2 DAGs that you may not read" in about("reporter", "report", FAILED)
    told = site.section("arrivals", "reporter", open="report", at=FAILED)
    told += site.request("GET", "/dagwright/api/why", "reporter", params={"dag_id": "report"}).text
    assert not re.search("orders|rates", told)
    assert related(about("admin", "orders", FAILED, to=DONE)) == [f"report {DONE}: done", f"report {FAILED}: waiting"]
    assert f"landing/{FAILED}/*.csv" in about("shop", "orders", FAILED)
    assert "report" not in about("shop", "orders", FAILED)
    for nothing in ("1999-01-01", "2999-01-01", MARKUP):
        assert "Last poll" in about("admin", "orders", nothing)


@pytest.mark.parametrize(
    ("words", "files", "left_out"),
    [("shared_bad", 5, False), ("torn", 1, True), ("orders", 0, True), ("typo.py", 1, True)],
)
def test_no_filter_turns_errors_green(site, words, files, left_out):
    text = site.section("problems", q=words)
    assert (len(problem_places(text)), "in files that do not match" in text) == (files, left_out)
    assert "No problems" not in text


def test_a_second_mistake_is_a_new_failure(site):
    runs = site.problem_runs()
    logs = [site.airflow.task_log("dagwright_problems__load", run_id, "report") for run_id, _ in runs]
    assert [re.findall(r"group '(\w+)_mistake", log)[0] for log in logs] == ["first", "second"]
    assert all(at.date() >= TODAY for _, at in runs)


def test_a_running_job_shows_its_progress_and_its_last_lines(site):
    text = html.unescape(site.section("jobs", job="running"))
    assert re.search(r'<progress value="0.42"[^>]*></progress>42%\s*<span>fitting \*\*\*', text)
    assert f"epoch 99\n{MARKUP} with *** and ***" in text


def test_a_dbt_run_shows_each_node_and_its_failed_tests(site):
    text = site.section("dbt", dbt="warehouse/build")
    rows = [" ".join(re.sub("<[^>]*>", " ", row).split()) for row in re.findall(r"(?s)<tr>\s+<td>.*?</tr>", text)]
    assert [re.sub(r" [\d.]+s$", " TIME", row) for row in rows] == [
        "unique_sales_id test fail 1 TIME",
        "totals task not run",
        "sales model success TIME",
        "not_null_sales_id test pass 0 TIME",
    ]
    failure, slowest = text.partition('class="failure"')[2].split('class="slowest"')
    assert "of sales" in failure
    assert "/tasks/build.sales" in failure
    assert slowest.count("<progress") == 3
    assert list((site.airflow.home / "xcoms" / "warehouse").glob("*/build.sales/*"))


@pytest.mark.long
def test_docs_are_read_from_a_bucket_with_its_connection(site, ministack):
    ministack.client("s3").create_bucket(Bucket="page-docs")
    ministack.client("s3").put_object(Bucket="page-docs", Key="shop/static_index.html", Body=b"From a bucket")
    extra = json.dumps({"endpoint_url": ministack.url, "region_name": "us-east-1"})
    connection = {"connection_id": "lake", "conn_type": "aws", "login": "dummy", "password": "dummy", "extra": extra}
    site.request("POST", "/api/v2/connections", json=connection).raise_for_status()
    ((stored,),) = site.airflow.sql("select value from xcom where key = 'dbt_docs'")

    def docs_in(**place):
        site.airflow.sql("update xcom set value = :value where key = 'dbt_docs'", value=json.dumps(stored | place))
        return site.request("GET", f"/dagwright/{DOCS}").text

    try:
        place = {"location": "s3://page-docs/shop", "conn_id": "lake"}
        assert docs_in(**place, checksum=docs_checksum(b"From a bucket")) == "From a bucket"
        assert "does not find this task's docs in s3://page-docs/shop" in docs_in(**place)
    finally:
        docs_in()
