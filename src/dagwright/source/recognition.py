"""Tells DAG files from the other YAML that lives beside them."""

from __future__ import annotations

import re

from dagwright.source.defaults import is_anchor_key
from dagwright.source.nodes import Node
from dagwright.source.problems import closest

_TASK_KEYS = ("task_id", "operator", "decorator", "component", "dbt", "offload")
_DAG_MARKS = frozenset(
    {"catchup", "dagrun_timeout", "default_args", "max_active_runs", "schedule", "schedule_interval", "task_groups"}
)
_PLAIN_DAG_KEYS = _DAG_MARKS | {"dag_id", "description", "end_date", "for_each", "start_date", "tags", "timezone"}
_DAG_WORDS = re.compile(r"\b(?:task_id|dag_id|default_args)\W{0,2}:|\btasks\W{0,2}:|\b(?:operator|decorator): *\w+\.\w")


def mentions_dags(text: str) -> bool:
    """For a file that cannot be parsed."""
    return _DAG_WORDS.search(text) is not None


def holds_dags(root: Node) -> bool:
    if type(root.value) is list:
        return any(_has_tasks(each) for item in root.value for each in (item, *item.children()))
    if type(root.value) is not dict:
        return False
    if is_one_dag(root):
        return True
    # Compose's services may have any name, also "tasks".
    return any(_is_dag(entry) for key, entry in root.value.items() if key != "services" and not is_anchor_key(key)) or (
        "services" in root.value and _has_tasks(root.value["services"])
    )


def is_one_dag(root: Node) -> bool:
    if "dag_id" in root.value:
        return _is_dag(root) or _is_dag(root.get("default") or root)
    tasks = root.get("tasks")
    return tasks is not None and any(map(_is_task, tasks.children()))


def _is_dag(node: Node) -> bool:
    if type(node.value) is not dict:
        return False
    if _has_tasks(node):
        return True
    is_marked = not _DAG_MARKS.isdisjoint(node.value)
    others = node.value.keys() - _PLAIN_DAG_KEYS
    return (is_marked or others == {"tasks"}) if "tasks" in others else (is_marked and not others)


def _has_tasks(node: Node) -> bool:
    """Whether tasks are there, even under a misspelt key or with misspelt keys of their own."""
    if type(node.value) is not dict:
        return False
    if any(_is_task(task) for entry in node.value.values() for task in (entry, *entry.children())):
        return True
    tasks = node.get("tasks")
    keys = (key for task in (tasks.children() if tasks else []) if type(task.value) is dict for key in task.value)
    return any(closest(key, _TASK_KEYS, cutoff=0.85) for key in keys)


def _is_task(node: Node) -> bool:
    # Kubernetes has `operator: Exists`; ours is an import path.
    maker = node.get("operator") or node.get("decorator")
    if maker is not None:
        return "." in (maker.text or "")
    return node.get("task_id") is not None and any(node.get(key) for key in _TASK_KEYS[1:])
