"""What Airflow's annotations leave unsaid, as shapes for the arguments concerned."""

from functools import cache
from typing import Any

from dagwright.compat.sdk import TriggerRule
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import SourceError
from dagwright.language.values import values
from dagwright.language.values.compound_shapes import Table
from dagwright.language.values.imports import CALLABLES, import_object, import_own, is_import_path
from dagwright.language.values.reading import Slot
from dagwright.language.values.scalar_shapes import Choice, Location, Text
from dagwright.language.values.signatures import Signature, operator_signature
from dagwright.loader.assets import Lineage

JSON_DATA = values.Anything(dates_as_text=True)
PARAMS = Table(JSON_DATA, has_text_keys=True)


class Documentation(Text):
    """Airflow reads a `doc_md` that ends in `.md` from a file, but from the working directory."""

    def read(self, node: Node, slot: Slot) -> Any:
        text = super().read(node, slot)
        is_file = text.endswith(".md") and "\n" not in text and len(text) < 250 and (node.folder / text).is_file()
        return read_text(node) if is_file else _kept_as_text(text, node)


def read_text(path: Node) -> str:
    file = path.folder / path.name("A path")
    if path.file.guard:
        path.file.guard.allow_path(path.at, file, (".md",))
    try:
        return _kept_as_text(file.read_text(encoding="utf-8-sig"), path)
    except (OSError, ValueError) as error:
        raise SourceError(path.at, f"{path.shown()} cannot be read: {getattr(error, 'strerror', error)}.") from None


def _kept_as_text(text: str, node: Node) -> str:
    return f"{text}\n" if node.file.guard and text.endswith(".md") else text


class Folder(Location):
    def read(self, node: Node, slot: Slot) -> Any:
        path = super().read(node, slot)
        if not path.is_dir():
            raise SourceError(node.at, f"There is no folder {str(path)!r}.")
        return str(path)


class Macros(values.Anything):
    """Import paths, at any depth, stand for what they name."""

    def read(self, node: Node, slot: Slot) -> Any:
        if type(node.value) is list:
            return values.read(node, values.ANYTHING, slot)
        return import_object(node) if is_import_path(node.value) else super().read(node, slot)


class _WeightRule(Choice):
    def read(self, node: Node, slot: Slot) -> Any:
        if is_import_path(node.value) and node.file.guard:
            node.file.guard.allow_import(node, CALLABLES)
        return node.value if is_import_path(node.value) else super().read(node, slot)

    def schema(self) -> dict[str, Any]:
        return {"type": "string", "examples": list(self.choices)}


class _ExecutorConfig(Table):
    def read(self, node: Node, slot: Slot) -> Any:
        pod = node.get("pod_override")
        if pod is not None and type(pod.value) is dict and not values.is_object(pod):
            model = import_own("kubernetes.client.models.V1Pod", pod)
            node = node.holding(node.value | {"pod_override": pod.holding(values.construct(model, pod, slot))})
        return super().read(node, slot)


_EVERY_OPERATOR = {
    "doc_md": Documentation(),
    "executor_config": _ExecutorConfig(values.ANYTHING),
    "inlets": Lineage(),
    "outlets": Lineage(),
    "params": PARAMS,
    "trigger_rule": TriggerRule,
    "weight_rule": _WeightRule({rule: rule for rule in ("absolute", "downstream", "upstream")}),
}


@cache
def signature_for(operator_class: type) -> Signature:
    return operator_signature(operator_class).retyped(_EVERY_OPERATOR)
