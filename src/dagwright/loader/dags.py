"""One definition becomes one DAG, or problems."""

from pathlib import Path
from typing import Any

from dagwright.compat import serialization
from dagwright.compat.sdk import DAG, TaskGroup
from dagwright.language.extension import locate_error
from dagwright.language.outline import Edge, Member, in_order, read_outline
from dagwright.language.parse.definitions import Definition
from dagwright.language.parse.for_each import Budget, Substitution, refuse_leftovers
from dagwright.language.problems import ProblemReport, SourceError, closest
from dagwright.language.values.imports import USER_ERRORS
from dagwright.loader.context import DagContext, GroupContext, Purpose, Task, UpstreamNotBuilt
from dagwright.loader.dag_arguments import EmptyDag, build_empty_dag, dag_signature, without_anchor_holders
from dagwright.loader.dependencies import (
    bridged,
    find_dependencies,
    find_outputs,
    refuse_pasted_outputs,
    wire,
    with_outputs,
)
from dagwright.loader.groups import build_group
from dagwright.loader.kinds import Template, build_task
from dagwright.loader.operators import check_dates_wanted
from dagwright.loader.policy import Judge, is_limited
from dagwright.loader.secrets import mask_secrets_of
from dagwright.loader.templates import Templates
from dagwright.loader.validation import refuse_unset, validate_dags, warn_of_old_paths


def build_dags(definition: Definition, root: Path, purpose: Purpose, report: ProblemReport) -> list[DAG]:
    """The DAG and any companions of its schedule; or nothing, if the definition has an error."""
    errors = report.error_count
    report.conceal(definition.files)
    with report:
        try:
            dags = _build(definition, root, purpose, report)
            if dags and purpose is Purpose.PUBLISH and serialization.has_policies():
                for spare in _build(definition, root, purpose, report):
                    serialization.apply_policies(spare)
        except USER_ERRORS as error:
            raise locate_error(error, f"The DAG {definition.dag_id!r}", {}, definition.at) from error
        if report.error_count == errors and not definition.has_errors:
            return dags
    return []


def _build(definition: Definition, root: Path, purpose: Purpose, report: ProblemReport) -> list[DAG]:
    errors = report.error_count
    outline = read_outline(definition, report)
    mask_secrets_of(definition, report)
    outline.settings = without_anchor_holders(outline.settings)
    judge = Judge(definition, outline, report) if is_limited(definition) else None
    if judge and not judge.allows():
        return []
    perhaps_unset = refuse_unset(definition, outline, report)
    for node in (outline.settings, *(each.node for each in outline.members)) if purpose is Purpose.CHECK else ():
        warn_of_old_paths(node, report)
    is_empty = not (outline.tasks or outline.left_out) and report.error_count == errors
    if is_empty and definition.dag_id.lower().startswith("default") and len(definition.dag_id) <= len("default_args"):
        raise SourceError(
            definition.at, f"{definition.dag_id!r} is read as a DAG's id. Did you mean the block 'default'?"
        )
    if names := definition.names_in_scope:
        with report:
            refuse_leftovers(outline.settings, names)
    empty = build_empty_dag(definition.dag_id, definition.at, outline.settings, report)
    context = DagContext(
        empty.dag, root, purpose, outline, empty.scope, report, Templates(empty.dag, root, purpose, report), judge
    )
    refuse_pasted_outputs(definition.pasted, context)
    most_runs = empty.dag.max_active_runs
    _build_members(context, GroupContext(None, empty.default_args))
    if outline.settings.get("max_active_runs"):  # A task that lowers Airflow's default cannot tell it from this.
        empty.dag.max_active_runs = most_runs
    context.scope.make_template = None  # Its cycle would keep the file's nodes in memory until a collection.
    empty.default_args.report_unused(dag_signature().parameters, report)
    if is_empty and not any(closest(key, ["tasks"]) for key in definition.template.value):
        hint = "A top-level key that only holds anchors starts with 'x-'."
        report.warn(definition.at, f"The DAG {definition.dag_id!r} has no tasks. {hint}")
    if report.error_count == errors:
        _check_finished(context)
        for suspect in perhaps_unset:
            report.warn(suspect.at, suspect.message)
    if report.error_count > errors:
        return []
    dags = [empty.dag, *_companions(empty, definition)]
    if purpose is not Purpose.START:
        validate_dags(dags, context, definition)
    return dags


def _check_finished(context: DagContext) -> None:
    if context.judge:
        context.judge.judge_templates(context.dag, context.templates)
    context.templates.check_pulls()
    context.templates.check_params()
    if context.purpose is Purpose.CHECK:
        check_dates_wanted(context)


def _build_members(context: DagContext, top: GroupContext) -> None:
    members = context.outline.members
    dependencies: list[Edge] = []
    outputs: list[Edge] = []
    for member in members:
        dependencies += find_dependencies(member, context)
        outputs += find_outputs(member, member.node, context)
        for definition in converters.children() if (converters := member.node.value.get("node_converters")) else ():
            if type(definition.value) is dict:
                outputs += find_outputs(member, definition, context)
    if context.outline.left_out:
        dependencies = bridged(dependencies, context)
        outputs = [edge for edge in outputs if not edge.upstream.left_out_by]
    is_ordered = False
    with context.report:
        members, is_ordered = in_order(context.outline, dependencies + outputs), True
    parents: dict[Member | None, GroupContext] = {None: top}
    for member in members:
        parent = parents[member.parent]
        try:
            task = _task(member, parent, context)
            if member.is_group:
                context.built[member], parents[member] = build_group(task)
            else:
                context.built[member] = build_task(task)
        except SourceError as error:
            context.report.record(error)
        except UpstreamNotBuilt:
            pass
        if member.is_group and member not in context.built:
            parents[member] = _stand_in(member, parent, context)
    if is_ordered:
        # An operator takes the edge from its input by itself; a mapped group does not.
        wire(dependencies + [edge for edge in outputs if edge.downstream.is_group], context)


def _stand_in(group: Member, outer: GroupContext, context: DagContext) -> GroupContext:
    """A group in which to check the tasks of a group that has a problem."""
    defaults = outer.default_args.nested(group.node.get("default_args"), context.scope, context.report)
    arguments: dict[str, Any] = {"dag": context.dag, "parent_group": outer.group, "default_args": defaults.values}
    return GroupContext(TaskGroup(f"stand_in_{id(group)}", **arguments), defaults)


def _task(member: Member, parent: GroupContext, context: DagContext) -> Task:
    node = with_outputs(member, context)
    if parent.items:
        node = Substitution(parent.items.fixed, Budget()).apply(node)
        context.judge_again(member, Substitution(parent.items.fixed, Budget()).apply(member.node))
    elif member.names and not member.is_in_mapped_group:
        refuse_leftovers(node, member.names)
    context.scope.make_template = lambda template: Template(template, parent, context)
    return Task(member.name, member, node, parent, context)


def _companions(empty: EmptyDag, definition: Definition) -> list[DAG]:
    if empty.schedule_type is None:
        return []
    try:
        return list(empty.schedule_type.companions(empty.dag))
    except USER_ERRORS as error:
        value = definition.template.value["schedule"].value["value"]
        raise locate_error(error, "The schedule", value.mapping("The schedule's value"), value.key_at) from error
