import getpass
import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

from dagwright.cli import app
from tests.support.processes import free_port
from tests.ui.site import DONE, FAILED, MARKUP, MISSED, SECRETS, WAITING


def status(env, *arguments, cwd=None, command="status"):
    line = [sys.executable, "-c", "from dagwright.cli import main; main()", command, *arguments]
    done = subprocess.run(line, env=env, cwd=cwd, capture_output=True, text=True, check=False)
    assert "Traceback (most" not in done.stderr
    return done


def remote(site, *arguments, user="admin", url=None, token=None):
    """On a machine without Airflow."""
    program = "import sys; sys.modules['airflow'] = None; from dagwright.cli import main; main()"
    env = {"DAGWRIGHT_TOKEN": site.token(user) if token is None else token}
    line = [sys.executable, "-c", program, *arguments, "--url", url or site.url]
    done = subprocess.run(line, env=env, capture_output=True, text=True, check=False)
    assert "Traceback (most" not in done.stderr.partition("typo.py")[0]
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
        "… 42% fitting ***",
        "payroll.pay[1]",
        f'"rows": 1204, "note": "{MARKUP}"',
        "25 more",
        "Stray result",
        "Read from postgresql+psycopg2://postgres@127.0.0.1:",
        "EmptyOperator has no argument 'retrys'",
    ):
        assert part in done.stdout
    assert [secret for secret in SECRETS if secret in done.stdout] == []


@pytest.mark.cluster
@pytest.mark.long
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
    done = remote(site, "status", "odrers")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Did you mean 'orders'?" in done.stderr
    assert "torn.yml:3" in done.stderr


@pytest.mark.cluster
def test_why_masks_secrets_too(site):
    done = remote(site, "arrivals", "why", "salaries", "--format", "json")
    assert json.loads(done.stdout)["paths"][0].endswith("&token=***")
    assert [secret for secret in SECRETS if secret in done.stdout] == []


@pytest.mark.parametrize("line", [["status"], ["arrivals", "why", "orders"]])
def test_a_missing_database_is_explained_and_not_created(tmp_path, line):
    done = status(os.environ | {"AIRFLOW_HOME": str(tmp_path)}, *line[1:], command=line[0])
    assert (done.returncode, done.stdout) == (1, "")
    assert "no Airflow database" in done.stderr
    assert not (tmp_path / "airflow.db").exists()


@pytest.mark.long
def test_the_projects_own_database_is_found_and_must_be_migrated(tmp_path):
    home = tmp_path / ".dagwright" / "airflow"
    home.mkdir(parents=True)
    (home / "airflow.db").touch()
    done = status({name: value for name, value in os.environ.items() if name != "AIRFLOW_HOME"}, cwd=tmp_path)
    assert done.returncode == 1
    assert "airflow db migrate" in done.stderr


@pytest.mark.parametrize(("scheme", "message"), [("postgresql", "Could not read"), ("nosql", "cannot start")])
@pytest.mark.long
def test_an_unusable_database_is_explained(tmp_path, postgres, scheme, message):
    url = f"{scheme}://postgres:db-password@127.0.0.1:{postgres.port}/absent?sslpassword=db-password"
    done = status(os.environ | {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": url})
    assert done.returncode == 1
    assert message in done.stderr
    assert scheme == "nosql" or f"postgres:***@127.0.0.1:{postgres.port}/absent: " in done.stderr
    assert "db-password" not in done.stderr


@pytest.mark.cluster
def test_the_routes_tell_what_the_database_does(site):
    def ask():
        pasted = f"{site.url}/plugin/dagwright/?q=orders"
        done = remote(site, "status", "--format", "json", url=pasted, token=f" Bearer {site.token('admin')}\r\n")
        return done.returncode, json.loads(done.stdout)

    before, local = ask(), json.loads(status(site.airflow.env, "--format", "json").stdout)
    # An hourly partition may begin in between.
    assert (expected := (1, local | {"database": site.url})) == before or expected == ask()


@pytest.mark.cluster
def test_a_replay_is_the_same_both_ways_and_audited(acting):
    line = ["replay", "orders", DONE, FAILED, "--conf", '{"size": 5}']
    lines = [f"replay {DONE}, {FAILED}.", "Once that succeeds, these run again:", f"  report: {DONE}", ""]
    assert remote(acting, "arrivals", *line, "--dry-run").stdout == "Would " + "\n".join(lines)
    assert acting.audit_log() == []
    assert status(acting.airflow.env, *line, command="arrivals").stdout == "Will " + "\n".join(lines)
    details = {"first": DONE, "last": FAILED, "partitions": 2, "conf": {"size": 5}}
    assert acting.audit_log() == [("dagwright_replay", "orders", getpass.getuser(), details)]


@pytest.mark.cluster
def test_a_remote_call_that_cannot_work_says_why(site):
    for options, code, message in (
        ({"user": "shop"}, 1, "must be allowed to edit the runs of orders"),
        ({"token": ""}, 2, "needs a token in DAGWRIGHT_TOKEN"),
        ({"token": '{"access_token": "abc"}'}, 2, "the token alone"),
        ({"token": "ended"}, 1, "did not accept the token"),
        ({"url": "airflow.example.com"}, 2, "must be Airflow's address"),
        ({"url": site.url.replace("//", "//me:url-password@")}, 2, "no user or password"),
        ({"url": f"{site.url}/dags"}, 1, "does not serve Dagwright's routes"),
        ({"url": f"http://127.0.0.1:{free_port()}"}, 1, "Could not reach"),
    ):
        done = remote(site, "arrivals", "skip", "orders", WAITING, **options)
        assert (done.returncode, done.stdout) == (code, "")
        assert message in done.stderr
        assert "url-password" not in done.stderr


@contextmanager
def answering(answer):
    """A server that gives this answer to anything. Yields its address and the requests that it has had."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.wfile.write(answer)

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (b"HTTP/1.0 307 Moved\r\nLocation: /elsewhere\r\n\r\n", "redirects to /elsewhere"),
        (b'HTTP/1.0 200 OK\r\n\r\n{"status": "healthy"}', "does not serve Dagwright's routes"),
        (b"HTTP/1.0 502 Bad Gateway\r\nContent-Length: 99\r\n\r\ncut", "may have been taken"),
        (b"", "may have been taken"),
    ],
)
def test_the_token_goes_only_to_the_address_and_odd_answers_are_explained(answer, message):
    with answering(answer) as (url, asked), answering(b"") as (proxy, passed_on):
        env = {"DAGWRIGHT_TOKEN": "the-token", "http_proxy": proxy, "no_proxy": "", "NO_PROXY": ""}
        done = CliRunner().invoke(app, ["arrivals", "skip", "orders", DONE, "--url", url], env=env)
    assert (done.exit_code, len(asked), passed_on) == (1, 1, [])
    assert message in done.stderr
    assert "the-token" not in done.stderr


def test_the_token_does_not_follow_a_redirect():
    with answering(b"HTTP/1.0 302 Found\r\nLocation: /elsewhere\r\n\r\n") as (url, asked):
        done = remote(None, "status", url=url, token="abc")
    assert (done.returncode, len(asked)) == (1, 1)
    assert "redirects to /elsewhere" in done.stderr


@pytest.mark.parametrize(("allowed", "is_sent"), [("", False), ("1", False), ("airflow, 127.0.0.1", True)])
def test_plain_http_takes_the_token_only_to_a_machine_that_is_named(monkeypatch, allowed, is_sent):
    monkeypatch.setattr("dagwright.cli.remote._is_this_machine", lambda _: False)
    with answering(b'HTTP/1.0 200 OK\r\n\r\n{"summary": ["Fine"], "errors": []}') as (url, asked):
        env = {"DAGWRIGHT_TOKEN": "abc", "DAGWRIGHT_ALLOW_HTTP": allowed, "no_proxy": "*"}
        done = CliRunner().invoke(app, ["arrivals", "why", "orders", "--url", url], env=env)
    assert (done.exit_code, done.stdout, len(asked)) == ((0, "Fine\n", 1) if is_sent else (2, "", 0))
    assert ("DAGWRIGHT_ALLOW_HTTP=127.0.0.1" in done.stderr) != is_sent
