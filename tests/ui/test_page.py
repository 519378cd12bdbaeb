"""The page in a browser, inside Airflow's UI."""

import re

import pytest
from playwright.sync_api import expect

from dagwright.offload.ledger.records import ASSET_NAME, TALLY
from tests.ui.browser import TIMEOUT_MS, chromium
from tests.ui.site import DONE, FAILED, MARKUP, MISSED, WAITING
from tests.ui.stored import AssetStore, job_entries, record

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

    def note_violation(message):
        if "Content Security Policy" in message.text and re.search("/dagwright/(?!dbt/docs)", message.location["url"]):
            faults.append(message.text)

    page.on("console", note_violation)
    page.on("response", lambda answer: answer.url.startswith((site.url, "blob:", "data:")) or faults.append(answer.url))
    yield page
    context.close()
    assert faults == []


def log_in(page, site, user):
    page.context.add_cookies([{"name": "_token", "value": site.token(user), "url": f"{site.url}/"}])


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
    frame.get_by_role("link", name=f"report {FAILED}: waiting").click()
    frame.get_by_role("link", name=f"orders {FAILED}: failed").click()
    frame.get_by_role("link", name=f"arrival__{FAILED}").click()
    expect(page).to_have_url(f"{site.url}/dags/orders/runs/arrival__{FAILED}")
    expect(page.locator("iframe")).to_have_count(0)
    page.go_back()
    expect(calendar).to_be_visible()


@pytest.mark.long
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
    expect(frame.locator(".arrival")).to_have_count(4)
    expect(frame.locator(".problem")).to_have_count(5)
    expect(frame.locator("img")).to_have_count(0)


@pytest.mark.long
def test_filters_and_pages(page, site):
    page.goto(f"{site.url}/dagwright/")
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".job")).to_have_count(10)
    page.locator("#jobs").get_by_role("button", name="2 waiting").click()
    expect(page.locator(".job")).to_have_count(2)
    page.get_by_label("Filter").fill("orders")
    expect(page.locator(".arrival")).to_have_count(1)
    page.reload()
    expect(page.get_by_text("No job matches")).to_be_visible()
    page.locator("#jobs").get_by_role("button", name="Show all").click()
    expect(page.locator(".job")).to_have_count(25)
    expect(page.get_by_label("Filter")).to_have_value("")


def test_it_refreshes_without_losing_the_readers_place_and_says_when_it_cannot(page, site):
    page.clock.install()
    page.goto(f"{site.url}/dagwright/?q=orders")
    page.locator(".job .state", has_text="failed").click()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    change = "update dag_run set state = :state where run_id = :run"
    site.airflow.sql(change, state="running", run=f"arrival__{DONE}")
    ledger = AssetStore(site.airflow, ASSET_NAME)
    tally = ledger.get(f"{TALLY}orders")
    record(site.airflow, job_entries("later", ("orders", "later", "score", -1), {}, age=0, took=0))
    try:
        page.clock.fast_forward("10:00")
        expect(page.get_by_label(f"{DONE}: running")).to_be_visible()
        expect(page.locator(".job")).to_have_count(3)
    finally:
        site.airflow.sql(change, state="success", run=f"arrival__{DONE}")
        site.airflow.sql("delete from asset_state_store where key like 'past/% later'")
        ledger.set(f"{TALLY}orders", tally)
    expect(page.locator(".job[open] summary")).to_be_focused()

    page.context.clear_cookies()
    page.clock.fast_forward("10:00")
    expect(page.get_by_role("status")).to_contain_text("Your login has ended")
    expect(page.locator(".arrival")).to_have_count(1)


@pytest.mark.long
def test_a_newcomer_logs_in_and_is_told_how_to_begin(page, site):
    page.context.clear_cookies()
    page.goto(f"{site.url}/dagwright/")
    page.locator("input[name=username]").fill("newcomer")
    page.locator("input[name=password]").fill("newcomer-login")
    page.keyboard.press("Enter")
    expect(page.locator("#arrivals")).to_contain_text("type: arrival")
    expect(page.locator("#jobs")).to_contain_text("offload: score_orders")
    expect(page.locator("#problems")).to_contain_text("No problems")


def test_an_engineer_replays_a_range_by_keyboard_alone(page, acting):
    log_in(page, acting, "operator")
    page.goto(f"{acting.url}/plugin/dagwright/?q=orders")
    frame, press = page.frame_locator("iframe"), page.keyboard.press

    def tab_to(locator):
        expect(locator).to_be_visible()
        for _ in range(40):
            if locator.evaluate("element => element === document.activeElement"):
                return
            press("Tab")
        pytest.fail(f"The Tab key does not reach {locator}")

    tab_to(frame.get_by_label("Calendar of orders"))
    press("Enter")
    tab_to(frame.locator(".calendar").get_by_label(f"{WAITING}: waiting"))
    for key in ("Home", "Enter", "Shift+ArrowRight"):
        press(key)
    expect(frame.locator(".about h3")).to_have_text(f"{DONE} to {FAILED}")
    tab_to(frame.get_by_role("button", name="Replay…"))
    press("Enter")
    preview, confirm = frame.locator("#preview"), frame.get_by_role("button", name="Replay", exact=True)
    expect(preview).to_contain_text(f"Would replay {DONE}, {FAILED}.")
    expect(preview).to_contain_text("1 DAG that you may not read")
    tab_to(frame.get_by_label("Conf"))
    page.keyboard.insert_text('{"size": "large"}')
    expect(preview).to_contain_text("does not fit the params of orders")
    expect(confirm).to_be_disabled()
    press("Control+a")
    page.keyboard.insert_text('{"size": 9007199254740993}')
    expect(confirm).to_be_enabled()
    assert acting.audit_log() == []
    tab_to(confirm)
    press("Enter")
    expect(frame.locator("#done")).to_have_text(f"Will replay {DONE}, {FAILED}.")
    expect(frame.locator(".calendar").get_by_label(f"{FAILED}: waiting")).to_be_visible()
    expect(frame.get_by_role("button", name="Replay…")).to_be_focused()
    details = {"first": DONE, "last": FAILED, "partitions": 2, "conf": {"size": 9007199254740993}}
    assert acting.audit_log() == [("dagwright_replay", "orders", "operator", details)]


def test_only_an_editor_is_offered_a_skip(page, acting):
    log_in(page, acting, "shop")
    page.goto(f"{acting.url}/dagwright/?open=orders&at={MISSED}")
    expect(page.locator(".about h3")).to_have_text(MISSED)
    expect(page.get_by_role("button", name="Skip…")).to_have_count(0)
    log_in(page, acting, "operator")
    page.locator(".calendar").get_by_label(f"{WAITING}: waiting").click(modifiers=["Shift"])
    expect(page.locator(".about h3")).to_have_text(f"{MISSED} to {WAITING}")
    page.get_by_role("button", name="Skip…").click()
    page.get_by_role("button", name="Skip", exact=True).click()
    expect(page.locator(".calendar [data-state=skipped]")).to_have_count(2)
    expect(page.get_by_role("article", name="orders")).not_to_contain_text("Waiting for")


def test_a_narrow_window_hides_nothing_that_matters(page, site):
    page.set_viewport_size({"width": 420, "height": 800})
    page.goto(f"{site.url}/dagwright/?open=salaries&dbt=warehouse/build")
    page.locator(".job .state", has_text="failed").click()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    overflowing = """() => [...document.querySelectorAll("html, .card, .name, .job summary > :nth-child(-n+5)")]
        .filter((each) => each.scrollWidth > each.clientWidth + 3).map((each) => each.outerHTML.slice(0, 200))"""
    assert page.evaluate(overflowing) == []
    row, earlier = (page.locator(each).bounding_box() for each in ("#open-salaries", "#earlier"))
    assert earlier["y"] - row["y"] < 200
    traceback = page.locator(".job[open] .tail")
    expect(traceback).to_contain_text("in innermost")
    box, text = traceback.bounding_box(), traceback.locator("span").bounding_box()
    assert text["y"] < box["y"] < text["y"] + text["height"] <= box["y"] + box["height"]


TRY_TO_ACT = """async (api) => {
  const attempts = {
    cookie: () => document.cookie,
    storage: () => localStorage.length,
    parent: () => (parent === window ? Promise.reject() : parent.document.title),
    request: () => fetch(api, { credentials: "include", mode: "no-cors" }),
  };
  const results = await Promise.allSettled(Object.values(attempts).map(async (attempt) => attempt()));
  return [origin, ...Object.keys(attempts).filter((_, index) => results[index].status === "fulfilled")];
}"""


def test_dbts_docs_work_and_cannot_act_as_the_user(page, site):
    page.goto(f"{site.url}/plugin/dagwright/")
    frame = page.frame_locator("iframe")
    frame.get_by_label(re.compile("Docs of warehouse . build")).click()
    docs = frame.frame_locator("iframe")
    docs.get_by_placeholder("Search for models").fill("sales")
    docs.locator(".result").first.click()
    expect(docs.get_by_text("One row a sale. ***").first).to_be_visible()
    (inner,) = (each for each in page.frames if "/dbt/docs" in each.url)
    api = f"{site.url}/api/v2/dags"
    assert inner.evaluate(TRY_TO_ACT, api) == ["null"]
    page.goto(inner.url)
    assert page.evaluate(TRY_TO_ACT, api) == ["null"]
