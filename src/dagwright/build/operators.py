"""`operator:` tasks, and the kinds that are an operator class of ours."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

from dagwright.build.calls import Call, CallReader, Task
from dagwright.build.overrides import signature_for, with_json_body
from dagwright.build.site import Built
from dagwright.engine.building import keep_json_as_text
from dagwright.engine.sdk import BaseOperator
from dagwright.source.nodes import Node
from dagwright.source.problems import Mistake
from dagwright.spec.arguments import UnknownKey, blame, rendered_by
from dagwright.spec.imports import USER_ERRORS
from dagwright.spec.objects import callable_at
from dagwright.spec.signatures import Signature

_rendered_by = cache(rendered_by)


def build_operator(task: Task, path: Node) -> Built:
    found = callable_at(path)
    if not (isinstance(found, type) and issubclass(found, BaseOperator)):
        hint = "" if isinstance(found, type) else " For a function, use 'decorator' or 'component'."
        raise Mistake(path.at, f"{path.text!r} is not an Airflow operator.{hint}")
    return build_from_class(task, found)


def build_from_class(task: Task, operator_class: type[BaseOperator]) -> Built:
    signature = signature_for(operator_class)
    json_signature = (
        with_json_body(operator_class, signature, _headers(task)) if "data" in signature.parameters else None
    )
    try:
        call = CallReader(task, json_signature or signature, _rendered_by(operator_class)).read()
    except Mistake as mistake:
        if all(isinstance(each, UnknownKey) for each in mistake.all) and (built := _try_anyway(task, operator_class)):
            return built
        raise
    if json_signature and task.site.dag.render_template_as_native_obj:
        # Native rendering would turn the JSON text back into a mapping.
        keep_json_as_text("data", call.fixed, call.expand)
    return _construct(task, operator_class, signature, call)


def _headers(task: Task) -> Node | None:
    inherited = task.place.default_args.particular.get("headers")
    return (
        task.node.get("headers") or (task.node.get("partial") or task.node).get("headers") or (inherited or [None])[0]
    )


def _try_anyway(task: Task, operator_class: type[BaseOperator]) -> Built | None:
    """A constructor may take a key out of `**kwargs` itself. If it does not, BaseOperator refuses the key."""
    signature = replace(signature_for(operator_class), is_open=True)
    try:
        return _construct(
            task, operator_class, signature, CallReader(task, signature, _rendered_by(operator_class)).read()
        )
    except Mistake:
        return None


def _construct(task: Task, operator_class: Any, signature: Signature, call: Call) -> Built:
    arguments = {"task_id": task.name, "dag": task.site.dag, **call.fixed}
    if task.place.group is not None:
        arguments["task_group"] = task.place.group
    try:
        return Built(call.map(operator_class.partial(**arguments)) if call.is_mapped else operator_class(**arguments))
    except USER_ERRORS as error:
        raise blame(error, signature.title, call.entries, task.at) from error
