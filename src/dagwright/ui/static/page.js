// The server makes and escapes all HTML. This script asks for it, keeps it fresh, and fits the page into Airflow's.

const REFRESH_MS = 5000;
const TYPING_PAUSE_MS = 200;
// The query parameters that each section depends on.
const PARAMETERS = {
  problems: ["q", "problems_page"],
  arrivals: ["q", "partition", "open", "until", "arrivals_page"],
  jobs: ["q", "job", "dag", "run", "task", "index", "jobs_page"],
};

const airflow = window.frameElement ? window.parent : null;
const view = new URLSearchParams(location.search);
const [search, notice, tip] = ["search", "notice", "tip"].map((id) => document.getElementById(id));

class Section {
  constructor(name) {
    this.name = name;
    this.element = document.getElementById(name);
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
      this.trouble = response.ok ? "" : explain(response, text);
      if (response.ok) this.show(text);
    } catch {
      if (request.signal.aborted) return;
      this.trouble = "Airflow does not answer. Trying again…";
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
    const focused = this.element.contains(document.activeElement) && document.activeElement.id;
    this.element.innerHTML = this.html = html;
    this.shownQuery = this.query;
    for (const [id, open] of unfolded) document.getElementById(id)?.toggleAttribute("open", open);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    tip.hidden = true;
    showTimes();
  }
}

function explain(response, text) {
  if (response.status === 401 || response.status === 403) return "Your login has ended. Reload the page to log in.";
  if (response.status === 422) return "This address is not a view of the page. Remove what follows its “?”.";
  const isPlain = response.headers.get("content-type")?.startsWith("text/plain");
  return `Could not update: ${isPlain ? text : `Airflow answered ${response.status}`}`;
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
  const target = event.target.closest("a[href], [data-view]");
  if (!target) return;
  if (!target.href) {
    change(new URLSearchParams(target.dataset.view));
  } else if (airflow && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    openInAirflow(target.href);
  }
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

const sections = Object.keys(PARAMETERS).map((name) => new Section(name));
search.value = view.get("q") ?? "";
for (const section of sections) section.follow();
followTheme();
if (airflow) new MutationObserver(followTheme).observe(airflow.document.documentElement, { attributes: true });
setInterval(showTimes, 1000);
