"""How a cancellation reaches a queue's workers, and what a task's log says of it."""

from dagwright.offload.queues import check_url


def by_queue(url: str) -> bool:
    """Otherwise it needs the store."""
    return check_url(url).carries_cancellations


def describe(name: str, is_cancelled: bool, was_heard_from: bool, error: Exception | None = None) -> str:
    """Only Dagwright's workers send updates, and only they heed a cancellation."""
    if error:
        return f"Job {name} could not be cancelled, so the job goes on. {error}"
    if not is_cancelled:
        return f"Job {name} cannot be cancelled, so the job goes on. On SQS, that needs [dagwright] store_url."
    if was_heard_from:
        return f"Job {name} was cancelled."
    return (
        f"Job {name} was cancelled: a Dagwright worker stops it or never starts it. "
        "If its worker is one of Ergo's, the job goes on."
    )
