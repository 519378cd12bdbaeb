"""A task's side of a request: it renders the keys for this run, picks the runner, and keeps the artifacts."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dagwright.dbt.cache import digest, scratch_folder
from dagwright.dbt.event_time import event_window
from dagwright.dbt.flags import read_command, read_flags
from dagwright.dbt.graph.model import RELATIONS
from dagwright.dbt.graph_store import code_for_commands
from dagwright.dbt.narrowing import Narrowing
from dagwright.dbt.project import dbt_setting
from dagwright.dbt.run.artifacts import DOCS_KEY, MANIFEST, Artifacts, Folder, KeptDocs, read_state
from dagwright.dbt.run.graph_check import sql_digests
from dagwright.dbt.run.results import DbtError, FailureWithoutTask, NodeResult
from dagwright.dbt.run.runner import Action, Choice, Runner, RunRequest, Update
from dagwright.dbt.settings import as_mapping, as_only, as_thread_count, as_truth
from dagwright.dbt.storage import folder_at
from dagwright.secrets.logs import mask_in_logs, masked_values, redactor
from dagwright.secrets.policy import environment_secrets, secrets_in

if TYPE_CHECKING:
    from dagwright.dbt.operators import DbtOperator
    from dagwright.dbt.plan import Remote
    from dagwright.dbt.run.remote import Job

# These run none of its code, and `deps` is what brings its packages.
_BEFORE_A_PROJECT_IS_WHOLE = ("deps", "clean", "debug")


class Requests:
    def __init__(self, task: DbtOperator, context: Any) -> None:
        self._task, self._plan, self._context = task, task.plan, context
        self._runner: Runner | None = None
        self._secrets: set[str] = set()

    def stop(self) -> None:
        if self._runner:
            self._runner.stop()

    def choose(self) -> Choice:
        plan = self._plan
        only = as_only(self._rendered(plan.only))
        if only:
            self._task.log.info("This run builds only: %s", " ".join(only))
        elif not plan.selects_by_state:
            return Choice()
        (update,) = self._updates(self._request("choose", only=only))
        self._keep(update.files, Narrowing(plan, self._task.dag, update.choice))
        assert update.choice
        return update.choice

    def run_nodes(self, narrowing: Narrowing, owes_assets: bool = False, **fields: Any) -> Iterator[list[NodeResult]]:
        """With `owes_assets`, the artifacts note each built table until the task has taken it out again."""
        request = self._request("nodes", **fields)
        if request.state and ("--favor-state" in request.flags or dbt_setting(request.env, "FAVOR_STATE")):
            # dbt would take whatever this process does not build from there, even if this run has just built it.
            manifest, own = json.loads(request.state[MANIFEST]), narrowing.selected()
            manifest["nodes"] = {
                unique_id: each for unique_id, each in manifest["nodes"].items() if unique_id not in own
            }
            request.state[MANIFEST] = json.dumps(manifest)
        unreported = set(request.nodes)
        built: list[NodeResult] = []
        for update in self._updates(request):
            built += (each for each in update.results if each.passed and each.unique_id.split(".")[0] in RELATIONS)
            try:
                if update.files and owes_assets:
                    self.artifacts().add_unannounced(built)
                self._keep(update.files, narrowing)
            except Exception as error:  # Each kind of storage has errors of its own.
                # A retry that finds every node built would succeed without them.
                raise FailureWithoutTask(redactor().text(f"The artifacts could not be kept: {error}")) from error
            unreported.difference_update(result.unique_id for result in update.results)
            yield update.results
        if unreported:
            raise DbtError(f"dbt has ended without a result for {min(unreported)}.")

    def run_hooks(self, kind: str) -> None:
        for _ in self._updates(self._request("hooks", hooks=[kind])):
            pass

    def run_command(self) -> Iterator[list[NodeResult]]:
        request = self._request("command", command=read_command(self._rendered(self._plan.command)))
        if self._plan.remote and request.command[0] not in _BEFORE_A_PROJECT_IS_WHOLE:
            request.code = code_for_commands(self._plan.project)
        for update in self._updates(request):
            self._keep(update.files, None)
            yield update.results

    def artifacts(self) -> Artifacts:
        folder = self._folder("artifacts", self._plan.artifacts, self._plan.artifacts_conn_id)
        return Artifacts(folder, masked_values() | environment_secrets() | self._secrets)

    def _request(self, action: Action, **fields: Any) -> RunRequest:
        task, plan, instance = self._task, self._plan, self._context["ti"]
        env = as_mapping("env", task.env, self._rendered(task.env))
        flags = read_flags(self._rendered(plan.flags), of_command=action == "command")
        mask_in_logs([env, flags, fields.get("command")])
        variables = as_mapping("vars", task.vars, task.vars)
        text = json.dumps(variables, default=str)
        request = RunRequest(
            action,
            plan.graph,
            plan.project.selection,
            ignored_types=sorted(plan.ignored_types),
            code=plan.code,
            sql=sql_digests(plan.manifest.read()) if plan.manifest else None,
            owner=digest(instance.dag_id, instance.run_id, instance.task_id, instance.map_index),
            profile=plan.project.profile,
            target=plan.project.target,
            variables=json.loads(text),
            env={name: "" if value is None else str(value) for name, value in env.items()},
            secrets=sorted(secrets_in(variables) | redactor().found_in(text)),
            flags=flags,
            full_refresh=as_truth(task.full_refresh),
            threads=as_thread_count(task.threads),
            wants_files=plan.artifacts is not None,
            **fields,
        )
        self._secrets |= {*request.secrets, *secrets_in(request.env)}
        event_time = self._rendered(plan.event_time)
        request.window_is_default = not isinstance(event_time, Mapping)
        may_have_batches = request.command[0] in ("build", "run") if request.command else plan.graph.has_batches
        if may_have_batches or (request.command and not request.window_is_default):
            request.window = event_window(event_time, self._context, request.full_refresh)
        self._add_state(request)
        return request

    def _add_state(self, request: RunRequest) -> None:
        plan = self._plan
        request.defer = as_truth(self._rendered(plan.defer), "defer") and request.action != "choose"
        compares = request.action in ("choose", "command")
        if plan.state is None or not (compares or request.defer):
            return
        folder = self._folder("state", plan.state, plan.state_conn_id)
        is_own = plan.artifacts is not None and self.artifacts().folder.location == folder.location
        if (files := read_state(folder, is_own=is_own)) is None:
            if request.command[:1] in (["clone"], ["retry"]):
                raise DbtError(f"{folder.location} has no {MANIFEST}, so `dbt {request.command[0]}` would do nothing.")
            self._task.log.warning("%s has no %s yet, so every node counts as new.", folder.location, MANIFEST)
        request.state = {name: text for name, text in (files or {}).items() if compares or name == MANIFEST}

    def _updates(self, request: RunRequest) -> Iterator[Update]:
        self._runner = self._make_runner()
        try:
            with closing(self._runner.run(request)) as updates:
                for update in updates:
                    # Airflow masks no XCom, and the task that logs a report has not seen the secrets that went into it.
                    yield replace(update, results=[result.redacted(redactor()) for result in update.results])
        except DbtError as error:
            error.args = (redactor().text(str(error)),)
            raise

    def _make_runner(self) -> Runner:
        plan, log = self._plan, self._task.log_line
        if plan.remote:
            from dagwright.dbt.run.remote import RemoteRunner

            send = partial(self._send, plan.remote)
            return RemoteRunner(send, log, plan.remote.worker, plan.remote.queue_timeout.total_seconds())

        from dagwright.dbt.connections import warehouse
        from dagwright.dbt.run.local import LocalRunner

        profile_args = self._rendered(dict(plan.profile_args or {}))
        mask_in_logs(profile_args)
        return LocalRunner(plan.project, log, warehouse(plan.project, profile_args))

    def _send(self, remote: Remote, name: str, data: Any, *, timeout: float) -> Job:
        from dagwright.offload.stream import can_cancel, send_job

        if not can_cancel(remote.queue_url):
            raise DbtError(
                "dbt on a worker behind SQS needs [dagwright] store_url. Without it, stopping the task would not stop "
                "dbt, and two workers could build at once. Name a bucket or folder that Airflow and the workers share."
            )
        queue = {"queue_url": remote.queue_url, "aws_conn_id": remote.aws_conn_id}
        return send_job(self._context, name, data, timeout=timeout, secrets=self._secrets, **queue)

    def _keep(self, files: Mapping[str, str], narrowing: Narrowing | None) -> None:
        """`narrowing` is None after a command."""
        if not files:
            return
        plan, instance, artifacts = self._plan, self._context["ti"], self.artifacts()
        with scratch_folder() as (target, _):
            for name, text in files.items():
                (target / Path(name).name).write_text(text, "utf-8")
            if narrowing:
                # What was built before a new check of freshness has not seen the data that the check has found.
                check = narrowing.freshness and narrowing.freshness.sources["metadata"].get("invocation_id")
                run = digest(instance.dag_id, instance.run_id, plan.group_id, instance.map_index, check)
                artifacts.keep_build(target, run=run, due=narrowing.due(), freshness=narrowing.freshness)
            elif checksum := artifacts.keep_command(target):
                docs = KeptDocs(artifacts.folder.location, checksum, plan.artifacts_conn_id)
                instance.xcom_push(key=DOCS_KEY, value=docs.dump())

    def _folder(self, key: str, written: Any, conn_id: str | None) -> Folder:
        location = self._rendered(str(written) if isinstance(written, Path) else written)
        # A template turns None into a word, which would do for a folder's name.
        text = "" if str(location).strip() == "None" else str(location)
        return folder_at(key, text.removesuffix(f"/{MANIFEST}"), conn_id, self._plan.project.folder)

    def _rendered(self, value: Any) -> Any:
        return self._task.render_template(value, self._context)
