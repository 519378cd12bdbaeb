"""Many of the trials of which the tests run a few: `python -m tests.dbt.judge 0 300` runs those seeds."""

import subprocess
import sys
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.dbt.support import DAGWRIGHT, write_files
from tests.dbt.trials import PATIENCE, Trial, dbt_worker, queues
from tests.support.cluster import Cluster
from tests.support.postgres import Postgres

SEEDS_PER_AIRFLOW = 4
SETTINGS = {
    "AIRFLOW__CORE__PARALLELISM": "8",
    "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "3600",
}


def verdict(trial, cluster):
    try:
        ours, judges = trial.play(cluster)
        assert ours == judges, f"\n{ours}\n{judges}\n{trial.story}"
    except (AssertionError, TimeoutError):
        print(f"{trial.dag_id} FAILED; Airflow's logs are in {cluster.home}\n{traceback.format_exc()}", flush=True)
        return False
    print(f"{trial.dag_id} agrees with dbt build", flush=True)
    return True


def main(first, end):
    verdicts = []
    for start in range(first, end, SEEDS_PER_AIRFLOW):
        home = Path(tempfile.mkdtemp(prefix="dagwright-judge-"))
        with Postgres() as postgres:
            seeds = range(start, min(end, start + SEEDS_PER_AIRFLOW))
            trials = [Trial(seed, mode, home, postgres) for seed in seeds for mode in Trial.MODES]
            cluster = Cluster(home / "airflow", postgres.create_database(), SETTINGS | PATIENCE | queues(home))
            for trial in trials:
                write_files(cluster.dags, trial.files)
            subprocess.run(
                [DAGWRIGHT, "dbt", "prepare", cluster.dags], env=cluster.env, check=True, capture_output=True
            )
            projects = {name: each for trial in trials for name, each in trial.projects.items()}
            with cluster, dbt_worker(cluster, "judged", projects), ThreadPoolExecutor(3) as pool:
                verdicts += pool.map(verdict, trials, [cluster] * len(trials))
    print(f"{sum(verdicts)} passed, {len(verdicts) - sum(verdicts)} failed")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
