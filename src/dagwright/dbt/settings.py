"""Checks of a dbt task's keys, which Python callers give without the YAML reader's help."""

from collections.abc import Mapping, Sequence
from typing import Any

from dagwright.language.extension import ArgumentError

_CHOICES = {
    "execution": ("build", "per_node", None),
    "tests": ("inline", "after_each", "after_all", "none"),
    "sources": ("none", "checked", "all", None),
    "hooks": ("once", "every_process"),
}
_TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False, "none": False, "": False}


def check_choices(**given: str | None) -> None:
    for name, value in given.items():
        if value not in _CHOICES[name]:
            choices = ", ".join(repr(choice) for choice in _CHOICES[name] if choice)
            raise ArgumentError(f"'{name}' must be one of {choices}, not {value!r}.", name)


def check_combinations(
    conn_id: object, profile_args: object, profiles_dir: object, manifest: object, manifest_conn_id: object
) -> None:
    if profile_args is not None and not isinstance(profile_args, Mapping):
        raise ArgumentError("'profile_args' must be a mapping of names to values.", "profile_args")
    if profiles_dir and (conn_id or profile_args):
        source = "conn_id" if conn_id else "profile_args"
        raise ArgumentError(f"The profile is made from {source!r}, so 'profiles_dir' would be ignored.", "profiles_dir")
    if manifest_conn_id and "://" not in str(manifest):
        raise ArgumentError("'manifest_conn_id' needs a 'manifest' in object storage.", "manifest_conn_id")


def dbt_arguments(variables: object, env: object, full_refresh: object, threads: object) -> dict[str, Any]:
    """The operator arguments that shape a dbt process. Templates among them are checked when the task runs."""
    for name, value in (("vars", variables), ("env", env)):
        if value is not None and not isinstance(value, Mapping):
            raise ArgumentError(f"'{name}' must be a mapping of names to values.", name)
    for value, read in ((full_refresh, as_truth), (threads, as_thread_count)):
        if isinstance(value, int | float) or (isinstance(value, str) and "{" not in value):
            read(value)
    return {"vars": variables, "env": env, "full_refresh": full_refresh, "threads": threads}


def as_words(name: str, given: str | Sequence[str] | None) -> tuple[str, ...]:
    words = tuple(word for text in ([given] if isinstance(given, str) else given or ()) for word in text.split())
    if name == "select" and given is not None and not words:
        raise ArgumentError("'select' is empty, and dbt would take that for the whole project.", name)
    return words


def as_truth(value: object) -> bool:
    """Read `full_refresh`, which a template turns into text."""
    answer = _TRUTHS.get(str(value).strip().lower())
    if answer is None:
        raise ArgumentError(f"'full_refresh' must be true or false, not {value!r}.", "full_refresh")
    return answer


def as_thread_count(value: object) -> int | None:
    text = str(value).strip()
    if text in ("", "None"):
        return None
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentError(f"'threads' must be a whole number above 0, not {value!r}.", "threads")
    return int(text)
