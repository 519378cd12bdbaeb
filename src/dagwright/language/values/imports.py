"""Python objects by import path, by file, or as a lambda's text."""

import ast
import contextlib
import hashlib
import importlib
import pkgutil
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from dagwright.language.parse.nodes import Node
from dagwright.language.problems import SourceError, closest, suggest
from dagwright.language.values import installed

USER_ERRORS = (Exception, SystemExit)
"""What users' code may raise and cost only its own DAG. Airflow's import timeout is neither."""

CALLABLES, COMPONENTS, OPERATORS = ("callables",), ("components",), ("operators",)
DECORATORS = (*OPERATORS, *CALLABLES)

_DOTTED_NAME = re.compile(r"[^\W\d]\w*(?:[.:]\w+)+")
_PROVIDER_FAMILIES = ("apache", "atlassian", "cncf", "common", "dbt", "microsoft")
_found_elsewhere: dict[str, Any] = {}
_loaded_files: dict[Path, tuple[bytes, ModuleType]] = {}


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def is_import_path(value: object) -> bool:
    return isinstance(value, str) and _DOTTED_NAME.fullmatch(value) is not None


def import_object(node: Node, sections: tuple[str, ...] = CALLABLES) -> Any:
    """`sections` are the lists of a policy that may allow it."""
    if (guard := node.file.guard) is None:
        return _import(node)
    guard.allow_import(node, sections)
    found = _import(node)
    guard.allow_imported(node, sections, found, installed.differences.older_paths(node.text or ""))
    return found


def import_own(path: str, node: Node) -> Any:
    """What Dagwright itself needs in order to read a node. No file chose it, so no policy has a say."""
    return _import(node.holding(path))


def _import(node: Node) -> Any:
    path = node.text or ""
    if obstacle := installed.differences.later_path(path):
        raise SourceError(node.at, obstacle)
    module_name, _, name = path.rpartition(".")
    if (found := getattr(sys.modules.get(module_name), "__dict__", {}).get(name)) is not None:
        return found
    if not is_import_path(path):
        raise SourceError(
            node.at, f"{node.shown()} is not an import path such as 'package.module.name'.{_path_hint(path)}"
        )
    try:
        return _find(path.replace(":", "."))
    except USER_ERRORS as error:
        if isinstance(error, _Missing | ImportError) and (advice := installed.differences.old_path(path)):
            raise SourceError(node.at, f"Cannot import {path!r}. {advice}") from None
        if isinstance(error, _Missing):
            raise SourceError(node.at, f"Cannot import {path!r}: {error}") from None
        raise SourceError(node.at, f"Importing {path!r} failed with {describe(error)}") from error


def _path_hint(text: str) -> str:
    if "/" in text:
        return " For the function f in include/steps.py, write include.steps.f."
    bare = text.removesuffix("()")
    meant = bare if is_import_path(bare) else installed.differences.path_named(text)
    return f" Did you mean {meant!r}?" if meant else ""


class _Missing(Exception):
    pass


def _find(path: str) -> Any:
    if path in _found_elsewhere:
        return _found_elsewhere[path]
    try:
        return _resolve(path.split("."))
    except (_Missing, ImportError):  # A provider may hold modules that only a later Airflow can import.
        for older in installed.differences.older_paths(path):
            with contextlib.suppress(_Missing, ImportError):
                return _found_elsewhere.setdefault(path, _resolve(older.split(".")))
        raise


def _resolve(parts: list[str]) -> Any:
    found: Any = None
    for index, part in enumerate(parts):
        name = ".".join(parts[: index + 1])
        is_last = index == len(parts) - 1
        # A package may hold a function and a submodule of one name: only the last part means the function.
        if index and (is_last or not hasattr(found, "__path__")) and hasattr(found, part):
            found = getattr(found, part)
            continue
        try:
            found = importlib.import_module(name)
        except ModuleNotFoundError as error:
            if error.name is None or not f"{name}.".startswith(f"{error.name}."):
                raise
            if not (index and hasattr(found, part)):
                raise _Missing(_why_missing(parts, index, found)) from None
            found = getattr(found, part)
    return found


def _why_missing(parts: list[str], index: int, parent: Any) -> str:
    path, name = ".".join(parts), ".".join(parts[: index + 1])
    if index == 0:
        choices = [module.name for module in pkgutil.iter_modules()]
    else:
        modules = pkgutil.iter_modules(getattr(parent, "__path__", []))
        choices = [*dir(parent), *(module.name for module in modules)]
    is_name = index == len(parts) - 1
    cause = f"{name.rpartition('.')[0]!r} has no {parts[index]!r}." if is_name else f"there is no module {name!r}."
    if match := closest(parts[index], choices, cutoff=0.6 if is_name else 0.8):
        return f"{cause} Did you mean {'.'.join([*parts[:index], match, *parts[index + 1 :]])!r}?"
    provider = parts[2 : 4 if parts[2:3] and parts[2] in _PROVIDER_FAMILIES else 3]
    if path.startswith("airflow.providers.") and index < 2 + len(provider):
        return f"{cause} Install apache-airflow-providers-{'-'.join(provider)}."
    return f"{cause} Install it, or put it in the DAGs folder." if index == 0 else cause


def function_in_file(name: Node, file: Node) -> Callable[..., Any]:
    if guard := file.file.guard or name.file.guard:
        raise guard.refusal(file.key_at, "a function that is named by its file", "Write its import path.")
    path = (file.folder / file.name("The file")).resolve()
    try:
        module = _load_file(path)
    except USER_ERRORS as error:
        if not path.is_file():
            raise SourceError(file.at, f"There is no file {str(path)!r}.") from None
        raise SourceError(file.at, f"Importing {path.name} failed with {describe(error)}") from error
    function = getattr(module, name.name("The function's name"), None)
    if not callable(function):
        raise SourceError(name.at, f"{path.name} has no function {name.text!r}.{suggest(name.text, vars(module))}")
    return function  # type: ignore[no-any-return]


def _load_file(path: Path) -> ModuleType:
    source = path.read_bytes()
    if path not in _loaded_files or _loaded_files[path][0] != source:
        # A name of its own: a file called json.py, or two teams' tasks.py, must not replace another module.
        module = ModuleType(f"dagwright_{hashlib.sha256(source).hexdigest()[:12]}_{path.stem}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        _loaded_files[path] = (source, module)
    return _loaded_files[path][1]


def lambda_function(node: Node) -> Callable[..., Any]:
    if guard := node.file.guard:
        raise guard.refusal(node.key_at, "a lambda", "Write a function's import path.")
    try:
        tree = ast.parse(node.name("A lambda").strip(), mode="eval")
        if not isinstance(tree.body, ast.Lambda):
            raise SyntaxError("it does not start with 'lambda'")
        return eval(compile(tree, "<lambda>", "eval"), {})  # type: ignore[no-any-return]
    except (SyntaxError, ValueError, NameError, RecursionError, MemoryError) as error:
        raise SourceError(node.at, f"This is not a Python lambda: {getattr(error, 'msg', error)}.") from None
