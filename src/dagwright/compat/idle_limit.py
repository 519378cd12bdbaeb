"""Has the database end the transaction of a process that is frozen or cut off, so that its locks do not last."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import text
from sqlalchemy.orm import Session


def limit_idling(session: Session, seconds: int) -> None:
    """Call it within `idle_limit_undone`."""
    if (dialect := session.get_bind().dialect.name) == "postgresql":
        session.execute(text(f"set local idle_in_transaction_session_timeout = '{seconds}s'"))
    elif dialect == "mysql":
        session.execute(text(f"set session wait_timeout = {seconds}"))
        session.info[__name__] = True


@contextmanager
def idle_limit_undone(session: Session) -> Iterator[None]:
    """On MySQL the limit would stay with the connection, which goes back to the pool."""
    try:
        yield
    finally:
        if session.info.get(__name__):
            with suppress(Exception):  # The connection may be broken.
                session.execute(text("set session wait_timeout = default"))
