"""Keeps secrets out of task logs and Rendered Templates, and out of what a task or trigger stores for showing."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import takewhile
from operator import methodcaller
from typing import TYPE_CHECKING, Any

from dagwright.compat.sdk import conf
from dagwright.compat.version import AIRFLOW
from dagwright.secrets import policy
from dagwright.secrets.redaction import Redactor, spellings

if TYPE_CHECKING or AIRFLOW >= (3, 1):
    from airflow.sdk._shared.secrets_masker import _secrets_masker
    from airflow.sdk.log import mask_secret
elif AIRFLOW >= (3, 0):
    from airflow.sdk.execution_time.secrets_masker import _secrets_masker, mask_secret
else:
    from airflow.utils.log.secrets_masker import _secrets_masker, mask_secret

# Airflow compiles its pattern anew for each, and masks mappings by their keys in any case.
_MOST_MASKED = 200
_CONTEXT = 8
# Masked in logs, and no secrets themselves.
_ends: set[str] = set()

policy.add_secret_names(conf.get("core", "sensitive_var_conn_names", fallback="") or "")


def masked_values() -> frozenset[str]:
    """What this process has read of connections and Variables, and the secrets of Airflow's settings."""
    return frozenset(map(unescaped, list(_secrets_masker().patterns)))


@lru_cache(maxsize=4096)
def unescaped(pattern: str) -> str:
    return re.sub(r"\\(.)", r"\1", pattern, flags=re.DOTALL)


def mask_in_logs(value: Any, name: str = "") -> None:
    """Have Airflow mask whatever is secret in this text or data."""
    found: set[str] = set()
    for key, text in policy.scalars(value, name):
        is_named = policy.is_named_secret(key, text)
        found |= {each for each in policy.secrets_in(text, key) if is_named or not policy.is_guessable(each)}
        # The password of postgresql://me:postgres@db is masked there, and not wherever that word occurs.
        for start, end in policy.secret_spans(text):
            if policy.is_guessable(policy.unquoted(text[start:end])):
                found.add(text[max(0, start - _CONTEXT) : end])
    mask_values(found)


def mask_values(secrets: Iterable[str]) -> None:
    """For values that are known to be secret."""
    if forms := {form for secret in sorted(secrets)[:_MOST_MASKED] for form in spellings(secret)}:
        masked = masked_values()
        # Before 3.4, Airflow may match a secret that another begins with, and would leave that one's end.
        known = sorted(forms | masked) if AIRFLOW < (3, 4) else []
        ends = {b[len(a) :] for n, a in enumerate(known) for b in takewhile(methodcaller("startswith", a), known[n:])}
        _ends.update(end for end in ends - masked if not policy.is_guessable(end))
        for form in (forms | _ends) - masked:
            mask_secret(form)


class _MaskingAccessor:
    """Stands in for a context's `var.value`, `var.json` or `conn`."""

    def __init__(self, accessor: Any, mask: Callable[[Any, str], None]) -> None:
        self._accessor, self._mask = accessor, mask

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self._mask(value := getattr(self._accessor, name), name)
        return value

    def get(self, name: str, *default: Any, **keywords: Any) -> Any:
        self._mask(value := self._accessor.get(name, *default, **keywords), name)
        return value


def mask_when_read(context: Any) -> None:
    """Mask the secrets of each Variable and connection that is read through this context. Airflow knows fewer names."""
    if "conn" in context and not isinstance(context["conn"], _MaskingAccessor):
        context["var"] = {kind: _MaskingAccessor(each, mask_in_logs) for kind, each in context["var"].items()}
        context["conn"] = _MaskingAccessor(context["conn"], lambda found, _: mask_in_logs(getattr(found, "extra", "")))


def mask_local_executor_output() -> None:
    """For a scheduler. Its forked workers copy each task's log to its output, and mask only the log."""
    import structlog
    from airflow.sdk.log import mask_logs

    scheduler = os.getpid()

    def mask(logger: Any, method: str, event: Any) -> Any:
        return event if os.getpid() == scheduler else mask_logs(logger, method, event)

    # Loggers that exist already share this list. Its last processor writes the line.
    structlog.get_config()["processors"].insert(-1, mask)


def redactor() -> Redactor:
    """Knows what this process masks in its logs, and the secrets in its environment."""
    return _redactor(masked_values() - _ends)


def redact(value: Any) -> Any:
    """A copy of text or JSON-like data that is fit to show."""
    return redactor().data(value)


@lru_cache(maxsize=1)
def _redactor(masked: frozenset[str]) -> Redactor:
    return Redactor(masked | policy.environment_secrets())
