"""Dagwright beside Cosmos and plain dbt: building a project's DAG, doing so at scale, and running it on Airflow."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.dbt_loading import compare_loading, compare_sizes
from benchmarks.dbt_running import compare_runs

PARTS = ("dag", "scale", "run", "floor", "watcher", "local")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--dag-models", type=int, default=2000)
    parser.add_argument("--scale-nodes", type=int, default=1000, help="measured beside ten times as many")
    parser.add_argument("--run-models", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--parallelism", type=int, default=32, help="Airflow's worker slots; 32 is its default")
    parser.add_argument("--patience", type=float, default=3.1, help="stop a Cosmos run after this many times ours")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="dagwright-bench-") as folder:
        home = Path(folder)
        os.environ |= {"DO_NOT_TRACK": "1", "AIRFLOW__COSMOS__ENABLE_TELEMETRY": "false", "TMPDIR": folder}
        os.environ |= {"AIRFLOW_HOME": str(home / "idle"), "XDG_CACHE_HOME": str(home / "cache")}
        os.environ |= {"AIRFLOW__COSMOS__CACHE_DIR": str(home / "cosmos"), "AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR"}
        if "dag" in options.parts:
            compare_loading(home, options.dag_models, options.repeats)
        if "scale" in options.parts:
            compare_sizes(home, options.scale_nodes)
        if set(options.parts) - {"dag", "scale"}:
            compare_runs(home, options)


if __name__ == "__main__":
    main()
