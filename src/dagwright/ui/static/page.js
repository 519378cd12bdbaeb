// The server makes and escapes all HTML. This script asks for it, keeps it fresh, and fits the page into Airflow's.

const REFRESH_MS = 5000;
const TYPING_PAUSE_MS = 200;
const DONE_SHOWN_MS = 10000;
const NO_ANSWER = "Airflow does not answer.";
// The query parameters that each section depends on.
const PARAMETERS = {
  problems: ["q", "problems_page"],
  arrivals: ["q", "partition", "open", "until", "at", "to", "arrivals_page"],
  dbt: ["q", "dbt", "dbt_run", "node", "nodes_page", "dbt_page"],
  jobs: ["q", "job", "dag", "run", "task", "index", "jobs_page"],
};

const airflow = window.frameElement ? window.parent : null;
const view = new URLSearchParams(location.search);
const byId = (id) => document.getElementById(id);
const [search, notice, tip, done, docs] = ["search", "notice", "tip", "done", "docs"].map(byId);

class Section {
  constructor(name) {
    this.name = name;
    this.element = byId(name);
  }

  /** Load the section if the visitor's choices changed what it shows. */
  follow() {
    const query = String(new URLSearchParams([...view].filter(([key]) => PARAMETERS[this.name].includes(key))));
    const hidden = view.has("task") && this.name !== "jobs";
    if (query === this.query && hidden === this.element.hidden) return;
    this.query = query;
    this.element.hidden = hidden;
    this.element.ariaBusy = "true";
    this.load();
  }

  async load() {
    clearTimeout(this.timer);
    this.request?.abort();
    if (this.element.hidden) return;
    const request = (this.request = new AbortController());
    const began = performance.now();
    try {
      const response = await fetch(`${this.name}?${this.query}`, { signal: request.signal });
      const text = await response.text();
      this.trouble = response.ok ? "" : `Could not update: ${explain(response, text)}`;
      if (response.ok) this.show(text);
    } catch {
      if (request.signal.aborted) return;
      this.trouble = `${NO_ANSWER} Trying again…`;
    }
    this.element.ariaBusy = "false";
    this.element.classList.toggle("stale", Boolean(this.trouble));
    notice.textContent = sections.find((section) => section.trouble)?.trouble ?? "";
    // The same server answers running tasks, so a slow section is asked for less often.
    const pause = Math.max(REFRESH_MS, 10 * (performance.now() - began));
    this.timer = setTimeout(() => document.hidden || this.load(), pause);
  }

  show(html) {
    const selection = getSelection();
    const isCopying = !selection.isCollapsed && this.element.contains(selection.anchorNode);
    if (html === this.html || (isCopying && this.query === this.shownQuery)) return;
    const unfolded = [...this.element.querySelectorAll("details")].map((each) => [each.id, each.open]);
    const scrolled = [...this.element.querySelectorAll("pre[id]")].map((each) => [each.id, each.scrollTop]);
    const focused = this.element.contains(document.activeElement) && document.activeElement;
    const opened = this.element.querySelector("[aria-expanded=true]")?.id;
    this.element.innerHTML = this.html = html;
    this.shownQuery = this.query;
    for (const [id, open] of unfolded) byId(id)?.toggleAttribute("open", open);
    for (const [id, top] of scrolled) byId(id)?.scrollTo({ top });
    for (const group of this.element.querySelectorAll("[data-arrows]")) {
      const cells = cellsOf(group);
      const entry = cells.find((each) => each.tabIndex === 0 || each.ariaPressed === "true") ?? cells.at(-1);
      if (entry) entry.tabIndex = 0;
    }
    const toggle = this.element.querySelector("[aria-expanded=true]");
    if (focused) this.focusLike(focused, toggle);
    if (toggle && toggle.id !== opened) toggle.closest("article").scrollIntoView({ block: "nearest" });
    tip.hidden = true;
    showTimes();
  }

  /** If what had the focus is gone, the keyboard goes on from the open row and not from the top of the page. */
  focusLike(old, toggle) {
    const href = old.getAttribute("href");
    const same = old.id ? byId(old.id) : href && this.element.querySelector(`a[href="${CSS.escape(href)}"]`);
    const nearby = this.element.querySelector(".calendar [tabindex='0']") ?? toggle;
    (same && !same.disabled ? same : nearby)?.focus({ preventScroll: true });
  }
}

/** Skip or replay. The button works only while the preview is that of what the form holds. */
class Action {
  constructor() {
    this.dialog = byId("action");
    this.form = this.dialog.querySelector("form");
    this.fields = this.form.elements;
    this.form.addEventListener("input", () => this.preview(TYPING_PAUSE_MS));
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.confirm();
    });
    this.dialog.addEventListener("close", () => byId(this.asked.action)?.focus());
  }

  open({ action, dag, first, last }) {
    this.asked = { action, dag_id: dag };
    this.form.reset();
    this.fields.first.value = first;
    this.fields.last.value = last === first ? "" : last;
    this.fields.confirm.textContent = action === "skip" ? "Skip" : "Replay";
    byId("action-title").textContent = `${this.fields.confirm.textContent} partitions of ${dag}`;
    byId("conf").hidden = action === "skip";
    this.say([]);
    this.dialog.showModal();
    this.preview(0);
  }

  preview(pause) {
    clearTimeout(this.timer);
    const [first, last, conf] = ["first", "last", "conf"].map((name) => this.fields[name].value.trim() || null);
    const body = (this.body = { ...this.asked, first, last, conf });
    this.fields.confirm.disabled = true;
    if (!first) return this.say(["Give a date, or a date and time, in the DAG's time zone."]);
    this.timer = setTimeout(async () => {
      const answer = await this.send({ ...body, dry_run: true });
      if (body !== this.body) return;
      this.say(answer.summary, answer.isError);
      this.fields.confirm.disabled = !answer.partitions?.length;
    }, pause);
  }

  async confirm() {
    if (this.fields.confirm.disabled) return;
    this.fields.confirm.disabled = true;
    const answer = await this.send(this.body);
    if (answer.isError && this.dialog.open) return this.say(answer.summary, true);
    this.dialog.close();
    done.textContent = answer.summary[0];
    clearTimeout(this.doneTimer);
    this.doneTimer = setTimeout(() => (done.textContent = ""), DONE_SHOWN_MS);
    sections.find(({ name }) => name === "arrivals").load();
  }

  async send(body) {
    try {
      const headers = { "Content-Type": "application/json" };
      const response = await fetch("api/act", { method: "POST", headers, body: JSON.stringify(body) });
      const text = await response.text();
      return response.ok ? JSON.parse(text) : { summary: [explain(response, text)], isError: true };
    } catch {
      return { summary: [NO_ANSWER], isError: true };
    }
  }

  say(lines, isError = false) {
    byId("preview").textContent = lines.join("\n");
    byId("preview").classList.toggle("error", isError);
  }
}

function explain(response, text) {
  const isJson = response.headers.get("content-type")?.startsWith("application/json");
  const message = isJson && JSON.parse(text).message;
  if (response.status === 422) return `This address is not a view of the page (${message}).`;
  if (message) return message;
  const hasEnded = response.status === 401 || response.status === 403;
  return hasEnded ? "Your login has ended. Reload the page to log in." : `Airflow answered ${response.status}.`;
}

function change(parameters) {
  for (const [key, value] of parameters) value ? view.set(key, value) : view.delete(key);
  const query = view.size ? `?${view}` : "";
  // Airflow opens the frame with the query of its own address, so that one is kept the same.
  for (const each of airflow ? [window, airflow] : [window]) {
    each.history.replaceState(each.history.state, "", each.location.pathname + query);
  }
  if (search.value.trim() !== (view.get("q") ?? "")) search.value = view.get("q") ?? "";
  for (const section of sections) section.follow();
}

/** Airflow's router follows its history, so its pages open in place of this one and not inside the frame. */
function openInAirflow(url) {
  airflow.history.pushState({ idx: (airflow.history.state?.idx ?? 0) + 1 }, "", url);
  airflow.dispatchEvent(new airflow.PopStateEvent("popstate", { state: airflow.history.state }));
}

function choose(cell, isRange) {
  const { key } = cell.dataset;
  const ends = isRange && view.has("at") ? { to: key } : { at: key, to: "" };
  change(Object.entries({ ...ends, until: cell.closest("[data-until]").dataset.until }));
}

function cellsOf(group) {
  return [...group.querySelectorAll(".cell[tabindex]")];
}

/** Left and right go through time. Up and down go a week in a month, and otherwise to the cell above or below. */
function neighbour(cell, key) {
  const cells = cellsOf(cell.closest("[data-arrows]"));
  const index = cells.indexOf(cell);
  if (key === "Home" || key === "End") return cells.at(key === "Home" ? 0 : -1);
  if (key === "ArrowLeft" || key === "ArrowRight") return cells[index + (key === "ArrowLeft" ? -1 : 1)];
  if (key !== "ArrowUp" && key !== "ArrowDown") return undefined;
  const way = key === "ArrowUp" ? -1 : 1;
  if (cell.closest(".months")) {
    const day = new Date(Date.parse(cell.dataset.key) + way * 7 * 86400e3);
    return byId(`at-${day.toISOString().slice(0, 10)}`);
  }
  const distance = (other, side) => other.getBoundingClientRect()[side] - cell.getBoundingClientRect()[side];
  const cost = (other) => 1000 * Math.abs(distance(other, "top")) + Math.abs(distance(other, "left"));
  return cells.filter((each) => way * distance(each, "top") > 1).sort((a, b) => cost(a) - cost(b))[0];
}

function openDocs(link) {
  byId("docs-title").textContent = `dbt docs of ${link.dataset.docs}`;
  // A new frame adds nothing to the browser's history.
  const frame = docs.querySelector("iframe");
  frame.replaceWith(Object.assign(frame.cloneNode(), { src: link.href }));
  docs.showModal();
}

function age(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [minutes, hours, days] = [60, 3600, 86400].map((size) => Math.floor(seconds / size));
  if (days) return `${days}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

function showTimes() {
  // The zone that the visitor chose in Airflow. Swedish dates look like ISO ones.
  const timeZone = JSON.parse(localStorage.getItem("timezone")) ?? undefined;
  const format = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "long" });
  for (const time of document.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const text = time.matches(".age") ? age(Date.now() - moment) : format.format(moment);
    if (time.textContent !== text) time.textContent = text;
  }
}

function showTip({ target }) {
  const cell = target.closest?.(".cell[aria-label]");
  tip.hidden = !cell;
  if (!cell) return;
  tip.textContent = cell.ariaLabel;
  const box = cell.getBoundingClientRect();
  const left = box.left + box.width / 2 - tip.offsetWidth / 2;
  const above = box.top - tip.offsetHeight - 6;
  tip.style.left = `${scrollX + Math.max(8, Math.min(left, innerWidth - tip.offsetWidth - 24))}px`;
  tip.style.top = `${scrollY + (above > 0 ? above : box.bottom + 6)}px`;
}

function followTheme() {
  const chosen = airflow ? airflow.document.documentElement.className : (localStorage.getItem("theme") ?? "");
  document.documentElement.style.colorScheme = chosen.match(/\b(light|dark)\b/)?.[0] ?? "";
  if (airflow) document.body.style.background = airflow.getComputedStyle(airflow.document.documentElement).background;
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("a[href], [data-view], [data-key], [data-action], [data-close]");
  if (!target || (target.href && (event.ctrlKey || event.metaKey || event.shiftKey))) return;
  const data = target.dataset;
  if (data.key) choose(target, event.shiftKey);
  else if (data.action) action.open(data);
  else if (data.docs) openDocs(target);
  else if ("close" in data) target.closest("dialog").close();
  else if (data.view) change(new URLSearchParams(data.view));
  else if (airflow) openInAirflow(target.href);
  else return;
  event.preventDefault();
});
document.addEventListener("keydown", (event) => {
  const cell = event.target;
  if (!cell.matches("[data-arrows] .cell") || event.altKey || event.ctrlKey || event.metaKey) return;
  const next = neighbour(cell, event.key);
  if (!next) return;
  event.preventDefault();
  next.focus();
  if (!(event.shiftKey && next.dataset.key)) return;
  if (!view.has("at")) view.set("at", cell.dataset.key);
  choose(next, true);
});
// A group of cells is one stop for the Tab key.
document.addEventListener("focusin", ({ target }) => {
  if (!target.matches("[data-arrows] .cell")) return;
  for (const cell of cellsOf(target.closest("[data-arrows]"))) cell.tabIndex = cell === target ? 0 : -1;
});
document.addEventListener("pointerover", showTip);
document.addEventListener("focusin", showTip);
document.addEventListener("visibilitychange", () => document.hidden || sections.forEach((section) => section.load()));

let typing;
search.addEventListener("input", () => {
  clearTimeout(typing);
  const cleared = ["dag", "run", "task", "index", ...sections.map(({ name }) => `${name}_page`)].map((key) => [key]);
  typing = setTimeout(() => change([["q", search.value.trim()], ...cleared]), TYPING_PAUSE_MS);
});

const action = new Action();
const sections = Object.keys(PARAMETERS).map((name) => new Section(name));
search.value = view.get("q") ?? "";
for (const section of sections) section.follow();
followTheme();
if (airflow) new MutationObserver(followTheme).observe(airflow.document.documentElement, { attributes: true });
setInterval(showTimes, 1000);
