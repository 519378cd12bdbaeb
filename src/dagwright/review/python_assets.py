"""The assets that DAGs written in Python emit and wait for, as far as their text spells them out. Nothing is run."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from dagwright.compat.run_kinds import labels_of
from dagwright.compat.sdk import Asset
from dagwright.compat.version import AIRFLOW
from dagwright.language.parse.discovery import find_files, project_folder
from dagwright.language.problems import ProblemReport

_MENTION = re.compile(rb"Asset|Dataset|@asset|outlets|schedule|://")
_CONSTRUCTORS = ("Asset", "Dataset", "ref")
_POSITIONS = ("name", "uri") if AIRFLOW >= (3, 0) else ("uri",)


class PythonAssets:
    """Of the files in some DAGs folders, and in the `include` folders beside them."""

    def __init__(self, roots: Iterable[Path]) -> None:
        self.emits: set[str] = set()
        self.awaits: dict[Path, set[str]] = {}
        self._assigned: dict[str, dict[Path, list[ast.AST]]] = {}
        folders = {each for root in roots for each in (root, project_folder(root) / "include") if each.is_dir()}
        files = {file for folder in folders for file in find_files(folder, ProblemReport(), [".py"])}
        uses = [(file, key, value) for file in sorted(files) for key, value in self._read(file)]
        for file, key, value in uses:
            for asset, is_watched in self._assets(file, value):
                if key == "outlets":
                    self.emits |= labels_of(asset)
                elif not is_watched:
                    self.awaits.setdefault(file, set()).add(asset.uri)

    def _read(self, file: Path) -> Iterator[tuple[str, ast.AST]]:
        """Each value of `outlets` and `schedule`. It notes what names stand for."""
        for node in _nodes(file):
            if isinstance(node, ast.keyword) and node.arg in ("outlets", "schedule"):
                yield node.arg, node.value
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self._note(file, _last_name(target), node.value)
            elif isinstance(node, ast.FunctionDef):
                for decorator in (each for each in node.decorator_list if _last_name(each) == "asset"):
                    keywords = [ast.keyword("name", ast.Constant(node.name)), *getattr(decorator, "keywords", ())]
                    self._note(file, node.name, made := ast.Call(ast.Name("Asset"), [], keywords))
                    yield "outlets", made

    def _note(self, file: Path, name: str, value: ast.AST) -> None:
        self._assigned.setdefault(name, {}).setdefault(file, []).append(value)

    def _meanings(self, file: Path, name: ast.AST) -> list[tuple[Path, ast.AST]]:
        """What this file assigns to it, or else any file from which it may be imported."""
        files = self._assigned.get(_last_name(name), {}) if isinstance(name, ast.Name | ast.Attribute) else {}
        return [(each, value) for each in ([file] if file in files else files) for value in files[each]]

    def _assets(self, file: Path, value: ast.AST) -> Iterator[tuple[Any, bool]]:
        """Each with whether a watcher updates it."""
        pending, seen = [(file, value)], set()
        while pending:
            file, node = pending.pop()
            if node in seen:
                continue
            seen.add(node)
            if not (isinstance(node, ast.Call) and _last_name(node) in _CONSTRUCTORS):
                pending += self._meanings(file, node) or [(file, each) for each in ast.iter_child_nodes(node)]
                continue
            given = dict(zip(_POSITIONS, node.args, strict=False)) | {str(k.arg): k.value for k in node.keywords}
            texts: dict[str, Any] = {key: self._text(file, given[key]) for key in _POSITIONS if key in given}
            with suppress(TypeError, ValueError):  # Airflow brings a URI into its usual form, or refuses it.
                yield Asset(**{key: text for key, text in texts.items() if text}), "watchers" in given

    def _text(self, file: Path, node: ast.AST) -> str | None:
        found = [getattr(each, "value", None) for _, each in self._meanings(file, node) or [(file, node)]]
        return found[0] if len(found) == 1 and isinstance(found[0], str) else None


def _nodes(file: Path) -> Iterable[ast.AST]:
    with suppress(OSError, SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if _MENTION.search(source := file.read_bytes()):
            return ast.walk(ast.parse(source))
    return ()


def _last_name(node: ast.AST) -> str:
    """Of a name, a dotted one, or what a call calls."""
    node = getattr(node, "func", node)
    return str(getattr(node, "id", "") or getattr(node, "attr", ""))
