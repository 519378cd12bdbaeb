"""A random project in each execution mode on a real scheduler, with a person meddling, judged by `dbt build`."""

import contextlib
import random
import time

import yaml

from tests.dbt.random_projects import RandomProject, Warehouse
from tests.dbt.support import DAGWRIGHT, dbt, write_files
from tests.support.processes import kill_tree, spawn

BASH = "airflow.providers.standard.operators.bash.BashOperator"
DATE = "2026-03-02"
CORRECTED = 100
# A task that is cleared just as it ends stays "restarting" until Airflow misses its heartbeat.
PATIENCE = {"AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "90"}


def dag_files(dag_id, dag):
    return {
        f"{dag_id}.yml": yaml.safe_dump({dag_id: dag}),
        f"{dag_id}.py": "# airflow dag\nfrom dagwright import load_yaml_dags\n"
        "load_yaml_dags(globals_dict=globals(), config_filepath=__file__.removesuffix('py') + 'yml')",
    }


def queues(home):
    return {
        f"AIRFLOW__DAGWRIGHT__{name.upper()}_QUEUE_URL": f"sqlite:///{home}/queues.db#{name}"
        for name in ("request", "result")
    }


@contextlib.contextmanager
def dbt_worker(cluster, name, projects, *options, visibility=60):
    """A `dagwright worker` process. `projects` has the arguments of each `worker.dbt`."""
    lines = [f"worker.dbt({project!r}, **{arguments!r})" for project, arguments in projects.items()]
    text = "\n".join(["from dagwright.worker import Worker", f"worker = Worker(visibility={visibility})", *lines])
    write_files(cluster.home, {f"{name}.py": text})
    command = [DAGWRIGHT, "worker", f"{name}:worker", *options]
    process = spawn(command, cluster.home / f"{name}.log", cluster.env, cwd=cluster.home)
    try:
        yield process
    finally:
        kill_tree(process)


class Trial:
    """`staged` is `build` with a node that has its own process, and so with several shared ones."""

    MODES = tuple(f"{mode}{place}" for place in ("", "_remote") for mode in ("build", "per_node", "staged", "single"))

    def __init__(self, seed, mode, home, postgres):
        self.dag_id = f"seed_{seed}_{mode}"
        mode, is_remote = mode.removesuffix("_remote"), mode.endswith("_remote")
        self._rng = rng = random.Random(self.dag_id)
        self._project = project = RandomProject(seed)
        self._postgres = postgres
        self._folder = project.write(home / self.dag_id)
        self._warehouse = Warehouse(postgres)
        self._input, self.story = 1, []
        if mode == "staged":
            model = self._folder / f"models/{rng.choice(project.models[:-1])}.sql"
            model.write_text("{{ config(meta={'dagwright': {'threads': 1}}) }}" + model.read_text())
        self._gate = self._folder / "closed"
        task = {"task_id": "w", "dbt": str(self._folder), "dependencies": ["up"]} | {
            "execution": "build" if mode == "staged" else mode,
            "tests": rng.choice(["inline", "inline", "after_each", "after_all"]),
            "sources": "checked" if project.checks_freshness else "none",
            "default_args": {"retries": rng.choice([0, 0, 1]), "retry_delay": 1},
        }
        task |= {"worker": self.dag_id} if is_remote else {"env": self._warehouse.env}
        self.projects = (
            {self.dag_id: {"project_dir": str(self._folder), "env": self._warehouse.env}} if is_remote else {}
        )
        up = {"task_id": "up", "operator": BASH, "bash_command": f"test ! -e {self._gate}", "retry_delay": 1}
        after = {"task_id": "after", "operator": "airflow.providers.standard.operators.empty.EmptyOperator"}
        self.files = dag_files(self.dag_id, {"schedule": None, "tasks": [up, task, after | {"dependencies": ["w"]}]})

    def play(self, cluster):
        """Return the warehouse's contents once the run is green, and what `dbt build` makes of the same input."""
        self._cluster, rng = cluster, self._rng
        self._break_something()
        cluster.trigger(self.dag_id, dag_run_id="r", logical_date=f"{DATE}T00:00:00Z")
        for _ in range(rng.randint(0, 2)):
            self._wait_for_a_change()
            rng.choice([self._mend, self._clear_one, self._fail_one, self._correct_input])()
        self._recover()
        if rng.random() < 0.5:
            rng.choice([self._clear_one, self._clear_one, self._correct_input])()
            self._recover()
        assert set(self._states().values()) == {"success"}, (self.story, self._states())

        judge = Warehouse(self._postgres, self._input)
        dbt(self._folder, "build", f"--event-time-start={DATE}", "--event-time-end=2026-03-03", env=judge.env)
        return self._warehouse.contents(), judge.contents()

    def _break_something(self):
        what = self._rng.choice(["up", "freshness", *self._project.breakable, *self._project.breakable])
        self.story.append(f"{what} is broken")
        if what == "up":
            self._gate.touch()
        elif what == "freshness":
            self._warehouse.sql("update raw.state set loaded_at = now() - interval '2 days'")
        else:
            self._warehouse.sql(f"insert into raw.broken values ('{what}')")

    def _mend(self):
        self.story.append("mended")
        self._gate.unlink(missing_ok=True)
        self._warehouse.sql("delete from raw.broken; update raw.state set loaded_at = now()")

    def _recover(self):
        # A task that was stopped late can leave its successors to fail once more.
        for _ in range(4):
            if self._end() == "success":
                return
            self._mend()
            states = self._states()
            failed = sorted(task for task, state in states.items() if state == "failed")
            way = self._rng.choice(["only failed", "downstream", "mark" if failed == ["up"] else "only failed"])
            self.story.append(f"{way}: {failed}")
            if way == "mark":
                self._mark("up", "success")
            elif way == "downstream" and failed:
                self._clear(task_ids=failed, include_downstream=True)
            else:
                self._clear(only_failed=True)
        raise AssertionError(f"The run does not recover: {self.story}, {self._states()}")

    def _clear_one(self):
        task = self._rng.choice(sorted(self._states()))
        downstream = self._rng.random() < 0.5
        self.story.append(f"clear {task}{' and downstream' * downstream} at {self._states()}")
        self._clear(task_ids=[task], include_downstream=downstream)

    def _fail_one(self):
        states = self._states()
        if unfinished := sorted(task for task, state in states.items() if state in ("running", "deferred")):
            self.story.append(f"mark {(task := self._rng.choice(unfinished))} failed at {states}")
            with contextlib.suppress(AssertionError):  # It may have failed by itself meanwhile.
                self._mark(task, "failed")

    def _correct_input(self):
        self._input += CORRECTED
        self.story.append(f"new input at {self._states()}")
        self._warehouse.sql(f"update raw.state set input = {self._input}")
        self._clear(task_ids=["up"], include_downstream=True)

    def _wait_for_a_change(self):
        def progress():
            return {task: state for task, state in self._states().items() if state in ("running", "success", "failed")}

        for _ in range(self._rng.randint(1, 4)):
            before = progress()
            while progress() == before and not self._has_ended():
                time.sleep(1)

    def _has_ended(self):
        return self._cluster.run_state(self.dag_id, "r") in ("success", "failed")

    def _end(self):
        """Airflow judges a run by its last tasks alone, and these may have succeeded before a cleared one failed."""
        state = self._cluster.wait_for_run(self.dag_id, "r", timeout=900)
        return state if set(self._states().values()) == {"success"} else "failed"

    def _states(self):
        return self._cluster.task_states(self.dag_id, "r")

    def _clear(self, **body):
        body = {"dag_run_id": "r", "dry_run": False, "only_failed": False} | body
        self._cluster.api("POST", f"/dags/{self.dag_id}/clearTaskInstances", body)

    def _mark(self, task, state):
        self._cluster.api("PATCH", f"/dags/{self.dag_id}/dagRuns/r/taskInstances/{task}", {"new_state": state})
