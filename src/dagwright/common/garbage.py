"""Making thousands of Airflow's objects without the garbage collector looking at them again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache


@contextmanager
def without_collection() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            _promote_once()
            gc.enable()


@cache
def _promote_once() -> None:
    """Move all objects to the oldest generation unexamined. A process that loads again and again must examine them."""
    gc.freeze()
    gc.unfreeze()
