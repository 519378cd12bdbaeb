import json

import pytest
from airflow.sdk import DAG

from dagwright.compat.serialization import serialize
from dagwright.offload import OffloadOperator

URL = "redis://:sesame@127.0.0.1:6379/0#jobs"


@pytest.mark.parametrize("place", ["task", "mapped task", "default_args"])
def test_the_stored_dag_has_no_password(place):
    arguments = {} if place == "default_args" else {"queue_url": URL}
    with DAG("dag", default_args={} if arguments else {"queue_url": URL}) as dag:
        if place == "mapped task":
            OffloadOperator.partial(task_id="t", job="score", **arguments).expand(data=[1, 2])
        else:
            assert OffloadOperator(task_id="t", job="score", **arguments).queue_url == URL
    stored = json.dumps(serialize(dag), default=str)
    assert ("sesame" in stored, "redis://:***@127.0.0.1" in stored) == (False, True)
    assert '"start_from_trigger": true' not in stored
