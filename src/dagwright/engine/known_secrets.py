"""The secrets that the API server and the command line can know without asking a secrets backend."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from airflow._shared.secrets_masker.secrets_masker import SECRETS_TO_SKIP_MASKING, _secrets_masker
from airflow.models.connection import Connection
from airflow.models.crypto import get_fernet
from airflow.models.variable import Variable
from airflow.utils.session import create_session
from cryptography.fernet import InvalidToken
from sqlalchemy import select


def is_sensitive(name: str) -> bool:
    """By Airflow's list of names, such as `password`, and `[core] sensitive_var_conn_names`."""
    return bool(_secrets_masker().should_hide_value_for_key(name))


def known_secrets() -> set[str]:
    """What Airflow would mask in the log of a task that had read every connection and variable."""
    masker = _secrets_masker()
    found = {secret for name, value in (*_stored(), *_in_environment()) for secret in _sensitive(name, value)}
    found = {each for each in found if len(each) >= masker.min_length_to_mask}
    # Those of the configuration, which the masker holds as escaped patterns.
    found |= {re.sub(r"\\(.)", r"\1", pattern, flags=re.DOTALL) for pattern in list(masker.patterns)}
    return {each for each in found if each.lower() not in SECRETS_TO_SKIP_MASKING}


def _stored() -> Iterator[tuple[str, Any]]:
    # Loading the models would add their secrets to the masker of the whole process, for good.
    connection, variable = Connection.__table__.c, Variable.__table__.c
    with create_session(scoped=False) as session:
        connections: Sequence[Any] = session.execute(
            select(connection.password, connection.is_encrypted, connection.extra, connection.is_extra_encrypted)
        ).all()
        variables: Sequence[Any] = session.execute(select(variable.key, variable.val, variable.is_encrypted)).all()
    for password, is_encrypted, extra, is_extra_encrypted in connections:
        yield "", {"password": _decrypted(password, is_encrypted)}
        yield "", _decrypted(extra, is_extra_encrypted)
    for key, value, is_encrypted in variables:
        yield key, _decrypted(value, is_encrypted)


def _in_environment() -> Iterator[tuple[str, Any]]:
    for name, value in os.environ.items():
        if name.startswith("AIRFLOW_VAR_"):
            yield name, value
        elif name.startswith("AIRFLOW_CONN_"):
            yield "", value
            with suppress(ValueError):
                uri = urlsplit(value)
                yield "", dict(parse_qsl(uri.query), password=unquote(uri.password or ""))


def _decrypted(text: str | None, is_encrypted: bool) -> str | None:
    if not (text and is_encrypted):
        return text
    try:
        return str(get_fernet().decrypt(text.encode()).decode())
    except InvalidToken:  # No task can have read it either.
        return None


def _sensitive(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, str):
        if is_sensitive(name):
            yield value
        if value.startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                yield from _sensitive(name, json.loads(value))
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from _sensitive(key, each)
    elif isinstance(value, list):
        for each in value:
            yield from _sensitive(name, each)
