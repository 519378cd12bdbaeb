"""`check`: every problem, with no database or server."""

import os
from collections.abc import Sequence
from pathlib import Path

from dagwright.compat import run_kinds
from dagwright.compat.sdk import conf
from dagwright.language.parse.discovery import warn_of_unseen_loaders
from dagwright.language.problems import Problem
from dagwright.loader.asset_chains import Chains
from dagwright.loader.collection import DagCollection, ignore_syntax
from dagwright.loader.context import Purpose
from dagwright.loader.projects import load_partitioned, load_paths


def check(path: str | os.PathLike[str], *, root: str | os.PathLike[str] | None = None) -> list[Problem]:
    """Build the DAGs of a file or folder as Airflow would, and return their problems in file order.

    This imports the Python that the files name.

    :param root: The DAGs folder, if it is not called `dags` and holds more than `path`.
    """
    return check_paths([Path(path)], Path(root) if root else None).report.problems


def check_paths(paths: Sequence[Path], root: Path | None) -> DagCollection:
    collection = load_paths(paths, Purpose.CHECK, root)
    named = [path.resolve() for path in paths]
    partly_read = {each for each in collection.roots if not any(map(each.resolve().is_relative_to, named))}
    if conf.getboolean("core", "dag_discovery_safe_mode", fallback=True):
        for each in collection.roots - partly_read:
            warn_of_unseen_loaders(each, collection.report, ignore_syntax())
    dags = [dag for dag_id, dag in collection.dags.items() if dag_id not in collection.companions]
    has_assets = any(run_kinds.waits_for_assets(dag) or any(task.outlets for task in dag.tasks) for dag in dags)
    if run_kinds.HAS_PARTITIONS and has_assets:
        others = load_partitioned(partly_read)
        everything, schedules = others.dags | collection.dags, others.schedules | collection.schedules
        chains = Chains(everything.values())
        collection.report.conceal(at.file for at in schedules.values())
        for dag_id, dag in everything.items():
            for producers, cause in chains.breaks(dag):
                if dag_id in schedules and not collection.dags.keys().isdisjoint({dag_id, *producers}):
                    collection.report.warn(schedules[dag_id], cause)
    return collection
