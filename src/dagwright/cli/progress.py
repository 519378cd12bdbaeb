"""A run's progress on a terminal: a line for each task that ends, and a spinner for the one at work."""

import sys
import time
from collections import Counter
from dataclasses import dataclass, field

from rich.console import Console
from rich.status import Status
from rich.text import Text

from dagwright.cli.options import PROBLEMS_FOUND, WRONG_CALL
from dagwright.cli.problems import print_text
from dagwright.local.run import Event, Failure, Loaded, Note, RunEnded, RunStarted, Shown, TaskChanged, read_log
from dagwright.secrets.policy import environment_secrets
from dagwright.secrets.redaction import Redactor, with_names

_STYLES = {
    "success": ("✓", "green", ""),
    "failed": ("✗", "red", "failed"),
    "up_for_retry": ("↻", "yellow", "failed, trying again"),
    "skipped": ("-", "dim", "skipped"),
    "upstream_failed": ("-", "yellow", "not run: an upstream task failed"),
    "left_out": ("-", "yellow", "not run: the date is outside its start_date and end_date"),
}
_LOG_LINES = 60


@dataclass
class Run:
    dag_id: str
    date: str
    state: str = "running"
    tasks: dict[str, str] = field(default_factory=dict)
    logs: dict[str, list[str]] = field(default_factory=dict)


class Progress:
    def __init__(self, console: Console, status: Status, reveal: bool) -> None:
        self.console = console
        self.status = status
        self.reveal = reveal
        self.runs: list[Run] = []
        self.messages: list[str] = []
        self.exit_code = 0
        self._variables: dict[str, str] = {}
        self._redactor = Redactor(environment_secrets())
        self._has_concealed = False
        self._shown: set[str] = set()
        self._begun: set[str] = set()
        self._width = self._total = 0
        self._run_began = self._task_began = 0.0

    def show(self, event: Event) -> None:
        match event:
            case Loaded():
                self._variables |= {} if self.reveal else event.variables
                self.messages += map(str, event.problems)
                print_text(event.problems, sys.stderr if self.console.stderr else sys.stdout)
            case Shown():
                self._shown = event.task_ids
            case Note():
                self._say(event.text)
            case Failure():
                self._say(event.text, "red")
                if self.runs and self.runs[-1].state == "running":
                    self.runs[-1].state = "failed"
                self.exit_code = WRONG_CALL if event.is_wrong_call else PROBLEMS_FOUND
            case RunStarted():
                self._start(event)
            case TaskChanged():
                self._change(event)
            case RunEnded():
                self._end(event)

    def _start(self, event: RunStarted) -> None:
        if self.runs:
            self._print("")
        self.runs.append(Run(event.dag_id, event.date))
        self._width, self._total = min(60, max(map(len, event.task_ids), default=0) + 3), len(event.task_ids)
        self._run_began, self._begun = time.monotonic(), set()
        part = f", {self._total} of {self._total + event.left_out} tasks" if event.left_out else ""
        self._print(f"{event.dag_id}, {event.date}{part}{' of the kept run' if event.is_kept else ''}", "bold")

    def _change(self, event: TaskChanged) -> None:
        if event.secrets:
            self._redactor = Redactor([*event.secrets, *environment_secrets()])
        run, task_id = self.runs[-1], event.task.partition("[")[0]
        if event.state == "running":
            self._task_began = time.monotonic()
            self._begun.add(task_id)
            self.status.update(Text(f"{event.task}  ({len(self._begun)} of {self._total})"))
            return
        if event.state == "up_for_reschedule":
            self.status.update(Text(f"{event.task} is waiting"))
            return
        run.tasks[event.task] = event.state
        self._line(event.task, event.state, f"{time.monotonic() - self._task_began:5.1f} s")
        if event.state == "failed":
            run.logs[event.task] = self._safe(read_log(event.log)).splitlines()
        elif task_id in self._shown:
            run.logs[event.task] = self._safe(read_log(event.log)).splitlines()
            for line in run.logs[event.task]:
                self._print(f"      {line}".rstrip())

    def _end(self, event: RunEnded) -> None:
        run = self.runs[-1]
        for task in sorted(event.tasks):
            if task not in run.tasks:
                self._line(task, event.tasks[task], " " * 7)
        run.state, run.tasks = event.state, event.tasks
        gap = "\n"
        for task, lines in run.logs.items():
            if run.tasks.get(task) == "failed":
                left_out = f", the last {_LOG_LINES} of {len(lines)} lines" if len(lines) > _LOG_LINES else ""
                self._print(f"{gap}Log of {task}{left_out}:", "bold red")
                self._print("\n".join(f"  {line}" for line in lines[-_LOG_LINES:]) + "\n")
                gap = ""
        counts = ", ".join(f"{n} {state.replace('_', ' ')}" for state, n in Counter(run.tasks.values()).most_common())
        is_success = run.state == "success"
        verdict = f"{'Succeeded' if is_success else 'Failed'} in {time.monotonic() - self._run_began:.1f} s"
        self._print(f"{verdict} ({counts or 'no tasks'}).", "green" if is_success else "red")
        if self._has_concealed:
            self._has_concealed = False
            self._print("Environment variables are shown by name, as $NAME. --reveal shows their values.", "dim")
        self.exit_code = self.exit_code if is_success else PROBLEMS_FOUND
        self.status.update("")

    def _line(self, task: str, state: str, duration: str) -> None:
        mark, style, words = _STYLES.get(state, ("?", "yellow", state))
        line = Text.assemble((f"  {mark} ", style), f"{task:<{self._width}} ", (duration, "dim"), (f"  {words}", style))
        line.rstrip()
        self.console.print(line, soft_wrap=True)

    def _safe(self, text: str) -> str:
        safe = with_names(text, self._variables)
        self._has_concealed |= safe != text
        return safe if self.reveal else self._redactor.text(safe)

    def _say(self, text: str, style: str = "") -> None:
        self.messages.append(self._safe(text))
        self._print(self.messages[-1], style)

    def _print(self, text: str, style: str = "") -> None:
        self.console.print(Text(text, style), soft_wrap=True)
