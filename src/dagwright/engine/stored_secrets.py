"""Keeps secrets out of the copy of a DAG that Airflow stores. A task builds its DAG anew, and gets the true values."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any

from dagwright.engine.rehearsal import serializer
from dagwright.engine.sdk import DAG, BaseOperator
from dagwright.source.concealing import concealed

_ATTRIBUTE = "_dagwright_secrets"
# Of these and of template fields, the scheduler reads at most the length.
_ONLY_SHOWN = frozenset(
    {"description", "doc", "doc_json", "doc_md", "doc_rst", "doc_yaml", "expand_input", "op_kwargs_expand_input"}
)
_ARGUMENTS = ("default_args", "partial_kwargs")
_NOT_TEXT = ("datetime", "relativedelta", "timedelta", "timezone", "xcomref")


def conceal_when_stored(dag: DAG, secrets: Mapping[str, str]) -> None:
    """The stored DAG gets `$NAME` for each value, except where the scheduler needs it."""
    setattr(dag, _ATTRIBUTE, secrets)
    _wrap_serializer()


@cache
def _wrap_serializer() -> None:
    original = serializer().serialize_dag.__func__

    def serialize_dag(cls: type, dag: DAG) -> Any:
        stored, secrets = original(cls, dag), getattr(dag, _ATTRIBUTE, None)
        return _in_structure(stored, secrets) if secrets else stored

    serializer().serialize_dag = classmethod(serialize_dag)


def _in_structure(stored: Any, secrets: Mapping[str, str]) -> Any:
    if isinstance(stored, list | tuple):
        return type(stored)(_in_structure(each, secrets) for each in stored)
    if not isinstance(stored, dict):
        return stored
    shown = {*_ONLY_SHOWN, "start_trigger_args", *stored.get("template_fields", ())}
    result = {}
    for key, value in stored.items():
        if key in shown:
            result[key] = _in_data(value, secrets)
        elif key in _ARGUMENTS:
            result[key] = _in_arguments(value, secrets)
        elif key == "children":
            result[key] = {name: _in_structure(child, secrets) for name, child in value.items()}
        else:
            result[key] = (
                _in_structure(value, secrets) if key in ("__var", "tasks", "task_group", "_task_group") else value
            )
    if "task_id" in stored and stored.get("start_trigger_args") and result != stored:
        # A trigger that starts without a worker would get its arguments from here.
        result |= {"start_from_trigger": False, "start_trigger_args": None}
    return result


def _in_arguments(arguments: Any, secrets: Mapping[str, str]) -> Any:
    """The scheduler reads those that every operator takes, such as `queue`."""
    if not isinstance(arguments, dict):
        return arguments
    if "__var" in arguments:
        return arguments | {"__var": _in_arguments(arguments["__var"], secrets)}
    return {
        key: value if key in _scheduling_arguments() else _in_data(value, secrets) for key, value in arguments.items()
    }


@cache
def _scheduling_arguments() -> frozenset[str]:
    names = inspect.signature(BaseOperator.__init__).parameters
    return frozenset(name for name in names if name not in _ONLY_SHOWN and not name.endswith(("_callback", "_execute")))


def _in_data(data: Any, secrets: Mapping[str, str]) -> Any:
    if isinstance(data, list | tuple):
        return type(data)(_in_data(each, secrets) for each in data)
    if isinstance(data, dict):
        if data.get("__type") in _NOT_TEXT:
            return data
        return {
            _in_data(key, secrets): value if key == "__type" else _in_data(value, secrets)
            for key, value in data.items()
        }
    if type(data) not in (str, int):
        return data
    text = concealed(str(data), secrets)
    return data if text == str(data) else text
