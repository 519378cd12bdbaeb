"""The secrets that the API server and the command line can know without asking a secrets backend."""

import os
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

from dagwright.secrets.logs import unescaped
from dagwright.secrets.policy import environment_secrets, secrets_in
from dagwright.secrets.redaction import Redactor


def report_redactor() -> Redactor:
    """Make one for each page or report: it reads the database once, when first used."""
    return Redactor(known_secrets())


def known_secrets() -> Iterator[str]:
    """Those of every connection and Variable, of Airflow's settings, and of the environment."""
    masker = _secrets_masker()
    found = {secret for name, value in (*_stored(), *_in_environment()) for secret in secrets_in(value, name)}
    found = {each for each in found if len(each) >= masker.min_length_to_mask}
    found |= {*map(unescaped, list(masker.patterns)), *environment_secrets()}
    yield from (each for each in found if each.lower() not in SECRETS_TO_SKIP_MASKING)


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
            yield name.removeprefix("AIRFLOW_VAR_"), value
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
