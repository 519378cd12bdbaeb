"""The former name of `secrets.database.report_redactor`."""

from dagwright.secrets.database import known_secrets
from dagwright.secrets.redaction import Redactor


class Masker(Redactor):
    def __init__(self) -> None:
        super().__init__(known_secrets())
