"""The DAG beside an arrival DAG. Its task does what is due, then leaves the waiting to a trigger."""

import copy
import json
import re
import time
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta, timezone
from functools import partial
from typing import Any, Literal

from dagwright.arrivals.config import ArrivalConfig, digest
from dagwright.arrivals.dag_runs import (
    AirflowFailException,
    AirflowTaskTimeout,
    AssetAlias,
    DagRuns,
    ParamsDict,
    get_fs,
    timeout,
)
from dagwright.arrivals.dispatcher import Dispatcher
from dagwright.arrivals.messages import WaitOrder, Wakeup
from dagwright.arrivals.partitions import LatePartition
from dagwright.arrivals.report import Findings, PollReport, for_log
from dagwright.arrivals.scanner import BATCH, History, Scanner, sources_of
from dagwright.arrivals.sources.condition import Condition, address_of
from dagwright.arrivals.state import (
    FIRST_KEY,
    REPORT_KEY,
    SHARED_ASSET,
    UNPAUSED_KEY,
    FirstPartition,
    controller_id,
    since_first,
    state_asset,
)
from dagwright.arrivals.trigger import BETWEEN_TASK_POLLS, POLL_TIMEOUT, ArrivalTrigger, read_state
from dagwright.compat.asset_state import AssetState
from dagwright.compat.sdk import DAG, Asset, BaseNotifier, BaseOperator, Context, TaskGroup
from dagwright.compat.triggers import pack
from dagwright.secrets.logs import redact

OnLate = Callable[[LatePartition], object]
# What the DAG's `start_date` decides, for want of a `start`.
Implied = Literal["nothing", "start", "start and weekday"]

# A run ends after this long, so that its log does too.
_RUN_LENGTH = 24 * 3600
# An error that lasts fails one run in this time.
_BETWEEN_FAILURES = 3600
# A run also ends once it has got over this many failures, so that the next has short delays between retries again.
_TRIES_PER_RUN = 2
# The task polls for itself at least this often, in case the triggerer sees other data than it does.
_LONGEST_WAIT = 1800
_LONGEST_WAIT_IN_ERROR = 300
# MySQL keeps a trigger's arguments in 64 KB.
_MOST_ACTIVE = 1000
# Where and as whom the DAG's own tasks run, which decides what files they can see; and who hears of a failure.
_PLACE = ("owner", "queue", "executor", "executor_config", "run_as_user")
_INHERITED = (*_PLACE, "email", "email_on_failure", "on_failure_callback")
# Airflow names a DAG file's module by its full path, which differs between machines and a git bundle's commits.
_DIGEST_OF_PATH = re.compile("^unusual_prefix_[0-9a-f]+_")
_DOC = """\
Starts a run of `{dag_id}` for each partition whose data is there.
Leave it on: it starts nothing while that DAG is paused.

The log of `watch` says which partition it waits for, for which path, and since when. So does
`dagwright arrivals why {dag_id}`, which also tells of other DAGs.
A failed run here means that a store or a condition gave an error, or that files grew after their run was made.
"""


def make_controller(
    dag: DAG,
    config: ArrivalConfig,
    implied: Implied,
    condition: Condition | None,
    on_late: OnLate | None,
    arguments: Mapping[str, Any],
) -> DAG:
    settings = {
        # The next run follows a failed one at once. Without delays, a lasting fault would make thousands a day.
        "retries": 30,
        "retry_delay": timedelta(seconds=10),
        "retry_exponential_backoff": 1.5,
        "max_retry_delay": timedelta(minutes=5),
        "email_on_retry": False,
        # It needs a slot for a moment only, and must not queue behind the backlog that it has started.
        "priority_weight": 1000,
        **{name: dag.default_args[name] for name in _INHERITED if name in dag.default_args},
        **arguments,
    }
    # An upstream on a time schedule has no controller to name the asset that keeps its outcomes.
    states = [Asset(name=state_asset(each), group="dagwright") for each in (dag.dag_id, *config.after)]
    # The trigger learns of an edit by the name of this group, so each machine must come to the same one.
    module = condition and _DIGEST_OF_PATH.sub("", str(getattr(condition, "__module__", None)))
    edition = "settings_" + digest([config.dump(), module, implied])
    with (
        DAG(
            controller_id(dag.dag_id),
            description=f"Waits for the data of {dag.dag_id}",
            doc_md=_DOC.format(dag_id=dag.dag_id),
            schedule="@continuous",
            start_date=datetime(2020, 1, 1, tzinfo=timezone.utc),
            catchup=False,
            max_active_runs=1,
            max_consecutive_failed_dag_runs=0,
            is_paused_upon_creation=False,
            disable_bundle_versioning=True,
            auto_register=dag.auto_register,
            access_control=dag.access_control,
            tags={*dag.tags, "arrivals"},
            on_failure_callback=None if "on_failure_callback" in arguments else dag.on_failure_callback,
            # For the templates of inherited notifiers.
            params=ParamsDict(dag.params.dump()),
            template_searchpath=dag.template_searchpath,
            user_defined_macros=dag.user_defined_macros,
            user_defined_filters=dag.user_defined_filters,
        ) as controller,
        TaskGroup(edition, prefix_group_id=False, group_display_name="arrivals"),
    ):
        ArrivalController(
            task_id="watch",
            target=dag.dag_id,
            config=config,
            implied=implied,
            edition=edition,
            condition=condition,
            on_late=on_late,
            inlets=[*states, Asset(name=SHARED_ASSET, group="dagwright")],
            **settings,
        )
        # Long retries would keep the run from ending, and the next from beginning.
        KeepState(task_id="keep_state", states=states, **settings | {"retries": 2})
    return controller


class KeepState(BaseOperator):
    """Lets the cursor outlive this DAG, so that deleting the DAG runs no partition again.

    Airflow deletes the state of an asset that no DAG names, unless the asset has had an event through an alias.
    """

    def __init__(self, *, states: list[Asset], **kwargs: Any) -> None:
        super().__init__(outlets=[AssetAlias(name=f"{states[0].name}.kept", group="dagwright")], **kwargs)
        self.states = states

    def execute(self, context: Context) -> None:
        for state in self.states:
            context["outlet_events"][self.outlets[0]].add(state)


class ArrivalController(BaseOperator):
    """Only this task makes runs and writes the cursor. It polls for itself: a trigger merely tells it when to."""

    def __init__(
        self,
        *,
        target: str,
        config: ArrivalConfig,
        implied: Implied,
        edition: str,
        condition: Condition | None,
        on_late: OnLate | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.target = target
        self.config = config
        self.implied = implied
        self.edition = edition
        self.condition = condition
        self.on_late = on_late

    def execute(self, context: Context) -> None:
        self.dagwright_wake(context, Wakeup(time.time(), self.edition).dump())

    # Airflow stores this name. Its prefix has `compat.late_reports` guard a task that is woken soon after it deferred.
    def dagwright_wake(self, context: Context, event: dict[str, Any]) -> None:
        wakeup = Wakeup.of_event(event)
        store = AssetState(state_asset(self.target))
        self.config = self._hold_start(store)
        sources = sources_of(self.config, context["dag"].folder, get_fs, self.condition, self.target, read_state)
        scanner = _TimedScanner(self.config, sources, wakeup.scan if wakeup.edition == self.edition else None)
        on_late = partial(_notify, self.on_late, context) if isinstance(self.on_late, BaseNotifier) else self.on_late
        dispatcher = Dispatcher(scanner, store, DagRuns(self.target), on_late)
        findings = dispatcher.catch_up()
        self._tell_unpaused(wakeup.also_paused)

        now = time.time()
        before = PollReport.load_if_any(store.get(REPORT_KEY))
        report = PollReport.of(findings, self.config, dispatcher.cursor, now, before, dispatcher.paused)
        store.set(REPORT_KEY, redact(report.dump()))
        for line in report.lines:
            log = self.log.error if line.startswith("Error") else self.log.info
            log("%s", for_log(line, self.target, self.config))
        if dispatcher.alarms:
            raise AirflowFailException("\n".join(dispatcher.alarms))
        if report.errors and not dispatcher.paused and now > dispatcher.cursor.failed_at + _BETWEEN_FAILURES:
            dispatcher.cursor.failed_at = now
            dispatcher.save()
            raise AirflowFailException("\n".join(report.errors))
        if now < wakeup.began + _RUN_LENGTH and context["ti"].try_number <= _TRIES_PER_RUN:
            paused_since = report.paused_since if dispatcher.stuck else None
            if paused_since:
                store.delete(UNPAUSED_KEY)
            self._defer(
                context, Wakeup(wakeup.began, self.edition, scanner.state()), dispatcher, findings, paused_since
            )

    def _hold_start(self, store: AssetState) -> ArrivalConfig:
        """A `start_date` such as `3 days` moves on, and must not take open partitions with it."""
        stored = store.get(FIRST_KEY)
        if self.implied == "nothing":
            if stored:
                store.delete(FIRST_KEY)
            return self.config
        config, before = since_first(self.config, stored), FirstPartition.load_if_any(stored)
        first = FirstPartition(config.begins, config.cron if self.implied == "start and weekday" else None)
        if first.weekly and before and before.weekly not in (None, first.weekly):
            raise ValueError(
                f"The start_date of {self.target} has moved to another weekday. Give its arrival a `start`."
            )
        if first != before:
            store.set(FIRST_KEY, first.dump())
        return config

    def _tell_unpaused(self, dag_ids: list[str]) -> None:
        for dag_id in dag_ids:
            try:
                if not DagRuns(dag_id).is_paused():
                    AssetState(state_asset(dag_id)).set(UNPAUSED_KEY, True)
            except Exception:  # Another DAG's trouble, such as having been deleted, must not stop this one.
                self.log.warning("Could not tell whether %s is still paused", dag_id, exc_info=True)

    def _defer(
        self, context: Context, wakeup: Wakeup, dispatcher: Dispatcher, findings: Findings, paused_since: float | None
    ) -> None:
        now, poll = time.time(), self.config.poll
        address = address_of(self.condition) if self.condition else None
        wake_after = max(_LONGEST_WAIT_IN_ERROR if findings.errors else _LONGEST_WAIT, poll)
        first_poll_at = None
        if dispatcher.stuck:
            wake_after = wake_after if paused_since else BETWEEN_TASK_POLLS
        elif self.condition and not address:
            wake_after = min(max(poll, BETWEEN_TASK_POLLS), findings.settles_at - now)
        else:
            first_poll_at = min(now + poll, findings.settles_at)
        order = WaitOrder(
            dag_id=self.target,
            run_id=context["run_id"],
            config=self.config.dump(),
            folder=context["dag"].folder,
            condition=address,
            wakeup=wakeup,
            wake_after=wake_after,
            first_poll_at=first_poll_at,
            health=findings.health,
            paused_since=paused_since,
            active_runs=dict(sorted(dispatcher.active.items())[:_MOST_ACTIVE]),
        )
        self.defer(trigger=ArrivalTrigger(pack(json.dumps(order.dump()))), method_name="dagwright_wake")


class _TimedScanner(Scanner):
    def poll(self, history: History, limit: int = BATCH) -> Findings:
        try:
            with timeout(POLL_TIMEOUT):
                return super().poll(history, limit)
        except AirflowTaskTimeout:
            return Findings(errors=[f"the store or the condition did not answer within {POLL_TIMEOUT} s"])


def _notify(notifier: BaseNotifier, context: Context, late: LatePartition) -> None:
    # A notifier renders its fields in place, so each partition needs its own copy.
    copy.copy(notifier)({**context, **late.template_names(), "partition": late})
