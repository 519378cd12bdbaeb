"""The task that an outside worker carries out."""

import contextlib
import inspect
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, ClassVar, NoReturn

from airflow.sdk.definitions.mappedoperator import MappedOperator, OperatorPartial
from airflow.triggers.base import StartTriggerArgs

from dagwright.compat.asset_state import AssetState, runs_inline
from dagwright.compat.patches import MAPPED_TASKS
from dagwright.compat.sdk import Asset, BaseOperator, Context
from dagwright.compat.triggers import MAX_PACKED_CHARACTERS, TaskDeferralTimeout, find_unstorable, pack
from dagwright.language.extension import ArgumentError
from dagwright.language.values.dates import parse_duration
from dagwright.offload import fast_path
from dagwright.offload.background import retrying
from dagwright.offload.deployment import open_store, read_settings, sendable
from dagwright.offload.fast_path import NeedsWorker, count_instances, declared_argument, plan_arguments
from dagwright.offload.job import RESUME_METHOD, try_key
from dagwright.offload.ledger.records import ASSET_NAME, ORDER
from dagwright.offload.protocol import MalformedResult, Result, Status, read_result
from dagwright.offload.queues import QueueError, Refused, check_identifier, check_url, public_url
from dagwright.offload.settings import SettingError
from dagwright.offload.trigger import OffloadTrigger
from dagwright.offload.trigger_messages import (
    JOB_ARGUMENTS,
    JobOrder,
    JobOutcome,
    decode_message,
    encode_message,
    is_in_ledger,
    make_job,
)
from dagwright.secrets.logs import mask_in_logs, mask_values, mask_when_read, redactor
from dagwright.secrets.policy import secrets_in
from dagwright.secrets.redaction import Redactor
from dagwright.secrets.stored_dags import conceal_when_stored

DEFAULT_TIMEOUT = timedelta(hours=24)
_LONGEST_TIMEOUT = timedelta(days=365)
# Each instance of a mapped task gets the whole plan, so their product is what the triggerer must read.
_MAX_PLAN_CHARACTERS = 128_000_000


class JobFailed(RuntimeError):
    """An offloaded job did not succeed. `status` is the worker's, or None if no worker answered."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class _ComputedWhenStored:
    """An attribute that Airflow reads when it stores the DAG, by which time the task and its neighbours are final."""

    def __init__(self, read: Callable[[StartTriggerArgs | None], Any] = lambda start: start) -> None:
        self._read = read

    def __get__(self, task: Any, owner: type) -> Any:
        return self._read(None if task is None else _start_trigger_args(task))

    def __set__(self, task: Any, value: object) -> None:
        """Copying a mapped task assigns every field."""


class OffloadOperator(BaseOperator):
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
    start_from_trigger: Any = _ComputedWhenStored(bool)
    start_trigger_args: Any = _ComputedWhenStored()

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
        self.inlets = _with_ledger(self.inlets)
        _inherit_plugin_links(self)
        _conceal_password(self, queue_url)

    @classmethod
    def partial(cls, **kwargs: Any) -> OperatorPartial:
        partial: OperatorPartial = super().partial(**kwargs)
        partial.kwargs["inlets"] = _with_ledger(partial.kwargs.get("inlets"))
        # Without this, mapped tasks start on a worker, whose constructor checks their arguments.
        if not MAPPED_TASKS.problem:
            partial.__class__ = _Partial
        return partial

    def _validate_start_from_trigger_kwargs(self) -> None:
        """Airflow calls this in the midst of construction, when nothing can be decided yet."""

    def render_template(self, content: Any, context: Context, *args: Any, **kwargs: Any) -> Any:
        mask_when_read(context)
        rendered = super().render_template(content, context, *args, **kwargs)
        if content is self.data or content is self.queue_url:
            # Airflow stores the rendered fields before `execute`, and looks for secrets only by a mapping's keys.
            mask_in_logs(rendered)
        return rendered

    def execute(self, context: Context) -> Any:
        self._submit(context)

    def dagwright_take_result(self, context: Context, event: str) -> Any:
        try:
            outcome = decode_message(JobOutcome, AssetState(ASSET_NAME).get(event) if is_in_ledger(event) else event)
        except Refused as error:
            raise JobFailed(f"Job {self.job or self.task_id} cannot go on. {error}") from None
        mask_values(outcome.secrets)
        masked = Redactor(outcome.secrets).text
        if outcome.outcome == "needs worker":
            self._submit(context)
        if outcome.outcome == "expired":
            raise self._expiry(outcome.name)
        if outcome.outcome == "refused":
            raise JobFailed(
                f"Job {outcome.name or self.job or self.task_id} could not be offloaded. {masked(outcome.text)}"
            )
        result = read_result(outcome.text)
        if result.stored:
            result = _stored_result(outcome.name, context["ti"])
        if result.status == Status.SUCCESS:
            if self.do_xcom_push and (part := find_unstorable(result.data)):
                message = f"Job {outcome.name} succeeded, but an XCom cannot hold its result: it has {part}."
                raise JobFailed(message, result.status)
            return result.data
        if result.traceback:
            self.log.error("The worker's traceback:\n%s", masked(result.traceback))
        reason = masked(result.message or "the worker gave no reason")
        raise JobFailed(f"Job {outcome.name} failed with status {result.status}: {reason}", result.status)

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
            job = sendable(job)
        except (QueueError, SettingError) as refusal:
            raise JobFailed(f"Job {arguments['job']!s:.200} could not be offloaded. {refusal}") from None
        # `dag.test()` resumes the task whatever the trigger says.
        ends_task = not runs_inline() and _may_skip_worker(type(self)) and fast_path.can_end_in_triggerer(self)
        order, large = encode_message(JobOrder(ends_task, self.do_xcom_push, job=job), ORDER + job.key)
        if large is not None:
            AssetState(ASSET_NAME).set(order, large)
        self.defer(trigger=OffloadTrigger(order), method_name=RESUME_METHOD, timeout=self._allowed_time())

    def _called(self, context: Context) -> dict[str, Any]:
        if self.python_callable is None:
            return {}
        mask_when_read(context)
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
        return JobFailed(f"Job {name} timed out: no result came within {self._allowed_time()}.")


class _Mapped(MappedOperator):
    __slots__ = ()
    start_from_trigger = _ComputedWhenStored(bool)
    start_trigger_args = _ComputedWhenStored()


class _Partial(OperatorPartial):
    __slots__ = ()

    def _expand(self, expand_input: Any, *, strict: bool) -> MappedOperator:
        """A mapped task's constructor does not run at parse time, so this does its part."""
        task = super()._expand(expand_input, strict=strict)
        task.__class__ = _Mapped
        _check_written(**{name: task.partial_kwargs.get(name) for name in ("job", "group", "queue_url")})
        _duration(task.partial_kwargs.get("timeout", DEFAULT_TIMEOUT))
        _inherit_plugin_links(task)
        _conceal_password(task, task.partial_kwargs.get("queue_url"))
        return task


def _stored_result(name: str, instance: Any) -> Result:
    try:
        if (store := open_store()) is None:
            raise Refused("Set [dagwright] store_url for Airflow's workers too.")
        return read_result(retrying(lambda: store.get("results", try_key(str(instance.id), instance.try_number))))
    except (QueueError, MalformedResult) as error:
        raise JobFailed(f"The result of job {name} could not be read. {error}") from None


def _start_trigger_args(task: Any) -> StartTriggerArgs | None:
    """None if the task, which may be a mapped one, must start on a worker."""
    can_start = fast_path.can_start_in_triggerer(task) and _may_skip_worker(task.operator_class)
    if not can_start or declared_argument(task, "python_callable"):
        return None
    try:
        plan = plan_arguments(task, JOB_ARGUMENTS)
        timeout = _duration(declared_argument(task, "timeout", DEFAULT_TIMEOUT))
    except (NeedsWorker, ArgumentError):
        return None
    order = JobOrder(fast_path.can_end_in_triggerer(task), fast_path.pushes_result(task), plan=plan).to_text()
    if len(order) * count_instances(plan) > _MAX_PLAN_CHARACTERS:
        return None
    # The plan is stored with the DAG, where secrets do not belong, and the scheduler must be able to write it.
    if secrets_in(order) or redactor().found_in(order) or len(packed := pack(order)) > MAX_PACKED_CHARACTERS:
        return None
    path, arguments = OffloadTrigger(packed).serialize()
    return StartTriggerArgs(trigger_cls=path, trigger_kwargs=arguments, next_method=RESUME_METHOD, timeout=timeout)


def _may_skip_worker(operator_class: type) -> bool:
    # A subclass may do anything in its constructor or around the job.
    if operator_class is not OffloadOperator:
        return False
    try:
        mode = read_settings("fast_path").fast_path
    except SettingError:
        return False
    return mode == "ignore_listeners" or (mode == "auto" and not fast_path.has_task_listeners())


def _with_ledger(inlets: Any) -> list[Any]:
    """A task may write to the ledger, which is an asset's state, before any triggerer has made that asset."""
    listed = list(inlets) if isinstance(inlets, list | tuple | set) else [inlets] if inlets else []
    is_named = any(isinstance(inlet, Asset) and inlet.name == ASSET_NAME for inlet in listed)
    return listed if is_named else [*listed, Asset(ASSET_NAME, group="dagwright")]


def _inherit_plugin_links(task: Any) -> None:
    """Airflow gives a plugin's link only to the very class that it names. A subclass's worker can store it instead."""
    if task.operator_class is OffloadOperator:
        return
    from airflow.plugins_manager import get_operator_extra_links

    def is_ours(link: Any) -> bool:
        return (__name__, "OffloadOperator") in {(each.__module__, each.__name__) for each in link.operators}

    # A subclass that computes its links keeps them as they are.
    with contextlib.suppress(AttributeError):
        task.operator_extra_links = (*task.operator_extra_links, *filter(is_ours, get_operator_extra_links()))


def _conceal_password(task: Any, url: object) -> None:
    """Keep a Redis password out of the stored DAG: also in a Python DAG, and if it is one plain word."""
    if isinstance(url, str) and (shown := public_url(url)) != url:
        conceal_when_stored(task.get_dag() or task, {url: shown})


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
