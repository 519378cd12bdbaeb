"""OpenLineage's provider with its file transport."""

import json

from tests.support.processes import wait_for


def lineage_settings(home):
    (home / "events").mkdir()
    transport = {"type": "file", "log_file_path": str(home / "events/event")}
    return {"AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps(transport), "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "120"}


def last_event(home, dag_id, task_id):
    """The provider sends it after the task has ended."""

    def found():
        texts = (file.read_text() for file in home.glob("events/*"))
        events = (json.loads(text) for text in texts if text.endswith("\n"))
        ends = (each for each in events if each["eventType"] in ("COMPLETE", "FAIL"))
        return next((each for each in ends if each["job"]["name"] == f"{dag_id}.{task_id}"), None)

    return wait_for(found, f"the last event of {dag_id}.{task_id}", 60)
