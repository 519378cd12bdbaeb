"""The one way to take secrets out of text and data."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import quote, quote_plus

from dagwright.secrets import policy

MASK = "***"
_SHORTEST = 4
# A shorter value is also part of ordinary words. Of a longer one, this much is known where text is cut short.
_TELLING = 8
# With more secrets than this, one pass over the text is quicker than a search for each.
_FEW = 500
_LONG = 1000
_YAML_KEY = re.compile(r"""[\s-]*["']?([\w-]+)["']?:(?:\s+|$)([|>]?)""")
_AROUND_A_VALUE = re.compile(r"^(?:[&!]\S* +)+| #.*")
_LONGEST_BLOCK = 200


def spellings(secret: str) -> set[str]:
    """The secret as it is, and as JSON, Python and URLs write it."""
    written = {secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]}
    nested = {json.dumps(each, ensure_ascii=False)[1:-1] for each in written}
    return written | nested | {encode(secret, safe="", errors="replace") for encode in (quote, quote_plus)}


class Redactor:
    """Puts `***` for the given secrets, and for those that the policy finds in the text or data itself.

    `secrets` is read on first use. A mapping gives each secret its own stand-in.
    """

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets = secrets

    def text(self, text: str) -> str:
        evident = [(start, end, MASK) for start, end in policy.secret_spans(text)]
        return _replaced(text, [*self._find(text), *evident])

    def known(self, text: str) -> str:
        """Only the given secrets: for code such as SQL, in which `token = 'x'` is no secret."""
        return _replaced(text, self._find(text))

    def data(self, value: Any, name: str = "") -> Any:
        """A copy of JSON-like data."""
        if isinstance(value, dict | list | tuple) and policy.is_secret_name(name) and policy.is_secret(name, value):
            return MASK
        if isinstance(value, dict):
            return {self.data(key): self.data(each, policy.name_in(value, key)) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(each, name) for each in value]
        if not isinstance(value, str | int | float):
            return value
        if policy.is_named_secret(name, text := str(value)):
            return MASK
        if isinstance(value, str):
            return self.text(value)
        return MASK if text in self._spelled else value

    def document(self, text: str) -> str:
        """JSON stays JSON."""
        with suppress(ValueError, RecursionError):
            return json.dumps(self.data(json.loads(text)), ensure_ascii=False)
        return self.text(text)

    def found_in(self, text: str) -> set[str]:
        """Those of the given secrets that the text holds, in any spelling."""
        return {self._spelled[form] for _, form in self._occurrences(text)}

    @cached_property
    def _spelled(self) -> dict[str, str]:
        # If one secret is a spelling of another, the plainer and shorter one stands for both.
        secrets = sorted(self._secrets, key=len, reverse=True)
        return {form: each for each in secrets if len(each) >= _SHORTEST for form in spellings(each)}

    @cached_property
    def _by_start(self) -> dict[str, dict[int, list[str]]]:
        groups: dict[str, dict[int, list[str]]] = {}
        for form in self._spelled:
            groups.setdefault(form[:_TELLING], {}).setdefault(len(form), []).append(form)
        return groups

    def _find(self, text: str) -> Iterator[tuple[int, int, str]]:
        for start, form in self._occurrences(text):
            shown = self._secrets[self._spelled[form]] if isinstance(self._secrets, Mapping) else MASK
            if shown == MASK or text.startswith(form, start):
                yield start, start + len(form), shown

    def _occurrences(self, text: str) -> Iterator[tuple[int, str]]:
        inside = range(0)
        for start, beginning in self._beginnings(text):
            for length, forms in self._by_start[beginning].items() if start not in inside else ():
                there = text[start : start + length]
                if len(there) < length:
                    form = next((form for form in forms if form.startswith(there)), None)
                else:
                    is_whole = length >= _TELLING or _stands_alone(text, start, start + length)
                    form = there if is_whole and there in self._spelled else None
                if form:
                    # A long secret that repeats its own beginning would be compared again at each repeat.
                    inside = range(start + 1, start + length - _LONG)
                    yield start, form

    def _beginnings(self, text: str) -> Iterator[tuple[int, str]]:
        if len(self._by_start) > _FEW:
            pieces = ((at, text[at : at + size]) for size in range(_SHORTEST, _TELLING + 1) for at in range(len(text)))
            yield from (piece for piece in pieces if piece[1] in self._by_start)
            return
        for beginning in self._by_start:
            start = -1
            while (start := text.find(beginning, start + 1)) >= 0:
                yield start, beginning


def with_names(text: str, variables: Mapping[str, str]) -> str:
    """Show `$NAME` for the value of each of these environment variables."""
    return naming(variables).known(text) if variables else text


def naming(variables: Mapping[str, str]) -> Redactor:
    return Redactor({each: f"${name}" for name, value in variables.items() for each in (value.strip(), value)})


def redact_yaml_line(lines: Sequence[str], index: int) -> tuple[str, set[str]]:
    """One line of a YAML file, which may be malformed, and the secrets taken out of it. The rest keeps its columns."""
    line = lines[index]
    # The line above may be `name: DB_PASS`.
    above = f"{lines[index - 1]}\n" if index and line.lstrip().lower().startswith("value:") else ""
    found = policy.secret_spans(above + line, is_yaml=True)
    spans = [(start - len(above), end - len(above)) for start, end in found if start >= len(above)]
    if _continues_a_secret(lines, index):
        spans.append((len(line) - len(line.lstrip(" -")), len(line)))
    hidden = [(start, end, MASK.ljust(end - start)[: end - start]) for start, end in spans]
    secrets = {policy.unquoted(_AROUND_A_VALUE.sub("", line[start:end])) for start, end in spans}
    return (_replaced(line, hidden).rstrip() if spans else line), secrets


def _continues_a_secret(lines: Sequence[str], index: int) -> bool:
    def depth(line: str) -> int:
        return len(line) - len(line.lstrip(" -"))

    line = lines[index]
    above = reversed(lines[max(0, index - _LONGEST_BLOCK) : index])
    key = _YAML_KEY.match(next((each for each in above if each.strip() and depth(each) < depth(line)), ""))
    if not key or not (key[2] or not _YAML_KEY.match(line)) or policy.is_reference(policy.unquoted(line.lstrip(" -"))):
        return False
    return policy.is_named_secret(key[1], line.strip())


def _stands_alone(text: str, start: int, end: int) -> bool:
    """The letter of an escape, as in `\\n`, begins no word."""
    is_alike = str.isdigit if text[start:end].isdigit() else str.isalpha
    before = "" if start < 1 or text[max(0, start - 2) : start - 1] == "\\" else text[start - 1]
    return not (is_alike(before) or is_alike(text[end : end + 1]))


def _replaced(text: str, spans: Iterable[tuple[int, int, str]]) -> str:
    """In one pass, longest first, so that no secret is found inside another or inside a stand-in."""
    pieces, done = [], 0
    for start, end, shown in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= done:
            pieces += [text[done:start], shown]
        done = max(done, end)
    return "".join([*pieces, text[done:]])
