"""Tries what Airflow will do with a finished DAG, so that a refusal costs only this DAG."""

from __future__ import annotations

import json
from typing import Any

from dagwright.build.secrets import refuse_stored, secret_variables, stand_ins
from dagwright.build.site import Purpose, Site
from dagwright.engine import rehearsal
from dagwright.engine.sdk import DAG, TaskGroup
from dagwright.secrets.stored_dags import conceal_when_stored
from dagwright.source.definitions import Definition
from dagwright.spec.blame import blame
from dagwright.spec.imports import USER_ERRORS, describe

_classes_serialized: set[type] = set()


def rehearse(dags: list[DAG], site: Site, definition: Definition) -> None:
    dag = site.dag
    untried = {each for each in set(map(type, dag.task_dict.values())) - _classes_serialized if not _is_standard(each)}
    secrets, concealed = secret_variables(site.report), stand_ins(definition, site.report)
    try:
        for each in dags:
            each.validate()
            if concealed:
                conceal_when_stored(each, concealed)
        if any(isinstance(built.node, TaskGroup) for built in site.built.values()):
            rehearsal.check_cycle(dag)
        if site.purpose is Purpose.PUBLISH:
            rehearsal.check_executors(dag)
        # Serializing costs more than building, and plain data under a class that is known to pass cannot fail.
        if site.purpose is Purpose.CHECK or site.scope.has_objects or site.scope.unstorable or secrets or untried:
            stored = rehearsal.serialize(dag)
            refuse_stored(stored, site.outline, definition, site.report)
            _refuse_unstorable(stored, site)
            _classes_serialized.update(untried)
    except USER_ERRORS as error:
        at = blame(error, "", site.outline.settings.value, definition.at).at
        site.report.error(at, f"Airflow refuses the DAG {dag.dag_id!r}: {describe(error)}")


def _is_standard(operator_class: type) -> bool:
    return operator_class.__module__.startswith("airflow.providers.standard.")


def _refuse_unstorable(stored: Any, site: Site) -> None:
    """PostgreSQL's refusal would undo the storing of every DAG that was loaded with this one."""
    if not site.scope.unstorable:
        return
    numbers: list[str] = []
    json.loads(text := json.dumps(stored), parse_constant=numbers.append)
    has_nul = "\\u0000" in text.replace("\\\\", "")
    for node in site.scope.unstorable:
        if isinstance(node.value, str) and has_nul:
            advice = "Inside double quotes, YAML reads \\0 as that; use single quotes."
            site.report.error(node.at, f"Airflow cannot store the character NUL. {advice}")
        elif isinstance(node.value, float) and numbers:
            site.report.error(node.at, f"Airflow cannot store {node.text} as a number here. Write it as text.")
