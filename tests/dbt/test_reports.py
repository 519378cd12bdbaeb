"""What a large build stores as it goes. A scheduler's tests have too few nodes to fill a page."""

import json
import random
from types import SimpleNamespace

import pytest

from dagwright.dbt.run.results import NodeResult
from dagwright.dbt.shared_build.reports import PROGRESS_KEY, BuildProgress, NodeReport, Reporter, report_key


class Store(dict):
    def set(self, key, value):
        self[key] = json.loads(json.dumps(value))


def reporter(store, xcoms, attempt=1, clears=0, max_tries=3):
    instance = SimpleNamespace(task_id="dbt_build", max_tries=max_tries, try_number=attempt, xcom_push=xcoms.set)
    dag = SimpleNamespace(get_task=lambda task_id: SimpleNamespace(retries=3 if task_id == "dbt_build" else 1))
    run = SimpleNamespace(clear_number=clears)
    return Reporter({"ti": instance, "task_state_store": store, "dag": dag, "dag_run": run})


def outcomes(task_ids, status="success"):
    return {task_id: [NodeResult(task_id, status)] for task_id in task_ids}


@pytest.mark.parametrize("size", [1, 200, 2001])
def test_retries_know_what_is_built_and_no_record_grows_with_the_build(size):
    store, xcoms, built = Store(), Store(), [f"model{number}" for number in range(size)]
    for attempt, start in enumerate(range(0, size, 150), 1):
        sender = reporter(store, xcoms, attempt)
        assert sender.built_earlier == set(built[:start])
        sender.send(outcomes(built[: start + 150]) | outcomes(["broken"], "error"))
    assert reporter(store, Store(), attempt + 1).built_earlier == set(built)
    assert reporter(store, Store(), attempt + 1, clears=1).built_earlier == set()
    assert max(len(json.dumps(record)) for record in [*store.values(), *xcoms.values()]) < 3000


@pytest.mark.parametrize(
    ("builder", "max_tries"), [({}, 1), ({"attempt": 2}, 1), ({"clears": 1}, None), ({"max_tries": 4}, None)]
)
def test_only_a_build_that_no_clear_has_come_before_knows_its_tasks_max_tries(builder, max_tries):
    reporter(Store(), xcoms := Store(), **builder).send(outcomes(["a"]))
    assert NodeReport.load(xcoms[report_key("a")]).max_tries == max_tries


def test_a_waiting_task_misses_no_report_however_seldom_it_looks():
    rng, xcoms, known, news = random.Random(1), Store(), BuildProgress(), set()
    for attempt in range(1, 6):
        sender = reporter(Store(), xcoms, attempt)
        news.clear()
        for batch in range(20):
            task_ids = [f"{attempt}.{batch}.{number}" for number in range(rng.choice([1, 5, 120]))]
            sender.send(outcomes(task_ids))
            news.update(task_ids)
            if rng.random() < 0.4:
                progress = BuildProgress.load(xcoms[PROGRESS_KEY])
                assert all(progress.may_have_reached(task_id, since=known) for task_id in news)
                assert progress.may_have_reached("another", since=known) == (len(news) > 200)
                known, news = progress, set()
