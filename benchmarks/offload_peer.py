"""A plain deferrable operator: each task sends its own request and polls for its own result."""

import asyncio
import json
import os
from functools import cache

from airflow.sdk import BaseOperator
from airflow.triggers.base import BaseTrigger, TriggerEvent

POLL_SECONDS = 2


@cache
def client(service):
    # Only the triggerer pays for this import, and its triggers share the clients.
    import boto3

    return boto3.client(service)


class PollingTrigger(BaseTrigger):
    def __init__(self, data):
        super().__init__()
        self.data = data

    def serialize(self):
        return "benchmarks.offload_peer.PollingTrigger", {"data": self.data}

    async def run(self):
        queue, storage = client("sqs"), client("s3")
        await asyncio.to_thread(
            queue.send_message,
            QueueUrl=os.environ["AIRFLOW__DAGWRIGHT__REQUEST_QUEUE_URL"],
            MessageBody=json.dumps(self.data),
            MessageGroupId="double_into_storage",
        )
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                stored = await asyncio.to_thread(storage.get_object, Bucket="results", Key=self.data["key"])
            except storage.exceptions.NoSuchKey:
                continue
            yield TriggerEvent(json.load(stored["Body"]))
            return


class PollingOperator(BaseOperator):
    def __init__(self, *, data, **kwargs):
        super().__init__(**kwargs)
        self.data = data

    def execute(self, context):
        # Under any other method name, some of these tasks would fail with Airflow's "state mismatch".
        self.defer(trigger=PollingTrigger({**self.data, "key": str(context["ti"].id)}), method_name="dagwright_resume")

    def dagwright_resume(self, context, event):
        return event
