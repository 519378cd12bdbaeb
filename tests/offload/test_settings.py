import os
import subprocess
import sys
from pathlib import Path

import pytest

from dagwright.offload.settings import SettingError, Settings, queue_environment
from dagwright.provider import get_provider_info

REQUESTS, RESULTS = "AIRFLOW__DAGWRIGHT__REQUEST_QUEUE_URL", "AIRFLOW__DAGWRIGHT__RESULT_QUEUE_URL"


def read(**sections):
    return Settings.read(lambda section, key: sections.get(section, {}).get(key))


def test_ergos_section_applies_where_ours_is_silent():
    settings = read(
        dagwright={"max_task_requests": "5", "result_queue_url": " "},
        ergo={"max_task_requests": "7", "result_queue_url": "theirs"},
    )
    assert (settings.max_task_requests, settings.result_queue_url) == (5, "theirs")


@pytest.mark.parametrize(
    ("key", "value"),
    [("max_task_requests", "0"), ("queue_wait_threshold_secs", "soon"), ("poke_interval_task_collect_secs", "nan")],
)
def test_a_bad_value_is_named_with_its_section(key, value):
    with pytest.raises(SettingError, match=rf"\[ergo\] {key} is '{value}'"):
        read(ergo={key: value})


def test_the_declared_values_are_the_built_in_ones():
    options = get_provider_info()["config"]["dagwright"]["options"]
    assert read(dagwright={key: options[key]["example"] for key in Settings.model_fields}) == Settings()


def test_airflow_lists_the_settings(tmp_path):
    command = [Path(sys.executable).with_name("airflow"), "config", "list", "--section", "dagwright"]
    listing = subprocess.check_output(command, env=os.environ | {"AIRFLOW_HOME": str(tmp_path)}, text=True)
    assert [key for key in Settings.model_fields if f"{key} =" not in listing] == []


def test_a_home_without_queues_gets_embedded_ones(tmp_path):
    (tmp_path / "airflow.cfg").write_text("[dagwright]\nrequest_queue_url =\n")
    assert queue_environment(tmp_path, {}) == {
        REQUESTS: f"sqlite:///{tmp_path}/queues.db#requests",
        RESULTS: f"sqlite:///{tmp_path}/queues.db#results",
    }


def test_configured_queues_are_kept_and_shown_to_workers(tmp_path):
    (tmp_path / "airflow.cfg").write_text("[ergo]\nrequest_queue_url = old\nresult_queue_url = in-file\n")
    assert queue_environment(tmp_path, {REQUESTS: "new"}) == {REQUESTS: "new", RESULTS: "in-file"}
