"""What YAML's scalars mean."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import yaml

from dagwright.source.nodes import PythonName

YAML_TAG = "tag:yaml.org,2002:"
_TYPES = {YAML_TAG + name for name in ("null", "bool", "int", "float", "timestamp")}
_LONGEST_WORD = len("false")
_RESOLVER: Any = yaml.resolver.Resolver()


def unquoted(text: str) -> Any:
    return text if len(text) > _LONGEST_WORD and text[0].isalpha() else _resolved(text)


@lru_cache(maxsize=4096)
def _resolved(text: str) -> Any:
    tag = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False))
    # YAML 1.1 would read the time 12:30 as the number 750.
    if tag not in _TYPES or (":" in text and not tag.endswith("timestamp")):
        return text
    try:
        return tagged(tag, text)
    except ValueError:  # Such as 2026-02-30: whoever wants a date here will say what is wrong with it.
        return text


@lru_cache(maxsize=4096)
def unquoted_key(text: str) -> Any:
    """As `unquoted`, except that `on`, `no` and their like stay words."""
    value = unquoted(text)
    return text if isinstance(value, bool) and text.lower() not in ("true", "false") else value


def tagged(tag: str, text: str) -> Any:
    if tag in ("!", YAML_TAG + "str", YAML_TAG + "python/str", YAML_TAG + "python/unicode"):
        return text
    if tag.startswith(YAML_TAG + "python/name:"):
        return PythonName(tag.partition("python/name:")[2])
    if tag not in _TYPES and tag != YAML_TAG + "binary":
        raise ValueError(unknown_tag(tag))
    try:
        return yaml.constructor.SafeConstructor().construct_object(yaml.ScalarNode(tag, text))
    except (ValueError, LookupError, AttributeError, yaml.YAMLError):
        raise ValueError(f"{text!r} is not a valid {tag.removeprefix(YAML_TAG)}.") from None


def unknown_tag(tag: str) -> str:
    if tag in ("!and", "!or", "!join"):
        return f"The tag {tag} is from dag-factory 0.x; it is now the key '__{tag[1:]}__'. Run `dagwright migrate`."
    return (
        f"The YAML tag {tag.replace(YAML_TAG, '!!')} is unknown. "
        "Quote text that starts with '!', and use '__type__' for Python objects."
    )
