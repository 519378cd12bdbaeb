"""Dagwright beside Cosmos and plain dbt: building a project's DAG, doing so at scale, and running it on Airflow."""

import argparse
import os
import tempfile
from pathlib import Path

PARTS = ("dag", "scale", "single", "slow", "run")


def run_parts(home, options):
    # These import Airflow, which reads its settings at once.
    from benchmarks.dbt_loading import compare_loading, compare_sizes
    from benchmarks.dbt_running import OneTask, SlowModels, TaskPerModel, compare_on_airflow

    for name, compare in {"dag": compare_loading, "scale": compare_sizes}.items():
        if name in options.parts:
            compare(home / name, options)
    kinds = {"single": OneTask, "slow": SlowModels, "run": TaskPerModel}
    if comparisons := [kind(home / name, options) for name, kind in kinds.items() if name in options.parts]:
        compare_on_airflow(home, comparisons, options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--dag-models", type=int, default=2000)
    parser.add_argument("--scale-nodes", type=int, default=1000, help="measured beside ten times as many")
    parser.add_argument("--run-models", type=int, default=100)
    parser.add_argument("--single-models", type=int, default=1000)
    parser.add_argument("--slow-models", type=int, default=4)
    parser.add_argument("--slow-seconds", type=float, default=3)
    parser.add_argument("--tests-per-model", type=int, choices=(0, 1, 2), default=2, help="in `run` and `slow`")
    parser.add_argument("--single-tests", type=int, choices=(0, 1, 2), default=0, help="for each model in `single`")
    parser.add_argument("--cosmos", choices=("none", "fastest", "all"), default="fastest", help="its modes to run")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--parallelism", type=int, default=32, help="Airflow's worker slots; 32 is its default")
    parser.add_argument("--patience", type=float, default=1.6, help="stop Cosmos after this many times our run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="dagwright-bench-") as folder:
        home = Path(folder)
        os.environ |= {"DO_NOT_TRACK": "1", "AIRFLOW__COSMOS__ENABLE_TELEMETRY": "false", "TMPDIR": folder}
        os.environ |= {"AIRFLOW_HOME": str(home / "idle"), "XDG_CACHE_HOME": str(home / "cache")}
        os.environ |= {"AIRFLOW__COSMOS__CACHE_DIR": str(home / "cosmos"), "AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR"}
        run_parts(home, options)


if __name__ == "__main__":
    main()
