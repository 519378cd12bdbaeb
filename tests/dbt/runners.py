"""A project that runs requests with this machine's dbt, or on a real worker, without Airflow."""

import json
import tempfile
import time
import uuid
from contextlib import contextmanager
from typing import get_args

from dagwright.dbt.graph.model import HookKind
from dagwright.dbt.graph_store import GraphRequest
from dagwright.dbt.project import Project, Selection
from dagwright.dbt.run.graph_check import sql_digests
from dagwright.dbt.run.local import LocalRunner
from dagwright.dbt.run.remote import RemoteRunner
from dagwright.dbt.run.runner import RunRequest
from dagwright.offload.protocol import read_result
from tests.worker.client import Client

ALL_HOOKS = get_args(HookKind)


class QueuedJob:
    """Stands in for the triggerer: the embedded queue keeps a job's messages in order."""

    def __init__(self, client, name, data, *, timeout):
        self._client, self._key, self.result = client, uuid.uuid4().hex, None
        client.submit(name, json.dumps(data), key=self._key, updates=True, deadline=time.time() + timeout)

    def poll(self):
        messages = self._client.results.receive(10, wait=0, hide=60)
        self._client.results.delete(messages)
        results = [read_result(message.body) for message in messages]
        self.result = next((each for each in results if each.status), None)
        return [event for each in results if each.update for event in each.update.events]

    def cancel(self):
        self._client.requests.cancel([self._key])
        return "Cancelled."


class Dbt:
    is_remote = False

    def __init__(self, folder, env=None, manifest=None, selection=None, **registration):
        self.project, self.env, self.lines = Project(folder, selection or Selection()), env or {}, []
        self.registration = registration
        request = GraphRequest(self.project, env=self.env, manifest=manifest)
        self.graph, self.code = request.load(), request.code
        self.sql = sql_digests(manifest.read()) if manifest and not self.code else None

    @contextmanager
    def runner(self, name="shop"):
        if not self.is_remote:
            yield LocalRunner(self.project, self.note)
            return
        # A worker's last poll may open the queue's file after the worker has stopped.
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        with folder as home, Client(*(f"sqlite:///{home}/q#{each}" for each in "ab")) as client:
            client.worker.dbt("shop", project_dir=self.project.folder, env=self.env, **self.registration)
            client.start()
            yield RemoteRunner(lambda *given, **more: QueuedJob(client, *given, **more), self.note, name, 120)

    def request(self, action, env=None, **fields):
        fields = {"code": self.code, "owner": uuid.uuid4().hex, "selection": self.project.selection} | fields
        env = ({} if self.is_remote else self.env) | (env or {})
        return RunRequest(action, self.graph, sql=self.sql, env=env, **fields)

    def updates(self, action, **fields):
        with self.runner() as runner:
            return list(runner.run(self.request(action, **fields)))

    def ids(self, *names):
        nodes = self.graph.nodes.values()
        return [node.unique_id for node in nodes if node.name in names or not (names or node.is_ephemeral)]

    def run(self, *names, hooks=ALL_HOOKS, **fields):
        updates = self.updates("nodes", nodes=self.ids(*names), hooks=list(hooks), **fields)
        self.files = {name: text for update in updates for name, text in update.files.items()}
        return {self.graph.nodes[each.unique_id].name: each for update in updates for each in update.results}

    def choose(self, **fields):
        """The names of the selected nodes, and of those that are due."""
        (update,) = self.updates("choose", **fields)
        lists = (update.choice.selected, update.choice.due)
        return [{self.graph.nodes[each].name for each in (self.graph.nodes if ids is None else ids)} for ids in lists]

    def note(self, _, text):
        self.lines.append(text)


def statuses(results):
    return {name: result.status for name, result in results.items()}
