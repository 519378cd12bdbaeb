"""Airflow's masker, which keeps secrets out of logs and rendered fields."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dagwright.engine.version import AIRFLOW
from dagwright.source.concealing import URL_PASSWORD

if TYPE_CHECKING or AIRFLOW >= (3, 1):
    from airflow.sdk._shared.secrets_masker import should_hide_value_for_key
    from airflow.sdk.log import mask_secret
elif AIRFLOW >= (3, 0):
    from airflow.sdk.execution_time.secrets_masker import mask_secret, should_hide_value_for_key
else:
    from airflow.utils.log.secrets_masker import mask_secret, should_hide_value_for_key


def is_secret(name: str, value: str) -> bool:
    """Airflow judges by the name, as it does for its own Variables."""
    return bool(should_hide_value_for_key(name) or URL_PASSWORD.search(value))


def mask_if_secret(name: str, value: str) -> None:
    if is_secret(name, value):
        mask_secret(value)
