import os
import shutil
import tempfile
from pathlib import Path

import boto3

from tests.support.processes import free_port, is_listening, kill_tree, spawn, wait_for

EXECUTABLE = Path(__file__).parents[2] / ".venvs/ministack/bin/ministack"


class Ministack:
    """SQS and S3. `env` points any AWS client at them."""

    def __enter__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.folder = Path(tempfile.mkdtemp(prefix="dagwright-ministack-"))
        settings = {
            "BIND_HOST": "127.0.0.1",
            "MINISTACK_HOST": "127.0.0.1",
            "GATEWAY_PORT": str(self.port),
            "SERVICES": "sqs,s3",
            "TMPDIR": str(self.folder),
        }
        self.process = spawn([EXECUTABLE], self.folder / "log", os.environ | settings, cwd=self.folder)
        wait_for(lambda: is_listening(self.port), "ministack")
        return self

    def __exit__(self, *_):
        kill_tree(self.process)
        shutil.rmtree(self.folder, ignore_errors=True)

    def client(self, service):
        return boto3.client(
            service,
            endpoint_url=self.url,
            region_name="us-east-1",
            aws_access_key_id="test",
            aws_secret_access_key="test",
        )
