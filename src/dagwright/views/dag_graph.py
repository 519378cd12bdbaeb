"""A folder's DAGs as boxes, joined by `after` and by assets."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from dagwright.common.text import first_few
from dagwright.compat import run_kinds
from dagwright.compat.sdk import DAG
from dagwright.loader.after_chains import after_of
from dagwright.loader.asset_chains import Chains
from dagwright.views.graph import Box, in_drawing_order

_MOST_ASSETS_NAMED = 3
_GRAINS = {"0 * * * *": "hourly", "0 0 * * *": "daily", "0 0 1 * *": "monthly"}


def boxes_of_dags(dags: Mapping[str, DAG]) -> list[Box]:
    """A box's kind is its schedule, which also tells the kind of the edges into it."""
    chains = Chains(dags.values())
    boxes = {
        dag_id: Box(dag_id, _schedule(dag), [], [*after_of(dag), *chains.producers(dag)], [])
        for dag_id, dag in dags.items()
    }
    for unknown in [each for dag in dags.values() for each in after_of(dag) if each not in dags]:
        boxes[unknown] = Box(unknown, "not in these YAML files", [], [], [])
    while cycle := _cycle(boxes):
        # A picture has no way back.
        boxes[cycle[-1]].upstream.remove(cycle[-2])
        boxes[cycle[-1]].kind += f"; follows {cycle[-2]} in a cycle"
    for box in boxes.values():
        for upstream in box.upstream:
            boxes[upstream].downstream.append(box.task_id)
    return in_drawing_order(boxes)


def _cycle(boxes: dict[str, Box]) -> list[str]:
    try:
        TopologicalSorter({dag_id: box.upstream for dag_id, box in boxes.items()}).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def _schedule(dag: Any) -> str:
    if getattr(dag.timetable, "makes_partitions", False):
        config = dag.timetable.config
        sources = {"files": config.paths, "a condition": config.condition, "other DAGs": config.after}
        waits_for = " and ".join(name for name, is_set in sources.items() if is_set)
        return f"{_GRAINS.get(config.cron, config.cron)}, after {waits_for}"
    if labels := run_kinds.awaited_labels(dag):
        return f"on {first_few(labels, _MOST_ASSETS_NAMED)}"
    return str(run_kinds.schedulers_timetable(dag).summary).replace("None", "no schedule")
