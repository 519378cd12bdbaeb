"""Tasks that are made from a Python function: `decorator:` and `component:`."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from dagwright.compat.dags import MappedGroup, inside
from dagwright.compat.sdk import CONTEXT_KEYS, BaseOperator, TaskGroup, XComArg
from dagwright.language.extension import locate_error
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import SourceError, misspelling_of
from dagwright.language.values import legacy
from dagwright.language.values.imports import COMPONENTS, DECORATORS, USER_ERRORS, describe
from dagwright.language.values.reading import NOT_RENDERED, Rendered, rendered_by
from dagwright.language.values.signatures import Parameter, Signature, signature_of
from dagwright.language.values.values import callable_at
from dagwright.loader.calls import LANGUAGE_KEYS, CallReader
from dagwright.loader.context import Built, Task
from dagwright.loader.overrides import signature_for

_FUNCTION_KEYS = ("python_callable", "python_callable_name", "python_callable_file")
_FUNCTION = Signature("A decorator task", {"python_callable": Parameter("python_callable", Callable, None, True)})


def build_decorated(task: Task, path: Node) -> Built:
    decorator = callable_at(path, DECORATORS)
    partial = task.node.get("partial") or task.node.holding({})
    named = {key: entry for key in _FUNCTION_KEYS if (entry := task.node.get(key) or partial.get(key))}
    found = task.context.scope.read_keywords(_FUNCTION, named)
    _FUNCTION.require(found, task.at)
    function = undecorated(found["python_callable"])
    try:
        signature, rendered, own = _taskflow_signature(decorator, function)
    except USER_ERRORS as error:
        raise SourceError(path.at, f"{path.text!r} cannot be used as a task decorator: {describe(error)}") from error
    rest = task.node.without(*_FUNCTION_KEYS)
    if named.keys() & partial.mapping("'partial'").keys():
        rest.value["partial"] = partial.without(*_FUNCTION_KEYS)
    if signature.is_open:  # A function's **kwargs is often there for the context, and would swallow `retrys`.
        known = [*signature.parameters, *LANGUAGE_KEYS]
        has_typo = any(misspelling_of(str(key), known) or key in legacy.RENAMED for key in rest.value)
        signature = replace(signature, is_open=not has_typo)
    call = CallReader(replace(task, node=rest), signature, rendered).read()
    inputs = {key: value for key, value in call.fixed.items() if key in own or key not in signature.parameters}
    settings = {key: value for key, value in call.fixed.items() if key not in inputs}
    if task.parent.group is not None:
        settings["task_group"] = task.parent.group
    try:
        made = decorator(python_callable=function, task_id=task.name, dag=task.context.dag, **settings)
        output = call.map(made.partial(**inputs)) if call.is_mapped else made(**inputs)
        return Built(output.operator, output)
    except USER_ERRORS as error:
        raise locate_error(error, signature.title, call.entries, task.at) from error


def undecorated(function: Any) -> Callable[..., Any]:
    """A function that already has `@task` or `@task_group` on it serves as well as a plain one."""
    is_airflows = type(function).__module__.startswith("airflow.")
    return getattr(function, "function", function) if is_airflows else function  # type: ignore[no-any-return]


class _FunctionArguments:
    """All of a function's arguments are rendered; of its operator's, only the template fields."""

    def __init__(self, operator: Signature, function: Signature, fields: Rendered) -> None:
        self.unrendered = {name for name in operator.parameters if name not in fields} - function.parameters.keys()

    def __contains__(self, name: object) -> bool:
        return name not in self.unrendered


@lru_cache(maxsize=1024)
def _taskflow_signature(decorator: Any, function: Any) -> tuple[Signature, Rendered, frozenset[str]]:
    operator_class = getattr(decorator(python_callable=function), "operator_class", BaseOperator)
    operator = signature_for(operator_class).without("python_callable", "op_args", "op_kwargs", "kwargs_to_upstream")
    own = signature_of(function)
    # Airflow passes `ds`, `ti` and the rest of its context by name.
    supplied = {name: replace(each, is_required=False) for name, each in own.parameters.items() if name in CONTEXT_KEYS}
    own = replace(own, parameters={**own.parameters, **supplied})
    fields = rendered_by(operator_class)
    rendered = Rendered(_FunctionArguments(operator, own, fields), fields.endings)
    return own.joined(operator), rendered, frozenset(own.parameters)


def build_component(task: Task, path: Node) -> Built:
    function = undecorated(callable_at(path, COMPONENTS))
    signature, task.context.scope.has_objects = signature_of(function), True
    where: dict[str, Any] = {"group_id": task.name, "dag": task.context.dag, "parent_group": task.parent.group}
    if "default_args" not in signature.parameters:
        context = task.context
        defaults = task.parent.default_args.nested(task.node.get("default_args"), context.scope, context.report)
        task, where["default_args"] = replace(task, node=task.node.without("default_args")), defaults.values
    # What the function does with its text is unknown, but a mapped group's items may be handed to it.
    call = CallReader(task, signature, Rendered(None) if task.parent.items else NOT_RENDERED).read(is_operator=False)
    try:
        items = {}
        if call.is_mapped:
            mapped = MappedGroup(call.expand, call.expand_kwargs, **where)
            names = call.mapped_names or [name for name in signature.required if name not in call.fixed]
            group, items = mapped.group, {name: mapped.item(name) for name in names}
        else:
            group = TaskGroup(**where)
        with inside(task.context.dag), group:
            result = function(**call.fixed, **items)
    except USER_ERRORS as error:
        raise locate_error(error, signature.title, call.entries, task.at) from error
    return Built(group, result if isinstance(result, XComArg) else None)
