"""Loading DAGs, beside dag-factory and plain Python; each feature and each way of loading; `check` and `migrate`."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.fleet_workload import FEATURES, TASKS, old_dialect, under_policy, write_fleet

REPOSITORY = Path(__file__).parents[1]
WAYS = {"bundle": sys.executable, "importer": REPOSITORY / ".venvs/airflow-3.4/bin/python"}


def environment(root):
    env = os.environ | {
        "AIRFLOW_HOME": str(root / "home"),
        "DO_NOT_TRACK": "1",
        "AIRFLOW__DAGWRIGHT__ENVIRONMENT": "prod",
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH": str(root / "bundles"),
    }
    return env | {"AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR", "PYTHONWARNINGS": "ignore"}


def probe(scratch, calls, python=sys.executable, **variables):
    """The results of calling these functions of `fleet_probe`, one after another in a new process."""
    command = [python, "-m", "benchmarks.fleet_probe", json.dumps(calls, default=str)]
    output = subprocess.check_output(command, env=environment(scratch) | variables, cwd=REPOSITORY, text=True)
    return json.loads(output.splitlines()[-1])


def measure_fleet(scratch, dags, rounds):
    def load(loader, root, tasks=dags * TASKS, **variables):
        ((seconds, memory, built),) = probe(scratch, [("load", root, loader)], **variables)
        assert built == tasks, f"{loader} built {built} tasks, not {tasks}"
        return seconds, memory

    starting = {"_AIRFLOW_PARSING_CONTEXT_DAG_ID": f"dag_{dags - 1:05}"}  # The last, so every file is looked at.
    fleet, tenfold = (write_fleet(scratch / f"fleet{size}", size, TASKS) for size in (dags, dags * 10))
    limited = under_policy(write_fleet(scratch / "limited", dags, TASKS))
    runs = [
        {
            "plain Python": load("python", fleet),
            "Dagwright": load("dagwright", fleet),
            "Dagwright, under a policy": load("dagwright", limited),
        }
        for _ in range(rounds)
    ]
    runs[0] |= {
        "dag-factory": load("dagfactory", fleet),
        "dag-factory, a task's start": load("dagfactory", fleet, **starting),
        "Dagwright, a task's start": load("dagwright", fleet, TASKS, **starting),
        "Dagwright, ten times the DAGs": load("dagwright", tenfold, dags * TASKS * 10),
    }
    cpu, memory = (
        {name: statistics.median(run[name][column] for run in runs if name in run) for name in runs[0]}
        for column in (0, 1)
    )
    print(f"{dags} DAGs, {dags * TASKS} tasks; each load in a new process; the first three are medians of {rounds}")
    for name in cpu:
        print(f"  {name:34}{cpu[name]:8.3f} s CPU{memory[name]:7.0f} MiB")
    most = max(memory["Dagwright"], memory["Dagwright, under a policy"])
    print(f"  {most / memory['dag-factory']:7.2f}x dag-factory's memory, with or without a policy (at most 1)")
    for slower, faster, label in (
        ("dag-factory", "Dagwright", "faster than dag-factory (at least 3.5)"),
        ("dag-factory", "Dagwright, under a policy", "faster under a policy and an overlay (at least 3.5)"),
        ("Dagwright", "plain Python", "plain Python's time (aim: 1.15)"),
        ("dag-factory, a task's start", "Dagwright, a task's start", "faster at a task's start (at least 50)"),
        ("Dagwright, ten times the DAGs", "Dagwright", "the time for ten times the DAGs (at most 11)"),
    ):
        print(f"  {cpu[slower] / cpu[faster]:7.2f}x {label}")


def measure_features(scratch, dags):
    sizes, calls = (dags // 10, dags), []
    for write in (*FEATURES.values(), old_dialect):
        for size in sizes:
            write(root := scratch / f"{write.__name__}{size}", size)
            calls.append(("migrate", root) if write is old_dialect else ("load", root, "dagwright"))
    results = probe(scratch, [calls[0], *calls])[1:]  # The first load also fills caches.
    counts = [size * TASKS for size in sizes] * len(FEATURES) + [*sizes]
    assert [each[-1] for each in results] == counts, results
    print(f"CPU seconds for {sizes[0] * TASKS} and {sizes[1] * TASKS} tasks, in one process (growth: at most 12x)")
    for name, (small, *_), (large, *_) in zip([*FEATURES, "migrate"], results[::2], results[1::2], strict=True):
        ratios = f"{large / small:7.1f}x growth{large / results[1][0]:7.2f}x plain tasks"
        print(f"  {name:30}{small:8.3f}{large:8.3f}{ratios}")


def measure_ways(scratch, dags, tasks=4):
    """Airflow lists the folder now and then, and parses each file in a process of its own."""
    sizes = (dags, dags * 10)
    roots = [write_fleet(scratch / f"free{size}", size, tasks) for size in sizes]
    roots += [under_policy(write_fleet(scratch / f"policy{size}", size, tasks)) for size in sizes]
    print(f"CPU milliseconds among {sizes[0]} and {sizes[1]} files of {tasks} tasks; the importer on Airflow 3.4")
    for way, python in WAYS.items():
        if not Path(python).exists():
            print(f"  {way}: not measured. `scripts/test-versions --quick 3.4` makes its environment.")
            continue
        results = probe(scratch, [("file_by_file", root, way, tasks) for root in roots], python)
        for name, small, large in zip((way, f"{way}, under a policy"), results[::2], results[1::2], strict=True):
            print(f"  {name}")
            steps = ("the first listing", "a later listing", "parsing one file", "a task's start")
            for step, few, many in zip(steps, small, large, strict=True):
                print(f"    {step:28}{few * 1000:8.1f}{many * 1000:8.1f}{many / few:7.1f}x growth")


def measure_check(scratch, rounds):
    root = write_fleet(scratch / "check", 1, 20)
    commands = {
        "importing Airflow": [sys.executable, "-c", "from airflow.sdk import DAG"],
        "dagwright check": [Path(sys.executable).with_name("dagwright"), "check", root / "yaml/team_0/dag_00000.yml"],
    }

    def seconds(command):
        began = time.monotonic()
        subprocess.run(command, env=environment(root), check=True, capture_output=True)
        return time.monotonic() - began

    runs = [[seconds(command) for command in commands.values()] for _ in range(rounds)]
    floor, check = map(statistics.median, zip(*runs, strict=True))
    print(f"One file of 20 tasks; from a process's start to its end; medians of {rounds} rounds")
    print(f"  importing Airflow {floor:.2f} s; dagwright check {check:.2f} s; {check - floor:+.2f} s (aim: 0.5 s more)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dags", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=("fleet", "features", "ways", "check"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for name, measure in {
            "fleet": lambda: measure_fleet(scratch, options.dags, options.rounds),
            "features": lambda: measure_features(scratch, options.dags),
            "ways": lambda: measure_ways(scratch, options.dags),
            "check": lambda: measure_check(scratch, options.rounds),
        }.items():
            if options.only in (None, name):
                measure()


if __name__ == "__main__":
    main()
