"""Four days of made-up orders arrive, the third one late."""

import shutil
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent
LANDING = PROJECT / "landing"
RUN = ["run", "dags/orders.yml", "--worker", "include.jobs:worker", "--show", "warehouse.sales_report"]


def arrive(*days):
    for day in days:
        shutil.copy(PROJECT / f"include/sample_orders/orders_{day}.csv", LANDING)


def dagwright(*arguments):
    print(f"\n$ dagwright {' '.join(arguments)}", flush=True)
    done = subprocess.run([Path(sys.executable).with_name("dagwright"), *arguments], cwd=PROJECT, check=False)
    if done.returncode:
        sys.exit(done.returncode)


shutil.rmtree(LANDING, ignore_errors=True)
LANDING.mkdir()
(PROJECT / "dbt/shop.duckdb").unlink(missing_ok=True)

print(f"The pipeline is {PROJECT / 'dags/orders.yml'}.")
dagwright("graph", "dags/orders.yml")

print("\nThe files for 1, 2 and 4 March arrive. The one for 3 March is late.")
arrive("2026-03-01", "2026-03-02", "2026-03-04")
dagwright(*RUN)

print("\nThe late file arrives. A deployed DAG would start its run within seconds; here we ask for it.")
arrive("2026-03-03")
dagwright(*RUN, "--date", "2026-03-03")

print("\nThe folder also has an hourly feed, and a daily dbt DAG that comes after it.")
dagwright("graph", "dags")
print("\nTo watch a correction travel through them, see docs/how-to/chain-dags.md.")
