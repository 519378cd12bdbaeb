"""Dagwright beside Cosmos and plain dbt: building a project's DAG, doing so at scale, and running it on Airflow."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.dbt_loading import compare_loading, compare_sizes
from benchmarks.dbt_running import OneTask, SlowModels, TaskPerModel, compare_on_airflow

LOADING = {"dag": compare_loading, "scale": compare_sizes}
RUNNING = {"single": OneTask, "slow": SlowModels, "run": TaskPerModel}
PARTS = [*LOADING, *RUNNING]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--dag-models", type=int, default=2000)
    parser.add_argument("--scale-nodes", type=int, default=1000, help="measured beside ten times as many")
    parser.add_argument("--run-models", type=int, default=100)
    parser.add_argument("--single-models", type=int, default=1000)
    parser.add_argument("--slow-models", type=int, default=5)
    parser.add_argument("--slow-seconds", type=float, default=3)
    parser.add_argument("--tests-per-model", type=int, choices=(0, 1, 2), default=2, help="in `run` and `slow`")
    parser.add_argument("--single-tests", type=int, choices=(0, 1, 2), default=0, help="for each model in `single`")
    parser.add_argument("--cosmos", choices=("none", "fastest", "all"), default="fastest", help="its modes to run")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--parallelism", type=int, default=32, help="Airflow's worker slots; 32 is its default")
    parser.add_argument("--patience", type=float, default=2.1, help="stop a Cosmos run after this many times ours")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="dagwright-bench-") as folder:
        home = Path(folder)
        os.environ |= {"DO_NOT_TRACK": "1", "AIRFLOW__COSMOS__ENABLE_TELEMETRY": "false", "TMPDIR": folder}
        os.environ |= {"AIRFLOW_HOME": str(home / "idle"), "XDG_CACHE_HOME": str(home / "cache")}
        os.environ |= {"AIRFLOW__COSMOS__CACHE_DIR": str(home / "cosmos"), "AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR"}
        for name in (name for name in LOADING if name in options.parts):
            LOADING[name](home / name, options)
        if comparisons := [kind(home / name, options) for name, kind in RUNNING.items() if name in options.parts]:
            compare_on_airflow(home, comparisons, options)


if __name__ == "__main__":
    main()
