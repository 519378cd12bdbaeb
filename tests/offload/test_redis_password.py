import json
import os
import subprocess
import sys

import pytest
from airflow.sdk import DAG

from dagwright.compat.serialization import serialize
from dagwright.offload import OffloadOperator

URL = "redis://:sesame@127.0.0.1:6379/0#jobs"


@pytest.mark.parametrize("place", ["task", "mapped task", "default_args", "task added later"])
def test_the_stored_dag_has_no_password(place):
    arguments = {} if place == "default_args" else {"queue_url": URL}
    with DAG("dag", default_args={} if arguments else {"queue_url": URL}) as dag:
        if place == "mapped task":
            OffloadOperator.partial(task_id="t", job="score", **arguments).expand(data=[1, 2])
        elif place != "task added later":
            assert OffloadOperator(task_id="t", job="score", **arguments).queue_url == URL
    if place == "task added later":
        OffloadOperator(task_id="t", job="score", **arguments).dag = dag
    stored = json.dumps(serialize(dag), default=str)
    assert ("sesame" in stored, "redis://:***@127.0.0.1" in stored) == (False, True)
    assert '"start_from_trigger": true' not in stored


def test_airflows_configuration_hides_a_url_only_if_it_has_a_password(tmp_path):
    (tmp_path / "airflow.cfg").write_text(f"[dagwright]\nrequest_queue_url = {URL}\nresult_queue_url = redis://h#r")
    # What the Config page shows.
    code = (
        "from airflow.configuration import conf; from airflow.providers_manager import ProvidersManager;"
        "ProvidersManager().initialize_providers_configuration();"
        "print(conf.as_dict(display_sensitive=False)['dagwright'])"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    environment["AIRFLOW_HOME"] = str(tmp_path)
    shown = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert ("sesame" in shown, "redis://h#r" in shown) == (False, True)
