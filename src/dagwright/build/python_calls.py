"""A task's function against what it gets. Airflow drops a key that the function lacks, without a word."""

from __future__ import annotations

import inspect

from dagwright.build.calls import Call
from dagwright.build.site import Site, Task
from dagwright.build.templates import NO_DATES
from dagwright.engine.run_kinds import DATE_NAMES, some_runs_lack_dates
from dagwright.engine.sdk import CONTEXT_KEYS
from dagwright.source.spelling import misspelling_of, suggest
from dagwright.spec.objects import is_object
from dagwright.spec.signatures import signature_of


def check_op_kwargs(task: Task, operator_class: type, call: Call) -> None:
    """Only a slip is an error: an anchor may well hold more keys than one function takes."""
    function = call.fixed.get("python_callable")
    written = call.entries.get("op_kwargs")
    if not operator_class.__module__.startswith("airflow.") or not inspect.isfunction(function):
        return
    if written is None or type(written.value) is not dict or is_object(written):
        return
    signature, report = signature_of(function), task.site.report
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


def check_dates_wanted(site: Site) -> None:
    for member, built in site.built.items() if some_runs_lack_dates(site.dag) else ():
        arguments = getattr(built.node, "partial_kwargs", None) or vars(built.node)
        function = getattr(built.node, "python_callable", None) or arguments.get("python_callable")
        if inspect.isfunction(function) and not arguments.get("op_args"):
            signature = signature_of(function)
            given = {key for node in member.node.walk() if type(node.value) is dict for key in node.value}
            for name in sorted(DATE_NAMES.intersection(signature.required) - given):
                site.report.warn(member.at, f"{signature.title} takes {name!r}, but {NO_DATES}")
