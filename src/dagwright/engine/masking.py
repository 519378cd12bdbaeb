"""Airflow's masker, which keeps what it is told of out of logs and rendered fields."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from dagwright.engine.sdk import conf
from dagwright.engine.version import AIRFLOW
from dagwright.secrets.policy import add_secret_names

if TYPE_CHECKING or AIRFLOW >= (3, 1):
    from airflow.sdk._shared.secrets_masker import _secrets_masker
    from airflow.sdk.log import mask_secret
elif AIRFLOW >= (3, 0):
    from airflow.sdk.execution_time.secrets_masker import _secrets_masker, mask_secret
else:
    from airflow.utils.log.secrets_masker import _secrets_masker, mask_secret

__all__ = ["mask_secret", "masked_values"]

add_secret_names(conf.get("core", "sensitive_var_conn_names", fallback="") or "")


def masked_values() -> frozenset[str]:
    """What this process has read of connections and Variables, and the secrets of Airflow's settings."""
    return frozenset(map(unescaped, list(_secrets_masker().patterns)))


def unescaped(pattern: str) -> str:
    return re.sub(r"\\(.)", r"\1", pattern, flags=re.DOTALL)
