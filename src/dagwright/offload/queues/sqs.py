"""Amazon SQS as a `Queue`."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import boto3
from botocore import exceptions
from botocore.config import Config
from botocore.parsers import ResponseParserError

from dagwright.offload.queues import (
    LONG_POLL_SECONDS,
    Incoming,
    Outgoing,
    Queue,
    QueueError,
    Refused,
    TooLarge,
    Unavailable,
)

# Makes a boto3 client from a region, if the queue's URL names one, and our options.
Connect = Callable[[str | None, Config], Any]

_AWS_HOST = re.compile(
    r"\.((amazonaws|api\.amazonwebservices)\.(com|com\.cn|eu)|api\.aws|c2s\.ic\.gov|sc2s\.sgov\.gov)$"
)
# These name only a region, so AWS's own settings choose the endpoint. The second form is older, and VPCs lack it.
_PLAIN_HOST = re.compile(r"(sqs\.[\w-]+|([\w-]+\.)?queue)\.amazonaws\.com(\.cn)?")
_REGION = re.compile(r"(?:^|\.)(?!vpce-)([a-z]{2,4}(?:-[a-z]+)+-\d+)\.")
_TOO_LARGE = re.compile(r"must be shorter than|BatchRequestTooLong")
_PASSING_CODE = re.compile(r"Throttl|OverLimit|LimitExceeded|Expired|Timeout|Unavailable|Internal")
_LASTING_FAULTS = (
    exceptions.NoCredentialsError,
    exceptions.NoRegionError,
    exceptions.ParamValidationError,
    exceptions.PartialCredentialsError,
    exceptions.ProfileNotFound,
)


def _connect_from_environment(region: str | None, config: Config) -> Any:
    session = boto3.Session()
    # A client made without credentials never looks for them again.
    if session.get_credentials() is None:
        raise exceptions.NoCredentialsError
    return session.client("sqs", region_name=region, config=config)


class SqsQueue(Queue):
    def __init__(self, url: str, connect: Connect | None = None) -> None:
        self._url = url
        host = urlsplit(url).hostname or ""
        found = _REGION.search(host) if _AWS_HOST.search(host) else None
        region = found[1] if found else "us-east-1" if host == "queue.amazonaws.com" else None
        # Callers retry, each within its own deadline.
        config = Config(connect_timeout=5, read_timeout=LONG_POLL_SECONDS + 10, retries={"total_max_attempts": 1})
        with self._classified():
            self._client = (connect or _connect_from_environment)(region, config)
        endpoint = urlsplit(self._client.meta.endpoint_url).hostname or ""
        if not _AWS_HOST.search(endpoint):
            return
        if not _AWS_HOST.search(host):
            raise Refused(
                f"{url} is not at AWS. Name its server in AWS_ENDPOINT_URL, or as endpoint_url in the connection."
            )
        if not _PLAIN_HOST.fullmatch(host) and (".vpce." in host or ".vpce." not in endpoint):
            # boto3 pays no heed to the URL's host, which here is a VPC, FIPS or dual-stack endpoint.
            self._client.meta.events.register(
                "before-sign.sqs", lambda request, **_: setattr(request, "url", f"https://{host}/")
            )

    def send(self, messages: Sequence[Outgoing]) -> list[str | QueueError]:
        entries = [{"Id": str(number), **self._entry(message)} for number, message in enumerate(messages)]
        with self._classified():
            reply = self._client.send_message_batch(QueueUrl=self._url, Entries=entries)
        outcomes: dict[str, str | QueueError] = {sent["Id"]: sent["MessageId"] for sent in reply.get("Successful", ())}
        outcomes |= {failed["Id"]: self._error(failed, failed["SenderFault"]) for failed in reply.get("Failed", ())}
        return [outcomes.get(entry["Id"], Unavailable(f"{self._url} left a message unanswered.")) for entry in entries]

    def receive(self, limit: int, *, wait: int, hide: int) -> list[Incoming]:
        with self._classified():
            reply = self._client.receive_message(
                QueueUrl=self._url,
                MaxNumberOfMessages=limit,
                WaitTimeSeconds=wait,
                VisibilityTimeout=hide,
                AttributeNames=["All"],
                MessageAttributeNames=["All"],
            )
        return [_incoming(message) for message in reply.get("Messages", ())]

    def delete(self, messages: Sequence[Incoming]) -> None:
        self._for_receipts(self._client.delete_message_batch, messages)

    def hide(self, messages: Sequence[Incoming], seconds: int) -> None:
        self._for_receipts(self._client.change_message_visibility_batch, messages, VisibilityTimeout=seconds)

    def _for_receipts(self, call: Callable[..., Any], messages: Sequence[Incoming], **fields: int) -> None:
        entries = [{"Id": str(number), "ReceiptHandle": each.receipt, **fields} for number, each in enumerate(messages)]
        with self._classified():
            reply = call(QueueUrl=self._url, Entries=entries)
        for failed in reply.get("Failed", ()):
            # A lasting fault here is a stale receipt: the message is gone, or another receiver has it.
            if isinstance(error := self._error(failed, failed["SenderFault"]), Unavailable):
                raise error

    def _entry(self, message: Outgoing) -> dict[str, Any]:
        entry: dict[str, Any] = {"MessageBody": message.body, "MessageGroupId": message.group}
        if message.attributes:
            entry["MessageAttributes"] = {
                name: {"DataType": "String", "StringValue": value} for name, value in message.attributes.items()
            }
        if self._url.endswith(".fifo"):
            entry["MessageDeduplicationId"] = message.deduplication_id
        return entry

    def _error(self, fault: dict[str, Any], ours: bool) -> QueueError:
        code = str(fault.get("Code"))
        if _TOO_LARGE.search(text := f"{self._url}: {code}: {fault.get('Message')}"):
            return TooLarge(f"{text} Set [dagwright] store_url to pass larger ones.")
        kind = Refused if ours and not _PASSING_CODE.search(code) else Unavailable
        return kind(text)

    @contextmanager
    def _classified(self) -> Iterator[None]:
        try:
            yield
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            raise self._error(error.response["Error"], status < 500 and status not in (408, 429)) from error
        except _LASTING_FAULTS as error:
            raise Refused(f"{self._url}: {error}") from error
        except (exceptions.BotoCoreError, ResponseParserError, RuntimeError) as error:
            # botocore raises RuntimeError if it renews credentials and gets expired ones.
            raise Unavailable(f"{self._url}: {error}") from error


def _incoming(message: dict[str, Any]) -> Incoming:
    system = message.get("Attributes", {})
    attributes = message.get("MessageAttributes", {})
    return Incoming(
        id=message["MessageId"],
        receipt=message["ReceiptHandle"],
        body=message["Body"],
        group=system.get("MessageGroupId"),
        attributes={name: value["StringValue"] for name, value in attributes.items() if "StringValue" in value},
        deliveries=int(system.get("ApproximateReceiveCount", 1)),
    )
