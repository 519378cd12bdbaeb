"""The DAG that shows a loader's errors fails once for each change in them."""

import time

from airflow.timetables.base import TimeRestriction

from dagwright import load_yaml_dags
from tests.language.conftest import Folder

BAD = "d:\n  tasks: [{task_id: t, operator: EMPTY, %s: 1}]\n"
OTHER = {"other": {"tasks": [{"task_id": "t", "operator": "no.Such"}]}}


class Scheduler:
    """Parses the loader, and makes the run that the problems' timetable asks for."""

    def __init__(self, path):
        self.folder, self.last = Folder(path), None

    def new_run(self, *further_calls):
        namespace = {"__file__": str(self.folder.path / "load.py")}
        for arguments in ({"dags_folder": self.folder.path}, *further_calls):
            load_yaml_dags(namespace, **arguments)
        if dag := namespace.get("dagwright_problems__load"):
            restriction = TimeRestriction(dag.start_date, dag.end_date, dag.catchup)
            if info := dag.timetable.next_dagrun_info(last_automated_data_interval=self.last, restriction=restriction):
                self.last = info.data_interval
                return info.run_after.timestamp()
        return None


def test_each_change_in_the_errors_fails_once_and_is_dated_now(tmp_path, monkeypatch):
    scheduler, began = Scheduler(tmp_path), time.time() - 1
    for text, fails in [(BAD % "retrys", True), (BAD % "pol", True), ("", False), (BAD % "pol", True)]:
        scheduler.folder.write("d.yml", text)
        time.sleep(0.02)  # A file's time is no finer than this.
        assert (scheduler.new_run() or 0) > began if fails else scheduler.new_run() is None
        assert scheduler.new_run() is None
    time.sleep(0.02)
    assert [bool(scheduler.new_run({"config_dict": OTHER})) for _ in range(3)] == [True, False, False]

    with monkeypatch.context() as worker:
        worker.setenv("_AIRFLOW_PARSING_CONTEXT_DAG_ID", "dagwright_problems__load")
        scheduler.new_run({"config_dict": {"d2": OTHER["other"] | {"wrong": 1}}})
    assert scheduler.new_run({"config_dict": OTHER}) is None
