"""The differences between two sets of DAGs, one by one."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from dagwright.review.snapshot import DagState, Snapshot, TaskState, Values

T = TypeVar("T")


@dataclass(slots=True)
class Difference:
    """Of a value, `old` and `new` are the values, and of a name the names. Of an edge, one is the upstream task."""

    kind: str
    task: str | None = None
    """Or a group."""
    path: tuple[str, ...] = ()
    old: Any = None
    new: Any = None


@dataclass(eq=False)
class Pair:
    """One DAG before and after, in the environments where it is both."""

    old: DagState | None
    new: DagState | None
    has_failed: bool = False
    """Whether the side without it has an error in its place."""
    environments: list[str] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)

    @property
    def latest(self) -> DagState:
        state = self.new or self.old
        assert state
        return state


def pair_up(before: Snapshot, after: Snapshot, environments: list[str]) -> list[Pair]:
    pairs: dict[tuple[DagState | None, DagState | None], Pair] = {}
    for environment in environments or [None]:  # type: ignore[list-item]
        old, new = before.within(environment), after.within(environment)
        gone = {key: dag for key, dag in old.items() if key not in new and not after.has_failed(dag, environment)}
        come = {key: dag for key, dag in new.items() if key not in old and not before.has_failed(dag, environment)}
        was_called = _renamed(gone, come, _DAG_LIKENESS)
        for dag_id in sorted((old.keys() - was_called.values()) | new.keys()):
            sides = old.get(was_called.get(dag_id, dag_id)), new.get(dag_id)
            if sides not in pairs:
                pairs[sides] = pair = Pair(*sides, None in sides and dag_id not in gone and dag_id not in come)
                pair.differences = list(_of_dag(pair))
            pairs[sides].environments += [environment] if environment else []
    return list(pairs.values())


def _content(tasks: Mapping[str, TaskState]) -> str:
    return repr(sorted((task_id, sorted(task.values.items())) for task_id, task in tasks.items()))


_DAG_LIKENESS: list[Callable[[DagState], Hashable]] = [
    lambda dag: (dag.file, _content(dag.tasks)),
    lambda dag: _content(dag.tasks),
    lambda dag: (dag.file, frozenset(dag.tasks)),
]


class _Traits(NamedTuple):
    kind: Hashable
    short_name: str
    arguments: str
    neighbours: tuple[frozenset[str], frozenset[str]]


_TASK_LIKENESS: list[Callable[[_Traits], Hashable]] = [
    lambda task: (task.kind, task.short_name, task.arguments),
    lambda task: (task.kind, task.arguments, task.neighbours),
    lambda task: (task.kind, task.short_name),
    lambda task: (task.kind, task.arguments),
    lambda task: (task.kind, task.neighbours) if any(task.neighbours) else task,
]


def _renamed(gone: Mapping[str, T], come: Mapping[str, T], likenesses: list[Callable[[T], Hashable]]) -> dict[str, str]:
    """The old name for each new one: where just one that went and one that came are alike, by ever looser measures."""
    found: dict[str, str] = {}
    for likeness in likenesses if gone and come else ():
        alike: dict[Hashable, tuple[list[str], list[str]]] = {}
        for side, (named, taken) in enumerate(((gone, set(found.values())), (come, found.keys()))):
            for name in named.keys() - taken:
                alike.setdefault(likeness(named[name]), ([], []))[side].append(name)
        found |= {new[0]: old[0] for old, new in alike.values() if len(old) == len(new) == 1}
    return found


def _of_dag(pair: Pair) -> Iterator[Difference]:
    old, new = pair.old, pair.new
    if old is None or new is None:
        kinds = ("dag_mended", "dag_broken") if pair.has_failed else ("dag_added", "dag_removed")
        summary = {"schedule": new.values["schedule"], "tasks": len(new.tasks)} if new else None
        yield Difference(kinds[new is None], new=summary)
        return
    if old.dag_id != new.dag_id:
        yield Difference("dag_renamed", old=old.dag_id, new=new.dag_id)
    yield from _of_values(None, old.values, new.values)
    for group in sorted(old.groups.keys() & new.groups.keys()):
        yield from _of_values(group, old.groups[group], new.groups[group])
    yield from _of_tasks(old, new)


def _of_tasks(old: DagState, new: DagState) -> Iterator[Difference]:
    was_called = _renamed_tasks(old, new)
    is_called = {before: after for after, before in was_called.items()}
    outputs = {f"+{before}": f"+{after}" for before, after in is_called.items()}
    for task_id in sorted(old.tasks.keys() - new.tasks.keys() - is_called.keys()):
        yield Difference("task_removed", task_id)
    added = new.tasks.keys() - old.tasks.keys() - was_called.keys()
    followers = _downstream(new.tasks) if added else {}
    for task_id, task in new.tasks.items():
        if task_id in added:
            own = {"operator": task.values["operator"]} | task.values
            own = {} if task.is_dbt else {key: value for key, value in own.items() if key not in new.inherited}
            edges = {"after": sorted(task.upstream), "before": sorted(followers[task_id] - added)}
            yield Difference("task_added", task_id, new=own | {key: each for key, each in edges.items() if each})
            continue
        before = old.tasks[was_called.get(task_id, task_id)]
        if task_id in was_called:
            yield Difference("task_renamed", task_id, old=was_called[task_id], new=task_id)
        if (values := _with_outputs(before.values, outputs) if outputs else before.values) != task.values:
            keys = values.keys() | task.values.keys()
            was, now = ({key: side.defaults.get(key) for key in keys} for side in (before, task))
            yield from _of_values(task_id, was | values, now | task.values)
        if before.upstream != task.upstream or outputs:
            waited = {is_called.get(each, each) for each in before.upstream}.intersection(new.tasks)
            yield from (Difference("edge_removed", task_id, old=each) for each in sorted(waited - task.upstream))
            yield from (Difference("edge_added", task_id, new=each) for each in sorted(task.upstream - waited - added))


def _renamed_tasks(old: DagState, new: DagState) -> dict[str, str]:
    if old.tasks.keys() <= new.tasks.keys() or new.tasks.keys() <= old.tasks.keys():
        return {}
    staying = old.tasks.keys() & new.tasks.keys()

    def traits(dag: DagState) -> dict[str, _Traits]:
        downstream = _downstream(dag.tasks)
        return {
            task_id: _Traits(
                # dbt's tasks differ in nothing but their node, so one is renamed only with its group.
                (task.values["operator"], task_id.rpartition(".")[2] if task.is_dbt else None),
                task_id.rpartition(".")[2],
                repr(sorted(task.values.items())),
                (frozenset(task.upstream & staying), frozenset(downstream[task_id] & staying)),
            )
            for task_id, task in dag.tasks.items()
            if task_id not in staying
        }

    return _renamed(traits(old), traits(new), _TASK_LIKENESS)


def _downstream(tasks: Mapping[str, TaskState]) -> dict[str, set[str]]:
    followers: dict[str, set[str]] = {task_id: set() for task_id in tasks}
    for task_id, task in tasks.items():
        for parent in task.upstream:
            followers[parent].add(task_id)
    return followers


def _with_outputs(value: Any, outputs: Mapping[str, str]) -> Any:
    """With the new names of the tasks whose results it takes."""
    if isinstance(value, dict):
        return {key: _with_outputs(each, outputs) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_outputs(each, outputs) for each in value]
    if isinstance(value, str) and value.startswith("+"):
        name, bracket, key = value.partition("[")
        return outputs.get(name, name) + bracket + key
    return value


def _of_values(task: str | None, old: Values, new: Values, path: tuple[str, ...] = ()) -> Iterator[Difference]:
    for key in sorted(old.keys() | new.keys()):
        before, after = old.get(key), new.get(key)
        if before == after and (key in old) == (key in new):
            continue
        if _has_keys(before, after):
            yield from _of_values(task, before or {}, after or {}, (*path, key))
        elif path or before != after:
            yield Difference("value", task, (*path, key), before, after)


def _has_keys(before: Any, after: Any) -> bool:
    """Whether they are compared key by key. In `{name: DB_PASS, value: ...}`, one key says that the other is secret."""
    mappings = [each for each in (before, after) if each is not None]
    if not any(mappings) or not all(
        isinstance(each, dict) and {"value", "name"} - {*map(str.lower, each)} for each in mappings
    ):
        return False
    types = {each.get("__type__") for each in mappings}
    return types == {None} or (len(types) == 1 and len(mappings) == 2)
