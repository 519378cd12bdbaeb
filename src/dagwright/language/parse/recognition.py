"""Tells DAG files from the other YAML that lives beside them."""

import re

from dagwright.language.parse.defaults import is_anchor_key
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import closest
from dagwright.registry import TASK_KINDS

_DAG_MARKS = frozenset(
    {"catchup", "dagrun_timeout", "default_args", "max_active_runs", "schedule", "schedule_interval", "task_groups"}
)
_PLAIN_DAG_KEYS = _DAG_MARKS.union(
    ("dag_id", "description", "doc_md", "end_date", "for_each", "params", "start_date", "tags", "timezone"),
    ("environments", "only_in", "values"),
)
_COMPONENT_KEYS = ("inputs", "tasks", "task_groups", "description", "default_args")
_NAMES_AN_OPERATOR = re.compile(r"(?:operator|decorator)\W+\w+\.\w")
_DAG_WORDS = re.compile(r"\b(?:task_id|dag_id|default_args)\W{0,2}:|\btasks\W{0,2}:|\b(?:operator|decorator): *\w+\.\w")
_SCHEMA_KEY = re.compile(r"""^[^#\n]*\$schema["']? *:\s*["']?(https?://airflow\.apache\.org/)?""", re.MULTILINE)
_USES_KEY = re.compile(r"""(?:^|[{,]) *(?:- +)?["']?uses["']? *:""", re.MULTILINE)


def is_airflows_format(text: str) -> bool:
    """Airflow 3.4 has a YAML format of its own. Like Airflow, this reads the text, so it also knows a broken file."""
    if "$schema" not in text or not (found := _SCHEMA_KEY.search(text)):
        return False
    return bool(found[1] or (found[0].startswith("$schema") and _USES_KEY.search(text)))


def may_hold_dags(text: str, is_named: bool) -> bool:
    """For a file that cannot be read or parsed. `is_named` says that the user called it a DAG file."""
    return (is_named or not text or _DAG_WORDS.search(text) is not None) and not is_airflows_format(text)


def holds_dags(root: Node) -> bool:
    if type(root.value) is not dict:
        return _hides_tasks(root.children())
    entries = {key: entry for key, entry in root.value.items() if not is_anchor_key(key)}
    # Compose's services may have any name, also "tasks".
    if is_one_dag(root) or any(
        _has_tasks(each) if key == "services" else _is_dag(each) for key, each in entries.items()
    ):
        return True
    return _hides_tasks(list(entries.values()))


def is_component(root: Node) -> bool:
    """Tasks with `inputs` beside them, or with no key that only a DAG has. Misspelt keys do not change that."""
    if type(root.value) is not dict or "dag_id" in root.value or root.value.keys().isdisjoint(("inputs", "tasks")):
        return False
    if not holds_dags(root):
        return False
    if "inputs" in root.value:
        return any(closest(key, ("tasks", "task_groups"), 0.75) for key in root.value) or "inputs." in root.file.text
    keys = (key for key in root.value if not is_anchor_key(key))
    return is_one_dag(root) and all(closest(key, _COMPONENT_KEYS, 0.75) for key in keys)


def could_be_dags(root: Node) -> bool:
    """For a folder whose defaults hold tasks: there a DAG needs none of its own."""
    return any(type(each.value) is dict and not _PLAIN_DAG_KEYS.isdisjoint(each.value) for each in root.children())


def _hides_tasks(nodes: list[Node]) -> bool:
    """Tasks at the wrong depth are an error to report, not another tool's file."""
    if not nodes or not _NAMES_AN_OPERATOR.search(nodes[0].file.text):
        return False
    return any(_is_task(each) for node in nodes for each in node.walk())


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
    return any(closest(key, ("task_id", *TASK_KINDS), cutoff=0.85) for key in keys)


def _is_task(node: Node) -> bool:
    # Kubernetes has `operator: Exists`; ours is an import path.
    factory = node.get("operator") or node.get("decorator")
    if factory is not None:
        return "." in (factory.text or "")
    return node.get("task_id") is not None and any(node.get(key) for key in TASK_KINDS)
