"""Import paths that have moved, and operators whose successors take other arguments."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, partial

from dagwright.compat.moved_names import SQL_OPERATOR, SQL_OPERATORS, SqlOperator, move_of
from dagwright.language.parse.parser import YAML_TAG
from dagwright.language.values import legacy
from dagwright.migrate import edits
from dagwright.migrate.edits import Edit
from dagwright.migrate.plan import EditPlan
from dagwright.migrate.syntax import Entry, Item

_PYTHON_NAME = f"{YAML_TAG}python/name:"
_SECRET = "airflow.providers.cncf.kubernetes.secret.Secret"
_EMAIL = "Airflow 3's EmailOperator sends through the connection smtp_default, not through the [smtp] settings."


@dataclass
class Surroundings:
    """Where a task's `default_args` come from."""

    dags: list[Item] | None
    """The DAG and the `default` block. None in defaults, whose tasks end up in DAGs that are not known here."""
    outer: Collection[str]
    """The keys of `default_args` in the defaults files."""

    def defaults_of(self, task: Item) -> list[Entry]:
        """Strongest first."""
        holders, named = [task], task.get("task_group_name")
        while named and (found := [each for each in self._groups.get(named.value.text, ()) if each not in holders]):
            holders += found
            named = next(filter(None, (group.get("parent_group_name") for group in found)), None)
        given = filter(None, (holder.get("default_args") for holder in (*holders, *(self.dags or ()))))
        return [entry for each in given for entry in each.value.entries()]

    @cached_property
    def _groups(self) -> dict[str, list[Item]]:
        groups: dict[str, list[Item]] = {}
        for listed in filter(None, (dag.get("task_groups") for dag in self.dags or ())):
            for name, group in listed.value.members("group_name"):
                groups.setdefault(name, []).append(group)
        return groups


def move_paths(plan: EditPlan, item: Item) -> None:
    if item.tag.startswith(_PYTHON_NAME):
        _move(plan, item, item.tag.removeprefix(_PYTHON_NAME))
    for entry in item.own_entries() if item.kind == "mapping" else ():
        if entry.name in legacy.PATH_KEYS:
            _move(plan, entry.value.target, entry.value.text.strip())


def _move(plan: EditPlan, scalar: Item, path: str) -> None:
    move = move_of(path)
    if move is None or move.path in SQL_OPERATORS:
        return
    if move.path.endswith(".smtp.EmailOperator"):
        plan.note(scalar, _EMAIL)
        if plan.airflow_major == 2:  # Its own operator still works, and the successor would need setting up first.
            return
    if move.is_gone:
        plan.by_hand(scalar, move.advice)
    else:
        replace = partial(edits.replace_word, plan.text, scalar, path, move.path)
        plan.propose(f"Change this path to {move.path!r}.", (scalar, replace), is_certain=True)


def convert_task(plan: EditPlan, task: Item, operator: Entry, arguments: list[Entry], around: Surroundings) -> None:
    path = operator.value.text.strip()
    move = move_of(path)
    if move and move.path in SQL_OPERATORS:
        _convert_sql(plan, task, operator, arguments, around, SQL_OPERATORS[move.path])
    for entry in arguments if path.startswith("airflow.") else ():
        if entry.name == "execution_date" and path.endswith(".TriggerDagRunOperator"):
            plan.rename(entry, "logical_date")
        elif entry.name == "secrets" and path.endswith("PodOperator"):
            for secret in entry.value.items():
                if (kind := secret.get("deploy_type")) and not secret.get("__type__"):
                    add = partial(edits.add_after, plan.text, kind, "__type__", _SECRET)
                    plan.propose(f"Add '__type__: {_SECRET}' to this secret.", (kind.key, add))
        elif entry.name == "volumes" and path.endswith("PodOperator"):
            for configs in filter(None, (volume.get("configs") for volume in entry.value.items())):
                plan.by_hand(configs.key, "Move these keys up beside the volume's 'name', as Kubernetes has them.")


def _convert_sql(
    plan: EditPlan, task: Item, operator: Entry, arguments: list[Entry], around: Surroundings, old: SqlOperator
) -> None:
    scalar, path, text = operator.value.target, operator.value.text.strip(), plan.text
    database, hook_arguments = old
    key = f"{database}_conn_id"
    advice = f"Use {SQL_OPERATOR} instead, and give it {key!r} as 'conn_id' (by default {database}_default)."
    if hook_arguments:
        advice += f" Put any of {', '.join(hook_arguments)} under 'hook_params'."
    defaults, outer = around.defaults_of(task), around.outer
    mapped = [each.name for found in [task.get("expand")] if found for each in found.value.entries()]
    own = [entry for entry in arguments if entry.name == key]
    inherited = next((entry.value.target for entry in defaults if entry.name == key), None)
    is_unknown = not own and (around.dags is None or task.get("expand_kwargs") or (inherited is None and key in outer))
    names = {*outer, *mapped, *(entry.name for entry in (*arguments, *defaults))}
    if is_unknown or key in mapped or names.intersection(hook_arguments) or any(e.name == "conn_id" for e in arguments):
        plan.by_hand(scalar, advice)
        return
    changes: list[tuple[Item, Callable[[], Edit]]] = [
        (scalar, partial(edits.replace_word, text, scalar, path, SQL_OPERATOR))
    ]
    changes += [(entry.key, partial(edits.rename, text, entry, "conn_id")) for entry in own]
    if not own:
        connection = f"{database}_default" if inherited is None else inherited.text
        changes.append((operator.key, partial(edits.add_after, text, operator, "conn_id", connection)))
    plan.propose(advice, *changes)
