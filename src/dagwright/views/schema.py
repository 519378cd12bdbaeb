"""The JSON Schema of a DAG file, from the same signatures and shapes that read one."""

import contextlib
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from dagwright.compat.sdk import BaseOperator, TaskGroup
from dagwright.language.outline import first_kind
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import SourceError, SourceFile
from dagwright.language.values import legacy
from dagwright.language.values.imports import import_object
from dagwright.language.values.keys import GroupKeys, MemberKeys, TaskKeys
from dagwright.language.values.shapes import shape_of
from dagwright.language.values.signatures import Signature, signature_of
from dagwright.loader.check import read_paths
from dagwright.loader.collection import DagCollection, chosen
from dagwright.loader.context import Purpose
from dagwright.loader.dag_arguments import dag_signature
from dagwright.loader.functions import undecorated
from dagwright.loader.groups import group_signature
from dagwright.loader.overrides import signature_for
from dagwright.registry import SCHEDULE_TYPES, TASK_KINDS, Feature

Schema = dict[str, Any]

_COMPUTED = {
    "description": "Empty, a variable, a placeholder, Jinja, an output, or a Python object.",
    "anyOf": [
        {"type": "null"},
        {"type": "string", "pattern": r"\$|\{[{%]|^\+"},
        {"type": "object", "anyOf": [{"required": [key]} for key in ("__type__", "__join__", "__and__", "__or__")]},
    ],
}
# Besides the named keys: a merge, a function in a file, a key with a variable in it, and keys that only earn a warning.
_OTHER_KEYS = rf"^<<$|_(name|file|lambda)$|\$|^({'|'.join(sorted(legacy.RETIRED_ON_DAGS | legacy.RETIRED_ON_TASKS))})$"


def project_schema(paths: Iterable[Path]) -> Schema:
    """With the arguments of each operator and component that the files under `paths` use."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        used = dict(_used_signatures(paths))
    shared = _properties(signature_of(MemberKeys))
    own = shared | _properties(signature_of(TaskKeys))
    own |= {key: {"description": kind.description, "type": ["string", "null"]} for key, kind in TASK_KINDS.items()}
    common = _properties(signature_for(BaseOperator))
    variants = [*_task_kinds(), *((_is(*key), signature) for key, signature in sorted(used.items()))]
    dag = _properties(dag_signature())
    dag["dag_id"] = {"description": "The DAG's id, in a file that holds one DAG.", "type": ["string", "number"]}
    dag["tasks"] |= _collection("task", "task_id")
    dag["task_groups"] |= _collection("group", "group_name")
    dag["schedule"] |= {"allOf": list(_schedule_types())}
    group = _properties(group_signature(TaskGroup)) | _properties(signature_of(GroupKeys)) | shared
    for holder in (dag, group):
        holder["default_args"] = {"description": "Arguments for every task that takes them.", **_ref("arguments", True)}
    top = {"properties": {"default": _ref("dag", True)}, "patternProperties": {"^x-": {}}}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Dagwright DAG file",
        "type": "object",
        "if": {"required": ["dag_id"]},
        "then": _ref("dag"),
        "else": {**top, "additionalProperties": _ref("dag")},
        "definitions": {
            "computed": _COMPUTED,
            "arguments": {"type": "object", "properties": common},
            "dag": _closed(dag, "|^x-|^default$"),
            "group": {**_closed(group), "type": ["object", "null"]},
            "task": {
                "type": "object",
                "properties": own,
                "allOf": [
                    {
                        "if": {"anyOf": [{"required": ["operator"]}, {"required": ["offload"]}]},
                        "then": _ref("arguments"),
                    },
                    *({"if": test, "then": _variant(signature, own, common)} for test, signature in variants),
                ],
            },
        },
    }


def _used_signatures(paths: Iterable[Path]) -> Iterator[tuple[tuple[str, str], Signature]]:
    for _, definitions in read_paths(paths, DagCollection(Purpose.CHECK), chosen()):
        for definition in definitions:
            tasks = definition.template.get("tasks")
            for task in (each for each in tasks.children() if type(each.value) is dict) if tasks else ():
                if (kind := first_kind(task)) in ("operator", "component"):
                    with contextlib.suppress(SourceError):  # `check` reports it.
                        found = undecorated(import_object(task.value[kind]))
                        if callable(found):
                            signature = signature_for(found) if isinstance(found, type) else signature_of(found)
                            yield (kind, task.value[kind].value), signature


def _task_kinds() -> Iterator[tuple[Schema, Signature]]:
    for key, kind in TASK_KINDS.items():
        if found := _class_of(kind):
            signature = group_signature(found) if issubclass(found, TaskGroup) else signature_for(found)
            others = [{"required": [other]} for other in ("operator", "decorator")]
            yield {"required": [key], "not": {"anyOf": others}}, signature.without(kind.parameter)


def _schedule_types() -> Iterator[Schema]:
    for name, entry in SCHEDULE_TYPES.items():
        if found := _class_of(entry):
            value = _closed(_properties(signature_of(found)))
            yield {"if": {"type": "object", **_is("type", name)}, "then": {"properties": {"value": value}}}


def _class_of(feature: Feature) -> Any:
    """None if it is no class, or if this Airflow cannot run it."""
    with contextlib.suppress(SourceError):
        return None if feature.is_built_in else import_object(Node(feature.path, SourceFile(Path())))
    return None


def _variant(signature: Signature, own: Schema, common: Schema) -> Schema:
    if signature.is_open:
        return {"properties": _properties(signature)}
    is_operator = common.keys() <= signature.parameters.keys()
    properties = {
        name: {} if is_operator and common.get(name) == each else each for name, each in _properties(signature).items()
    }
    return _closed({name: {} for name in own} | properties)


def _properties(signature: Signature) -> dict[str, Schema]:
    return {
        name: {**_loosened(shape_of(each.annotation).schema()), **({"description": text} if text else {})}
        for name, each in signature.parameters.items()
        for text in [each.description]
    }


def _loosened(schema: Schema) -> Schema:
    """At every depth, a value may also be one that is worked out later."""
    inner = {key: _loosened(each) for key, each in schema.items() if key in ("items", "additionalProperties")}
    if "anyOf" in schema:
        return {"anyOf": [*(_loosened(each).get("anyOf", [{}])[0] for each in _flat(schema)), _ref("computed")]}
    return {"anyOf": [schema | inner, _ref("computed")]} if schema else {}


def _flat(schema: Schema) -> list[Schema]:
    return [each for member in schema["anyOf"] for each in (_flat(member) if "anyOf" in member else [member])]


def _closed(properties: Schema, more_keys: str = "") -> Schema:
    patterns: Schema = {_OTHER_KEYS + more_keys: {}}
    return {"type": "object", "properties": properties, "patternProperties": patterns, "additionalProperties": False}


def _collection(definition: str, name_key: str) -> Schema:
    listed = {"type": "array", "items": {"allOf": [_ref(definition), {"required": [name_key]}]}}
    return {"anyOf": [listed, {"type": "object", "additionalProperties": _ref(definition)}, _ref("computed")]}


def _is(key: str, value: str) -> Schema:
    return {"required": [key], "properties": {key: {"const": value}}}


def _ref(name: str, may_be_empty: bool = False) -> Schema:
    reference = {"$ref": f"#/definitions/{name}"}
    return {"anyOf": [reference, {"type": "null"}]} if may_be_empty else reference
