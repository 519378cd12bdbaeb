"""Tries what Airflow will do with a finished DAG, so that a refusal costs only this DAG."""

from __future__ import annotations

from dagwright.build.secrets import refuse_stored, secrets_of
from dagwright.build.site import Purpose, Site
from dagwright.engine import rehearsal
from dagwright.engine.sdk import DAG, TaskGroup
from dagwright.engine.stored_secrets import conceal_when_stored
from dagwright.source.definitions import Definition
from dagwright.spec.blame import blame
from dagwright.spec.imports import USER_ERRORS, describe

_classes_serialized: set[type] = set()


def rehearse(dags: list[DAG], site: Site, definition: Definition) -> None:
    dag = site.dag
    classes = {type(task) for task in dag.task_dict.values()}
    secrets = secrets_of(site.report)
    try:
        for each in dags:
            each.validate()
            if secrets:
                conceal_when_stored(each, secrets)
        if any(isinstance(built.node, TaskGroup) for built in site.built.values()):
            rehearsal.check_cycle(dag)
        if site.purpose is Purpose.PUBLISH:
            rehearsal.check_executors(dag)
        # Serializing costs more than building, and plain data under a class that has passed once cannot fail.
        if site.purpose is Purpose.CHECK or site.scope.has_objects or secrets or not classes <= _classes_serialized:
            refuse_stored(rehearsal.serialize(dag), secrets, definition, site.report)
            _classes_serialized.update(classes)
    except USER_ERRORS as error:
        at = blame(error, "", site.outline.settings.value, definition.at).at
        site.report.error(at, f"Airflow refuses the DAG {dag.dag_id!r}: {describe(error)}")
