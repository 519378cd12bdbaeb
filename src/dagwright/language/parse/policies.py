"""`dagwright-policy.yml`: which policies limit a file, and what their lists allow.

A limited file carries a `Guard`. Whatever imports, reads or expands something on a value's behalf asks the guard of
that value's file first. `loader/policy.py` judges a DAG's keys.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

from dagwright.language.parse.nodes import Node
from dagwright.language.parse.parser import only_document, read_file
from dagwright.language.problems import SourceError, SourceFile, Span, misspelling_of, raise_all, suggest

SPELLINGS_OF_SUFFIX = (".yml", ".yaml", ".YML", ".YAML")
POLICY_NAMES = tuple(f"dagwright-policy{suffix}" for suffix in SPELLINGS_OF_SUFFIX)


@dataclass
class PolicyKeys:
    """A policy's lists. In each, `*` is a wildcard.

    :param components: The components that may be used: YAML files by their path from here, functions by import path.
    :param operators: The operators and task decorators that may be used, by import path, and `dbt` and `offload`.
    :param callables: The other Python that may be named, by import path: functions, callbacks, macros and `__type__`.
    :param env: The environment variables that may be read.
    :param variables: The Airflow Variables that may be read.
    :param connections: The connection ids that may be named.
    :param files: The files, folders and URLs outside this folder that may be named.
    :param keys: Further keys that may be set, of those that a policy refuses by default.
    :param dag_ids: The ids that DAGs may have. Without this list, any id that is free.
    :param locked: The keys that only the defaults.yml beside this file, and those above it, may set.
    """

    components: list[str] | None = None
    operators: list[str] | None = None
    callables: list[str] | None = None
    env: list[str] | None = None
    variables: list[str] | None = None
    connections: list[str] | None = None
    files: list[str] | None = None
    keys: list[str] | None = None
    dag_ids: list[str] | None = None
    locked: list[str] | None = None


SHAPES = frozenset(
    f"{module}.{name}"
    for module, names in {
        "assets": "Lineage",
        "compound_shapes": "Items OneOf Opaque OperatorArguments Record Row Table TaskDefinition _Function",
        "group": "_Program",
        "operators": "JsonBody",
        "overrides": "Documentation Folder Macros _ExecutorConfig _WeightRule",
        "scalar_shapes": "Choice Class Day Duration Flag Location Moment Number Text TimeOfDay Validated WholeNumber",
        "schedules": "Schedule Timetable",
        "values": "Anything",
    }.items()
    for name in names.split()
)
"""The shapes that may read a limited value: those that reach nothing, or ask its guard first. Not their subclasses."""

_LISTS = tuple(each.name for each in fields(PolicyKeys))
_MOST_SHOWN = 5
_BEFORE_A_LOCKED_KEY = re.compile(r"(?:(?:tasks|task_groups)\.(?:\*\.)?)?(?:default_args\.)?")


_OPENINGS = ("{{", "{%", "{#")
_ARGUMENT = r"""(?:\w+=)?(?:ds|-?[0-9]+|'[\w %/:=-]*'|"[\w %/:=-]*")"""
_CALL = rf"\( *(?:{_ARGUMENT}(?:, *{_ARGUMENT})*)? *\)"
_DATE = r"(?:ds|ts)(?:_nodash(?:_with_tz)?)?"
_MOMENT = "(?:logical_date|data_interval_start|data_interval_end|partition)"
_PART = rf"\.(?:{_DATE}|start|end|key|year|month|day|hour|(?:strftime|format|add|subtract|isoformat){_CALL})"
_A_DATE_IN_JINJA = re.compile(
    rf"\{{\{{ *(?:{_DATE}|run_id|macros\.ds_(?:add|format){_CALL}|{_MOMENT}(?:{_PART})*)(?: *\| *{_DATE})? *\}}\}}"
)


def has_only_dates(text: str, openings: tuple[str, ...] = _OPENINGS) -> bool:
    """Whether all its Jinja is of the plainest kind, which can render neither a brace nor a dot."""
    rest = _A_DATE_IN_JINJA.sub("x", text) if "{{{" not in text else text
    return not any(each in rest for each in openings)


def _may_render_a_way_up(path: str) -> bool:
    starts = [index for opening in _OPENINGS if (index := path.find(opening)) >= 0]
    rest = path[path.rfind("/", 0, min(starts)) + 1 :] if starts else ""
    return not has_only_dates(rest) or re.search(r"(?<!\d)\.\.", _A_DATE_IN_JINJA.sub("", rest)) is not None


def is_yaml_path(text: str) -> bool:
    return text.lower().endswith((".yml", ".yaml"))


def real_path(path: str | Path) -> Path:
    """Unlike `Path.resolve`, this takes a loop of links and a NUL: reading the file then says what is wrong."""
    return Path(path) if "\0" in str(path) else Path(os.path.realpath(path))


class Policy:
    def __init__(self, path: Path, written: dict[str, list[Node]]) -> None:
        self.path = path
        self.folder = real_path(path.parent)
        self.lists = lists = {section: [each.value for each in items] for section, items in written.items()}
        self._names = {section: _any_of(map(_name_pattern, lists.get(section, ()))) for section in _LISTS}
        paths = [each for each in lists.get("components", ()) if each == "*" or "/" in each or is_yaml_path(each)]
        self._paths = {
            "components": _any_of(map(self._path_pattern, paths)),
            "files": _any_of(map(self._path_pattern, lists.get("files", ()))),
        }
        self.locked = {_locked_key(each.value): each for each in written.get("locked", ())}
        self._locked = _any_of(map(_name_pattern, self.locked))

    def lists_name(self, section: str, name: str) -> bool:
        return self._names[section].fullmatch(name) is not None

    def lists_path(self, section: str, path: str | Path) -> bool:
        return self._paths[section].fullmatch(str(path)) is not None

    def locks(self, key: str) -> bool:
        return self._locked.fullmatch(key) is not None

    def holds(self, real: Path) -> bool:
        """Hidden files, such as `.env`, do not count. `..data` is how Kubernetes mounts a folder."""
        if not real.is_relative_to(self.folder):
            return False
        return not any(part[0] == "." and part[:2] != ".." for part in real.relative_to(self.folder).parts)

    def refusal(self, at: Span, what: str, remedy: str) -> SourceError:
        name = os.path.relpath(self.path, at.file.path.parent)
        return SourceError(at, f"The policy {name} does not allow {what}. {remedy}".rstrip())

    def unlisted(self, at: Span, what: str, section: str, name: str) -> SourceError:
        listed = self.lists.get(section, [])
        if meant := misspelling_of(name, [each for each in listed if "*" not in each]):
            hint = f" Did you mean {meant!r}?"
        elif "." in name and name.rpartition(".")[2] in listed:
            hint = " The list takes whole import paths."
        else:
            hint = f" That list has {', '.join(map(repr, listed))}." if 0 < len(listed) <= _MOST_SHOWN else ""
        return self.refusal(at, what, f"It is not listed under {section!r}.{hint}")

    def _path_pattern(self, text: str) -> str:
        """A match takes in everything below it. `*` stays within one name, and `**` does not."""
        if text == "*":
            return ".*"
        if "://" not in text:
            parts = Path(text).parts
            fixed = next((index for index, part in enumerate(parts) if "*" in part), len(parts))
            text = str(real_path(self.folder.joinpath(*parts[:fixed])).joinpath(*parts[fixed:]))
        pattern = re.escape(text.rstrip("/")).replace(r"/\*\*/", "/(?:.+/)?").replace(r"\*\*", ".*")
        return pattern.replace(r"\*", "[^/]*") + "(?:/.*)?"


def _locked_key(text: str) -> str:
    """Only values are merged key by key. Elsewhere, to set a mapping is to replace what it held."""
    key = _BEFORE_A_LOCKED_KEY.sub("", text, count=1)
    return key if key.startswith("values.") else key.partition(".")[0]


def _name_pattern(text: str) -> str:
    return re.escape(text).replace(r"\*", ".*")


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(patterns) or "(?!)", re.DOTALL)


@dataclass(frozen=True)
class Guard:
    """The policies over a value. Each method raises unless all of them allow the thing."""

    policies: tuple[Policy, ...]
    writers: frozenset[Path]
    """The limited files that had a say in the value."""
    wrote_key: bool = True
    """False where a trusted file wrote the key, and put a limited file's value under it."""
    is_in_trusted_text: bool = False
    """Whether that value became part of the trusted file's own text."""

    def lists(self, section: str, name: str) -> bool:
        return all(policy.lists_name(section, name) for policy in self.policies)

    def lists_all(self, section: str) -> bool:
        return all("*" in policy.lists.get(section, ()) for policy in self.policies)

    def allow(self, at: Span, what: str, section: str, name: str) -> None:
        for policy in self.policies:
            if not policy.lists_name(section, name):
                raise policy.unlisted(at, f"{what} {name!r}", section, name)

    def refusal(self, at: Span, what: str, remedy: str = "") -> SourceError:
        return self.policies[-1].refusal(at, what, remedy)

    def allow_import(self, node: Node, sections: Collection[str]) -> None:
        path = (node.text or "").replace(":", ".")
        for policy in self.policies:
            is_listed = any(policy.lists_name(section, path) for section in sections)
            if not is_listed or ("._" in path and not _is_named(policy, sections, path)):
                raise policy.unlisted(node.at, node.shown(), next(iter(sections)), path)

    def allow_imported(self, node: Node, sections: Collection[str], found: object, moved: Collection[str]) -> None:
        """`steps.*` means what `steps` defines. It also holds all that it imports, such as `steps.os.system`."""
        path = (node.text or "").replace(":", ".")
        home = str(getattr(found, "__module__", ""))
        modules = [each.rpartition(".")[0] for each in (path, *moved)]
        if any(f"{home}.".startswith(f"{module}.") for module in modules):
            return
        defined = f"{home}.{getattr(found, '__qualname__', '')}"
        for policy in self.policies:
            if not (_is_named(policy, sections, path) or any(policy.lists_name(each, defined) for each in sections)):
                raise policy.refusal(node.at, node.shown(), "A wildcard takes in only what a module itself defines.")

    def allow_path(self, at: Span, path: str | Path, endings: tuple[str, ...] = ("",)) -> None:
        """A URL or a local path. Inside a policy's own folder, one with any of these endings needs no listing."""
        if _may_render_a_way_up(str(path)) and not self.lists_all("files"):
            raise self.refusal(at, "this Jinja in a path", "Use only dates, such as {{ ds }}.")
        is_url = re.match(r"[\w+.-]+://", str(path))
        real = real_path(path)
        for policy in self.policies:
            if is_url:
                is_allowed = policy.lists_path("files", path) and ".." not in str(path).split("/")
            else:
                is_own = policy.holds(real) and real.name.lower().endswith(endings)
                is_allowed = is_own or policy.lists_path("files", real)
            if not is_allowed:
                shown = str(path) if is_url else os.path.relpath(path, at.file.path.parent)
                raise policy.refusal(at, f"the path {shown!r}", "Where it leads is not listed under 'files'.")

    def allow_shape(self, node: Node, kind: type) -> None:
        if not _is_allowed_shape(kind):
            raise self.refusal(node.at, f"a value of this kind ({kind.__name__})")

    def allow_component(self, node: Node, path: Path) -> Path:
        """Returns the path without the links that led to it: the component's own paths must start where it lies."""
        real = real_path(path)
        for policy in self.policies:
            if not policy.lists_path("components", real):
                name = os.path.relpath(real, policy.folder)
                raise policy.unlisted(node.at, f"the component {node.shown()}", "components", name)
        policy = self.policies[0]
        direct = Path(os.path.normpath(policy.path.parent / os.path.relpath(real, policy.folder)))
        return direct if real_path(direct) == real else real


@cache
def _is_allowed_shape(kind: type) -> bool:
    return (
        kind.__module__.startswith("dagwright.") and f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}" in SHAPES
    )


def _is_named(policy: Policy, sections: Collection[str], path: str) -> bool:
    return any(name in policy.lists.get(section, ()) for section in sections for name in (path, "*"))


def guarded_by(node: Node, sources: Iterable[Node], is_text: bool) -> Node:
    """What a limited file puts into another file's placeholder stays limited there."""
    own = node.file.guard
    guards = [each.file.guard for each in sources if each.file.guard and each.file.guard is not own]
    if not guards:
        return node
    guards += [own] if own else []
    guard = Guard(
        tuple(dict.fromkeys(policy for each in guards for policy in each.policies)),
        frozenset(writer for each in guards for writer in each.writers),
        wrote_key=own is not None and own.wrote_key,
        is_in_trusted_text=is_text if own is None else own.is_in_trusted_text,
    )
    return node.moved_to(node.file.view(guard=guard))


further_policies: ContextVar[Callable[[Path], Iterable[Policy]]] = ContextVar("further_policies", default=lambda _: ())
"""Those that hold in a folder beside its own. `diff` gives the ones that the other revision has there."""


class Policies:
    """The policy files, each read once. They are looked for in every folder above a file, whatever the DAGs folder."""

    def __init__(self) -> None:
        self._by_folder: dict[Path, tuple[Policy, ...]] = {}
        self._by_file: dict[tuple[Path, str], Policy] = {}
        self.real = cache(real_path)

    def above(self, folder: Path) -> tuple[Policy, ...]:
        """Outermost first. Raises if one is broken: nothing below it is loaded then."""
        if folder not in self._by_folder:
            outer = self.above(folder.parent) if folder.parent != folder else ()
            paths = [path for name in POLICY_NAMES if os.path.lexists(path := folder / name)]
            own = [self._policy(path, outer) for path in paths]
            self._by_folder[folder] = (*outer, *own, *further_policies.get()(folder))
        return self._by_folder[folder]

    def guard_of(self, path: Path) -> Guard | None:
        """A link is limited both where it lies and where it leads."""
        folder = path.parent
        real_folder, policies = self.real(folder), self.above(folder)
        if (is_link := path.is_symlink()) or real_folder != folder:
            real = real_path(path) if is_link else real_folder / path.name
            _refuse_leaving(path, real, policies)
            policies = tuple(dict.fromkeys((*policies, *self.above(real.parent))))
        return Guard(policies, frozenset([path])) if policies else None

    def _policy(self, path: Path, outer: tuple[Policy, ...]) -> Policy:
        _refuse_leaving(path, real_path(path), outer)
        key = (real_path(path.parent), path.name)
        if key not in self._by_file:
            try:
                self._by_file[key] = Policy(path, read_lists(path))
            except SourceError as error:
                error.message += " Nothing below this policy is loaded until it is fixed."
                raise
        return self._by_file[key]


def _refuse_leaving(path: Path, real: Path, policies: Iterable[Policy]) -> None:
    for policy in policies:
        if not (real.is_relative_to(policy.folder) or policy.lists_path("files", real)):
            remedy = "Where it leads is not listed under 'files'."
            raise policy.refusal(Span(SourceFile(path)), "a link out of its folder", remedy)


def read_lists(path: Path) -> dict[str, list[Node]]:
    lists, errors = {}, []
    for key, entry in only_document(read_file(path), "A policy").mapping("A policy").items():
        try:
            if key in _LISTS:
                lists[key] = [_item(key, each) for each in entry.items()]
            elif not str(key).startswith("x-"):
                hint = suggest(key, _LISTS, f"Its keys are {', '.join(_LISTS)}.")
                raise SourceError(entry.key_at, f"A policy has no key {key!r}.{hint}")
        except SourceError as error:
            errors.append(error)
    raise_all(errors)
    return lists


def _item(section: str, node: Node) -> Node:
    text = node.name(f"Each item of {section!r}").strip()
    if re.search(r",\s|\s-\s", text):
        raise SourceError(node.at, f"{section!r} takes a list, such as [a, b]. This is one item.")
    return node.holding(text.replace(":", ".") if section in ("operators", "callables") else text)
