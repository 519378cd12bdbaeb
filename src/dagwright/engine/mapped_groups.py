"""Task groups that repeat at run time, made without the decorator that Airflow offers for them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dagwright.engine.sdk import TaskGroup
from dagwright.engine.version import AIRFLOW

if TYPE_CHECKING or AIRFLOW >= (3, 0):
    from airflow.sdk.definitions._internal import expandinput
    from airflow.sdk.definitions.mappedoperator import ensure_xcomarg_return_value
    from airflow.sdk.definitions.taskgroup import MappedTaskGroup

    _Resolvable = object
else:
    from airflow.models import expandinput
    from airflow.models.mappedoperator import ensure_xcomarg_return_value
    from airflow.utils.mixins import ResolveMixin as _Resolvable
    from airflow.utils.task_group import MappedTaskGroup


@dataclass
class Picked(_Resolvable):
    """A mapped group's item, or a key inside it. Airflow calls `resolve` as it renders the task's arguments."""

    item: Any
    keys: Sequence[str]

    def resolve(self, context: Mapping[str, Any], **_: Any) -> Any:
        options = {"include_xcom": True} if (2, 10) <= AIRFLOW < (3, 0) else {}
        value = self.item.resolve(context, **options)
        for key in self.keys:
            value = value[key]
        return value

    def iter_references(self) -> Any:
        return self.item.iter_references()

    def __repr__(self) -> str:
        return f"<{'.'.join(['group_item', *self.keys])}>"


class MappedGroup:
    """A task group that repeats at run time, and the stand-ins for its items."""

    def __init__(self, expand: Mapping[str, Any] | None, expand_kwargs: Any, **arguments: Any) -> None:
        self._input: Any = (
            expandinput.DictOfListsExpandInput(dict(expand))
            if expand
            else expandinput.ListOfDictsExpandInput(expand_kwargs)
        )
        ensure_xcomarg_return_value(self._input.value)
        self.group: TaskGroup = MappedTaskGroup(expand_input=self._input, **arguments)

    def item(self, name: str) -> Any:
        return expandinput.MappedArgument(input=self._input, key=name)
