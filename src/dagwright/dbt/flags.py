"""The words of `flags` and `command`, and which of them a user may not give."""

import re
import shlex
from collections.abc import Sequence

from dagwright.dbt.settings import as_items
from dagwright.language.extension import ArgumentError

# By the key to use instead. Each stands for its `--no-` form too.
_KEYS = {
    "dbt": ["--project-dir"],
    "profiles_dir": ["--profiles-dir"],
    "profile": ["--profile"],
    "target": ["--target", "-t"],
    "vars": ["--vars"],
    "threads": ["--threads"],
    "full_refresh": ["--full-refresh", "-f"],
    "event_time": ["--event-time-start", "--event-time-end"],
    "state": ["--state", "--defer-state", "--deprecated-state"],
    "defer": ["--defer", "--deprecated-defer"],
    "artifacts": ["--target-path", "--write-json"],
}
# These decide which tasks exist. A command is one task whatever it selects.
_GRAPH_KEYS = {
    "select": ["--select", "-s", "--models", "--model", "-m", "--resource-type", "--resource-types"],
    "exclude": ["--exclude", "--exclude-resource-type", "--exclude-resource-types"],
    "selector": ["--selector"],
    "indirect_selection": ["--indirect-selection"],
}
_OF_THE_LOG = re.compile(r"--(log-(format|level|path).*|use-colors.*|quiet)|-q")
# dbt would print something, do nothing, and succeed.
_IDLE = frozenset({"--help", "-h", "--version", "-V", "-v"})
_ENDLESS_COMMANDS = (["init"], ["docs", "serve"])
_ONLY_OF_BUILD = frozenset({"--empty", "--sample", "--show", "--export-saved-queries"})
_NOT_OF = {"test": _ONLY_OF_BUILD, "source freshness": _ONLY_OF_BUILD | {"--store-failures"}}


def read_words(key: str, given: object) -> list[str]:
    """Text is split as a shell would. So is an item such as `--sample 3d`, and an empty one is dropped."""
    items = as_items(given)
    is_line = isinstance(given, str) and items == [given.strip()]
    try:
        return [
            word
            for item in items
            for word in (shlex.split(item) if is_line or re.match(r"-[\w-]+\s", item) else [item])
        ]
    except ValueError as error:
        raise ArgumentError(f"'{key}' cannot be split into words: {error}.", key) from None


def read_flags(given: object, *, of_command: bool = False) -> list[str]:
    words = read_words("flags", given)
    if words and not words[0].startswith("-"):
        raise ArgumentError(f"'flags' holds dbt's flags, such as --fail-fast, and {words[0]!r} is none.", "flags")
    check_flags("flags", words, of_command=of_command)
    return words


def read_command(given: object) -> list[str]:
    words = read_words("command", given)
    # People write `- docs generate` and `dbt docs generate` too.
    words[:1] = words[0].split() if words else []
    words = words[words[:1] == ["dbt"] :]
    if not words or words[0].startswith("-"):
        raise ArgumentError("'command' must begin with one of dbt's commands, as in [docs, generate].", "command")
    if any(words[: len(each)] == each for each in _ENDLESS_COMMANDS):
        raise ArgumentError(f"`dbt {' '.join(words[:2])}` waits for a person, so it cannot be a task.", "command")
    check_flags("command", words, of_command=True)
    return words


def flag_name(word: str) -> str | None:
    """The flag that a word gives, without its value and its `no-`."""
    if not re.match(r"-\D", word):
        return None
    return re.sub("^--no-", "--", word.partition("=")[0])


def check_flags(key: str, words: Sequence[str], *, of_command: bool) -> None:
    keys = _KEYS if of_command else _KEYS | _GRAPH_KEYS
    for word in words:
        if not (name := flag_name(word)):
            continue
        if instead := next((each for each, names in keys.items() if name in names), None):
            raise ArgumentError(f"'{key}' cannot hold {word.partition('=')[0]}. Use the key '{instead}'.", key)
        if _OF_THE_LOG.fullmatch(name):
            raise ArgumentError(f"'{key}' cannot hold {name}, because Dagwright reads the results in dbt's log.", key)
        if name in _IDLE or name == "--":
            raise ArgumentError(f"'{key}' cannot hold {name}, with which dbt would do no work.", key)
        if not name.startswith("--") and len(word) > 2:
            raise ArgumentError(f"Write the long form of {word!r} in '{key}', such as --fail-fast.", key)


def flags_for(command: str, words: Sequence[str]) -> list[str]:
    """The flags are meant for `dbt build`. The commands that do a part of its work refuse some."""
    kept, is_kept = [], True
    for word in words:
        if name := flag_name(word):
            is_kept = name not in _NOT_OF.get(command, ())
        if is_kept:
            kept.append(word)
    return kept
