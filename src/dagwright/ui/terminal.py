"""The answer of `status` as text. With `--url` this machine may have no Airflow, so it works from the JSON."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timezone
from itertools import groupby
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from dagwright.common.text import printable
from dagwright.ui.wording import rhythm, short_duration

Json = dict[str, Any]

# The marks differ, so that a pipe or a colour-blind reader loses nothing.
_MARKS = {
    "done": "■",
    "running": "▶",
    "queued": "▷",
    "failed": "✗",
    "waiting": "□",
    "missed": "!",
    "skipped": "-",
    "unknown": "?",
}
_COLOURS = {
    state: colour
    for colour, states in {
        "green": ("done", "succeeded"),
        "blue": ("running", "queued", "sending"),
        "red": ("failed", "refused"),
        "yellow": ("waiting",),
        "magenta": ("missed", "timed out"),
    }.items()
    for state in states
}
_SUMMARY_LINES = 3
_PIPE_WIDTH = 10_000


def as_text(status: Json, with_problems: bool) -> str:
    parts = [*_arrivals(status["arrivals"]), "", *_jobs(status)]
    if with_problems or status["problems"]:
        parts += ["", *_problems(status["problems"], status["other_import_errors"])]
    if status["patch_problems"]:
        parts += ["", Text("This Airflow version", "bold")]
        parts += [_indented(_plain(problem, "yellow")) for problem in status["patch_problems"]]
    parts += ["", _plain(f"Read from {status['database']}", "dim")]
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    with console.capture() as captured:
        console.print(Group(*parts))
    # Rich pads each line to the width of its block.
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _in_colour(text: str, state: str) -> Text:
    return _plain(text, _COLOURS.get(state, "dim"))


def _indented(content: RenderableType, depth: int = 1) -> Padding:
    return Padding(content, (0, 0, 0, 2 * depth), expand=False)


def _heading(title: str, counts: dict[str, int], marks: dict[str, str]) -> Text:
    parts = (_in_colour(f"{marks.get(state, '')} {count:,} {state}".lstrip(), state) for state, count in counts.items())
    return Text("   ").join([Text(title, "bold"), *parts])


def _arrivals(arrivals: list[Json]) -> Iterator[RenderableType]:
    counts = sum((Counter[str](each["counts"]) for each in arrivals), Counter[str]())
    yield _heading("Arrivals", {state: counts[state] for state in _MARKS if counts[state]}, _MARKS)
    if not arrivals:
        yield _indented("No DAG starts on arrival.")
    for arrival in arrivals:
        schedule = rhythm(arrival["cron"], arrival["timezone"])
        yield _indented(_plain(arrival["dag_id"], "bold") + _plain(f"  {schedule}", "dim not bold"))
        yield _indented(Text("\n").join(_arrival(arrival)), 2)


def _arrival(arrival: Json) -> Iterator[Text]:
    if partitions := arrival["partitions"]:
        alike = groupby(each["state"] for each in partitions)
        marks = (_in_colour(_MARKS.get(state, "?") * len(list(group)), state) for state, group in alike)
        yield Text.assemble(
            _plain(f"{partitions[0]['key']} ", "dim"), *marks, _plain(f" {partitions[-1]['key']}", "dim")
        )
    for state in ("failed", "missed"):
        if keys := arrival[state]:
            earlier = arrival["counts"][state] - len(keys)
            rest = f", and {earlier:,} earlier" if earlier else ""
            yield _in_colour(f"{state.capitalize()}: {', '.join(keys)}{rest}", state)
    yield from map(_plain, arrival["summary"][:_SUMMARY_LINES])
    if len(arrival["summary"]) > _SUMMARY_LINES:
        yield _plain(f"For the rest: dagwright arrivals why {arrival['dag_id']}", "dim")
        yield from (_plain(error, "red") for error in arrival["errors"])


def _jobs(status: Json) -> Iterator[RenderableType]:
    jobs, counts = status["jobs"], status["job_counts"]
    yield _heading("Offloaded jobs", counts, {})
    if not counts:
        yield _indented("No job was offloaded lately.")
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True, min_width=max((len(job["state"]) for job in jobs), default=0))
    table.add_column(no_wrap=True, justify="right", min_width=len("59m 59s"))
    table.add_column()
    for job in jobs:
        age = datetime.now(timezone.utc) - datetime.fromisoformat(job["submitted_at"])
        table.add_row(_in_colour(job["state"], job["state"]), short_duration(age), _job(job))
    if jobs:
        yield _indented(table)
    if rest := sum(counts.values()) - len(jobs):
        yield _indented(Text(f"{rest:,} more. Raise --jobs to see them.", "dim"))
    for stray in status["stray_results"]:
        yield _indented(_plain(f"Stray result {stray['message_id']}: {stray['problem']}", "yellow"))


def _job(job: Json) -> Table:
    task = f"{job['dag_id']}.{job['task_id']}" + (f"[{job['map_index']}]" if job["map_index"] >= 0 else "")
    lines = Table.grid()
    lines.add_column(no_wrap=True)
    lines.add_row(_plain(job["name"], "bold") + _plain(f"  {task}  {job['run_id']}", "not bold"))
    lines.add_row(_plain(f"→ {job['request']}", "dim"))
    if job["state"] == "running":
        share = "" if job["progress"] is None else f"{job['progress']:.0%} "
        news = job["progress_message"] or job["output"].rstrip().rpartition("\n")[2]
        lines.add_row(_in_colour(f"… {share}{news}", "running"))
    if job["result"]:
        lines.add_row(_plain(f"← {job['result']}", "dim"))
    if job["error"]:
        lines.add_row(_plain(f"← {job['error']}", "red"))
    return lines


def _problems(problems: list[Json], other_files: int) -> Iterator[RenderableType]:
    yield Text("Problems", "bold")
    if other_files:
        yield _indented(Text(f"Python files that Airflow cannot import: {other_files:,}", "yellow"))
    elif not problems:
        yield _indented("No problems in YAML files.")
    for problem in problems:
        place = ":".join(str(problem[part]) for part in ("file", "line", "column") if problem[part])
        message = Text("\n").join(map(_plain, problem["message"].split("\n")))
        yield _indented(Text.assemble(_plain(f"{place}: ", "bold"), message))
        if problem["source"]:
            yield _indented(_plain(f"{problem['line']:5} | {problem['source']}"))
        if problem["carets"]:
            yield _indented(Text.assemble(f"{'':5} | ", _plain(problem["carets"], "red")))
