"""The benchmark's worker."""

import json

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
