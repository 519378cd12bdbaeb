"""Checks of a dbt task's keys, which Python callers give without the YAML reader's help."""

import ast
import json
from collections.abc import Mapping, Sequence
from typing import Any

from dagwright.language.extension import ArgumentError

_CHOICES = {
    "execution": ("build", "per_node", "single", None),
    "indirect_selection": ("eager", "cautious", "buildable", "empty", None),
    "tests": ("inline", "after_each", "after_all", "none"),
    "sources": ("none", "checked", "all", None),
    "hooks": ("once", "every_process"),
    "assets": ("nodes", "warehouse", "none"),
}
_OF_MANY_TASKS = ("group_by_folder", "node_args", "node_converters")
_RULED_OUT_BY = {
    "worker": ("The worker has its own profile", ("conn_id", "profile_args")),
    "conn_id": ("The profile is made from 'conn_id'", ("profiles_dir",)),
    "profile_args": ("The profile is made from 'profile_args'", ("profiles_dir",)),
    "command": (
        "A 'command' is one task with no graph",
        ("execution", "only", "manifest", "tests", "sources", "hooks", *_OF_MANY_TASKS),
    ),
    "execution": ("'single' execution has one task, whose arguments go in 'build_args'", _OF_MANY_TASKS),
}
_NEEDS = {"queue_url": "worker", "aws_conn_id": "worker", "queue_timeout": "worker", "defer": "state"}
_TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False, "none": False, "": False}


def check_choices(**given: str | None) -> None:
    for name, value in given.items():
        if value not in _CHOICES[name]:
            choices = ", ".join(repr(choice) for choice in _CHOICES[name] if choice)
            raise ArgumentError(f"'{name}' must be one of {choices}, not {value!r}.", name)


def check_combinations(given: Mapping[str, Any]) -> None:
    """`given` has the keys that differ from their defaults."""
    if not isinstance(given.get("profile_args", {}), Mapping):
        raise ArgumentError("'profile_args' must be a mapping of names to values.", "profile_args")
    for key, (reason, others) in _RULED_OUT_BY.items():
        is_in_force = given.get("execution") == "single" if key == "execution" else key in given
        if is_in_force and (other := next((each for each in others if each in given), None)):
            raise ArgumentError(f"{reason}, so {other!r} would be ignored.", other)
    for key, needed in _NEEDS.items():
        if key in given and needed not in given:
            raise ArgumentError(f"{key!r} needs {needed!r}.", key)
    for key in ("manifest", "state", "artifacts"):
        if f"{key}_conn_id" in given and "://" not in str(given.get(key)) and not is_known_later(given.get(key)):
            raise ArgumentError(f"'{key}_conn_id' needs a {key!r} in object storage.", f"{key}_conn_id")


def dbt_arguments(variables: object, env: object, full_refresh: object, threads: object) -> dict[str, Any]:
    """The operator arguments that shape a dbt process. Templates among them are checked when the task runs."""
    for name, value in (("vars", variables), ("env", env)):
        if not (value is None or isinstance(value, Mapping) or is_known_later(value)):
            raise ArgumentError(f"'{name}' must be a mapping of names to values, or a task's output.", name)
    for value, read in ((full_refresh, as_truth), (threads, as_thread_count)):
        if isinstance(value, int | float) or (isinstance(value, str) and "{" not in value):
            read(value)
    return {"vars": variables, "env": env, "full_refresh": full_refresh, "threads": threads}


def is_known_later(value: object) -> bool:
    """Whether it is a template or another task's output, or a list with one."""
    if isinstance(value, list | tuple):
        return any(map(is_known_later, value))
    return "{{" in value or "{%" in value if isinstance(value, str) else hasattr(value, "iter_references")


def merged(base: Any, over: Any) -> Any:
    """One `vars` or `env` on top of another. If either is known only later, the list of both."""
    if base is None or over is None:
        return over if base is None else base
    if isinstance(base, Mapping) and isinstance(over, Mapping):
        return {**base, **over}
    return [*(base if isinstance(base, list) else [base]), over]


def as_mapping(name: str, given: Any, rendered: Any) -> dict[str, Any]:
    """Read `vars` or `env`. A template turns a mapping into text."""
    whole: dict[str, Any] = {}
    for layer in [] if given is None else rendered if isinstance(given, list) else [rendered]:
        value = _from_text(layer)
        if not isinstance(value, Mapping):
            kind = "nothing" if value is None else f"a {type(value).__name__}"
            raise ArgumentError(f"'{name}' must be a mapping of names to values, and this run gives it {kind}.", name)
        whole |= {str(key): each for key, each in value.items()}
    return whole


def as_items(rendered: object) -> list[str]:
    """Read text or a list of texts. A template turns a list into text, and None into a word."""
    value = _from_text(rendered) if isinstance(rendered, str) and rendered.lstrip().startswith("[") else rendered
    items = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
    # Native rendering, and YAML, make data of a flag's value such as {role: bi}.
    texts = (json.dumps(each, default=str) if isinstance(each, Mapping | list) else str(each).strip() for each in items)
    return [text for text in texts if text not in ("", "None")]


def _from_text(value: object) -> object:
    for read in (json.loads, ast.literal_eval) if isinstance(value, str) else ():
        try:
            return read(str(value).strip())
        except (ValueError, SyntaxError, TypeError, RecursionError):
            continue
    return value


def as_only(rendered: object) -> list[str]:
    words = [word for item in as_items(rendered) for each in as_items(item) for word in each.split()]
    for word in words:
        if word.startswith("-") or "{" in word:
            raise ArgumentError(f"'only' takes selectors, such as 'orders+ tag:daily', and not {word!r}.", "only")
        if word.startswith(",") or word.endswith(","):
            advice = "Separate selectors with spaces. To dbt, a comma between two means that both must match."
            raise ArgumentError(f"'only' has a loose comma in {word!r}. {advice}", "only")
    return words


def as_words(name: str, given: str | Sequence[str] | None) -> tuple[str, ...]:
    words = tuple(word for text in ([given] if isinstance(given, str) else given or ()) for word in text.split())
    if name == "select" and given is not None and not words:
        raise ArgumentError("'select' is empty, and dbt would take that for the whole project.", name)
    return words


def as_truth(value: object, name: str = "full_refresh") -> bool:
    """Read a switch, which a template turns into text."""
    answer = _TRUTHS.get(str(value).strip().lower())
    if answer is None:
        raise ArgumentError(f"'{name}' must be true or false, not {value!r}.", name)
    return answer


def as_thread_count(value: object) -> int | None:
    text = str(value).strip()
    if text in ("", "None"):
        return None
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentError(f"'threads' must be a whole number above 0, not {value!r}.", "threads")
    return int(text)
