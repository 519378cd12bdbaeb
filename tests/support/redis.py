import shutil
import tempfile
import uuid
from pathlib import Path

from tests.support.processes import free_port, is_listening, kill_tree, spawn, wait_for


class RedisServer:
    """A throwaway server. It has a password, so that tests can see whether that leaks."""

    password = "r3dis-Passw0rd"

    def __init__(self, *settings):
        self.settings = settings

    def __enter__(self):
        import redis  # Not at the top: the environments of older Airflows lack it.

        self.folder = Path(tempfile.mkdtemp(prefix="dagwright-redis-"))
        self.port = free_port()
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", self.password]
        self.process = spawn([*command, "--save", "", *self.settings], self.folder / "log", cwd=self.folder)
        wait_for(lambda: is_listening(self.port), "Redis", 60, 0.02)

    def stop(self):
        kill_tree(self.process)

    def create(self, suffix=""):
        """The URL of a new queue."""
        return f"{self.url}#{uuid.uuid4().hex}{suffix}"

    def count(self, url):
        """Messages not yet deleted."""
        return self.client.xlen(url.rpartition("#")[2])
