"""`operator:` tasks, and the kinds that are an operator class of ours."""

import inspect
import json
from dataclasses import replace
from functools import cache
from typing import Any

from dagwright.compat.run_kinds import DATE_NAMES, some_runs_lack_dates
from dagwright.compat.sdk import CONTEXT_KEYS, BaseOperator
from dagwright.compat.version import AIRFLOW
from dagwright.language.extension import locate_error
from dagwright.language.parse.nodes import Node
from dagwright.language.parse.variables import wanted_by_shell
from dagwright.language.problems import SourceError, misspelling_of, suggest
from dagwright.language.values import values
from dagwright.language.values.arguments import UnknownKey
from dagwright.language.values.imports import OPERATORS, USER_ERRORS
from dagwright.language.values.keys import MAPPING_KEYS
from dagwright.language.values.reading import Shape, Slot, rendered_by
from dagwright.language.values.signatures import Signature, signature_of
from dagwright.language.values.values import callable_at, is_object
from dagwright.loader.calls import Call, CallReader
from dagwright.loader.context import Built, DagContext, Task
from dagwright.loader.overrides import JSON_DATA, signature_for
from dagwright.loader.templates import NO_DATES

_rendered_by = cache(rendered_by)


def build_operator(task: Task, path: Node) -> Built:
    key, known = (path.file, path.text), task.context.operators
    if key not in known or path.text is None:
        found = callable_at(path, OPERATORS)
        if not (isinstance(found, type) and issubclass(found, BaseOperator)):
            hint = "" if isinstance(found, type) else " For a function, use 'decorator' or 'component'."
            raise SourceError(path.at, f"{path.text!r} is not an Airflow operator.{hint}")
        known[key] = found
    return build_from_class(task, known[key])


def build_from_class(task: Task, operator_class: type[BaseOperator]) -> Built:
    signature = signature_for(operator_class)
    if has_json_body := "data" in signature.parameters and sends_json(task, operator_class):
        signature = signature.retyped({"data": JsonBody()})
    try:
        call = CallReader(task, signature, _rendered_by(operator_class)).read()
    except SourceError as error:
        if all(isinstance(each, UnknownKey) for each in error.all) and (built := _try_anyway(task, operator_class)):
            return built
        raise
    if "op_kwargs" in call.entries:
        check_op_kwargs(task, operator_class, call)
    if "append_env" in signature.parameters and _env_hides_variables(task):
        call.fixed["append_env"] = True
    if has_json_body and task.context.dag.render_template_as_native_obj:
        # Native rendering would turn the JSON text back into a mapping.
        keep_json_as_text("data", call.fixed, call.expand)
    return _construct(task, operator_class, signature, call)


def _env_hides_variables(task: Task) -> bool:
    """`bash_command` leaves its variables to the shell, where `env` alone would make them empty without a word."""
    defaults = task.parent.default_args.operator_specific
    if "env" not in defaults and {"env", "default_args", *MAPPING_KEYS}.isdisjoint(task.node.value):
        return False
    whole = Node([task.node, task.node.holding({key: each[0] for key, each in defaults.items()})], task.node.file)
    entries = [entry for node in whole.walk() if type(node.value) is dict for entry in node.value.items()]
    keys = {key for key, _ in entries}
    commands = (each.text or "" for key, entry in entries if key == "bash_command" for each in entry.walk())
    return "env" in keys and "append_env" not in keys and any(wanted_by_shell(each) - keys for each in commands)


def _try_anyway(task: Task, operator_class: type[BaseOperator]) -> Built | None:
    """A constructor may take a key out of `**kwargs` itself. If it does not, BaseOperator refuses the key."""
    signature = replace(signature_for(operator_class), is_open=True)
    try:
        return _construct(
            task, operator_class, signature, CallReader(task, signature, _rendered_by(operator_class)).read()
        )
    except SourceError:
        return None


def _construct(task: Task, operator_class: Any, signature: Signature, call: Call) -> Built:
    arguments = {"task_id": task.name, "dag": task.context.dag, **call.fixed}
    if task.parent.group is not None:
        arguments["task_group"] = task.parent.group
    try:
        return Built(call.map(operator_class.partial(**arguments)) if call.is_mapped else operator_class(**arguments))
    except USER_ERRORS as error:
        raise locate_error(error, signature.title, call.entries, task.at) from error


def check_op_kwargs(task: Task, operator_class: type, call: Call) -> None:
    """Only a typo is an error: an anchor may well hold more keys than one function takes."""
    function = call.fixed.get("python_callable")
    written = call.entries.get("op_kwargs")
    if not operator_class.__module__.startswith("airflow.") or not inspect.isfunction(function):
        return
    if written is None or type(written.value) is not dict or is_object(written):
        return
    signature, report = signature_of(function), task.context.report
    unset = signature.parameters.keys() - written.value.keys()
    errors = report.error_count
    for key, entry in written.value.items():
        if key not in signature.parameters and not signature.is_open:
            tell = report.error if misspelling_of(str(key), unset) else report.warn
            tell(entry.key_at, f"{signature.title} has no argument {key!r}.{suggest(key, unset)}")
    # A decorator on the function may supply an argument, so this is no error.
    missing = [name for name in signature.required if name in unset - CONTEXT_KEYS]
    if missing and report.error_count == errors and not (call.is_mapped or "op_args" in call.entries):
        report.warn(written.key_at, f"{signature.title} also needs {', '.join(map(repr, missing))}.")


def check_dates_wanted(context: DagContext) -> None:
    for member, built in context.built.items() if some_runs_lack_dates(context.dag) else ():
        arguments = getattr(built.node, "partial_kwargs", None) or vars(built.node)
        function = getattr(built.node, "python_callable", None) or arguments.get("python_callable")
        if inspect.isfunction(function) and not arguments.get("op_args"):
            signature = signature_of(function)
            given = {key for node in member.node.walk() if type(node.value) is dict for key in node.value}
            for name in sorted(DATE_NAMES.intersection(signature.required) - given):
                context.report.warn(member.at, f"{signature.title} takes {name!r}, but {NO_DATES}")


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
