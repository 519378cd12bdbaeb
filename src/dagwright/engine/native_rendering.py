"""Keeps JSON as text in a DAG that renders its templates as Python objects."""

from __future__ import annotations

from typing import Any

from dagwright.engine.version import AIRFLOW


def keep_json_as_text(name: str, fixed: dict[str, Any], expanded: dict[str, Any]) -> None:
    """Change a task's arguments so that a DAG with native rendering leaves one of them text."""
    if AIRFLOW >= (3, 2):
        fixed["render_template_as_native_obj"] = False
    elif isinstance(fixed.get(name), str):
        fixed[name] = _not_python(fixed[name])
    elif isinstance(expanded.get(name), list):
        expanded[name] = [_not_python(each) if isinstance(each, str) else each for each in expanded[name]]


def _not_python(template: str) -> str:
    """Jinja keeps as text what Python cannot parse, such as anything after a space. JSON ignores that space."""
    return " " + template.replace("{% filter tojson %}", "{% filter replace(' ', '', 1) | tojson %} ")
