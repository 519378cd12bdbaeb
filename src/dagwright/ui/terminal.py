"""The page's content as text and as JSON."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from dagwright.arrivals.status import ArrivalStatus
from dagwright.compat import patches
from dagwright.compat.database import database_name
from dagwright.offload.history import StrayResult
from dagwright.secrets.database import report_redactor
from dagwright.ui.arrivals import masked_arrival, read_arrivals, rhythm
from dagwright.ui.jobs import ShownJob, read_jobs, read_strays, short_duration, show_jobs
from dagwright.ui.problems import StoredProblem, masked_problem, read_problems
from dagwright.ui.view import DatabaseOwner

# The marks differ, so that a pipe or a colour-blind reader loses nothing.
_MARKS = {"done": "■", "running": "▶", "queued": "▷", "failed": "✗", "waiting": "□", "missed": "!", "skipped": "-"}
_COLOURS = {
    state: colour
    for colour, states in {
        "green": ("done", "succeeded"),
        "blue": ("running", "queued", "sending"),
        "red": ("failed", "refused"),
        "yellow": ("waiting",),
        "magenta": ("missed", "timed out"),
        "dim": ("skipped", "abandoned"),
    }.items()
    for state in states
}
_SUMMARY_LINES = 3
_PIPE_WIDTH = 10_000


@dataclass(frozen=True)
class Overview:
    """`job_counts` covers also the jobs beyond the limit."""

    arrivals: list[ArrivalStatus]
    jobs: list[ShownJob]
    job_counts: dict[str, int]
    stray_results: list[StrayResult]
    problems: list[StoredProblem]
    patch_problems: list[str]
    database: str

    @property
    def has_errors(self) -> bool:
        return bool(self.problems) or any(each.errors for each in self.arrivals)


def read_overview(dag_ids: Collection[str] | None, partitions: int, jobs: int) -> Overview:
    """Problems and stray results belong to no loaded DAG, so they are left out when DAGs are named."""
    reader, redactor = DatabaseOwner(), report_redactor()
    found = read_jobs(reader, dag_ids)
    return Overview(
        arrivals=[masked_arrival(each, redactor) for each in read_arrivals(reader, dag_ids, partitions)],
        jobs=show_jobs(found[:jobs], reader, redactor),
        job_counts=dict(Counter(job.state for job in found)),
        stray_results=[] if dag_ids else read_strays(reader, redactor, jobs),
        problems=[] if dag_ids else [masked_problem(each, redactor) for each in read_problems(reader)],
        patch_problems=patches.problems(),
        database=database_name(),
    )


def as_json(overview: Overview) -> dict[str, Any]:
    jobs = [
        {name: value for name, value in asdict(shown.job).items() if name != "problem"}
        | {"result": shown.result, "error": shown.error, "traceback": shown.traceback}
        for shown in overview.jobs
    ]
    return asdict(overview) | {"jobs": jobs}


def as_text(overview: Overview, with_problems: bool) -> str:
    parts = [*_arrivals(overview.arrivals), "", *_jobs(overview)]
    if with_problems:
        parts += ["", *_problems(overview.problems)]
    if overview.patch_problems:
        parts += ["", Text("This Airflow version", "bold")]
        parts += [_indented(_plain(problem, "yellow")) for problem in overview.patch_problems]
    parts += ["", _plain(f"Read from {overview.database}", "dim")]
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    with console.capture() as captured:
        console.print(Group(*parts))
    # Rich pads each line to the width of its block.
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _plain(text: str, style: str = "") -> Text:
    """Users' text is no markup, and must not steer the terminal."""
    return Text("".join(each if each.isprintable() else repr(each)[1:-1] for each in text), style)


def _indented(content: RenderableType, depth: int = 1) -> Padding:
    return Padding(content, (0, 0, 0, 2 * depth), expand=False)


def _heading(title: str, counts: dict[str, int], marks: dict[str, str]) -> Text:
    parts = (
        Text(f"{marks.get(state, '')} {count:,} {state}".lstrip(), _COLOURS[state]) for state, count in counts.items()
    )
    return Text("   ").join([Text(title, "bold"), *parts])


def _arrivals(arrivals: list[ArrivalStatus]) -> Iterator[RenderableType]:
    counts = Counter[str](partition.state for each in arrivals for partition in each.partitions)
    yield _heading("Arrivals", {state: counts[state] for state in _MARKS if counts[state]}, _MARKS)
    if not arrivals:
        yield _indented("No DAG starts on arrival.")
    for arrival in arrivals:
        yield _indented(_plain(arrival.dag_id, "bold") + Text(f"  {rhythm(arrival)}", "dim not bold"))
        if partitions := arrival.partitions:
            marks = Text.assemble(*((_MARKS[each.state], _COLOURS[each.state]) for each in partitions))
            yield _indented(
                Text.assemble((f"{partitions[0].key} ", "dim"), marks, (f" {partitions[-1].key}", "dim")), 2
            )
        for state in ("failed", "missed"):
            if keys := [each.key for each in partitions if each.state == state]:
                yield _indented(Text(f"{state.capitalize()}: {', '.join(keys)}", _COLOURS[state]), 2)
        for line in arrival.summary[:_SUMMARY_LINES]:
            yield _indented(_plain(line), 2)
        if len(arrival.summary) > _SUMMARY_LINES:
            yield _indented(_plain(f"For the rest: dagwright arrivals why {arrival.dag_id}", "dim"), 2)
            yield from (_indented(_plain(error, "red"), 2) for error in arrival.errors)


def _jobs(overview: Overview) -> Iterator[RenderableType]:
    yield _heading("Offloaded jobs", overview.job_counts, {})
    if not overview.job_counts:
        yield _indented("No job was offloaded lately.")
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True, min_width=max((len(shown.job.state) for shown in overview.jobs), default=0))
    table.add_column(no_wrap=True, justify="right", min_width=len("59m 59s"))
    table.add_column()
    for shown in overview.jobs:
        table.add_row(Text(shown.job.state, _COLOURS[shown.job.state]), short_duration(shown.job.age), _job(shown))
    if overview.jobs:
        yield _indented(table)
    if rest := sum(overview.job_counts.values()) - len(overview.jobs):
        yield _indented(Text(f"{rest:,} more. Raise --jobs to see them.", "dim"))
    for stray in overview.stray_results:
        yield _indented(_plain(f"Stray result {stray.message_id}: {stray.problem}", "yellow"))


def _job(shown: ShownJob) -> Table:
    job = shown.job
    task = f"{job.dag_id}.{job.task_id}" + (f"[{job.map_index}]" if job.map_index >= 0 else "")
    lines = Table.grid()
    lines.add_column(no_wrap=True)
    lines.add_row(_plain(job.name, "bold") + _plain(f"  {task}  {job.run_id}", "not bold"))
    lines.add_row(_plain(f"→ {job.request}", "dim"))
    if shown.result:
        lines.add_row(_plain(f"← {shown.result}", "dim"))
    if shown.error:
        lines.add_row(_plain(f"← {shown.error}", "red"))
    return lines


def _problems(problems: list[StoredProblem]) -> Iterator[RenderableType]:
    yield Text("Problems", "bold")
    if not problems:
        yield _indented("No problems in YAML files.")
    for problem in problems:
        message = Text("\n").join(map(_plain, problem.message.split("\n")))
        yield _indented(Text.assemble(_plain(f"{problem.place}: ", "bold"), message))
        if problem.source:
            yield _indented(_plain(f"{problem.line:5} | {problem.source}"))
        if problem.carets:
            yield _indented(Text.assemble(f"{'':5} | ", (problem.carets, "red")))
