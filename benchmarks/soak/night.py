"""What can be seen and done during the night, and the loop that plays its stories side by side.

A story is a generator. It yields what it waits for: some words, and a function that says whether that has come.
"""

import json
import time
from collections import defaultdict
from contextlib import closing, suppress
from datetime import datetime, timezone
from urllib.parse import quote

import httpx
import psycopg2

from benchmarks.soak.judge import DAGS, Run

_TICK = 0.5
_LONGEST_STANDSTILL = 240
_TABLES = """
create table facts (dag text, partition text, value bigint, primary key (dag, partition));
create table results (key text primary key, result json);
create table staged (partition text, value bigint);
create table sales (partition text, value bigint);
"""


def after(seconds):
    until = time.monotonic() + seconds
    return f"{seconds:.0f} s to pass", lambda: time.monotonic() > until


class Night:
    def __init__(self, deployment, pipeline, postgres, ministack, rng):
        self.deployment, self.pipeline, self.rng = deployment, pipeline, rng
        self.postgres, self.ministack = postgres, ministack
        self.home = deployment.home
        # What was done to the deployment, and what its jobs say that they did.
        self.diary, self.journal = [], []
        self.runs = {}
        self.stories = {}
        self._began = time.monotonic()
        self._s3 = ministack.client("s3")
        self._s3.create_bucket(Bucket="shop")
        self._warehouse = psycopg2.connect(deployment.env["WAREHOUSE_URL"])
        self._warehouse.autocommit = True
        self.warehouse(_TABLES)
        for name in ("holds", "landing"):
            (self.home / name).mkdir()
        (self.home / "journal").touch()
        self._journal_read = 0

    def close(self):
        self._warehouse.close()

    def note(self, what, **details):
        self.diary.append(entry := {"what": what, "at": time.time(), **details})
        with (self.home / "diary").open("a") as file:
            file.write(json.dumps(entry) + "\n")
        print(f"{time.monotonic() - self._began:5.0f} s  {what}", *details.values(), flush=True)

    def warehouse(self, statement, *parameters):
        with closing(self._warehouse.cursor()) as cursor:
            cursor.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def begin(self, name, story):
        self.stories[name] = story, "its turn", lambda: True

    def play(self):
        """Until every story has ended. It gives up if no run or task changes for long."""
        seen, seen_at = None, time.monotonic()
        while self.stories:
            for name in self.deployment.revive():
                self.note("died", name=name)
            for name, (story, _, has_come) in list(self.stories.items()):
                if has_come():
                    try:
                        self.stories[name] = story, *next(story)
                    except StopIteration:
                        del self.stories[name]
                    self.look()
            self.look()
            if (states := (self.runs, self._task_counts(), len(self.stories))) != seen:
                seen, seen_at = states, time.monotonic()
            if time.monotonic() > seen_at + _LONGEST_STANDSTILL:
                raise TimeoutError(f"Nothing has changed for {_LONGEST_STANDSTILL} s.")
            time.sleep(_TICK)

    def look(self):
        runs = defaultdict(list)
        query = "select dag_id, logical_date, run_id, state, queued_at from dag_run where dag_id in :dags order by 2"
        for dag, date, run_id, state, queued in self.deployment.sql(query, dags=DAGS):
            runs[dag, f"{date.astimezone(timezone.utc):%Y%m%dT%H%M%S}"].append(Run(run_id, state, queued.timestamp()))
        self.runs = dict(runs)
        with (self.home / "journal").open("rb") as file:
            file.seek(self._journal_read)
            lines, newline, _ = file.read().rpartition(b"\n")
        self._journal_read += len(lines + newline)
        self.journal += map(json.loads, lines.splitlines())

    def _task_counts(self):
        query = "select state, count(*), sum(try_number) from task_instance where dag_id in :dags group by 1 order by 1"
        return self.deployment.sql(query, dags=DAGS)

    def active_runs(self, *dags):
        wanted = (runs for (dag, _), runs in self.runs.items() if dag in (dags or DAGS))
        return sum(not run.has_ended for runs in wanted for run in runs)

    def runs_of(self, dag, partition):
        return self.runs.get((dag, partition), [])

    def ended(self, dag, partition, runs=1):
        def has_ended():
            return len(found := self.runs_of(dag, partition)) >= runs and all(run.has_ended for run in found)

        return f"run {runs} of {dag} {partition} to end", has_ended

    def deliver(self, dag, partition, flaw=None):
        """Each delivery has a number of its own, so that no other data can pass for it."""
        delivery = {"value": self.rng.randrange(10**9), "flaw": flaw}
        if dag == "orders":
            self._s3.put_object(Bucket="shop", Key=f"orders/{partition}.json", Body=json.dumps(delivery))
        else:
            (draft := self.home / "draft").write_text(json.dumps(delivery))
            draft.replace(self.home / f"landing/{partition}.json")
        self.note("deliver", dag=dag, partition=partition, **delivery)

    def hold_job(self, dag, partition):
        """The partition's next job will not end until it is released. Returns what to wait for."""
        (self.home / f"holds/{dag}_{partition}").touch()
        since = len(self.journal)
        return f"a job of {dag} {partition} to be held", lambda: self.held_key(dag, partition, since)

    def held_key(self, dag, partition, since=0):
        held = (each for each in reversed(self.journal[since:]) if each["what"] == "held")
        return next((each["key"] for each in held if (each["dag"], each["partition"]) == (dag, partition)), None)

    def release_job(self, dag, partition):
        (self.home / "holds" / self.held_key(dag, partition)).unlink()

    def hold_dbt(self, day):
        self.warehouse("select pg_advisory_lock(2, hashtext(%s))", day)

    def release_dbt(self, day):
        self.warehouse("select pg_advisory_unlock(2, hashtext(%s))", day)

    def held_dbt_ports(self, day):
        """The client's port of each query that waits. That of a killed dbt goes on waiting."""
        query = (
            "select client_port from pg_locks join pg_stat_activity using (pid) "
            "where locktype = 'advisory' and not granted and objid = hashtext(%s)::oid"
        )
        return {port for (port,) in self.warehouse(query, day)}

    def ask(self, method, path, body):
        """As a person does, try again until Airflow answers."""

        def is_answered():
            with suppress(httpx.TransportError):
                response = self.deployment.request(method, path, body)
                if response.is_client_error:
                    raise RuntimeError(f"{method} {path}: {response.text}")
                return response.is_success
            return False

        while not is_answered():
            yield after(1)

    def clear(self, dag, partition, task=None, run=-1, **details):
        """Without a task, those that have failed."""
        run_id = self.runs_of(dag, partition)[run].id
        body = {"dag_run_id": run_id, "dry_run": False, "only_failed": not task, "include_downstream": True}
        yield from self.ask("POST", f"/dags/{dag}/clearTaskInstances", body | {"task_ids": task and [task]})
        self.note("clear", dag=dag, partition=partition, run=run_id, task=task, **details)

    def mark(self, dag, partition, task, state, **details):
        """Without a task, the run. The diary keeps what the person has seen in the table, and accepted."""
        run_id = self.runs_of(dag, partition)[-1].id
        ((kept,),) = self.warehouse("select max(value) from facts where dag = %s and partition = %s", dag, partition)
        path = f"/dags/{dag}/dagRuns/{quote(run_id)}" + (f"/taskInstances/{task}" if task else "")
        yield from self.ask("PATCH", path, {"new_state" if task else "state": state})
        self.note("mark", dag=dag, partition=partition, run=run_id, task=task, state=state, kept=kept, **details)

    def replay(self, dag, partition):
        asked_at = time.time()
        self.deployment.dagwright("arrivals", "replay", dag, datetime.strptime(partition, "%Y%m%dT%H%M%S").isoformat())
        self.note("replay", dag=dag, partition=partition, asked_at=asked_at)
