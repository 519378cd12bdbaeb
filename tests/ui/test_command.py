import json
import os
import subprocess
import sys

import pytest

from tests.ui.site import DONE, FAILED, MARKUP, MISSED, SECRETS, WAITING


def status(env, *arguments, cwd=None, command="status"):
    line = [sys.executable, "-c", "from dagwright.cli import main; main()", command, *arguments]
    done = subprocess.run(line, env=env, cwd=cwd, capture_output=True, text=True, check=False)
    assert "Traceback (most" not in done.stderr
    return done


@pytest.mark.cluster
def test_text_tells_what_the_page_does(site):
    done = status(site.airflow.env)
    assert done.returncode == 1
    for part in (
        f"{DONE} ■✗!□ {WAITING}",
        f"Failed: {FAILED}",
        f"Missed: {MISSED}",
        f"Waiting for {WAITING}",
        "2 waiting",
        "payroll.pay[1]",
        f'"rows": 1204, "note": "{MARKUP}"',
        "24 more",
        "Stray result",
        "Read from postgresql+psycopg2://postgres@127.0.0.1:",
        "EmptyOperator has no argument 'retrys'",
    ):
        assert part in done.stdout
    assert [secret for secret in SECRETS if secret in done.stdout] == []


@pytest.mark.cluster
def test_json_for_one_dag(site):
    # These two are in each job's note.
    secrets = {"AIRFLOW_CONN_API": "http://me:document.title@api", "AIRFLOW_VAR_SETTINGS": '{"token": "onerror"}'}
    done = status(site.airflow.env | secrets, "orders", "--partitions", "3", "--format", "json")
    assert done.returncode == 0
    report = json.loads(done.stdout)
    (arrival,) = report["arrivals"]
    assert [each["state"] for each in arrival["partitions"]] == ["failed", "missed", "waiting"]
    assert report["job_counts"] == {"succeeded": 1, "failed": 1}
    jobs = {job["state"]: job for job in report["jobs"]}
    assert json.loads(jobs["succeeded"]["result"])["note"] == "<img src=x ***=***=1>[red]"
    assert "ValueError" in jobs["failed"]["traceback"]
    assert [secret for secret in SECRETS if secret in done.stdout] == []


@pytest.mark.cluster
def test_a_misspelt_dag_is_a_wrong_call(site):
    done = status(site.airflow.env, "odrers")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Did you mean 'orders'?" in done.stderr


@pytest.mark.cluster
def test_why_masks_secrets_too(site):
    done = status(site.airflow.env, "why", "salaries", "--format", "json", command="arrivals")
    assert json.loads(done.stdout)["paths"][0].endswith("&token=***")
    assert [secret for secret in SECRETS if secret in done.stdout] == []


@pytest.mark.parametrize("line", [["status"], ["arrivals", "why", "orders"]])
def test_a_missing_database_is_explained_and_not_created(tmp_path, line):
    done = status(os.environ | {"AIRFLOW_HOME": str(tmp_path)}, *line[1:], command=line[0])
    assert (done.returncode, done.stdout) == (1, "")
    assert "no Airflow database" in done.stderr
    assert not (tmp_path / "airflow.db").exists()


def test_the_projects_own_database_is_found_and_must_be_migrated(tmp_path):
    home = tmp_path / ".dagwright" / "airflow"
    home.mkdir(parents=True)
    (home / "airflow.db").touch()
    done = status({name: value for name, value in os.environ.items() if name != "AIRFLOW_HOME"}, cwd=tmp_path)
    assert done.returncode == 1
    assert "airflow db migrate" in done.stderr


@pytest.mark.parametrize(("scheme", "message"), [("postgresql", "Could not read"), ("nosql", "cannot start")])
def test_an_unusable_database_is_explained(tmp_path, postgres, scheme, message):
    url = f"{scheme}://postgres:db-password@127.0.0.1:{postgres.port}/absent?sslpassword=db-password"
    done = status(os.environ | {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": url})
    assert done.returncode == 1
    assert message in done.stderr
    assert scheme == "nosql" or f"postgres:***@127.0.0.1:{postgres.port}/absent: " in done.stderr
    assert "db-password" not in done.stderr
