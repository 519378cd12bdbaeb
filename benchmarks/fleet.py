"""Loading DAGs, beside dag-factory and plain Python; and checking one file, beside importing Airflow."""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BASH = "airflow.providers.standard.operators.bash.BashOperator"

PLAIN_PYTHON = """
from datetime import datetime, timezone
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

def load(namespace):
    for dag_id, graph in GRAPHS.items():
        namespace[dag_id] = dag = DAG(
            dag_id, schedule="0 3 * * *", start_date=datetime(2025, 1, 1, tzinfo=timezone.utc), catchup=False,
            default_args={"owner": "data", "retries": 2},
        )
        tasks = []
        for number, parents in enumerate(graph):
            tasks.append(BashOperator(task_id=f"t{number}", bash_command=f"echo {dag_id} {number}", dag=dag))
            for parent in parents:
                tasks[-1].set_upstream(tasks[parent])
"""

# Airflow's own processes have Airflow imported before they parse, so imports are not timed.
PROBE = """
import json, resource, sys, time
import airflow.providers.standard.operators.bash, airflow.dag_processing.dagbag
from airflow.sdk import DAG
loader, folder = sys.argv[1:]
if loader == "python":
    sys.path.insert(0, folder)
    from plain import load
else:
    load_yaml_dags = __import__(loader).load_yaml_dags
    load = lambda found: load_yaml_dags(found, dags_folder=folder + "/yaml", defaults_config_path=folder + "/yaml")
found = {}
began = time.process_time()
load(found)
seconds = time.process_time() - began
tasks = sum(len(each.tasks) for each in found.values() if isinstance(each, DAG))
print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, tasks]))
"""


def write_fleet(root, dags, tasks, is_chain=False):
    """One file a DAG, in ten team folders under one defaults file. A task waits for two of the twenty before it."""
    rng, reach = random.Random(1), 1 if is_chain else 20
    graphs = {
        f"dag_{number:05}": [sorted(rng.sample(range(max(0, n - reach), n), min(n, reach, 2))) for n in range(tasks)]
        for number in range(dags)
    }
    for number, (dag_id, graph) in enumerate(graphs.items()):
        text = f'{dag_id}:\n  schedule: "0 3 * * *"\n  tasks:\n'
        for n, parents in enumerate(graph):
            text += f"    - task_id: t{n}\n      operator: {BASH}\n      bash_command: echo {dag_id} {n}\n"
            text += f"      dependencies: [{', '.join(f't{each}' for each in parents)}]\n" if parents else ""
        file = root / f"yaml/team_{number % 10}/{dag_id}.yml"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    defaults = "start_date: 2025-01-01\ncatchup: false\ndefault_args:\n  owner: data\n  retries: 2\n"
    (root / "yaml/defaults.yml").write_text(defaults)
    (root / "plain.py").write_text(f"GRAPHS = {graphs!r}\n{PLAIN_PYTHON}")
    return root


def on_rails(root):
    """The same DAGs under a policy, with their retries from an environment's overlay."""
    (root / "yaml/dagwright-policy.yml").write_text(f"operators: [{BASH}]\nlocked: [owner, pool]\n")
    with (root / "yaml/defaults.yml").open("a") as defaults:
        defaults.write("environments: {dev: , prod: {default_args: {retries: 3}}}\n")
    return root


def environment(root):
    env = os.environ | {
        "AIRFLOW_HOME": str(root / "home"),
        "DO_NOT_TRACK": "1",
        "AIRFLOW__DAGWRIGHT__ENVIRONMENT": "prod",
    }
    return env | {"AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR", "PYTHONWARNINGS": "ignore"}


def probe(loader, root, tasks, starting=None):
    """CPU seconds and peak MiB of one load, in a new process."""
    env = environment(root) | ({"_AIRFLOW_PARSING_CONTEXT_DAG_ID": starting} if starting else {})
    output = subprocess.check_output([sys.executable, "-c", PROBE, loader, root], env=env, text=True)
    seconds, memory, built = json.loads(output.splitlines()[-1])
    assert built == tasks, f"{loader} built {built} tasks, not {tasks}"
    return seconds, memory


def measure_loading(scratch, dags, rounds):
    total, last = dags * 20, f"dag_{dags - 1:05}"  # In the last folder, so every file is looked at.
    fleet, tenfold = (write_fleet(scratch / f"fleet{size}", size, 20) for size in (dags, dags * 10))
    short, long = (write_fleet(scratch / f"chain{size}", 1, size, is_chain=True) for size in (total // 10, total))
    limited = on_rails(write_fleet(scratch / "limited", dags, 20))
    cases = {
        "plain Python": ("python", fleet, total),
        "dag-factory": ("dagfactory", fleet, total),
        "Dagwright": ("dagwright", fleet, total),
        "Dagwright, under a policy": ("dagwright", limited, total),
        "dag-factory, a task's start": ("dagfactory", fleet, total, last),
        "Dagwright, a task's start": ("dagwright", fleet, 20, last),
        "Dagwright, ten times the DAGs": ("dagwright", tenfold, total * 10),
        "Dagwright, a tenth of the chain": ("dagwright", short, total // 10),
        "Dagwright, all tasks in a chain": ("dagwright", long, total),
    }
    runs = [{name: probe(*case) for name, case in cases.items()} for _ in range(rounds)]
    # Once only, because these take long.
    runs[0] |= {"plain Python, the chain": probe("python", long, total)}
    runs[0] |= {"dag-factory, the chain": probe("dagfactory", long, total)}
    cpu, memory = (
        {name: statistics.median(run[name][column] for run in runs if name in run) for name in runs[0]}
        for column in (0, 1)
    )
    print(f"{dags} DAGs, {total} tasks; medians of {rounds} rounds")
    for name in cpu:
        print(f"  {name:34}{cpu[name]:8.3f} s CPU{memory[name]:7.0f} MiB")
    print(f"  {memory['Dagwright'] / memory['dag-factory']:7.2f}x dag-factory's memory (at most 1)")
    for slower, faster, label in (
        ("dag-factory", "Dagwright", "faster than dag-factory (at least 3.5)"),
        ("dag-factory", "Dagwright, under a policy", "faster under a policy and an overlay (at least 3.5)"),
        ("Dagwright", "plain Python", "plain Python's time (aim: 1.15)"),
        ("dag-factory, a task's start", "Dagwright, a task's start", "faster at a task's start (at least 50)"),
        ("Dagwright, ten times the DAGs", "Dagwright", "the time for ten times the DAGs (at most 11)"),
        ("Dagwright, all tasks in a chain", "Dagwright, a tenth of the chain", "for ten times the chain (at most 11)"),
    ):
        print(f"  {cpu[slower] / cpu[faster]:7.2f}x {label}")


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
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure_loading(Path(scratch), options.dags, options.rounds)
        measure_check(Path(scratch), options.rounds + 2)


if __name__ == "__main__":
    main()
