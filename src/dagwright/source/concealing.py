"""Shows the names of environment variables in place of their values, which may be secrets."""

from __future__ import annotations

import re
from collections.abc import Mapping

URL_PASSWORD = re.compile(r"://[^\s/:]*:([^\s/]+)@")
_SHORTEST_SECRET = 4


def concealed(text: str, variables: Mapping[str, str]) -> str:
    names = {
        form: name
        for name, value in variables.items()
        for form in (value, repr(value)[1:-1])
        if len(value) >= _SHORTEST_SECRET and form in text
    }
    if not names:
        return text
    # In one pass, longest first, so that no value is found inside another or inside a name.
    pattern = "|".join(map(_pattern, sorted(names, key=len, reverse=True)))
    return re.sub(pattern, lambda found: f"${names[found[0]]}", text)


def _pattern(value: str) -> str:
    # A short value such as "prod" is also part of ordinary words.
    is_short = len(value) < 2 * _SHORTEST_SECRET
    return rf"(?<![A-Za-z]){re.escape(value)}(?![A-Za-z])" if is_short else re.escape(value)
