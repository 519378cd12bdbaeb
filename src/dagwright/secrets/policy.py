"""The one judgement of what is secret: by a value's name, or by what the value holds."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

# These match a name's words, in lower case and joined by "_". They take in all the names that Airflow hides.
_SECRET_NAME = re.compile(
    r"pass_?(word|wd|phrase|code)|secret(?!ar)|token(?!i[sz])|authorization|bearer|auth_header|webhook_?ur[li]"
    r"|conn(ection)?_?str(ing)?(_|$)|keyfile_(dict|json)|service_account"
    r"|(api|access|private|service|account|auth|client|encryption|fernet|licen[cs]e|master|signing|ssh|subscription)"
    r"_?keys?(_|$)|(^|_)(dsn|proxy|proxies|credentials?)(_|$)|(^|_)(pass|pw|jwt)$"
    r"|(^|_)(pwd|(db|pg|\w*sql|smtp|s?ftp)_?pass)(_|$)"
)
_ONLY_ABOUT_ONE = re.compile(
    r"_((file)?path|file|dir|folder|names?|arn|bucket|table|schema|columns?|field|type|count|length|limit"
    r"|ttl|expiry|at|timeout|host|port"
    r"|user|username|email|region|version|prefix|backend|enabled|conn_id|callable|provider)$|token_(ur[li]|endpoint)$|^no_proxy$"
    r"|(^|_)(max|min|num|n|total|input|output|prompt|completion)_(\w+_)?tokens$"
    r"|(^|_)(first|second|last|one|two|single|multi|high|low)_pass$"
)
_DATA_KEY = re.compile(r"(^|cache|dedup|hash|idempotency|object|partition|public|row|s3|surrogate|unique)[_-]?key$")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Text with none of these holds no secret, which spares most text the search.
_HINTS = (
    *("pass", "pw", "secret", "token", "key", "auth", "bearer", "webhook", "conn"),
    *("account", "jwt", "dsn", "prox", "credential", "@", "sig"),
)

_NOTHING = frozenset({"", "true", "false", "none", "null", "0", "1", "yes", "no", "on", "off", "***"})
_GUESSABLE = re.compile(r".{,4}|[A-Za-z][a-z]{,9}|[0-9]{,6}", re.DOTALL)
_RANDOM = re.compile(r"([a-z]+[_-]){,3}(?=.*[0-9])(?=.*[A-Za-z])[A-Za-z0-9]{20,}")
_REFERENCE = re.compile(
    r"\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|\$\(.*|%\(\w+\)s?|.*\$\{[\w{ ].*|.*\{[{%].*[%}]\}.*|\+[\w.]{1,30}|[|>][+-]?",
    re.DOTALL,
)
_SCHEME = r"(?i:bearer|basic|token|apikey|digest) +"

_SELF_EVIDENT = (
    re.compile(r'://[^\s/:"]*:([^\s/"]+)@'),
    re.compile(r"https?://([\w-]{20,200})@"),
    # These two need a digit, as a sentence may go on after the word.
    re.compile(r"(?i)\bbearer +(?=[\w.~+/=-]{,200}?[0-9])([\w.~+/=-]{16,})"),
    re.compile(r"""--(?:password|token|api-key|secret) +(?=\S{,200}?[0-9])([^\s$'"{<-][^\s'"]*)"""),
    re.compile(r"(?i)[?&](?:sig|(?:x-\w+-)?signature)=([\w%+/=-]{16,})"),
    re.compile(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.+?)(?:-----END|\Z)"),
)
# As YAML, JSON, Python, a header or a query writes it. Neither a path's last part nor an exception is a name.
_NAME = re.compile(r"""(?<![\w/-])([\w-]+)(?<!Error)(?<!Exception)(\\*["'])?[ \t]*([:=])[ \t]*""")
# The first half of `{name: DB_PASS, value: ...}`.
_GIVEN_NAME = re.compile(r"""\b[nN]ame\\*["']?[ \t]*[:=][ \t]*\\*["']?([\w-]{1,200})""")
# Text may be cut short, so a closing mark is optional.
_QUOTED = r"""\\+".*?(?:(?<!\\)\\+"|$)|"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.|'')*'?"""
_ENCLOSED = rf"{_QUOTED}|[\[{{].*"
_AFTER_QUOTED_NAME = re.compile(rf"{_ENCLOSED}|[0-9]+")
# Code, as in a traceback, has calls and spaces after "=".
_AFTER_EQUALS = re.compile(rf"{_ENCLOSED}|(?<==)(?![\w.]+[(\[])[^\s&;]*[^\s&;,)]")
# Several plain words are a sentence, as in "api_key: Missing required argument".
_AFTER_COLON = re.compile(rf"{_ENCLOSED}|{_SCHEME}\S+|(?![A-Za-z]+,? +[\w'\"])\S*[^\s,;}}]")
_IN_YAML_BLOCK = re.compile(rf"{_QUOTED}|(?![{{#]).+")
_IN_YAML_FLOW = re.compile(rf"{_QUOTED}|\[[^\]]*\]?|\$\{{\w+\}}|[^,{{}}\n]+")

_SHORT = 200

_added_names: set[str] = set()


def add_secret_names(names: str) -> None:
    """Take in `[core] sensitive_var_conn_names`. As in Airflow, each counts anywhere in a name."""
    _added_names.update(filter(None, (name.strip().lower() for name in names.split(","))))
    is_secret_name.cache_clear()
    _of_variable.cache_clear()


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """`DB_PASS` and `apiKey` are; `TOKEN_PATH`, `KEY_COLUMN` and `max_tokens` only say something about one."""
    plain, words = re.sub(r"\W+", "_", name.lower()), "_".join(_WORD.findall(name[-200:])).lower()
    if plain.startswith("dbt_env_secret") or any(added in plain for added in _added_names):
        return True
    return bool(_SECRET_NAME.search(words) and not _ONLY_ABOUT_ONE.search(words))


def is_secret(name: str, value: Any) -> bool:
    """Whether the value is a secret or holds one, such as a URL with a password."""
    return bool(secrets_in(value, name))


def is_named_secret(name: str, text: str) -> bool:
    """Whether the name makes all of this text a secret."""
    lowered = name.lower()
    if not is_secret_name(name):
        # Most keys are those of tables and buckets, so here the value must look the part.
        return lowered.endswith("key") and not _DATA_KEY.search(lowered) and bool(_RANDOM.fullmatch(text))
    is_path = text.startswith(("/", "./", "~/")) and (lowered == "pwd" or lowered.endswith("credentials"))
    is_tally = lowered == "pass" and text.isdecimal() and len(text) < 5
    return not (is_path or is_tally or text.strip().lower() in _NOTHING)


def is_guessable(secret: str) -> bool:
    """A password such as "postgres" occurs in other text by chance, so finding it there proves nothing."""
    return bool(_GUESSABLE.fullmatch(secret))


def is_reference(text: str) -> bool:
    """Whether a value in a DAG file only says where the secret comes from, as `$TOKEN` and a template do."""
    return bool(_REFERENCE.fullmatch(text))


def may_hold_secrets(text: str) -> bool:
    lowered = text.lower()
    return bool(_added_names) or any(hint in lowered for hint in _HINTS)


def mentions_a_secret(text: str) -> bool:
    """Whether a whole file is worth searching value by value."""
    if not may_hold_secrets(text):
        return False
    names = {name for name, _, _ in _NAME.findall(text)}.union(_GIVEN_NAME.findall(text))
    return any(map(is_secret_name, names)) or any(secret_spans(text))


def secrets_in(value: Any, name: str = "") -> set[str]:
    """The secrets in text or data, at any depth, also where JSON is inside text."""
    found = set()
    for key, text in scalars(value, name):
        if is_named_secret(key, text):
            # One that came from a file often ends in a line break.
            found |= {text.strip(), re.sub(f"^{_SCHEME}", "", text.strip())}
        if (data := _decoded(text)) is not None:
            found |= secrets_in(data)
        else:
            parts = [unquoted(text[start:end]) for start, end in secret_spans(text)]
            found.update(parts, map(unquote, parts))
    return found - _NOTHING


def environment_secrets() -> set[str]:
    """Those of this process's variables that are safe to search for in any text."""
    return {each for item in os.environ.items() for each in _of_variable(*item)}


@lru_cache(maxsize=1024)
def _of_variable(name: str, value: str) -> list[str]:
    return [each for each in secrets_in(value, name) if not is_guessable(each)]


def scalars(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text and number, with its name. All that is inside a value with a secret name has that name."""
    pending = [(name, value)]
    while pending:
        name, value = pending.pop()
        if isinstance(value, Mapping):
            pending += [(name if is_secret_name(name) else name_in(value, key), each) for key, each in value.items()]
        elif isinstance(value, list | tuple):
            pending += [(name, each) for each in value]
        elif isinstance(value, str | int | float):
            yield name, str(value)


def name_in(mapping: Mapping[Any, Any], key: Any) -> str:
    """A value's name: its key, except in `{name: DB_PASS, value: ...}`, as containers' environments are written."""
    named = mapping.get("name" if key == "value" else "Name") if key in ("value", "Value") else None
    return named if isinstance(named, str) else str(key)


def secret_spans(text: str, *, is_yaml: bool = False) -> Iterator[tuple[int, int]]:
    """Where text gives a secret away by itself. `is_yaml` is for a line of a DAG file, which holds no sentences."""
    if not may_hold_secrets(text):
        return
    for pattern in _SELF_EVIDENT:
        yield from (found.span(1) for found in pattern.finditer(text) if not (is_yaml and is_reference(found[1])))
    position, flow, given = 0, text.find("{"), None
    while key := _NAME.search(text, position):
        name = given[1] if given and key[1] in ("value", "Value") else key[1]
        position, given = key.end(), _GIVEN_NAME.match(text, key.start())
        if not (is_secret_name(name) or name.lower().endswith("key")):
            continue
        if key[3] == "=":
            pattern = _AFTER_EQUALS
        elif is_yaml:
            pattern = _IN_YAML_FLOW if 0 <= flow < position else _IN_YAML_BLOCK
        else:
            pattern = _AFTER_QUOTED_NAME if key[2] else _AFTER_COLON
        # A value that turns out to be no secret is searched in its turn, so only a short one may be looked at in vain.
        if value := pattern.match(text, position, len(text) if is_secret_name(name) else position + _SHORT):
            bare = unquoted(value[0])
            if is_named_secret(name, bare) and value[0] != key[1] and not (is_yaml and is_reference(bare)):
                yield value.span()
                position = value.end()
            elif len(value[0]) > _SHORT:
                position = value.end() - _SHORT


def unquoted(text: str) -> str:
    return re.sub(f"^{_SCHEME}", "", text.strip().strip("\\\"'"))


def _decoded(text: str) -> Any:
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text) if may_hold_secrets(text) else ()
    return None


add_secret_names(os.environ.get("AIRFLOW__CORE__SENSITIVE_VAR_CONN_NAMES", ""))
