"""Encrypts text with Airflow's Fernet key, for stores that Airflow's API shows to more users than a DAG's own."""

from __future__ import annotations

from airflow.sdk.crypto import FernetProtocol, get_fernet
from airflow.sdk.exceptions import AirflowException
from cryptography.fernet import InvalidToken

_MARK = "fernet:"


def seal(text: str) -> str:
    """Without a key the text stays as it is, as Airflow's own connections then do."""
    fernet = _fernet()
    return _MARK + fernet.encrypt(text.encode(errors="surrogatepass")).decode() if fernet else text


def unseal(text: str) -> str | None:
    """None if the key that sealed it is gone."""
    if not text.startswith(_MARK):
        return text
    try:
        return fernet.decrypt(text[len(_MARK) :]).decode(errors="surrogatepass") if (fernet := _fernet()) else None
    except (InvalidToken, ValueError):
        return None


def _fernet() -> FernetProtocol | None:
    try:
        fernet = get_fernet()
    except AirflowException:  # With no airflow.cfg, as under `dag.test()`, the key is an unfilled placeholder.
        return None
    return fernet if fernet.is_encrypted else None
