import subprocess
import sys

import psutil
import pytest

from tests.support.processes import is_alive, kill_tree, wait_for

# It notes each SIGINT and carries on, as dbt does while a warehouse is slow to cancel a query.
STUBBORN = "trap 'echo INT >> signals' INT; trap 'echo TERM >> signals' TERM; touch ready; while :; do sleep 0.1; done"
OWNER = f"""
import os, pathlib, signal, sys
from dagwright.dbt.run.process import DbtProcess
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it, and so would its child.
here = pathlib.Path.cwd()
process = DbtProcess(["sh", "-c", {STUBBORN!r}], cwd=here, env=os.environ, scratch=here / "scratch", locks=())
(here / "watched").touch()
for _ in sys.stdin:
    process.interrupt()
    (here / "interrupted").touch()
"""


@pytest.mark.parametrize("is_interrupted_first", [False, True])
def test_an_orphaned_dbt_gets_one_sigint_and_is_then_killed(tmp_path, is_interrupted_first):
    (tmp_path / "scratch").mkdir()
    with subprocess.Popen([sys.executable, "-c", OWNER], cwd=tmp_path, stdin=subprocess.PIPE, bufsize=0) as owner:
        try:
            wait_for(lambda: (tmp_path / "ready").exists() and (tmp_path / "watched").exists(), "the process")
            if is_interrupted_first:
                owner.stdin.write(b"\n")
                wait_for(lambda: (tmp_path / "signals").exists() and (tmp_path / "interrupted").exists(), "SIGINT")
            family = psutil.Process(owner.pid).children()
            owner.kill()
        except BaseException:
            kill_tree(owner)
            raise
    wait_for(lambda: not any(map(is_alive, family)), "the process and its reaper to end")
    assert ((tmp_path / "signals").read_text(), (tmp_path / "scratch").exists()) == ("INT\n", False)
