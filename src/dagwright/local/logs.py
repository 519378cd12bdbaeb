"""A task's log, without Airflow's own chatter."""

from __future__ import annotations

import itertools
import re
from pathlib import Path

LOG_FORMAT = "<<%(name)s %(levelname)s>> %(message)s"

_RECORD = re.compile(r"<<(?P<logger>\S*) (?P<level>\w+)>> ?(?P<message>.*)")
_CHATTER = re.compile(
    r"\[DAG TEST\]|::(end)?group::|Pushing xcom|Exporting env vars: |"
    r"Tmp dir root location|Done\. Returned value was: None|Output:$"
)
_AIRFLOWS_FRAME = re.compile(r'  File ".*[/\\]airflow[/\\].*", line \d+')


def read_log(path: Path) -> str:
    lines: list[str] = []
    is_hidden_frame = False
    for line in path.read_text(encoding="utf-8", errors="replace").splitlines():
        is_hidden_frame = bool(_AIRFLOWS_FRAME.match(line)) or (is_hidden_frame and line.startswith("    "))
        if record := _RECORD.search(line):
            # What the task printed without ending its line stands before the record.
            lines += filter(None, [line[: record.start()], _worth_showing(record)])
        elif not is_hidden_frame:
            lines.append(line)
    # A traceback that lay wholly inside Airflow has left only its heading.
    shown = [
        line
        for line, following in itertools.pairwise([*lines, ""])
        if not line.startswith("Traceback (most recent") or following.startswith("  ")
    ]
    return "\n".join(shown).rstrip()


def _worth_showing(record: re.Match[str]) -> str | None:
    level, logger, message = record["level"].lower(), record["logger"], record["message"].rstrip()
    is_routine = level in ("debug", "info")
    is_airflows = logger.startswith(("airflow.", "httpx", "alembic")) and not logger.startswith("airflow.task")
    if _CHATTER.match(message) or (is_routine and is_airflows):
        return None
    return message if is_routine else f"{level}: {message}"
