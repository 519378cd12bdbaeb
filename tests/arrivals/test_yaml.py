import subprocess
import sys

import dagwright
from tests.arrivals.world import World, march

DAG = """\
orders:
  timezone: Asia/Tokyo
  schedule:
    type: arrival
    value:
      path: "{{ ds }}/*.csv"
      start: 2026-03-01
      settle: 0
      %s
  tasks:
    - task_id: load
      operator: airflow.providers.standard.operators.bash.BashOperator
      bash_command: echo {{ ds }} {{ data_interval_end | ds }} {{ dag_run.conf.files | join }} >> %s
"""


def write(folder, extra):
    file = folder / "orders.yml"
    file.write_text(DAG % (extra, folder / "loaded.txt"))
    return file


def test_mistakes_are_shown_at_their_line(tmp_path):
    for extra, message in {
        "every: dya": "Did you mean 'day'",
        "end: 2026-02-01": "ends before its first partition",
        "oder: any": "Did you mean 'order'",
        "due_at: 9": "a local time such as 09:00",
        "poll: often": "not a duration",
        "controller_args: {qeue: nfs}": "Did you mean 'queue'",
    }.items():
        (problem,) = dagwright.check(write(tmp_path, extra))
        assert problem.line == 9
        assert message in problem.message
    for extra in ("controller_args: {queue: nfs, retry_delay: 1m}", "due_at: 9:00", "due_at: 1 day 6 hours"):
        assert dagwright.check(write(tmp_path, extra)) == []


def test_run_names_the_partitions_of_an_upstream_in_another_file(tmp_path):
    write(tmp_path, "")
    file = tmp_path / "monthly.yml"
    file.write_text(
        "monthly:\n  timezone: Asia/Tokyo\n"
        "  schedule: {type: arrival, value: {after: orders, every: month, start: 2026-03-01}}\n"
        "  tasks: {t: {operator: airflow.providers.standard.operators.empty.EmptyOperator}}"
    )
    command = [sys.executable, "-c", "from dagwright.cli import main; main()", "run", file]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "would wait for orders 2026-03-01 to 2026-03-31 (31 runs)" in done.stdout + done.stderr


def test_run_runs_what_is_due_in_order(tmp_path):
    World(tmp_path).land(*(f"{day}/a.csv" for day in march(1, 2, 4)))
    command = [sys.executable, "-c", "from dagwright.cli import main; main()", "run", write(tmp_path, "")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (tmp_path / "loaded.txt").read_text().splitlines() == [
        f"2026-03-0{day} 2026-03-0{day + 1} {tmp_path}/2026-03-0{day}/a.csv" for day in (1, 2)
    ]
    assert "Waiting for 2026-03-03" in done.stdout + done.stderr
