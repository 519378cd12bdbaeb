"""HttpOperator would send a mapping as a form, whatever the content type says. We send it as JSON."""

from __future__ import annotations

import json
from typing import Any

from dagwright.build.overrides import JSON_DATA
from dagwright.build.site import Task
from dagwright.source.nodes import Node
from dagwright.source.problems import Mistake
from dagwright.spec import values
from dagwright.spec.reading import Shape, Slot


class JsonBody(Shape):
    """JSON as a template. What Jinja renders inside a string is escaped, so it cannot end that string."""

    native = (str,)

    def read(self, node: Node, slot: Slot) -> Any:
        data = values.read(node, JSON_DATA, slot)
        try:
            return data if isinstance(data, str) else self._dump(data)
        except TypeError as error:
            raise Mistake(node.at, f"{slot.name!r} cannot be sent as JSON: {error}.") from None

    def _dump(self, data: Any) -> str:
        if isinstance(data, dict):
            return "{" + ", ".join(f"{json.dumps(str(key))}: {self._dump(each)}" for key, each in data.items()) + "}"
        if isinstance(data, list):
            return "[" + ", ".join(map(self._dump, data)) + "]"
        if isinstance(data, str) and any(opening in data for opening in ("{{", "{%", "{#")):
            return "{% filter tojson %}" + data + "{% endfilter %}"
        return json.dumps(data)

    def schema(self) -> dict[str, Any]:
        return {}


def sends_json(task: Task, operator_class: type) -> bool:
    if not any(base.__name__ in ("HttpOperator", "SimpleHttpOperator") for base in operator_class.__mro__):
        return False
    inherited, _ = task.place.default_args.particular.get("headers", (None, None))
    headers = task.node.get("headers") or (task.node.get("partial") or task.node).get("headers") or inherited
    if headers is None or type(headers.value) is not dict:
        return False
    return any(
        str(name).lower() == "content-type" and "json" in (value.text or "").lower()
        for name, value in headers.value.items()
    )
