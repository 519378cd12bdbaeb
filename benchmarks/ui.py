"""How long the page's sections take with 100 arrival DAGs and 1,000 jobs, beside Airflow's own list of DAGs."""

import statistics
import tempfile

import httpx

from tests.ui.fleet import arrival_dag, fleet, give_history
from tests.ui.stored import job_entries, record

DAGS = 100
JOBS = 1000
ROUNDS = 9
PEER = "/ui/dags?limit=50&dag_runs_limit=14"
REQUESTS = {
    "Airflow's list of DAGs (50 of them)": PEER,
    "Arrivals": "/dagwright/arrivals",
    "Arrivals, with a calendar open": "/dagwright/arrivals?open=feed_0",
    "Offloaded jobs": "/dagwright/jobs",
    "Problems": "/dagwright/problems",
}


def main():
    ids = [f"feed_{number}" for number in range(DAGS)]
    files = {f"{each}.yml": arrival_dag(each, f"s3://landing/{each}/{{{{ ds }}}}/*.csv") for each in ids}
    with tempfile.TemporaryDirectory() as home, fleet(home, files) as cluster:
        for dag_id in ids:
            give_history(cluster, dag_id, "#" * 120 + ".")
        tasks = [(ids[number % DAGS], "run", "score", number) for number in range(JOBS)]
        data = {"ids": list(range(50))}
        record(
            cluster, [each for task in tasks for each in job_entries("score", task, data, age=60, took=5, data=data)]
        )
        seconds = {name: [] for name in REQUESTS}
        with httpx.Client(base_url=cluster.url, timeout=120) as client:
            for _ in range(ROUNDS):
                for name, path in REQUESTS.items():
                    seconds[name].append(client.get(path).raise_for_status().elapsed.total_seconds())
    medians = {name: statistics.median(each) for name, each in seconds.items()}
    peer = next(iter(medians.values()))
    for name, median in medians.items():
        print(f"{name:40}{median * 1000:6.0f} ms {median / peer:5.1f} x")


if __name__ == "__main__":
    main()
