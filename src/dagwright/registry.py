"""Every kind of task, type of schedule and queue back end. To add one, write its class and give it an entry here.

An entry names its code by import path, so this module imports neither Airflow nor any feature.
"""

import pkgutil
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Entry:
    path: str

    @cached_property
    def target(self) -> Any:
        """The class or function, imported on first use."""
        return pkgutil.resolve_name(self.path)


@dataclass(frozen=True, kw_only=True)
class Feature(Entry):
    """A part of the YAML language. `title` names it in the message for an Airflow older than `oldest_airflow`."""

    title: str = ""
    oldest_airflow: tuple[int, int] | None = None

    @property
    def is_built_in(self) -> bool:
        """Whether it is one of the loader's functions, which read the YAML themselves, and not a class."""
        return self.path.startswith("dagwright.loader.")


@dataclass(frozen=True, kw_only=True)
class TaskKind(Feature):
    """An operator or task group class. It gets the value of the kind's key as its argument `parameter`."""

    description: str
    parameter: str = ""
    takes_outputs: bool = False
    """Whether `+task` in its arguments is another task's result."""
    output_keys: tuple[str, ...] = ()
    """The keys in which it is, for a kind whose other keys give `+` another meaning."""


@dataclass(frozen=True, kw_only=True)
class QueueBackend(Entry):
    """A `Queue` class, for the URLs that match `pattern`. It needs the module `needs`, which the `extra` installs."""

    pattern: str
    example: str
    needs: str | None = None
    extra: str | None = None
    limits: str = "dagwright.offload.queues.SQS_LIMITS"
    carries_cancellations: bool = True


TASK_KINDS = {
    "operator": TaskKind(
        "dagwright.loader.operators.build_operator", description="The import path of an Airflow operator."
    ),
    "decorator": TaskKind(
        "dagwright.loader.functions.build_decorated",
        description="The import path of a TaskFlow decorator.",
        takes_outputs=True,
    ),
    "component": TaskKind(
        "dagwright.loader.functions.build_component",
        description="The import path of a function that makes the tasks of a group.",
        takes_outputs=True,
    ),
    "dbt": TaskKind(
        "dagwright.dbt.DbtTaskGroup",
        description="The folder of a dbt project.",
        parameter="project_dir",
        output_keys=("vars", "env", "state", "artifacts"),
    ),
    "offload": TaskKind(
        "dagwright.offload.OffloadOperator",
        description="The name of a job for an outside worker.",
        parameter="job",
        takes_outputs=True,
        title="Offloading",
        oldest_airflow=(3, 3),
    ),
}
"""By the key that a task has in YAML."""

PRELOADED = (
    "dagwright.dbt.group",
    "dagwright.dbt.shared_build.builder",
    "dagwright.dbt.shared_build.node_side",
    "dagwright.dbt.requests",
    "dagwright.dbt.run.local",
)
"""What a scheduler imports before it forks its workers."""

SCHEDULE_TYPES = {
    "cron": Feature("dagwright.loader.schedules.read_cron"),
    "timedelta": Feature("dagwright.loader.schedules.read_timedelta"),
    "relativedelta": Feature("dagwright.loader.schedules.read_relativedelta"),
    "timetable": Feature("dagwright.loader.schedules.read_timetable"),
    "assets": Feature("dagwright.loader.schedules.read_assets"),
    "datasets": Feature("dagwright.loader.schedules.read_assets"),
    "arrival": Feature("dagwright.arrivals.Arrival", title="An arrival schedule", oldest_airflow=(3, 3)),
}
"""By a schedule's `type`. A class derives from `ScheduleType`, and gets the keys under `value` as its arguments."""

QUEUE_BACKENDS = {
    "sqs": QueueBackend(
        "dagwright.offload.queues.sqs.SqsQueue",
        pattern=r"https?://[^/ ]{1,300}/[^ ]{1,300}",
        example="https://sqs.REGION.amazonaws.com/ACCOUNT/NAME",
        needs="boto3",
        extra="sqs",
        carries_cancellations=False,
    ),
    "redis": QueueBackend(
        "dagwright.offload.queues.redis.RedisQueue",
        pattern=r"rediss?://([^/?# ]{0,1000}@)?[^/?#@ ]{1,300}(/[0-9]{0,9})?(\?[^# ]{1,2000})?#[\w.:-]{1,80}",
        example="redis://HOST:6379/0#NAME",
        needs="redis",
        extra="redis",
        limits="dagwright.offload.queues.REDIS_LIMITS",
    ),
    "sqlite": QueueBackend(
        "dagwright.offload.queues.sqlite.EmbeddedQueue",
        pattern=r"sqlite:///.{1,4096}#[\w.-]{1,80}",
        example="sqlite:///FILE#NAME",
    ),
}


def queue_backend(url: str) -> QueueBackend | None:
    matching = (each for each in QUEUE_BACKENDS.values() if url.isprintable() and re.fullmatch(each.pattern, url))
    return next(matching, None)
