"""Airflow's authoring classes, whose homes differ between its versions."""

from airflow.sdk import (
    DAG,
    Asset,
    AssetAll,
    AssetAny,
    BaseHook,
    BaseNotifier,
    BaseOperator,
    Context,
    TaskGroup,
    Variable,
    XComArg,
    conf,
    get_parsing_context,
    task_group,
)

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
    "Variable",
    "XComArg",
    "conf",
    "get_parsing_context",
    "task_group",
]
