"""Spares a triggerer from reading a whole DAG for each of Dagwright's triggers.

To start a trigger, its main process fetches and decodes the task's DAG. If the task begins in the triggerer, the DAG is
also sent to the triggers' process and decoded there. So a run costs the square of its DAG's size, and the triggerer
does nothing else meanwhile.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from dagwright.compat.patches import TRIGGER_DAGS

log = logging.getLogger(__name__)

# Its context needs the DAG's params and timetable, and nothing of any task.
_NEEDS_NO_TASKS = "dagwright.offload.trigger.OffloadTrigger"


def share_trigger_dags() -> None:
    TRIGGER_DAGS.wrap(_create_workload)


def _create_workload(create: Callable[..., Any], supervisor: Any, trigger: Any, dag_bag: Any, *a: Any, **k: Any) -> Any:
    if trigger.classpath.startswith("dagwright."):
        # Airflow makes a bag for each batch of triggers.
        dag_bag = _SharingBag(dag_bag, vars(dag_bag).setdefault("_dagwright_models", {}))
    workload = create(supervisor, trigger, dag_bag, *a, **k)
    if trigger.classpath == _NEEDS_NO_TASKS and getattr(workload, "dag_data", None):
        try:
            workload.dag_data = with_bare_task(workload.dag_data, workload.ti.task_id)
        except Exception as error:  # It would stop the triggerer.
            log.warning("Dagwright could not cut a trigger's DAG down to its task: %r", error)
    return workload


def with_bare_task(stored: dict[str, Any], task_id: str) -> dict[str, Any]:
    """A stored DAG in which one empty task stands for all. Raises if Airflow cannot read that."""
    from airflow.serialization.serialized_objects import DagSerialization

    task = {"task_id": task_id, "task_type": "OffloadOperator", "_task_module": "dagwright.offload.operator"}
    changes = {
        "tasks": [{"__type": "operator", "__var": task}],
        "task_group": stored["dag"]["task_group"] | {"children": {task_id: ["operator", task_id]}},
        "edge_info": {},
        "dag_dependencies": [],
        "doc_md": None,
    }
    bare = stored | {"dag": stored["dag"] | changes}
    DagSerialization.from_dict(bare).get_task(task_id)
    return bare


@dataclass
class _SharingBag:
    """Fetches each run's DAG once."""

    _bag: Any
    _models: dict[int, Any]

    def get_serialized_dag_model_for_run(self, dag_run: Any, *args: Any, **kwargs: Any) -> Any:
        if dag_run.id not in self._models:
            model = self._bag.get_serialized_dag_model_for_run(dag_run, *args, **kwargs)
            self._models[dag_run.id] = model and _SharedModel((model.id, model.dag_hash), model)
        return self._models[dag_run.id]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._bag, name)


@dataclass(frozen=True)
class _SharedModel:
    """Decodes each version of a DAG once."""

    _version: tuple[Any, str]
    _model: Any = field(compare=False)

    @property
    @lru_cache(maxsize=4)  # noqa: B019 (it is meant to outlive the model)
    def dag(self) -> Any:
        return self._model.dag

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)
