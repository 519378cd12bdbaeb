"""What offloading is measured against: a plain deferrable operator, and a task that only passes through a triggerer."""

import asyncio
import json
import os
from functools import cache

from airflow.sdk import BaseOperator
from airflow.triggers.base import BaseTrigger, StartTriggerArgs, TaskSuccessEvent, TriggerEvent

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
    """Each task sends its own request and polls for its own result."""

    def __init__(self, *, data, **kwargs):
        super().__init__(**kwargs)
        self.data = data

    def execute(self, context):
        # Under any other method name, some of these tasks would fail with Airflow's "state mismatch".
        self.defer(trigger=PollingTrigger({**self.data, "key": str(context["ti"].id)}), method_name="dagwright_resume")

    def dagwright_resume(self, context, event):
        return event


class FloorTrigger(BaseTrigger):
    def serialize(self):
        return "benchmarks.offload_peer.FloorTrigger", {}

    async def run(self):
        yield TaskSuccessEvent()


class FloorOperator(BaseOperator):
    """Starts in a triggerer and ends there at once, with no job and no result."""

    start_from_trigger = True
    start_trigger_args = StartTriggerArgs("benchmarks.offload_peer.FloorTrigger", next_method="execute")

    def __init__(self, *, data, **kwargs):
        super().__init__(**kwargs)
