"""Keeps secrets out of task logs and Rendered Templates, and out of what a task or trigger stores for showing."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from dagwright.engine.masking import mask_secret, masked_values
from dagwright.secrets import policy
from dagwright.secrets.redaction import Redactor, spellings

# Airflow compiles its pattern anew for each, and masks mappings by their keys in any case.
_MOST_MASKED = 200
_CONTEXT = 8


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
        for form in forms - masked_values():
            mask_secret(form)


def redactor() -> Redactor:
    """Knows what this process masks in its logs, and the secrets in its environment."""
    return _redactor(masked_values())


def redact(value: Any) -> Any:
    """A copy of text or JSON-like data that is fit to show."""
    return redactor().data(value)


@lru_cache(maxsize=1)
def _redactor(masked: frozenset[str]) -> Redactor:
    return Redactor(masked | policy.environment_secrets())
