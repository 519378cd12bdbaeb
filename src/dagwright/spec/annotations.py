"""Evaluates annotations, also those whose names a module imports only for type checkers."""

from __future__ import annotations

import ast
import builtins
import contextlib
import inspect
import re
import sys
import warnings
from functools import cache
from typing import Any

_TYPE_CHECKING_BLOCK = re.compile(r"^if (?:\w+\.)?TYPE_CHECKING:.*\n(?:(?:[ \t].*)?\n)+", re.MULTILINE)


class Unknown:
    """Stands for a name that could not be found."""


def evaluate(annotation: Any, module_name: str) -> Any:
    """Return the type, or `Any` where it cannot be known: then the value is passed as YAML read it."""
    if annotation is inspect.Parameter.empty:
        return Any
    # Twice, because a quoted annotation under `from __future__ import annotations` is text in text.
    for _ in range(2):
        if isinstance(annotation, str):
            try:
                annotation = eval(annotation, {}, _names(module_name))
            except Exception:
                return Any
    return annotation


class _Names(dict[str, Any]):
    def __init__(self, module_name: str) -> None:
        self.module = sys.modules.get(module_name, builtins)

    def __missing__(self, name: str) -> Any:
        for namespace in (vars(self.module), vars(builtins)):
            if name in namespace:
                return namespace[name]
        self[name] = Unknown
        if statement := _deferred_statements(self.module).get(name):
            with contextlib.suppress(Exception), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                exec(compile(ast.Module([statement], []), "<annotations>", "exec"), dict(vars(self.module)), self)
        return self[name]


_names = cache(_Names)


@cache
def _deferred_statements(module: Any) -> dict[str, ast.stmt]:
    """The imports and aliases under `if TYPE_CHECKING:`, by the name that each defines."""
    try:
        blocks = [ast.parse(block) for block in _TYPE_CHECKING_BLOCK.findall(inspect.getsource(module))]
    except (OSError, TypeError, SyntaxError):
        return {}
    statements: dict[str, ast.stmt] = {}
    for node in (node for block in blocks for node in ast.walk(block)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            statements |= {alias.asname or alias.name.partition(".")[0]: node for alias in node.names}
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            statements[node.targets[0].id] = node
    return statements
