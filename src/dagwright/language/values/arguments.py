"""A mapping becomes keyword arguments, checked against a signature."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dagwright.language.extension import ArgumentError
from dagwright.language.parse.nodes import Node
from dagwright.language.problems import SourceError, SourceFile, raise_all, suggest
from dagwright.language.values import installed, legacy, shapes, values
from dagwright.language.values.imports import function_in_file, lambda_function
from dagwright.language.values.reading import NOT_RENDERED, Mismatch, Rendered, Scope, Slot, rendered_by
from dagwright.language.values.signatures import Parameter, Signature, operator_signature

Entries = Mapping[Any, Node]

_OTHER_TOOLS_WORDS = {
    **dict.fromkeys(("after", "depends_on", "deps", "needs", "requires", "upstream"), "dependencies"),
    **dict.fromkeys(("jobs", "steps"), "tasks"),
    "cron": "schedule",
    "timeout": "execution_timeout",
}
_CALLABLE_FORM = re.compile(r"(.+?)_(name|file|lambda)")


class UnknownKey(SourceError):
    pass


class ArgumentReader(Scope):
    def read_keywords(
        self,
        signature: Signature,
        entries: Entries,
        rendered: Rendered = NOT_RENDERED,
        is_lenient: bool = False,
        other_keys: Iterable[str] = (),
    ) -> dict[str, Any]:
        keywords: dict[str, Any] = {}
        errors = []
        for key, node in entries.items():
            try:
                if parameter := signature.parameters.get(signature.aliases.get(key, key)):
                    slot = Slot(key, self, rendered.endings if key in rendered else None, parameter.is_providers)
                    _read_into(keywords, parameter, node, slot, is_lenient)
                elif target := callable_target(key, signature, entries):
                    keywords |= _read_callable(key, target, entries)
                elif signature.is_open:
                    keywords[node.key_text(key)] = values.read(node, values.ANYTHING, Slot(str(key), self))
                else:
                    raise unknown_key(signature, key, node, other_keys)
            except SourceError as error:
                errors.append(error)
        if errors:
            raise_all(errors)
        return keywords


def _read_into(keywords: dict[str, Any], parameter: Parameter, node: Node, slot: Slot, is_lenient: bool) -> None:
    if node.value is None and not is_lenient and not parameter.is_optional:
        if parameter.is_required:
            raise SourceError(node.key_at, f"{slot.name!r} needs a value.")
        return  # A key with nothing after it is as good as absent.
    shape = shapes.shape_of(parameter.annotation)
    try:
        keywords[parameter.name] = values.read(node, shape, slot)
    except Mismatch as mismatch:
        # Airflow's standard operators are annotated with care; the others' collections often have a second form.
        is_doubtful = slot.is_providers and ".standard." not in parameter.owner.__module__
        if is_doubtful and {dict, list} & set(shape.native) and isinstance(node.value, str | list):
            slot.scope.report.warn(mismatch.at, f"{mismatch.message} It is passed on as written.")
        elif not is_lenient:
            raise
        keywords[parameter.name] = values.read(node, values.ANYTHING, slot)


def known_elsewhere(signature: Signature, key: Any) -> str | None:
    """What to say of a key that an earlier dag-factory or another Airflow takes."""
    if legacy.is_renamed(key):
        return legacy.renamed(key)
    return installed.differences.later_argument(signature.owners, key)


def unknown_key(signature: Signature, key: Any, node: Node, other_keys: Iterable[str] = ()) -> SourceError:
    if message := known_elsewhere(signature, key):
        return SourceError(node.key_at, message)
    known = [*signature.parameters, *other_keys]
    hint = suggest(meant if (meant := _OTHER_TOOLS_WORDS.get(key)) in known else key, known)
    return UnknownKey(node.key_at, f"{signature.title} has no argument {key!r}.{hint}")


def callable_target(key: Any, signature: Signature, entries: Entries) -> str | None:
    """The parameter that a key such as `python_callable_file` or `success_check_lambda` gives a function for."""
    if not (form := isinstance(key, str) and _CALLABLE_FORM.fullmatch(key)):
        return None
    for name in (form[1], form[1].removesuffix("_check")):
        if parameter := signature.parameters.get(name):
            has_pair = f"{form[1]}_name" in entries and f"{form[1]}_file" in entries
            return name if has_pair or form[2] == "lambda" or "Callable" in str(parameter.annotation) else None
    return None


def _read_callable(key: str, target: str, entries: Entries) -> dict[str, Any]:
    stem, _, form = key.rpartition("_")
    name, file = entries.get(f"{stem}_name"), entries.get(f"{stem}_file")
    if form == "lambda":
        return {} if name and file else {target: lambda_function(entries[key])}
    if name is None or file is None:
        raise SourceError(
            entries[key].key_at, f"{key!r} needs '{stem}_{'name' if name is None else 'file'}' beside it."
        )
    # As in dag-factory, a path wins over the pair for a task's own function, and the pair wins elsewhere.
    if form == "file" or (target == "python_callable" and target in entries):
        return {}
    return {target: function_in_file(name, file)}


def read_arguments(operator_class: type, mapping: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Read an operator's arguments from plain data, as if a YAML file in `folder` held them."""
    try:
        entries = Node.of(dict(mapping), Node(None, SourceFile(Path(folder, "<arguments>")))).value
        return ArgumentReader().read_keywords(operator_signature(operator_class), entries, rendered_by(operator_class))
    except SourceError as error:
        raise ArgumentError(" ".join(each.message for each in error.all)) from None
