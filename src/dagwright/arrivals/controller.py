"""The DAG beside an arrival DAG. Its one task does what is due, then leaves the waiting to a trigger."""

from __future__ import annotations

import copy
import json
import time
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta, timezone
from functools import partial
from typing import Any

from dagwright.arrivals.conditions import Condition, address_of
from dagwright.arrivals.cursor import Cursor
from dagwright.arrivals.dispatcher import Dispatcher
from dagwright.arrivals.lookout import BATCH, ActiveRun, Findings, Lookout
from dagwright.arrivals.names import REPORT_KEY, controller_id, state_asset
from dagwright.arrivals.partitions import LatePartition
from dagwright.arrivals.report import Report
from dagwright.arrivals.rules import Rules, digest, versioned
from dagwright.arrivals.trigger import LOOK_TIMEOUT, RETRY_REST, ArrivalTrigger, has_lost_folder
from dagwright.engine.asset_state import AssetState
from dagwright.engine.controllers import AirflowFailException, AirflowTaskTimeout, get_fs, timeout
from dagwright.engine.dag_runs import DagRuns
from dagwright.engine.sdk import DAG, Asset, BaseNotifier, BaseOperator, Context, TaskGroup
from dagwright.engine.trigger_calls import mask_secrets

OnLate = Callable[[LatePartition], object]

# A run ends after this long, so that its log does too.
_RUN_LENGTH = 24 * 3600
# An error that lasts fails one run in this time.
_BETWEEN_FAILURES = 3600
_LONGEST_PAUSED_REST = 60
# What says where and as whom the DAG's own tasks run, which decides what files they can see.
_INHERITED = ("owner", "queue", "executor", "executor_config", "run_as_user", "email", "email_on_failure")
_DOC = """\
Starts a run of `{dag_id}` for each partition whose data is there.
Leave it on: it starts nothing while that DAG is paused.

The log of its task says which partition it waits for, for which path, and since when. So does
`dagwright arrivals why {dag_id}`. A failed run here means that a store or a condition gave an error.
"""


def make_controller(
    dag: DAG, rules: Rules, condition: Condition | None, on_late: OnLate | None, arguments: Mapping[str, Any]
) -> DAG:
    defaults = {
        # The next run follows a failed one at once. Retries keep an unforeseen fault from making thousands a day.
        "retries": 30,
        "retry_delay": timedelta(seconds=15),
        "email_on_retry": False,
        # It needs a slot for a moment only, and must not queue behind the backlog that it has started.
        "priority_weight": 1000,
        **{name: dag.default_args[name] for name in _INHERITED if name in dag.default_args},
    }
    # The trigger learns of an edit by the name of this group.
    edition = "settings_" + digest([rules.to_json(), getattr(condition, "__module__", None)])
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
        ) as controller,
        TaskGroup(edition, prefix_group_id=False, group_display_name="arrivals"),
    ):
        ArrivalController(
            task_id="watch",
            target=dag.dag_id,
            rules=rules,
            edition=edition,
            condition=condition,
            on_late=on_late,
            inlets=[Asset(name=state_asset(dag.dag_id), group="dagwright")],
            **defaults | dict(arguments),
        )
    return controller


class ArrivalController(BaseOperator):
    """Only this task makes runs and writes the cursor. It looks for itself: a trigger merely tells it when to."""

    def __init__(
        self,
        *,
        target: str,
        rules: Rules,
        edition: str,
        condition: Condition | None,
        on_late: OnLate | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.target = target
        self.rules = rules
        self.edition = edition
        self.condition = condition
        self.on_late = on_late

    def execute(self, context: Context) -> None:
        self.dagwright_wake(context, {"began": time.time()})

    # The prefix has `engine.stale_reports` guard this task when it is woken soon after it deferred.
    def dagwright_wake(self, context: Context, event: dict[str, Any]) -> None:
        store = AssetState(state_asset(self.target))
        memory = event.get("memory") if event.get("edition") == self.edition else None
        lookout = _TimedLookout(self.rules, context["dag"].folder, get_fs, self.condition, memory)
        on_late = partial(_notify, self.on_late, context) if isinstance(self.on_late, BaseNotifier) else self.on_late
        dispatcher = Dispatcher(lookout, store, DagRuns(self.target), on_late)
        findings = dispatcher.catch_up()

        now = time.time()
        before = Report.load(store.get(REPORT_KEY))
        report = Report.of(findings, self.rules, dispatcher.cursor, now, before, dispatcher.paused)
        store.set(REPORT_KEY, mask_secrets(report.to_json()))
        for line in report.lines:
            (self.log.error if line.startswith("Error") else self.log.info)("%s", line)
        if dispatcher.callback_errors:
            raise AirflowFailException("\n".join(dispatcher.callback_errors))
        if report.errors and not dispatcher.paused and now > dispatcher.cursor.failed_at + _BETWEEN_FAILURES:
            dispatcher.cursor.failed_at = now
            dispatcher.save()
            raise AirflowFailException("\n".join(report.errors))
        if now < event["began"] + _RUN_LENGTH:
            self._wait(context, event, dispatcher, lookout, findings)

    def _wait(
        self, context: Context, event: dict[str, Any], dispatcher: Dispatcher, lookout: Lookout, findings: Findings
    ) -> None:
        now = time.time()
        address = self.condition and address_of(self.condition)
        paused_since = (event.get("paused_since") or now) if dispatcher.paused else None
        # With a rest, the trigger does not look, but wakes the task after that many seconds.
        rest = None
        if dispatcher.stuck and paused_since:
            # A trigger cannot see whether a DAG is paused. The longer it has been, the less often the task asks.
            rest = min(max((now - paused_since) / 10, 3), _LONGEST_PAUSED_REST)
        elif dispatcher.stuck:
            rest = RETRY_REST
        elif self.condition and not address:
            rest = min(max(self.rules.poll, RETRY_REST), findings.settles_at - now)
        orders = {
            "target": self.target,
            "run_id": context["run_id"],
            "rules": self.rules.to_json(),
            "folder": context["dag"].folder,
            "condition": address,
            "rest": rest,
            "first_look": min(now + self.rules.poll, findings.settles_at),
            "active": sorted(dispatcher.active.items()),
            "trouble": [bool(findings.errors), has_lost_folder(findings)],
            "disagreed": bool(event.get("disagrees")),
            "false_edit": bool(event.get("edited")) and event["edition"] == self.edition,
            "carried": {"began": event["began"], "paused_since": paused_since, "edition": self.edition},
            "memory": lookout.memory(),
        }
        self.defer(trigger=ArrivalTrigger(json.dumps(versioned(orders))), method_name="dagwright_wake")


class _TimedLookout(Lookout):
    def look(self, cursor: Cursor, active_run: ActiveRun, limit: int = BATCH) -> Findings:
        try:
            with timeout(LOOK_TIMEOUT):
                return super().look(cursor, active_run, limit)
        except AirflowTaskTimeout:
            return Findings(errors=[f"the store or the condition did not answer within {LOOK_TIMEOUT} s"])


def _notify(notifier: BaseNotifier, context: Context, late: LatePartition) -> None:
    # A notifier renders its fields in place, so each partition needs its own copy.
    copy.copy(notifier)({**context, **late.template_names(), "partition": late})
