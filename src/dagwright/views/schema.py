"""The JSON Schema of DAG files, defaults, components and policies, from the signatures and shapes that read them."""

import contextlib
import warnings
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dagwright.compat.sdk import BaseOperator, TaskGroup
from dagwright.language.components import INPUT_TYPES, Input, names_a_file, read_inputs
from dagwright.language.outline import first_kind, read_outline
from dagwright.language.parse.definitions import Definition
from dagwright.language.parse.environments import Choice
from dagwright.language.parse.nodes import Node
from dagwright.language.parse.policies import PolicyKeys
from dagwright.language.problems import ProblemReport, SourceError, SourceFile, closest, misspelling_of
from dagwright.language.values import legacy
from dagwright.language.values.imports import COMPONENTS, OPERATORS, import_object, import_own
from dagwright.language.values.keys import MAPPING_KEYS, ComponentKeys, GroupKeys, InputKeys, MemberKeys, TaskKeys
from dagwright.language.values.reading import Shape
from dagwright.language.values.shapes import shape_of
from dagwright.language.values.signatures import Signature, signature_of
from dagwright.loader.check import read_paths
from dagwright.loader.collection import DagCollection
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
_DEFAULT_ARGS = {
    "description": "Arguments for every task that takes them.",
    "anyOf": [{"$ref": "#/definitions/defaults"}, {"type": "null"}, {"type": "string", "pattern": r"^\$\{\{"}],
}
# Besides the named keys: a merge, a function in a file, a key with a variable in it, and keys that only earn a warning.
_OTHER_KEYS = rf"^<<$|_(name|file|lambda)$|\$|^({'|'.join(sorted(legacy.RETIRED_ON_DAGS | legacy.RETIRED_ON_TASKS))})$"


_ALWAYS_KNOWN = ("bash.BashOperator", "python.PythonOperator")
_NOWHERE = Node(None, SourceFile(Path()))


@dataclass
class _Project:
    """What the files use, in any environment."""

    signatures: dict[tuple[str, str], Signature] = field(default_factory=dict)
    components: dict[str, dict[Path, dict[str, Input]]] = field(default_factory=dict)
    """By the path as it is written, which may mean several files."""
    default_args: set[str] = field(default_factory=set)
    supplied: set[str] = field(default_factory=set)
    """The arguments that an overlay gives some task."""

    def read(self, paths: list[Path]) -> None:
        for name in _ALWAYS_KNOWN:
            self._add_task(Node.of({"operator": f"airflow.providers.standard.operators.{name}"}, _NOWHERE), None)
        wanted: dict[str, None] = {}
        tried: list[str | None] = []
        while untried := [name for name in (None, *wanted) if name not in tried]:
            tried.append(untried[0])
            choice = Choice(untried[0], is_trial=True, wanted=wanted)
            for _, definitions in read_paths(paths, DagCollection(Purpose.CHECK), choice):
                for definition in definitions:
                    self._add_dag(definition)

    def _add_dag(self, definition: Definition) -> None:
        with contextlib.suppress(SourceError):  # `check` reports it.
            read_outline(definition, ProblemReport())
        for part in (definition.template, *definition.parts):
            for node in part.walk():
                if (defaults := node.get("default_args")) and type(defaults.value) is dict:
                    self.default_args.update(key for key in defaults.value if isinstance(key, str))
            for task in _tasks_of(part):
                self._add_task(task, definition)
        for overlay in definition.environment.overlays.values():
            self.supplied.update(key for task in _tasks_of(overlay) if not first_kind(task) for key in task.value)

    def _add_task(self, task: Node, definition: Definition | None) -> None:
        with contextlib.suppress(SourceError):
            if definition and names_a_file(task):
                named = task.value["component"]
                file = (named.folder / named.value).resolve()
                for path, root in definition.folder.components.items():
                    if root is not None and path.resolve() == file:
                        self.components.setdefault(named.value, {})[file] = read_inputs(root)
            elif (kind := first_kind(task)) in ("operator", "component"):
                found = undecorated(import_object(task.value[kind], OPERATORS if kind == "operator" else COMPONENTS))
                if callable(found):
                    signature = signature_for(found) if isinstance(found, type) else signature_of(found)
                    self.signatures[kind, task.value[kind].value] = signature


def _tasks_of(holder: Node) -> list[Node]:
    return [each for each in tasks.children() if type(each.value) is dict] if (tasks := holder.get("tasks")) else []


def project_schema(paths: Iterable[Path]) -> Schema:
    """With the arguments of each operator and component that the files under `paths` use."""
    project = _Project()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        project.read(list(paths))
    shared = _properties(signature_of(MemberKeys))
    common = _properties(signature_for(BaseOperator))
    dag = _properties(dag_signature())
    dag["dag_id"] = {"description": "The DAG's id, in a file that holds one DAG.", "type": ["string", "number"]}
    dag["schedule"] |= {"allOf": list(_schedule_types()) or [{}]}
    dag["environments"] |= {"type": ["object", "array"], "additionalProperties": _ref("overlay", True)}
    group = _properties(group_signature(TaskGroup)) | _properties(signature_of(GroupKeys)) | shared
    component = _properties(signature_of(ComponentKeys))
    component["inputs"] |= {"type": ["object", "null"], "additionalProperties": _input()}
    for holder in (dag, group, component):
        holder["default_args"] = _DEFAULT_ARGS
    # An overlay holds parts of tasks, and of a schedule.
    overlay = {name: {"$ref": f"#/definitions/dag/properties/{name}"} for name in dag} | {"tasks": {}, "schedule": {}}
    for holder in (dag, component):
        holder["tasks"] |= _collection("task", "task_id")
        holder["task_groups"] |= _collection("group", "group_name")
    policy = _properties(signature_of(PolicyKeys))
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Dagwright file",
        "type": "object",
        **_by_kind_of_file(dag, policy),
        "definitions": {
            "computed": _COMPUTED,
            "arguments": {"type": "object", "properties": common},
            "defaults": _default_args(project, common),
            "dag": _closed(dag, "|^x-|^default$"),
            "overlay": _closed(overlay, "|^x-"),
            "group": {**_closed(group), "type": ["object", "null"]},
            "task": _task(project, shared, common),
            "component": {**_closed(component, "|^x-"), "required": ["tasks"]},
            "policy": {**_closed(policy), "patternProperties": {"^x-": {}}},
        },
    }


def _by_kind_of_file(dag: Schema, policy: Schema) -> Schema:
    """A schema cannot see a file's name, so its keys say what it is. A DAG may be called like any of them."""
    holds_no_dag = {"additionalProperties": {"not": {"type": "object", "required": ["tasks"]}}}
    holds_no_dag |= {"patternProperties": {"^x-": {}}}
    is_policy = {"anyOf": [{"required": [key], "properties": {key: {"not": {"type": "object"}}}} for key in policy]}
    kinds: list[tuple[Schema, str]] = [
        ({"required": ["dag_id"]}, "dag"),
        ({"required": ["inputs"], **holds_no_dag}, "component"),
        ({**is_policy, **holds_no_dag}, "policy"),
        ({"anyOf": [{"required": [key]} for key in dag], "not": {"required": ["default"]}, **holds_no_dag}, "dag"),
    ]
    schema = {"properties": {"default": _ref("dag", True)}, "patternProperties": {"^x-": {}}}
    schema["additionalProperties"] = _ref("dag")
    for test, name in reversed(kinds):
        schema = {"if": test, "then": _ref(name), "else": schema}
    return schema


def _default_args(project: _Project, common: Schema) -> Schema:
    """As in `check`, a key that no known operator takes is wrong if it looks like a typo."""
    signatures = (*project.signatures.values(), *(signature for _, signature in _task_kinds()))
    known = {"timezone", *common, *(name for each in signatures for name in each.parameters)}
    known |= {key for key in project.default_args if not (misspelling_of(key, known) or closest(key, common, 0.77))}
    return {**_closed({name: {} for name in sorted(known)}, "|conn_id$"), "allOf": [_ref("arguments")]}


def _task(project: _Project, shared: Schema, common: Schema) -> Schema:
    own = shared | _properties(signature_of(TaskKeys)) | {"default_args": _DEFAULT_ARGS}
    own |= {key: {"description": kind.description, "type": ["string", "null"]} for key, kind in TASK_KINDS.items()}
    signatures = [*_task_kinds(), *((_is(*key), each) for key, each in sorted(project.signatures.items()))]
    given = project.default_args | project.supplied
    variants = [
        (
            test,
            _variant(signature, own, common) | _requiring([name for name in signature.required if name not in given]),
        )
        for test, signature in signatures
    ]
    variants.append(({"required": ["decorator"]}, _requiring({"python_callable"} - given)))
    for path, files in sorted(project.components.items()):
        for inputs in files.values() if len(files) == 1 else ():
            keys: Schema = {name: {} for name in own} | {name: _value_of(each) for name, each in inputs.items()}
            required = [name for name, each in inputs.items() if each.default is None and name not in project.supplied]
            variants.append((_is("component", path), _closed(keys) | _requiring(required)))
    variants.append(({"anyOf": [{"required": ["operator"]}, {"required": ["offload"]}]}, _ref("arguments")))
    return {"type": "object", "properties": own, "allOf": [{"if": test, "then": then} for test, then in variants]}


def _requiring(names: Collection[str]) -> Schema:
    """Unless the task has a key that may give them in another way."""
    others = [*sorted(MAPPING_KEYS), "variables_as_arguments", "<<"]
    rules = [
        {
            "if": {"anyOf": [{"required": [key]} for key in (*others, f"{name}_file", f"{name}_lambda")]},
            "else": {"required": [name]},
        }
        for name in names
    ]
    return {"allOf": rules} if rules else {}


def _input() -> Schema:
    keys = _properties(signature_of(InputKeys))
    keys["type"] = {"description": keys["type"]["description"], "enum": list(INPUT_TYPES)}
    spec = {"type": ["object", "string", "null"], "properties": keys, "additionalProperties": False}
    return {**spec, "if": {"type": "string"}, "then": {"enum": list(INPUT_TYPES)}}


def _value_of(declared: Input) -> Schema:
    wanted = INPUT_TYPES[declared.type]
    schema = wanted.schema() if isinstance(wanted, Shape) else {"type": "object"} if wanted is dict else {}
    if declared.choices and all(isinstance(each.value, str | int | float) for each in declared.choices):
        schema = {"enum": [each.value for each in declared.choices]}
    described = declared.node.get("description")
    return _loosened(schema) | ({"description": described.text} if described and described.text else {})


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
        return None if feature.is_built_in else import_own(feature.path, _NOWHERE)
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
