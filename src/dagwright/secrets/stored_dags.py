"""Keeps secrets out of the copy of a DAG that Airflow stores. A task builds its DAG anew, and gets the true values."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from dagwright.compat.patches import STORED_DAG
from dagwright.compat.sdk import DAG, BaseOperator
from dagwright.secrets.redaction import Redactor

_Conceal = Callable[[str], str]

_ATTRIBUTE = "_dagwright_secrets"
# Of these and of template fields, the scheduler reads at most the length.
_ONLY_SHOWN = frozenset(
    {"description", "doc", "doc_json", "doc_md", "doc_rst", "doc_yaml", "expand_input", "op_kwargs_expand_input"}
)
_ARGUMENTS = ("default_args", "partial_kwargs")
_NOT_TEXT = ("datetime", "relativedelta", "timedelta", "timezone", "xcomref")


def conceal_when_stored(owner: DAG | BaseOperator, secrets: Mapping[str, str]) -> None:
    """The stored DAG gets each secret's stand-in, such as `$NAME`, except where the scheduler needs the value."""
    setattr(owner, _ATTRIBUTE, {**getattr(owner, _ATTRIBUTE, {}), **secrets})
    if not STORED_DAG.wrap(_concealed):
        raise ValueError(STORED_DAG.problem)


def _concealed(serialize: Callable[..., Any], cls: type, dag: DAG, *args: Any, **kwargs: Any) -> Any:
    stored = serialize(cls, dag, *args, **kwargs)
    secrets = {key: shown for owner in (dag, *dag.tasks) for key, shown in getattr(owner, _ATTRIBUTE, {}).items()}
    if not secrets:
        return stored
    redactor = Redactor(secrets)
    # However short a secret is, a value that is nothing else is known.
    return _in_structure(stored, lambda text: secrets.get(text) or redactor.known(text))


def _in_structure(stored: Any, conceal: _Conceal) -> Any:
    if isinstance(stored, list | tuple):
        return type(stored)(_in_structure(each, conceal) for each in stored)
    if not isinstance(stored, dict):
        return stored
    shown = {*_ONLY_SHOWN, "start_trigger_args", *stored.get("template_fields", ())}
    result = {}
    for key, value in stored.items():
        if key in shown:
            result[key] = _in_data(value, conceal)
        elif key in _ARGUMENTS:
            result[key] = _in_arguments(value, conceal)
        elif key == "children":
            result[key] = {name: _in_structure(child, conceal) for name, child in value.items()}
        else:
            result[key] = (
                _in_structure(value, conceal) if key in ("__var", "tasks", "task_group", "_task_group") else value
            )
    if "task_id" in stored and stored.get("start_trigger_args") and result != stored:
        # A trigger that starts without a worker would get its arguments from here.
        result |= {"start_from_trigger": False, "start_trigger_args": None}
    return result


def _in_arguments(arguments: Any, conceal: _Conceal) -> Any:
    """The scheduler reads those that every operator takes, such as `queue`."""
    if not isinstance(arguments, dict):
        return arguments
    if "__var" in arguments:
        return arguments | {"__var": _in_arguments(arguments["__var"], conceal)}
    return {
        key: value if key in scheduling_arguments() else _in_data(value, conceal) for key, value in arguments.items()
    }


@cache
def scheduling_arguments() -> frozenset[str]:
    names = inspect.signature(BaseOperator.__init__).parameters
    return frozenset(name for name in names if name not in _ONLY_SHOWN and not name.endswith(("_callback", "_execute")))


def _in_data(data: Any, conceal: _Conceal) -> Any:
    if isinstance(data, list | tuple):
        return type(data)(_in_data(each, conceal) for each in data)
    if isinstance(data, dict):
        if data.get("__type") in _NOT_TEXT:
            return data
        return {
            _in_data(key, conceal): value if key == "__type" else _in_data(value, conceal)
            for key, value in data.items()
        }
    if type(data) not in (str, int):
        return data
    text = conceal(str(data))
    return data if text == str(data) else text
