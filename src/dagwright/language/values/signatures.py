"""Which arguments a class or function takes, read from its signature and annotations."""

from __future__ import annotations

import ast
import builtins
import contextlib
import inspect
import re
import sys
import warnings
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from typing import Any, get_args

from dagwright.language.problems import SourceError, Span

_TYPE_CHECKING_BLOCK = re.compile(r"^if (?:\w+\.)?TYPE_CHECKING:.*\n(?:(?:[ \t].*)?\n)+", re.MULTILINE)
_KEYWORD = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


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


@dataclass(frozen=True, eq=False)
class Parameter:
    name: str
    declared: Any = Any
    owner: Any = None
    is_required: bool = False
    default: Any = field(default_factory=lambda: inspect.Parameter.empty)  # Python 3.10 refuses it as a plain default.

    @cached_property
    def annotation(self) -> Any:
        return evaluate(self.declared, getattr(self.owner, "__module__", "builtins"))

    @cached_property
    def is_providers(self) -> bool:
        return getattr(self.owner, "__module__", "").startswith("airflow.providers.")

    @cached_property
    def is_optional(self) -> bool:
        """Whether None is a value for it."""
        return self.default is None or self.annotation is Any or type(None) in get_args(self.annotation)

    @property
    def description(self) -> str:
        """What the owner's docstring says under `:param name:`."""
        found = re.search(rf"^:param {self.name}:(.*(?:\n +\S.*)*)", inspect.getdoc(self.owner) or "", re.MULTILINE)
        return " ".join(found[1].split()) if found else ""


@dataclass(frozen=True, eq=False)
class Signature:
    title: str
    parameters: Mapping[str, Parameter]
    is_open: bool = False
    """Whether it takes any other keyword too."""
    aliases: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def required(self) -> tuple[str, ...]:
        return tuple(name for name, parameter in self.parameters.items() if parameter.is_required)

    @cached_property
    def owners(self) -> frozenset[str]:
        """The names of the classes that declare the parameters."""
        return frozenset(getattr(parameter.owner, "__name__", "") for parameter in self.parameters.values())

    def require(self, given: Container[str], at: Span) -> None:
        if missing := [name for name in self.required if name not in given]:
            plural = "s" if len(missing) > 1 else ""
            raise SourceError(at, f"{self.title} needs the argument{plural} {', '.join(map(repr, missing))}.")

    def without(self, *names: str) -> Signature:
        return replace(self, parameters={name: each for name, each in self.parameters.items() if name not in names})

    def retyped(self, annotations: Mapping[str, Any]) -> Signature:
        changed = {
            name: replace(self.parameters[name], declared=annotation)
            for name, annotation in annotations.items()
            if name in self.parameters
        }
        return replace(self, parameters={**self.parameters, **changed})

    def joined(self, other: Signature) -> Signature:
        """Both signatures' parameters; where they share a name, this one's."""
        return replace(self, parameters={**other.parameters, **self.parameters})


@lru_cache(maxsize=2048)
def signature_of(target: Callable[..., Any]) -> Signature:
    """For a class, `**kwargs` is followed up through its bases."""
    title = getattr(target, "__name__", type(target).__name__)
    if isinstance(target, type) and hasattr(target, "openapi_types"):
        return _kubernetes_signature(target)
    parameters: dict[str, Parameter] = {}
    is_open = True
    for depth, (owner, declared) in enumerate(_declarations(target)):
        for name, each in declared.items():
            if each.kind in _KEYWORD and name not in parameters:
                # A subclass may well supply what its base requires.
                is_required = each.default is each.empty and depth == 0
                parameters[name] = Parameter(name, _annotation(each, owner), owner, is_required, each.default)
        is_open = any(each.kind is each.VAR_KEYWORD for each in declared.values())
        if not is_open:
            break
    return Signature(title, parameters, is_open)


@cache
def operator_signature(operator_class: type) -> Signature:
    """BaseOperator ends every chain of `**kwargs`, only to refuse what is left."""
    signature = signature_of(operator_class).without("task_id", "dag", "task_group")
    return Signature(signature.title, signature.parameters)


def _annotation(parameter: inspect.Parameter, owner: Any) -> Any:
    """attrs leaves a field's annotation out of the constructor when the field has a converter."""
    if parameter.annotation is parameter.empty and hasattr(owner, "__attrs_attrs__"):
        return inspect.get_annotations(owner).get(parameter.name, parameter.empty)
    return parameter.annotation


def _declarations(target: Any) -> Iterator[tuple[Any, Mapping[str, inspect.Parameter]]]:
    is_plain_class = isinstance(target, type) and not hasattr(target, "model_fields")
    owners = (
        [each for each in target.__mro__ if inspect.isfunction(vars(each).get("__init__"))] if is_plain_class else []
    )
    for owner in owners:
        # Airflow's metaclass gives a class without a constructor a copy of its base's.
        written_in = inspect.unwrap(owner.__init__).__qualname__.rpartition(".")[0]
        if not any(written_in == base.__qualname__ for base in owner.__mro__[1:]) or written_in == owner.__qualname__:
            yield owner, dict(list(inspect.signature(owner.__init__).parameters.items())[1:])
    if not owners:
        try:
            yield target, inspect.signature(target).parameters
        except (TypeError, ValueError):  # Written in C, as datetime is.
            return


def _kubernetes_signature(model: Any) -> Signature:
    models = sys.modules[model.__module__.rpartition(".")[0]]

    def annotation(text: str) -> Any:
        if found := re.fullmatch(r"(?i)list\[(.+)\]", text):
            return list[annotation(found[1])]  # type: ignore[misc]
        if found := re.fullmatch(r"(?i)dict[(\[]str, (.+)[)\]]", text):
            return dict[str, annotation(found[1])]  # type: ignore[misc]
        return {"str": str, "int": int, "bool": bool}.get(text) or getattr(models, text, Any)

    parameters = {name: Parameter(name, annotation(text), model) for name, text in model.openapi_types.items()}
    return Signature(model.__name__, parameters, aliases={camel: name for name, camel in model.attribute_map.items()})
