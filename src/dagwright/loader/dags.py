"""One definition becomes one DAG, or problems."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

from dagwright.compat import serialization
from dagwright.compat.sdk import DAG, TaskGroup
from dagwright.language.extension import locate_error
from dagwright.language.outline import Edge, Member, first_kind, in_order, read_outline
from dagwright.language.parse.definitions import Definition
from dagwright.language.parse.for_each import Budget, Substitution, refuse_leftovers
from dagwright.language.problems import ProblemReport, SourceError, closest
from dagwright.language.values.imports import USER_ERRORS
from dagwright.loader.context import DagContext, GroupContext, Purpose, Task, Unbuilt
from dagwright.loader.dag_arguments import Shell, build_shell, dag_signature, without_anchor_holders
from dagwright.loader.dependencies import find_dependencies, find_outputs, wire, with_outputs
from dagwright.loader.groups import build_group
from dagwright.loader.kinds import Template, build_task
from dagwright.loader.operators import check_dates_wanted
from dagwright.loader.secrets import mask_secrets_of
from dagwright.loader.templates import Templates
from dagwright.loader.validation import refuse_unset, rehearse, warn_of_old_paths
from dagwright.registry import TASK_KINDS


def build_dags(definition: Definition, root: Path, purpose: Purpose, report: ProblemReport) -> list[DAG]:
    """The DAG and any companions of its schedule; or nothing, if the definition has an error."""
    errors = report.error_count
    with report:
        mask_secrets_of(definition, report)
        try:
            dags = _build(definition, root, purpose, report)
            if dags and purpose is Purpose.PUBLISH and serialization.has_policies():
                for spare in _build(definition, root, purpose, report):
                    serialization.apply_policies(spare)
        except USER_ERRORS as error:
            raise locate_error(error, f"The DAG {definition.dag_id!r}", {}, definition.at) from error
        if report.error_count == errors and not definition.is_flawed:
            return dags
    return []


def _build(definition: Definition, root: Path, purpose: Purpose, report: ProblemReport) -> list[DAG]:
    errors = report.error_count
    outline = read_outline(definition, report)
    outline.settings = without_anchor_holders(outline.settings)
    perhaps_unset = refuse_unset(definition, outline, report)
    if purpose is Purpose.CHECK:
        for node in (outline.settings, *(member.node for member in outline.members)):
            warn_of_old_paths(node, report)
    is_empty = not outline.tasks and report.error_count == errors
    if is_empty and definition.dag_id.lower().startswith("default") and len(definition.dag_id) <= len("default_args"):
        raise SourceError(
            definition.at, f"{definition.dag_id!r} is read as a DAG's id. Did you mean the block 'default'?"
        )
    if definition.names:
        with report:
            refuse_leftovers(outline.settings, definition.names)
    shell = build_shell(definition.dag_id, definition.at, outline.settings, report)
    site = DagContext(
        shell.dag, root, purpose, outline, shell.scope, report, Templates(shell.dag, root, purpose, report)
    )
    most_runs = shell.dag.max_active_runs
    _build_members(site, GroupContext(None, shell.default_args))
    if outline.settings.get("max_active_runs"):  # A task that lowers Airflow's default cannot tell it from this.
        shell.dag.max_active_runs = most_runs
    site.scope.make_template = None  # Its cycle would keep the file's nodes in memory until a collection.
    shell.default_args.report_strays(dag_signature().parameters, report)
    if is_empty and not any(closest(key, ["tasks"]) for key in definition.template.value):
        hint = "A top-level key that only holds anchors starts with 'x-'."
        report.warn(definition.at, f"The DAG {definition.dag_id!r} has no tasks. {hint}")
    if report.error_count == errors:
        site.templates.check_pulls()
        site.templates.check_params()
        if purpose is Purpose.CHECK:
            check_dates_wanted(site)
        for doubt in perhaps_unset:
            report.warn(doubt.at, doubt.message)
    if report.error_count > errors:
        return []
    dags = [shell.dag, *_companions(shell, definition)]
    if purpose is not Purpose.START:
        rehearse(dags, site, definition)
    return dags


def _build_members(site: DagContext, top: GroupContext) -> None:
    members = site.outline.members
    dependencies: list[Edge] = []
    outputs: list[Edge] = []
    for member in members:
        dependencies += find_dependencies(member, site)
        converters = member.node.get("node_converters")
        for definition in (member.node, *(converters.children() if converters else ())):
            if type(definition.value) is dict:
                kind = TASK_KINDS.get(first_kind(definition) or "")
                outputs += find_outputs(member, definition, kind is not None and kind.takes_outputs, site)
    is_ordered = False
    with site.report:
        members, is_ordered = in_order(site.outline, dependencies + outputs), True
    places: dict[Member | None, GroupContext] = {None: top}
    for member in members:
        place = places[member.parent]
        with site.report, contextlib.suppress(Unbuilt):
            task = _task(member, place, site)
            if member.is_group:
                site.built[member], places[member] = build_group(task)
            else:
                site.built[member] = build_task(task)
        if member.is_group and member not in site.built:
            places[member] = _stand_in(member, place, site)
    if is_ordered:
        # An operator takes the edge from its input by itself; a mapped group does not.
        wire(dependencies + [edge for edge in outputs if edge.downstream.is_group], site)


def _stand_in(group: Member, outer: GroupContext, site: DagContext) -> GroupContext:
    """A place in which to check the tasks of a group that has a problem."""
    defaults = outer.default_args.nested(group.node.get("default_args"), site.scope, site.report)
    arguments: dict[str, Any] = {"dag": site.dag, "parent_group": outer.group, "default_args": defaults.values}
    return GroupContext(TaskGroup(f"stand_in_{id(group)}", **arguments), defaults)


def _task(member: Member, place: GroupContext, site: DagContext) -> Task:
    node = with_outputs(member, site)
    if place.items:
        node = Substitution(place.items.fixed, Budget()).apply(node)
    elif member.names and not member.is_in_mapped_group:
        refuse_leftovers(node, member.names)
    site.scope.make_template = lambda template: Template(template, place, site)
    return Task(member.name, member, node, place, site)


def _companions(shell: Shell, definition: Definition) -> list[DAG]:
    if shell.schedule_type is None:
        return []
    try:
        return list(shell.schedule_type.companions(shell.dag))
    except USER_ERRORS as error:
        value = definition.template.value["schedule"].value["value"]
        raise locate_error(error, "The schedule", value.mapping("The schedule's value"), value.key_at) from error
