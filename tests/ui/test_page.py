"""The page in a browser, inside Airflow's UI."""

import re

import pytest
from playwright.sync_api import expect

from tests.ui.browser import TIMEOUT_MS, chromium
from tests.ui.site import DONE, FAILED, MARKUP, WAITING
from tests.ui.stored import job_entries, record

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, site):
    """Logged in as the admin. Afterwards nothing may have failed in our script, or gone to another server."""
    context = browser.new_context(color_scheme="light", viewport={"width": 1360, "height": 900})
    context.set_default_timeout(TIMEOUT_MS)
    context.add_cookies([{"name": "_token", "value": site.token("admin"), "url": f"{site.url}/"}])
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: "page.js" in (error.stack or "") and faults.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith((site.url, "blob:")) or faults.append(request.url))
    yield page
    context.close()
    assert faults == []


def test_from_the_menu_to_a_run_and_back_in_either_theme(page, site):
    page.goto(f"{site.url}/dags/nothing")
    page.get_by_role("link", name="Dagwright").click()
    frame = page.frame_locator("iframe")
    frame.get_by_label("Calendar of orders").click()
    calendar = frame.locator(".calendar")
    calendar.get_by_label(f"{WAITING}: waiting").hover()
    expect(frame.get_by_role("tooltip")).to_contain_text("nothing matches")

    expect(frame.locator("h1")).to_have_css("color", "rgb(23, 32, 51)")
    page.evaluate(
        "localStorage.theme = 'dark'; dispatchEvent(new StorageEvent('storage', {key: 'theme', newValue: 'dark'}))"
    )
    expect(frame.locator("h1")).to_have_css("color", "rgb(230, 235, 245)")

    calendar.get_by_label(f"{FAILED}: failed").click()
    expect(page).to_have_url(f"{site.url}/dags/orders/runs/arrival__{FAILED}")
    expect(page.locator("iframe")).to_have_count(0)
    page.go_back()
    expect(calendar).to_be_visible()


def test_from_a_task_to_its_job(page, site):
    page.goto(f"{site.url}/dags/orders/runs/arrival__{DONE}/tasks/score/details")
    page.get_by_role("link", name="Offloaded job").click()
    frame = page.frame_locator("iframe")
    expect(frame.locator(".job")).to_have_count(1)
    expect(frame.locator(".job pre").last).to_contain_text('"rows": 1204')
    expect(frame.locator(".job pre").last).to_contain_text(MARKUP)
    expect(frame.locator("summary .age")).to_have_text(re.compile(r"\d+s$"))
    expect(frame.locator("#arrivals")).to_be_hidden()
    frame.get_by_role("button", name="Show everything").click()
    expect(frame.locator(".arrival")).to_have_count(2)
    expect(frame.locator(".problem")).to_have_count(4)
    expect(frame.locator("img")).to_have_count(0)


def test_filters_and_pages(page, site):
    page.goto(f"{site.url}/dagwright/")
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".job")).to_have_count(9)
    page.get_by_role("button", name="2 waiting", exact=True).click()
    expect(page.locator(".job")).to_have_count(2)
    page.get_by_label("Filter").fill("orders")
    expect(page.locator(".arrival")).to_have_count(1)
    page.reload()
    expect(page.get_by_text("No job matches")).to_be_visible()
    page.get_by_role("button", name="Show all").click()
    expect(page.locator(".job")).to_have_count(25)
    expect(page.get_by_label("Filter")).to_have_value("")


def test_it_refreshes_without_losing_the_readers_place_and_says_when_it_cannot(page, site):
    page.clock.install()
    page.goto(f"{site.url}/dagwright/?q=orders")
    page.locator(".job .state", has_text="failed").click()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    change = "update dag_run set state = :state where run_id = :run"
    site.airflow.sql(change, state="running", run=f"arrival__{DONE}")
    record(site.airflow, job_entries("later", ("orders", "later", "score", -1), {}, age=0, took=0))
    try:
        page.clock.fast_forward("10:00")
        expect(page.get_by_label(f"{DONE}: running")).to_be_visible()
        expect(page.locator(".job")).to_have_count(3)
    finally:
        site.airflow.sql(change, state="success", run=f"arrival__{DONE}")
        site.airflow.sql("delete from asset_state_store where key like 'page/%' and value like '%later%'")
    expect(page.locator(".job[open] summary")).to_be_focused()

    page.context.clear_cookies()
    page.clock.fast_forward("10:00")
    expect(page.get_by_role("status")).to_contain_text("Your login has ended")
    expect(page.locator(".arrival")).to_have_count(1)


def test_a_newcomer_logs_in_and_is_told_how_to_begin(page, site):
    page.context.clear_cookies()
    page.goto(f"{site.url}/dagwright/")
    page.locator("input[name=username]").fill("newcomer")
    page.locator("input[name=password]").fill("newcomer-login")
    page.keyboard.press("Enter")
    expect(page.locator("#arrivals")).to_contain_text("type: arrival")
    expect(page.locator("#jobs")).to_contain_text("offload: score_orders")
    expect(page.locator("#problems")).to_contain_text("No problems")
