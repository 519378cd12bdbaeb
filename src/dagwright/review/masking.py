"""Values are compared as they are, and shown without secrets or the values of environment variables."""

import re
from collections.abc import Sequence
from typing import Any

from dagwright.review.snapshot import DagState
from dagwright.secrets import policy
from dagwright.secrets.redaction import MASK, Redactor, naming


class Masker:
    """For the values of one DAG. It takes both sides, as either may tell that a value is secret."""

    def __init__(self, sides: Sequence[DagState], everywhere: Redactor) -> None:
        files = [file for side in sides for file in side.files]
        self._variables = {name: value for file in files for name, value in file.variables.items()}
        self._names = {value.strip(): f"${name}" for name, value in self._variables.items() if value.strip()}
        self._secret = {value.strip() for name, value in self._variables.items() if policy.is_secret(name, value)}
        self._known = [naming(self._variables)] if self._variables else []
        self._known += [file.redactor for file in files if file.may_hold_secrets]
        if written := {secret for side in sides for secret in side.secrets}:
            self._known.append(Redactor(written))
        self._everywhere = everywhere

    def value(self, value: Any, path: Sequence[str] = ()) -> Any:
        """`path` is the keys that lead to it."""
        name = next(filter(policy.is_secret_name, path), path[-1] if path else "")
        if isinstance(value, dict):
            return {self.text(key): self.value(each, (name, policy.name_in(value, key))) for key, each in value.items()}
        if isinstance(value, list):
            return [self.value(each, [name]) for each in value]
        if value is None or isinstance(value, bool):
            return value
        if (text := self.text(str(value))) != str(value) and text in self._names.values():
            return text
        if policy.is_named_secret(name, str(value)) and not _only_names_one(str(value)):
            return MASK
        return value if text == str(value) else text

    def text(self, text: str) -> str:
        for redactor in self._known:
            text = redactor.known(text)
        # These are too short for a redactor.
        for secret in (each for each in self._secret if 0 < len(each) < 4):
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", lambda found: self._names[found[0]], text)
        return self._everywhere.text(text)


def _only_names_one(text: str) -> bool:
    """A template that holds nothing else, and no literal that could be a default."""
    return re.fullmatch(r"\{\{ *[\w.]+ *\}\}", text) is not None
