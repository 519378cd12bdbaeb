"""The task that an outside worker carries out."""

from __future__ import annotations

import inspect
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, ClassVar, NoReturn

from dagwright.compat.asset_state import AssetState, runs_inline
from dagwright.compat.sdk import Asset, BaseOperator, Context
from dagwright.compat.triggers import MAX_PACKED_CHARACTERS, TaskDeferralTimeout, find_unstorable, pack
from dagwright.language.extension import ArgumentError
from dagwright.language.values.dates import parse_duration
from dagwright.offload import fast_path
from dagwright.offload.deployment import read_settings
from dagwright.offload.fast_path import NeedsWorker, count_instances, declared_argument, plan_arguments
from dagwright.offload.mailbox.pages import ASSET_NAME, RESUME_METHOD, JournalError
from dagwright.offload.protocol import Status, read_result
from dagwright.offload.queues import Refused, check_identifier, check_url
from dagwright.offload.settings import SettingError
from dagwright.offload.trigger import OffloadTrigger
from dagwright.offload.trigger_messages import (
    JOB_ARGUMENTS,
    JobOrder,
    JobOutcome,
    dump,
    hand_over,
    is_in_mailbox,
    load,
    make_job,
)
from dagwright.secrets.logs import mask_in_logs, mask_values, redactor
from dagwright.secrets.policy import secrets_in
from dagwright.secrets.redaction import Redactor

DEFAULT_TIMEOUT = timedelta(hours=24)
_LONGEST_TIMEOUT = timedelta(days=365)
# Each instance of a mapped task gets the whole plan, so their product is what the triggerer must read.
_MAX_PLAN_CHARACTERS = 128_000_000


class JobFailed(RuntimeError):
    """An offloaded job did not succeed. `status` is the worker's, or None if no worker answered."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class OffloadOperator(fast_path.MayStartInTrigger, BaseOperator):
    """Send a job to a queue, wait without a worker slot, and return the job's result.

    :param job: The job's name, as registered with the worker. Templated.
    :param data: The job's arguments, sent as JSON. A string is sent as it is. Templated.
    :param python_callable: Called with those context values that it declares. Returns the data, or a tuple of the
        job's name and the data.
    :param queue_url: The request queue, instead of `[dagwright] request_queue_url`. Templated.
    :param aws_conn_id: The AWS connection, instead of `[dagwright] aws_conn_id`. Templated.
    :param group: The message group, instead of the job's name. Ergo's workers need the name there. Templated.
    :param timeout: How long the job may take, its time in the queue included.
    """

    template_fields: Sequence[str] = JOB_ARGUMENTS
    template_fields_renderers: ClassVar[dict[str, str]] = {"data": "json"}
    ui_color = "#d9e8f5"

    def __init__(
        self,
        *,
        job: str | None = None,
        data: Any = None,
        python_callable: Callable[..., Any] | None = None,
        queue_url: str | None = None,
        aws_conn_id: str | None = None,
        group: str | None = None,
        timeout: timedelta = DEFAULT_TIMEOUT,
        **kwargs: Any,
    ) -> None:
        if job is None and python_callable is None:
            raise ArgumentError("An offloaded task needs a job's name, or a python_callable that returns one.", "job")
        if data is not None and python_callable is not None:
            raise ArgumentError("The python_callable returns the data, so 'data' would be ignored.", "data")
        _check_written(job=job, group=group, queue_url=queue_url)
        duration = _duration(timeout)
        super().__init__(**kwargs)
        self.job = job
        self.data = data
        self.python_callable = python_callable
        self.queue_url = queue_url
        self.aws_conn_id = aws_conn_id
        self.group = group
        self.timeout = duration
        self.declare(self)

    @classmethod
    def declare(cls, task: Any) -> None:
        if task.is_mapped:
            _check_written(**{name: task.partial_kwargs.get(name) for name in ("job", "group", "queue_url")})
            _duration(task.partial_kwargs.get("timeout", DEFAULT_TIMEOUT))
        # Airflow keeps an asset's state, which is the mailbox, only while some task names the asset.
        if not any(isinstance(inlet, Asset) and inlet.name == ASSET_NAME for inlet in task.inlets):
            task.inlets = [*task.inlets, Asset(ASSET_NAME, group="dagwright")]
        if cls is not OffloadOperator:
            fast_path.inherit_plugin_links(task, OffloadOperator)

    @classmethod
    def start_in_trigger(cls, task: Any) -> Any:
        if not (fast_path.starts_alike(task) and cls._may_skip_worker()) or declared_argument(task, "python_callable"):
            return None
        try:
            plan = plan_arguments(task, JOB_ARGUMENTS)
            timeout = _duration(declared_argument(task, "timeout", DEFAULT_TIMEOUT))
        except (NeedsWorker, ArgumentError):
            return None
        order = dump(JobOrder(fast_path.ends_alike(task), fast_path.pushes_result(task), plan=plan))
        if len(order) * count_instances(plan) > _MAX_PLAN_CHARACTERS:
            return None
        # The plan is stored with the DAG, where secrets do not belong, and the scheduler must be able to write it.
        if secrets_in(order) or redactor().found_in(order) or len(packed := pack(order)) > MAX_PACKED_CHARACTERS:
            return None
        return fast_path.start_arguments(OffloadTrigger, RESUME_METHOD, timeout, order=packed)

    @classmethod
    def _may_skip_worker(cls) -> bool:
        # A subclass may do anything in its constructor or around the job.
        if cls is not OffloadOperator:
            return False
        try:
            mode = read_settings("fast_path").fast_path
        except SettingError:
            return False
        return mode == "ignore_listeners" or (mode == "auto" and not fast_path.has_task_listeners())

    def render_template(self, content: Any, *args: Any, **kwargs: Any) -> Any:
        rendered = super().render_template(content, *args, **kwargs)
        if content is self.data:
            # Airflow stores the rendered fields before `execute`, and looks for secrets only by a mapping's keys.
            mask_in_logs(rendered)
        return rendered

    def execute(self, context: Context) -> Any:
        self._submit(context)

    def dagwright_take_result(self, context: Context, event: str) -> Any:
        try:
            report = load(JobOutcome, AssetState(ASSET_NAME).get(event) if is_in_mailbox(event) else event)
        except JournalError as error:
            raise JobFailed(f"Job {self.job or self.task_id} cannot go on. {error}") from None
        mask_values(report.secrets)
        masked = Redactor(report.secrets).text
        if report.outcome == "needs worker":
            self._submit(context)
        if report.outcome == "expired":
            raise self._expiry(report.name)
        if report.outcome == "refused":
            raise JobFailed(
                f"Job {report.name or self.job or self.task_id} could not be offloaded. {masked(report.text)}"
            )
        result = read_result(report.text)
        if result.status == Status.SUCCESS:
            if self.do_xcom_push and (part := find_unstorable(result.data)):
                message = f"Job {report.name} succeeded, but an XCom cannot hold its result: it has {part}."
                raise JobFailed(message, result.status)
            return result.data
        if result.traceback:
            self.log.error("The worker's traceback:\n%s", masked(result.traceback))
        reason = masked(result.message or "the worker gave no reason")
        raise JobFailed(f"Job {report.name} failed with status {result.status}: {reason}", result.status)

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        try:
            return super().resume_execution(next_method, next_kwargs, context)
        except TaskDeferralTimeout:
            # The scheduler noticed the deadline before the trigger did.
            raise self._expiry(self.job or self.task_id) from None

    def _submit(self, context: Context) -> NoReturn:
        arguments = {name: getattr(self, name) for name in JOB_ARGUMENTS} | self._called(context)
        try:
            job = make_job(context["ti"], time.time() + self._allowed_time().total_seconds(), **arguments)
        except Refused as refusal:
            raise JobFailed(f"Job {arguments['job']!s:.200} could not be offloaded. {refusal}") from None
        # `dag.test()` resumes the task whatever the trigger says.
        ends_task = not runs_inline() and self._may_skip_worker() and fast_path.ends_alike(self)
        order, large = hand_over(JobOrder(ends_task, self.do_xcom_push, job=vars(job)), job.owner.key)
        if large is not None:
            AssetState(ASSET_NAME).set(order, large)
        self.defer(trigger=OffloadTrigger(order), method_name=RESUME_METHOD, timeout=self._allowed_time())

    def _called(self, context: Context) -> dict[str, Any]:
        if self.python_callable is None:
            return {}
        parameters = inspect.signature(self.python_callable).parameters
        takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        made = self.python_callable(**{key: value for key, value in context.items() if takes_all or key in parameters})
        if not isinstance(made, tuple):
            return {"data": made}
        if len(made) != 2:
            raise ValueError(f"A tuple from python_callable must hold a name and data, not {len(made)} values.")
        return {"job": made[0], "data": made[1]}

    def _allowed_time(self) -> timedelta:
        return min(self.timeout, self.execution_timeout or self.timeout)

    def _expiry(self, name: str) -> JobFailed:
        return JobFailed(
            f"Job {name} timed out: no result came within {self._allowed_time()}. It may still be running."
        )


def _check_written(**arguments: Any) -> None:
    """Check now those values that rendering will not change."""
    for key, value in arguments.items():
        if isinstance(value, int | float | list | dict) or (isinstance(value, str) and "{" not in value):
            try:
                if key == "queue_url":
                    check_url(value)
                else:
                    check_identifier(value, "job's name" if key == "job" else key)
            except Refused as refusal:
                raise ArgumentError(str(refusal), key) from None


def _duration(timeout: object) -> timedelta:
    try:
        duration = parse_duration(timeout)
    except ValueError as error:
        raise ArgumentError(f"Every job needs a deadline. {error}", "timeout") from None
    if not timedelta(0) < duration <= _LONGEST_TIMEOUT:
        raise ArgumentError(f"The timeout must be above zero and at most a year, not {duration}.", "timeout")
    return duration
