"""A bad night on a real scheduler: kills, pauses, corrections, people and an upgrade. Then a judge looks at the end."""

import argparse
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.soak import evidence, judge
from benchmarks.soak.deployment import Deployment
from benchmarks.soak.installation import Installation, run
from benchmarks.soak.night import Night, after
from benchmarks.soak.pipeline import Pipeline
from benchmarks.soak.stories import whole_night
from tests.support.ministack import Ministack
from tests.support.postgres import Postgres

# The verdict must hold for this many looks, lest a run that nobody has asked for is still to come.
_CLEAN_LOOKS = 4
_MOST_SHOWN = 40


def open_night(stack, home, seed, jobs):
    rng = random.Random(seed)
    pipeline = Pipeline(jobs, rng)
    (home / "python").mkdir()
    installation = Installation(home / "python")
    installation.install("released")
    postgres, ministack = stack.enter_context(Postgres()), stack.enter_context(Ministack())
    warehouse, is_fifo = postgres.create_database(), seed % 2 == 0
    env = ministack.env | {"WAREHOUSE_URL": warehouse, "WAREHOUSE_PORT": str(postgres.port)}
    env |= {"WAREHOUSE_DATABASE": warehouse.rpartition("/")[2]}
    for name in ("request", "result"):
        kind = {"QueueName": f"{name}.fifo", "Attributes": {"FifoQueue": "true"}} if is_fifo else {"QueueName": name}
        env[f"AIRFLOW__DAGWRIGHT__{name.upper()}_QUEUE_URL"] = ministack.client("sqs").create_queue(**kind)["QueueUrl"]
    deployment = stack.enter_context(Deployment(home, postgres.create_database(), installation, env))
    pipeline.write(deployment.repository, home / "landing")
    deployment.commit("Load orders and clicks")
    print(f"Seed {seed} at {installation.commit}, on {'FIFO' if is_fifo else 'standard'} queues, in {home}", flush=True)
    return stack.enter_context(closing(Night(deployment, pipeline, postgres, ministack, rng)))


def morning(night, jobs):
    clean, told = 0, None
    while clean < _CLEAN_LOOKS:
        yield "the judge to agree", after(4)[1]
        wrongs = ["runs are active"] if night.active_runs() else judge.wrongs(evidence.collect(night, jobs))
        clean = 0 if wrongs else clean + 1
        if wrongs and wrongs[0] != told:
            print("Not yet:", told := wrongs[0], flush=True)


def live_through(night, jobs):
    """Returns what is wrong."""
    try:
        for story in (whole_night(night), morning(night, jobs)):
            night.begin("the night", story)
            night.play()
    except (Exception, KeyboardInterrupt):
        return [traceback.format_exc(), *judge.wrongs(evidence.collect(night, jobs))]
    return list(judge.wrongly_shown(evidence.collect(night, jobs), evidence.shown_states(night)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="even ones use FIFO queues")
    parser.add_argument("--jobs", type=int, default=160, help="the least number of mapped jobs")
    parser.add_argument("--keep", action="store_true", help="keep the logs even if all is well")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    home, began = Path(tempfile.mkdtemp(prefix="dagwright-soak-")), time.monotonic()
    with ExitStack() as stack:
        night = open_night(stack, home, options.seed, options.jobs)
        if wrongs := live_through(night, options.jobs):
            pg_dump = shutil.which("pg_dump") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_dump"))
            run(pg_dump, "--file", home / "airflow.sql", night.deployment.database_url)
            lines = [*evidence.diagnosis(night), "", *wrongs[:_MOST_SHOWN], f"Logs and database are in {home}."]
            sys.exit("\n".join(lines))
    events = ", ".join(f"{count} {what}" for what, count in Counter(each["what"] for each in night.diary).items())
    jobs, runs = len({each["key"] for each in night.journal}), sum(map(len, night.runs.values()))
    print(f"The judge agrees, after {time.monotonic() - began:.0f} s, {runs} runs and {jobs} jobs: {events}.")
    if not options.keep:
        shutil.rmtree(home)


if __name__ == "__main__":
    main()
