"""Asset expressions such as `(a & b) | c`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from dagwright.source import limits

# In a URI's query, `&key=` joins parameters, not assets.
_TOKEN = re.compile(r"[()&|]|[^\s()&|?]+(?:\?[^\s()&|]*(?:&[\w.-]+=[^\s()&|]*)*)?|\?")
Sign = Literal["&", "|"]


@dataclass(frozen=True)
class Condition:
    sign: Sign
    parts: tuple[Condition | str, ...]


def parse_condition(text: str) -> Condition | str:
    """`&` binds more tightly than `|`, as in Python. Raises ValueError with the cause."""
    tokens = _TOKEN.findall(text)[::-1]
    condition = _series("|", tokens, 0)
    if tokens:
        raise ValueError("a ')' has no '('" if tokens[-1] == ")" else f"'&' or '|' is missing before {tokens[-1]!r}")
    return condition


def _series(sign: Sign, tokens: list[str], depth: int) -> Condition | str:
    parts = []
    while True:
        parts.append(_series("&", tokens, depth) if sign == "|" else _operand(tokens, depth))
        if tokens[-1:] != [sign]:
            return parts[0] if len(parts) == 1 else Condition(sign, tuple(parts))
        tokens.pop()


def _operand(tokens: list[str], depth: int) -> Condition | str:
    if not tokens or tokens[-1] in (")", "&", "|"):
        raise ValueError(f"an asset is missing {f'before {tokens[-1]!r}' if tokens else 'at the end'}")
    if (token := tokens.pop()) != "(":
        return token
    if depth >= limits.NESTING:
        raise ValueError(f"brackets are nested deeper than the limit of {limits.NESTING} levels")
    inner = _series("|", tokens, depth + 1)
    if tokens[-1:] != [")"]:
        raise ValueError(f"'&' or '|' is missing before {tokens[-1]!r}" if tokens else "a '(' is not closed")
    tokens.pop()
    return inner
