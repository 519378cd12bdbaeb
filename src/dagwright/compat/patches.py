"""Every patch of Airflow: what it wraps, on which versions, why, and what happens without it. Then the private names.

A feature applies its patch with `Patch.wrap`. If the target has moved, that is logged and `dagwright status` shows it.
The tests check each target on each supported Airflow.
"""

import functools
import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from dagwright.compat.version import AIRFLOW

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Patch:
    """`target` is `module:name` or `module:Class.name`, and `parameters` are those that the wrapper relies on."""

    target: str
    parameters: tuple[str, ...]
    without: str
    since: tuple[int, int] = (3, 3)
    _is_applied: bool = False

    @property
    def is_needed(self) -> bool:
        return self.since <= AIRFLOW

    @functools.cached_property
    def problem(self) -> str | None:
        """A sentence for the user, if this Airflow needs the patch and it does not fit."""
        try:
            if not self.is_needed:
                return None
            found = getattr(*self._place())
            if all(name in inspect.signature(found).parameters for name in self.parameters):
                return None
        except (ImportError, AttributeError):
            pass
        problem = f"Dagwright cannot patch {self.target} in this Airflow. {self.without}"
        log.warning("%s", problem)
        return problem

    def wrap(self, wrapper: Callable[..., Any]) -> bool:
        """Have `wrapper(original, *arguments)` called in the target's place, once. Return whether it is."""
        if self.is_needed and not (self._is_applied or self.problem):
            owner, name = self._place()
            found = inspect.getattr_static(owner, name)
            original = getattr(found, "__func__", found)

            @functools.wraps(original)
            def wrapped(*arguments: Any, **keywords: Any) -> Any:
                return wrapper(original, *arguments, **keywords)

            setattr(owner, name, type(found)(wrapped) if isinstance(found, classmethod | staticmethod) else wrapped)
            self._is_applied = True
        return self._is_applied

    def _place(self) -> tuple[Any, str]:
        module, _, path = self.target.partition(":")
        *owners, name = path.split(".")
        return functools.reduce(getattr, owners, import_module(module)), name


# So that a task that resumes at once does not fail with "state mismatch".
LATE_REPORTS = Patch(
    "airflow.jobs.scheduler_job_runner:SchedulerJobRunner._process_executor_events",
    ("executor", "session"),
    without="Its triggers wait 10 seconds before they resume a task.",
)
# So that a triggerer starts its API before the first offloaded job needs it.
TRIGGERER_API = Patch(
    "airflow.jobs.triggerer_job_runner:TriggerRunnerSupervisor.run",
    ("self",),
    without="That job takes some seconds longer.",
)
# So that offloaded jobs' output reaches their tasks' logs without holding up the triggers.
TRIGGER_LOGS = Patch(
    "airflow.jobs.triggerer_job_runner:TriggerRunnerSupervisor._handle_request",
    ("msg",),
    without="Offloaded jobs' output is logged by their triggers, which is slower and may lose its end.",
)
# So that starting a trigger takes no longer in a large DAG than in a small one.
TRIGGER_DAGS = Patch(
    "airflow.jobs.triggerer_job_runner:TriggerRunnerSupervisor._create_workload",
    ("trigger", "dag_bag"),
    without="Triggers start slowly in large DAGs, and offloaded tasks start on a worker in those of over 200 tasks.",
)
# So that `ds` is the partition's date in every time zone.
TASK_CONTEXT = Patch(
    "airflow.sdk.execution_time.task_runner:RuntimeTaskInstance.get_template_context",
    ("self",),
    without="Arrival schedules are refused.",
)
# So that a replaced arrival run fails, and a triggered one gets its files.
TASK_START = Patch(
    "airflow.sdk.execution_time.task_runner:RuntimeTaskInstance.render_templates",
    ("context",),
    without="Arrival schedules are refused.",
)
# So that a replay with `depends_on_past` follows the previous partition.
PREVIOUS_RUN = Patch(
    "airflow.models.dagrun:DagRun.get_previous_dagrun",
    ("dag_run",),
    without="It waits for the run that it repeats to succeed.",
)
# So that mapped offloaded tasks can start in the triggerer.
# This one is overridden in a subclass, not wrapped.
MAPPED_TASKS = Patch(
    "airflow.sdk.definitions.mappedoperator:OperatorPartial._expand",
    ("expand_input", "strict"),
    without="They start on a worker.",
)
# So that the stored DAG holds a secret's name and not its value.
STORED_DAG = Patch(
    f"airflow.serialization.serialized_objects:{'DagSerialization' if AIRFLOW >= (3, 2) else 'SerializedDAG'}"
    ".serialize_dag",
    ("dag",),
    without="A DAG that holds a secret is refused.",
    since=(2, 9),
)
# So that `dagwright run` shows each task and gives it the scheduler's context.
LOCAL_TASKS = Patch(
    f"airflow.{'sdk.definitions' if AIRFLOW >= (3, 0) else 'models'}.dag:_run_task",
    ("ti",),
    without="That command is refused; `dagwright dev` works.",
    since=(2, 9),
)
# So that `dagwright run` can give a run its partition, leave tasks out, and go on with a kept run.
LOCAL_RUNS = Patch(
    "airflow.models.dagrun:get_or_create_dagrun" if AIRFLOW >= (3, 1) else "airflow.models.dag:_get_or_create_dagrun",
    ("dag", "session"),
    without="That command is refused; `dagwright dev` works.",
    since=(2, 9),
)
# So that a task fails, and does not get None, when it asks for the result of one that `dagwright run` left out.
LOCAL_PULLS = Patch(
    "airflow.sdk.execution_time.task_runner:RuntimeTaskInstance.xcom_pull"
    if AIRFLOW >= (3, 0)
    else "airflow.models.taskinstance:TaskInstance.xcom_pull",
    ("task_ids", "dag_id", "default"),
    without="That command runs only whole DAGs.",
    since=(2, 9),
)
# So that `dagwright run` starts one API for all tasks, and takes ids that are not ASCII.
LOCAL_API = Patch(
    "airflow.sdk.execution_time.supervisor:in_process_api_server",
    (),
    without="It is slower, and such tasks fail.",
    since=(3, 0),
)
# So that the start of that API is not counted as the first task's time. This one is called, not wrapped.
LOCAL_API_CLIENT = Patch(
    "airflow.sdk.execution_time.supervisor:InProcessTestSupervisor._api_client",
    (),
    without="The first task of `dagwright run` takes longer.",
    since=(3, 0),
)
# So that `dagwright run` does not look at every task after each. The first is replaced on one run, the others called.
LOCAL_NEXT_TASKS = [
    Patch(f"airflow.models.{target}", parameters, without="`dagwright run` is slower on long chains.", since=(2, 9))
    for target, parameters in {
        "dagrun:DagRun.update_state": ("session",),
        "dagrun:DagRun.fetch_task_instances": ("dag_id", "run_id", "task_ids", "session"),
        "taskinstance:TaskInstance.are_dependencies_met": ("dep_context", "session"),
    }.items()
]
# So that `dagwright.testing` does not write to the user's state stores. These caches are emptied, not wrapped.
_NO_TESTING = "`dagwright.testing` is refused where a state store of your own is set and Airflow is imported already."
TESTING_STATE_STORE = Patch("airflow.state:_backend_instance", (), without=_NO_TESTING)
TESTING_TASK_STORE = Patch(
    "airflow.sdk.execution_time.context:_get_worker_state_store_backend.cache_clear", (), without=_NO_TESTING
)

PATCHES = [value for value in list(globals().values()) if isinstance(value, Patch)] + LOCAL_NEXT_TASKS

# The private names that are only imported or read, by the module that defines them from Airflow 3.3 on. Earlier
# releases no longer change. A test fails if one leaves its module.
PRIVATE_NAMES = {
    # To know what Airflow masks, and mask the same.
    "airflow._shared.secrets_masker.secrets_masker": ("_secrets_masker", "SECRETS_TO_SKIP_MASKING"),
    "airflow.sdk._shared.secrets_masker.secrets_masker": ("_secrets_masker",),
    # To run code before a task's own, to leave that out of a stub, and for `diff` to see every argument.
    "airflow.sdk.bases.operator": ("_pre_execute_hook", "_post_execute_hook", "_BaseOperator__init_kwargs"),
    # To map a group without a function, and to expand and render a task in the triggerer.
    "airflow.sdk.definitions._internal.expandinput": (
        *("DictOfListsExpandInput", "ListOfDictsExpandInput", "MappedArgument"),
    ),
    "airflow.sdk.definitions._internal.templater": ("Templater", "create_template_env"),
    "airflow.sdk.definitions.taskgroup": ("_expand_input",),
    **({"airflow.sdk.definitions._internal.loop": ("get_enclosing_loop",)} if AIRFLOW >= (3, 4) else {}),
    # To construct a task, and not copy one, inside a `with` block of setups and teardowns.
    "airflow.sdk.definitions._internal.setup_teardown": ("SetupTeardownContext",),
    # To refuse an unknown executor in one DAG, where Airflow would refuse its whole file.
    "airflow.dag_processing.dagbag": ("_validate_executor_fields",),
    # To find the period of a run whose timetable gives it no interval, for dbt's `event_time`.
    "airflow.timetables._cron": ("_expression",),
    "airflow.timetables._delta": ("_delta",),
    # To serve only that version of the tasks' API in `dagwright run`.
    "airflow.sdk.api.datamodels._generated": ("API_VERSION",),
}


def problems() -> list[str]:
    return [patch.problem for patch in PATCHES if patch.problem]
