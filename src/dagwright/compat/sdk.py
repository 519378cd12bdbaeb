"""Airflow's authoring classes, whose homes differ between its versions. On Airflow 2, assets are datasets."""

from typing import TYPE_CHECKING

from dagwright.compat.differences import InstalledAirflow
from dagwright.compat.version import AIRFLOW
from dagwright.language.values import installed

if TYPE_CHECKING or AIRFLOW >= (3, 0):
    from airflow.sdk import (
        DAG,
        Asset,
        AssetAll,
        AssetAny,
        BaseNotifier,
        BaseOperator,
        Context,
        TaskGroup,
        Variable,
        XComArg,
        get_parsing_context,
        task,
        task_group,
    )
else:
    from airflow.datasets import Dataset as Asset
    from airflow.datasets import DatasetAll as AssetAll
    from airflow.datasets import DatasetAny as AssetAny
    from airflow.decorators import task, task_group
    from airflow.models.baseoperator import BaseOperator
    from airflow.models.dag import DAG
    from airflow.models.variable import Variable
    from airflow.models.xcom_arg import XComArg
    from airflow.notifications.basenotifier import BaseNotifier
    from airflow.utils.context import Context
    from airflow.utils.dag_parsing_context import get_parsing_context
    from airflow.utils.task_group import TaskGroup

if TYPE_CHECKING or AIRFLOW >= (3, 1):
    from airflow.sdk import BaseHook, TriggerRule
    from airflow.sdk.definitions.context import KNOWN_CONTEXT_KEYS
else:
    from airflow.hooks.base import BaseHook
    from airflow.utils.context import KNOWN_CONTEXT_KEYS
    from airflow.utils.trigger_rule import TriggerRule

if TYPE_CHECKING or AIRFLOW >= (3, 2):
    from airflow.sdk import conf
else:
    from airflow.configuration import conf

__all__ = [
    "DAG",
    "Asset",
    "AssetAll",
    "AssetAny",
    "BaseHook",
    "BaseNotifier",
    "BaseOperator",
    "Context",
    "TaskGroup",
    "TriggerRule",
    "Variable",
    "XComArg",
    "conf",
    "get_parsing_context",
    "task",
    "task_group",
]

CONTEXT_KEYS = frozenset(KNOWN_CONTEXT_KEYS)

installed.differences = InstalledAirflow()
