"""Encrypts text with Airflow's Fernet key, for stores that Airflow's API shows to more users than a DAG's own."""

from airflow.sdk.crypto import FernetProtocol, get_fernet
from airflow.sdk.exceptions import AirflowException
from cryptography.fernet import InvalidToken

_MARK = "fernet:"


def encrypt(text: str) -> str:
    """Without a key the text stays as it is, as Airflow's own connections then do."""
    fernet = _fernet()
    return _MARK + fernet.encrypt(text.encode(errors="surrogatepass")).decode() if fernet else text


def decrypt(text: str) -> str | None:
    """None if the key that encrypted it is gone."""
    if not is_encrypted(text):
        return text
    try:
        return fernet.decrypt(text[len(_MARK) :]).decode(errors="surrogatepass") if (fernet := _fernet()) else None
    except (InvalidToken, ValueError):
        return None


def is_encrypted(text: str) -> bool:
    return text.startswith(_MARK)


def _fernet() -> FernetProtocol | None:
    try:
        fernet = get_fernet()
    except AirflowException:  # With no airflow.cfg, as under `dag.test()`, the key is an unfilled placeholder.
        return None
    return fernet if fernet.is_encrypted else None
