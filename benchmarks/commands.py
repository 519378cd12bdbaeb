"""Each command and `dagwright.testing`, small and at ten times the size, beside importing Airflow."""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.dbt_workload import write_layered_project
from benchmarks.fleet import environment
from benchmarks.fleet_workload import BASH, write_fleet

DAGWRIGHT = Path(sys.executable).with_name("dagwright")
MOST_GROWTH = 11

# The first calls start Airflow, once for all of a project's tests.
TESTS = """
import json, sys, time
from dagwright.testing import load, render, run

def timed(call):
    began = time.monotonic(), time.process_time()
    call()
    return time.monotonic() - began[0], time.process_time() - began[1]

def calls(fleet, chain):
    (dag,) = load(chain).values()
    stubs = dict.fromkeys(dag.task_ids, "done")
    return [timed(lambda: load(fleet)), timed(lambda: render(dag, "t1")), timed(lambda: run(dag, results=stubs))]

one, *paths = sys.argv[1:]
first = timed(lambda: run(*load(one).values()))
print(json.dumps([first, calls(*paths[:2]), calls(*paths[2:])]))
"""


class Bench:
    """A time is a pair: wall and CPU seconds, from a process's start to its end, with its child processes."""

    def __init__(self, scratch, options):
        self.scratch, self.rounds, self.only = scratch, options.rounds, options.only
        self.dags, self.tasks = ((size // 10, size) for size in (options.dags, options.chain))
        self.env = environment(scratch) | {"XDG_CACHE_HOME": str(scratch / "cache")}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        self.times = {}

    def call(self, *command, says=""):
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        done = subprocess.run(command, cwd=self.scratch, env=self.env, capture_output=True, text=True, check=False)
        wall, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        assert (done.returncode, says in done.stdout) == (0, True), done.stdout[-2000:] + done.stderr[-2000:]
        return (wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime), done.stdout

    def once(self, *arguments, says):
        return self.call(DAGWRIGHT, *arguments, says=says)[0]

    def wants(self, name):
        return not self.only or name.split()[0].partition(".")[0] in self.only

    def single(self, name, measure, rounds=1):
        if self.wants(name) or name == "importing Airflow":
            times = [measure() for _ in range(rounds)]
            self.times[name] = wall, cpu = tuple(map(statistics.median, zip(*times, strict=True)))
            print(f"  {name:56}{wall:7.2f} s{cpu:7.2f} s CPU", flush=True)

    def tenfold(self, name, sizes, unit, measure):
        if self.wants(name):
            self.row(name, sizes, unit, *map(measure, sizes))

    def row(self, name, sizes, unit, small, large):
        self.times[name], growth = large, large[1] / small[1]
        times = "".join(f"{wall:7.2f} s{cpu:7.2f} s CPU" for wall, cpu in (small, large))
        verdict = "met" if growth <= MOST_GROWTH else "MISSED"
        print(f"  {name:28}{f'{sizes[0]} and {sizes[1]} {unit}':28}{times}{growth:6.1f}x {verdict}", flush=True)

    def ratio(self, slower, faster, target):
        if slower in self.times and faster in self.times:
            wall, cpu = (self.times[slower][column] / self.times[faster][column] for column in (0, 1))
            verdict = "met" if wall <= target else "MISSED"
            print(f"  {slower}, to {faster}: {wall:.2f}x ({cpu:.2f}x in CPU time), at most {target}x: {verdict}")

    def fleet(self, dags, name="fleet"):
        """A project of DAGs with 20 tasks each."""
        if not (folder := self.scratch / f"{name}{dags}/dags").exists():
            (write_fleet(folder.parent, dags, 20) / "yaml").rename(folder)
        return folder

    def one_dag(self, tasks, is_chain=True):
        return write_fleet(self.scratch / f"dag{tasks}{is_chain}", 1, tasks, is_chain) / "yaml/team_0/dag_00000.yml"

    def run(self, tasks, *options, ran=None):
        return self.once("run", self.one_dag(tasks), *options, says=f"({ran or tasks} success)")

    def diff(self, dags):
        folder = self.fleet(dags, "edited")
        for step in ("init", "add --all", "-c user.name=Benchmark -c user.email=benchmark@example.org commit -m Fleet"):
            subprocess.run(["git", *step.split()], cwd=folder, check=True, capture_output=True)
        (defaults := folder / "defaults.yml").write_text(defaults.read_text().replace("retries: 2", "retries: 3"))
        return self.once("diff", "HEAD", folder, says=f"1 change to {dags} of {dags} DAG")

    def migrate(self, dags):
        folder = self.fleet(dags, "old")
        for file in folder.glob("*/*.yml"):
            text = file.read_text().replace(BASH, "airflow.operators.bash_operator.BashOperator")
            file.write_text(text.replace("schedule:", "schedule_interval:"))
        return self.once("migrate", folder, "--write", says=f"Rewrote {dags} file")

    def prepare(self, models):
        project = self.scratch / f"dbt{models}"
        write_layered_project(project / "shop", models)
        (project / "dags").mkdir()
        (project / "dags/d.yml").write_text("d:\n  tasks: {shop: {dbt: ../shop}}\n")
        return self.once("dbt", "prepare", project / "dags", says=f"Prepared {3 * models + 1} nodes")

    def testing(self):
        chains = [each // 3 for each in self.tasks]  # A stub costs as much as a task of `run`.
        paths = [each for size in (0, 1) for each in (self.fleet(self.dags[size]), self.one_dag(chains[size]))]
        output = self.call(sys.executable, "-c", TESTS, self.one_dag(1), *paths)[1]
        first, small, large = json.loads(output.splitlines()[-1])
        rows = [("load", self.dags, "DAGs"), ("render", chains, "tasks"), ("run", chains, "stubs")]
        for (name, sizes, unit), *times in zip(rows, small, large, strict=True):
            self.row(f"testing.{name}", sizes, unit, *times)
        self.single("testing for the first time in a process", lambda: first)

    def measure(self):
        once, fleet, rounds, chain = self.once, self.fleet, self.rounds, self.tasks[1]
        print(f"Small calls, from a process's start to its end; medians of {rounds} rounds, but for `first` and `new`")
        self.single(
            "importing Airflow", lambda: self.call(sys.executable, "-c", "from airflow.sdk import DAG")[0], rounds
        )
        self.single("help", lambda: once("--help", says="Usage"), rounds)
        self.single("init of a new project", lambda: once("init", "new", says="Next:"))
        self.single("run for the first time, which makes a database", lambda: self.run(1))
        self.single("run of one task", lambda: self.run(1), rounds)
        self.single(
            f"run --task in a chain of {chain}", lambda: self.run(chain, "--task", "t5", "--keep", ran=1), rounds
        )

        print(f"Small, and ten times the size; single calls. CPU time may grow {MOST_GROWTH} times. A DAG has 20 tasks")
        dags, tasks = self.dags, [10 * each for each in self.tasks]
        self.tenfold("check", dags, "DAGs", lambda n: once("check", fleet(n), says=f"Checked {n} DAG"))
        self.tenfold("diff", dags, "DAGs", self.diff)
        self.tenfold("schema", dags, "DAGs", lambda n: once("schema", fleet(n), says="bash_command"))
        self.tenfold("migrate", dags, "DAGs", self.migrate)
        self.tenfold("graph of a folder", dags, "DAGs", lambda n: once("graph", fleet(n), says=f"dag_{n - 1:05}"))
        self.tenfold(
            "graph as SVG",
            tasks,
            "tasks",
            lambda n: once("graph", self.one_dag(n, False), "--format=svg", says="</svg>"),
        )
        self.tenfold(
            "explain", tasks, "tasks", lambda n: once("explain", self.one_dag(n, False), says=f"task t{n - 1}")
        )
        self.tenfold("run of a chain", self.tasks, "tasks", self.run)
        self.tenfold("dbt prepare", self.tasks, "models", self.prepare)
        if self.wants("testing"):
            self.testing()
        self.tenfold("init of an existing project", dags, "DAGs", lambda n: once("init", fleet(n).parent, says="Next:"))

        print("Targets")
        self.ratio("run of one task", "importing Airflow", 3)
        self.ratio(f"run --task in a chain of {chain}", "importing Airflow", 3)
        self.ratio("diff", "check", 2.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="Only these, such as help, run, dbt or testing")
    parser.add_argument("--chain", type=int, default=300, help="The larger number of tasks that run, and of dbt models")
    parser.add_argument("--dags", type=int, default=500, help="The larger number of DAGs")
    parser.add_argument("--rounds", type=int, default=3)
    with tempfile.TemporaryDirectory() as scratch:
        Bench(Path(scratch), parser.parse_args()).measure()


if __name__ == "__main__":
    main()
