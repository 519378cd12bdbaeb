"""Loading a fleet of DAGs, beside dag-factory and beside the same DAGs in plain Python."""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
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


def write_fleet(root, dags, tasks):
    """One file a DAG, in ten team folders under one defaults file. A task waits for two of the twenty before it."""
    rng = random.Random(1)
    graphs = {
        f"dag_{number:05}": [sorted(rng.sample(range(max(0, n - 20), n), min(n, 2))) for n in range(tasks)]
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


def probe(loader, root, tasks, starting=None):
    """CPU seconds and peak MiB of one load, in a new process."""
    env = os.environ | {"AIRFLOW_HOME": str(root / "home"), "DO_NOT_TRACK": "1"}
    env |= {"AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR", "PYTHONWARNINGS": "ignore"}
    env |= {"_AIRFLOW_PARSING_CONTEXT_DAG_ID": starting} if starting else {}
    output = subprocess.check_output([sys.executable, "-c", PROBE, loader, root], env=env, text=True)
    seconds, memory, built = json.loads(output.splitlines()[-1])
    assert built == tasks, f"{loader} built {built} tasks, not {tasks}"
    return seconds, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dags", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    dags, total = options.dags, options.dags * 20
    last = f"dag_{dags - 1:05}"  # In the last folder, so every file is looked at.
    with tempfile.TemporaryDirectory() as scratch:
        fleet = write_fleet(Path(scratch, "fleet"), dags, 20)
        tenfold = write_fleet(Path(scratch, "tenfold"), dags * 10, 20)
        chain = write_fleet(Path(scratch, "chain"), 1, total)
        cases = {
            "plain Python": ("python", fleet, total),
            "dag-factory": ("dagfactory", fleet, total),
            "Dagwright": ("dagwright", fleet, total),
            "dag-factory, a task's start": ("dagfactory", fleet, total, last),
            "Dagwright, a task's start": ("dagwright", fleet, 20, last),
            "Dagwright, ten times the DAGs": ("dagwright", tenfold, total * 10),
            "Dagwright, all tasks in one DAG": ("dagwright", chain, total),
        }
        rounds = [{name: probe(*case) for name, case in cases.items()} for _ in range(options.rounds)]
    cpu, memory = ({name: statistics.median(each[name][i] for each in rounds) for name in cases} for i in (0, 1))
    print(f"{dags} DAGs, {total} tasks; medians of {options.rounds} rounds")
    for name in cases:
        print(f"  {name:34}{cpu[name]:8.3f} s CPU{memory[name]:7.0f} MiB")
    for label, ratio, target in (
        ("faster than dag-factory", cpu["dag-factory"] / cpu["Dagwright"], "at least 3"),
        ("dag-factory's memory", memory["Dagwright"] / memory["dag-factory"], "at most 1"),
        ("plain Python's time", cpu["Dagwright"] / cpu["plain Python"], "aim: 1.15"),
        (
            "faster at a task's start",
            cpu["dag-factory, a task's start"] / cpu["Dagwright, a task's start"],
            "at least 50",
        ),
        ("the time for ten times the DAGs", cpu["Dagwright, ten times the DAGs"] / cpu["Dagwright"], "at most 11"),
    ):
        print(f"  {ratio:7.2f}x {label} ({target})")


if __name__ == "__main__":
    main()
