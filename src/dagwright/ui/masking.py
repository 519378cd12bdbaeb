"""Hides secrets in users' text: known values, values under names such as `password`, and passwords in URLs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote

from dagwright.engine.known_secrets import is_sensitive, known_secrets
from dagwright.source.concealing import URL_PASSWORD

MASK = "***"
# Text may be cut short within a secret, which is then known by this many of its first characters.
_TELLING_START = 8

# As YAML, JSON, Python, a header or a query writes it. Neither a path's last part nor an exception is a name.
_NAME = re.compile(r"""(?<![\w/-])([\w-]+)(?<!Error)(?<!Exception)(?:\\*["'])?[ \t]*([:=])[ \t]*""")
# Text may be cut short, so a closing mark is optional.
_ENCLOSED = r"""\\+".*?(?:\\+"|$)|"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.|'')*'?|[\[{].*"""
_VALUE_AFTER = {":": re.compile(rf"{_ENCLOSED}|.+"), "=": re.compile(rf"{_ENCLOSED}|[^\s&;]+")}


class Masker:
    """Make one for each report: it reads the known secrets once, when first used."""

    def text(self, text: str) -> str:
        pieces, done = [], 0
        for start, end in sorted([*_named_values(text), *self._known_values(text)]):
            if start >= done:
                pieces += [text[done:start], MASK]
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def about(self, text: str, source: str) -> str:
        """For a message that may quote a secret of `source` without its name."""
        for start, end in _named_values(source):
            if len(value := source[start:end].strip("\"' ")) > len(MASK):
                text = text.replace(value, MASK)
        return self.text(text)

    def document(self, text: str) -> str:
        """JSON stays JSON."""
        try:
            return json.dumps(self._value(json.loads(text)), ensure_ascii=False)
        except (ValueError, RecursionError):
            return self.text(text)

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): MASK if is_sensitive(key) else self._value(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._value(each) for each in value]
        return self.text(value) if isinstance(value, str) else value

    def _known_values(self, text: str) -> Iterator[tuple[int, int]]:
        for secret in self._secrets:
            start = text.find(secret[:_TELLING_START])
            while start >= 0:
                if secret.startswith(text[start : start + len(secret)]):
                    yield start, start + len(secret)
                start = text.find(secret[:_TELLING_START], start + 1)

    @cached_property
    def _secrets(self) -> set[str]:
        return {
            form
            for secret in known_secrets()
            for form in (
                secret,
                json.dumps(secret)[1:-1],
                json.dumps(secret, ensure_ascii=False)[1:-1],
                quote(secret, safe="", errors="replace"),
            )
            if form
        }


def _named_values(text: str) -> Iterator[tuple[int, int]]:
    yield from (match.span(1) for match in URL_PASSWORD.finditer(text))
    position = 0
    while name := _NAME.search(text, position):
        position = name.end()
        if is_sensitive(name[1]) and (value := _VALUE_AFTER[name[2]].match(text, position)):
            yield value.span()
            position = value.end()
