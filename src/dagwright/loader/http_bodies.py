"""HttpOperator would send a mapping as a form, whatever the content type says. We send it as JSON."""

import json
from typing import Any

from dagwright.compat.version import AIRFLOW
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import SourceError
from dagwright.language.values import values
from dagwright.language.values.reading import Shape, Slot
from dagwright.loader.context import Task
from dagwright.loader.overrides import JSON_DATA


class JsonBody(Shape):
    """JSON as a template. What Jinja renders inside a string is escaped, so it cannot end that string."""

    native = (str,)

    def read(self, node: Node, slot: Slot) -> Any:
        data = values.read(node, JSON_DATA, slot)
        try:
            return data if isinstance(data, str) else self._dump(data)
        except TypeError as error:
            raise SourceError(node.at, f"{slot.name!r} cannot be sent as JSON: {error}.") from None

    def _dump(self, data: Any) -> str:
        if isinstance(data, dict):
            return "{" + ", ".join(f"{json.dumps(str(key))}: {self._dump(each)}" for key, each in data.items()) + "}"
        if isinstance(data, list):
            return "[" + ", ".join(map(self._dump, data)) + "]"
        if isinstance(data, str) and any(opening in data for opening in ("{{", "{%", "{#")):
            return "{% filter tojson %}" + data + "{% endfilter %}"
        return json.dumps(data)


def sends_json(task: Task, operator_class: type) -> bool:
    if not any(base.__name__ in ("HttpOperator", "SimpleHttpOperator") for base in operator_class.__mro__):
        return False
    inherited, _ = task.parent.default_args.operator_specific.get("headers", (None, None))
    headers = task.node.get("headers") or (task.node.get("partial") or task.node).get("headers") or inherited
    if headers is None or type(headers.value) is not dict:
        return False
    return any(
        str(name).lower() == "content-type" and "json" in (value.text or "").lower()
        for name, value in headers.value.items()
    )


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
