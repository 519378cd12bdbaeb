"""`operator:` tasks, and the kinds that are an operator class of ours."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

from dagwright.build.calls import Call, CallReader
from dagwright.build.json_bodies import JsonBody, sends_json
from dagwright.build.overrides import signature_for
from dagwright.build.python_calls import check_op_kwargs
from dagwright.build.site import Built, Task
from dagwright.engine.native_rendering import keep_json_as_text
from dagwright.engine.sdk import BaseOperator
from dagwright.source.nodes import Node
from dagwright.source.problems import Mistake
from dagwright.source.variables import wanted_by_shell
from dagwright.spec.arguments import UnknownKey, rendered_by
from dagwright.spec.blame import blame
from dagwright.spec.imports import USER_ERRORS
from dagwright.spec.keys import MAPPING_KEYS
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
    if has_json_body := "data" in signature.parameters and sends_json(task, operator_class):
        signature = signature.retyped({"data": JsonBody()})
    try:
        call = CallReader(task, signature, _rendered_by(operator_class)).read()
    except Mistake as mistake:
        if all(isinstance(each, UnknownKey) for each in mistake.all) and (built := _try_anyway(task, operator_class)):
            return built
        raise
    if "op_kwargs" in call.entries:
        check_op_kwargs(task, operator_class, call)
    if "append_env" in signature.parameters and _env_hides_variables(task):
        call.fixed["append_env"] = True
    if has_json_body and task.site.dag.render_template_as_native_obj:
        # Native rendering would turn the JSON text back into a mapping.
        keep_json_as_text("data", call.fixed, call.expand)
    return _construct(task, operator_class, signature, call)


def _env_hides_variables(task: Task) -> bool:
    """`bash_command` leaves its variables to the shell, where `env` alone would make them empty without a word."""
    defaults = task.place.default_args.particular
    if "env" not in defaults and {"env", "default_args", *MAPPING_KEYS}.isdisjoint(task.node.value):
        return False
    whole = Node([task.node, task.node.holding({key: each[0] for key, each in defaults.items()})], task.node.file)
    entries = [entry for node in whole.walk() if type(node.value) is dict for entry in node.value.items()]
    keys = {key for key, _ in entries}
    commands = (each.text or "" for key, entry in entries if key == "bash_command" for each in entry.walk())
    return "env" in keys and "append_env" not in keys and any(wanted_by_shell(each) - keys for each in commands)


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
