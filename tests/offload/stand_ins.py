"""What the tests put around the code under test."""

import asyncio
import uuid


class QueueMaker:
    def __init__(self, client):
        self.client = client

    def create(self, suffix="", **attributes):
        if suffix == ".fifo":
            attributes["FifoQueue"] = "true"
        return self.client.create_queue(QueueName=uuid.uuid4().hex + suffix, Attributes=attributes)["QueueUrl"]

    def count(self, url):
        """Messages not yet deleted."""
        names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        attributes = self.client.get_queue_attributes(QueueUrl=url, AttributeNames=names)["Attributes"]
        return sum(int(attributes[name]) for name in names)


async def until(probe):
    """The timeout only ends a hang."""

    async def look():
        while not (found := probe()):
            await asyncio.sleep(0.01)
        return found

    return await asyncio.wait_for(look(), 60)
