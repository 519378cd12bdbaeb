import subprocess
import sys
from contextlib import contextmanager

from tests.support.processes import kill_tree


@contextmanager
def running_worker(target, environ, output=None, cwd=None):
    """Serve `MODULE:NAME` on the queues in `environ` until the block ends."""
    command = [sys.executable, "-m", "dagwright.worker", target]
    process = subprocess.Popen(command, env=environ, cwd=cwd, stdout=output, stderr=output, start_new_session=True)
    try:
        yield process
    finally:
        kill_tree(process)
