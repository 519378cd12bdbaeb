"""The benchmark's worker."""

import base64
import json
import random

import boto3

from dagwright.worker import Worker

worker = Worker()
storage = boto3.client("s3")


@worker.job
def double(number: int) -> int:
    return 2 * number


@worker.job
def double_into_storage(number: int, key: str) -> None:
    storage.put_object(Bucket="results", Key=key, Body=json.dumps(2 * number))


@worker.job
def megabyte(number: int) -> str:
    """Nearly all that a message holds, and hard to compress."""
    return base64.b64encode(random.Random(number).randbytes(780_000)).decode()
