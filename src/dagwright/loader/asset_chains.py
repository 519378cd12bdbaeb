"""DAGs that start each other through assets.

An event with a partition's key starts only partitioned DAGs, and one without starts only the others. A partitioned
run puts its key on all its events, so keys travel down a chain.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from dagwright.compat import run_kinds
from dagwright.compat.sdk import DAG


class Chains:
    def __init__(self, dags: Iterable[DAG]) -> None:
        self._producers: dict[str, list[Any]] = {}
        for task in (task for dag in dags for task in dag.tasks):
            for outlet in task.outlets:
                for label in run_kinds.labels_of(outlet):
                    self._producers.setdefault(label, []).append(task)

    def producers(self, dag: DAG) -> list[str]:
        """The DAGs whose tasks update an asset that this one waits for."""
        labels = run_kinds.awaited_labels(dag)
        return list(dict.fromkeys(task.dag_id for label in labels for task in self._producers.get(label, ())))

    def breaks(self, dag: DAG) -> Iterator[tuple[set[str], str]]:
        """For each awaited asset whose events cannot start this DAG: the DAGs that send them, and the cause."""
        for name, uri in run_kinds.awaited_assets(dag):
            tasks = self._producers.get(uri or name, [])
            if tasks and all(causes := [self._cause(task, dag, name, uri) for task in tasks]):
                start = f"{uri or name!r} never starts this DAG: its events from {tasks[0].dag_id!r}"
                yield {task.dag_id for task in tasks}, f"{start} {causes[0]}"

    def _cause(self, task: Any, dag: DAG, name: str, uri: str) -> str | None:
        is_keyed = bool(_arrivals_format(task.dag)) or run_kinds.is_partitioned(task.dag)
        if not run_kinds.is_partitioned(dag):
            advice = "Schedule it with airflow.sdk.PartitionedAssetTimetable."
            return (
                f"carry a partition's key, and such events start only partitioned DAGs. {advice}" if is_keyed else None
            )
        if not is_keyed:
            is_airflows = getattr(task, "operator_class", type(task)).__module__.startswith(("airflow.", "dagwright."))
            if not is_airflows or "python_callable" in getattr(task, "partial_kwargs", vars(task)):
                return None  # Its Python may add a key.
            return "carry no partition's key, which this schedule needs. An arrival sets one with `partition_key`."
        mapper = run_kinds.schedulers_timetable(dag).get_partition_mapper(name=name, uri=uri)
        for key in self._known_keys(task.dag, datetime(2026, 3, 1), {dag.dag_id})[:1]:
            try:
                mapper.to_downstream(key)
            except ValueError as error:
                if hasattr(mapper, "input_format") or hasattr(mapper, "upstream_mapper"):
                    return f"have keys that its partition mapper cannot read: {error}."
        return None

    def _known_keys(self, dag: DAG, moment: datetime, passed: set[str]) -> list[str]:
        try:
            return self.keys(dag, moment, passed)
        except ValueError:  # The break is further up, and is reported there.
            return []

    def keys(self, dag: DAG, moment: datetime, passed: set[str] | None = None) -> list[str]:
        """The keys of the runs that the data of this time leads to; none if what starts the chain is unknown."""
        passed = {dag.dag_id} if passed is None else passed
        passed.add(dag.dag_id)
        if form := _arrivals_format(dag):
            grid = dag.timetable.grid  # type: ignore[union-attr]
            return [grid.holding(grid.instants(moment)[0]).start.strftime(form)]
        if not run_kinds.is_partitioned(dag):
            return []
        if not run_kinds.waits_for_assets(dag):
            return [run_kinds.cron_partition_key(dag, moment)]
        for name, uri in run_kinds.awaited_assets(dag):
            mapper = run_kinds.schedulers_timetable(dag).get_partition_mapper(name=name, uri=uri)
            producers = (task.dag for task in self._producers.get(uri or name, []) if task.dag_id not in passed)
            keys = next(filter(None, (self.keys(each, moment, passed) for each in producers)), [])
            if not keys and (form := getattr(getattr(mapper, "upstream_mapper", mapper), "input_format", None)):
                keys = [moment.strftime(form)]
            if mapped := [mapper.to_downstream(key) for key in keys]:
                return list(
                    dict.fromkeys(key for each in mapped for key in ([each] if isinstance(each, str) else each))
                )
        return []


def _arrivals_format(dag: DAG) -> str | None:
    return getattr(getattr(dag.timetable, "config", None), "partition_key", None)
