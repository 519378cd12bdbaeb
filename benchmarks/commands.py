"""`dagwright run` beside importing Airflow, a long chain beside a short one, and `diff` beside `check`."""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.fleet import environment, write_fleet

DAGWRIGHT = Path(sys.executable).with_name("dagwright")


def measure(scratch, cases, rounds):
    """Median wall and CPU seconds of each command, its child processes included. A case names what it must print."""

    def once(command, expected):
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        env = environment(scratch) | {"XDG_CACHE_HOME": str(scratch / "cache")}
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        done = subprocess.run(command, cwd=scratch, env=env, capture_output=True, text=True, check=False)
        wall, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        assert (done.returncode, expected in done.stdout) == (0, True), done.stdout + done.stderr
        return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    runs = [{name: once(*case) for name, case in cases.items()} for _ in range(rounds)]
    medians = {name: [statistics.median(run[name][column] for run in runs) for column in (0, 1)] for name in cases}
    for name, (wall, cpu) in medians.items():
        print(f"  {name:34}{wall:7.2f} s{cpu:7.2f} s CPU")
    return medians


def ratio(medians, slower, faster, label):
    wall, cpu = (medians[slower][column] / medians[faster][column] for column in (0, 1))
    print(f"  {wall:5.2f}x, and {cpu:5.2f}x in CPU time: {label}")


def measure_run(scratch, chain, rounds):
    def run(size, *options, tasks=None):
        file = write_fleet(scratch / f"chain{size}", 1, size, is_chain=True) / "yaml/team_0/dag_00000.yml"
        return [DAGWRIGHT, "run", file, *options], f"({tasks or size} success)"

    print("The first run, which makes the empty database")
    measure(scratch, {"one task": run(1)}, 1)
    print(f"Later runs, of `echo` tasks; medians of {rounds} rounds")
    cases = {
        "importing Airflow": ([sys.executable, "-c", "from airflow.sdk import DAG"], ""),
        "one task": run(1),
        f"--task, of {chain}": run(chain, "--task", "t5", "--keep", tasks=1),
        f"a chain of {chain // 10}": run(chain // 10),
        f"a chain of {chain}": run(chain),
    }
    medians = measure(scratch, cases, rounds)
    floor, one, alone, short, long = cases
    ratio(medians, one, floor, "one task, to importing Airflow (at most 3)")
    ratio(medians, alone, floor, "one task of the long chain, to importing Airflow (at most 3)")
    ratio(medians, long, short, "ten times the chain (at most 11)")


def measure_diff(scratch, dags, rounds):
    folder = write_fleet(scratch / "fleet", dags, 20) / "yaml"
    for step in ("init", "add --all", "-c user.name=Benchmark -c user.email=benchmark@example.org commit -m Fleet"):
        subprocess.run(["git", *step.split()], cwd=folder, check=True, capture_output=True)
    (defaults := folder / "defaults.yml").write_text(defaults.read_text().replace("retries: 2", "retries: 3"))
    print(f"{dags} DAGs of 20 tasks, and an edit that reaches every task; medians of {rounds} rounds")
    cases = {
        "check": ([DAGWRIGHT, "check", folder], f"Checked {dags} DAGs"),
        "diff": ([DAGWRIGHT, "diff", "HEAD", folder], f"1 change to {dags} of {dags} DAGs"),
    }
    ratio(measure(scratch, cases, rounds), "diff", "check", "diff, to check (at most 2.5)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chain", type=int, default=300, help="0 leaves `run` out")
    parser.add_argument("--dags", type=int, default=500, help="0 leaves `diff` out")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.chain:
            measure_run(Path(scratch), options.chain, options.rounds)
        if options.dags:
            measure_diff(Path(scratch), options.dags, options.rounds)


if __name__ == "__main__":
    main()
