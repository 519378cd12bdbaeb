"""Loading from a path alone, as the commands do, and `check`: every problem, with no database or server."""

import contextlib
import itertools
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from dagwright.compat import run_kinds
from dagwright.compat.sdk import DAG, conf
from dagwright.language.parse.defaults import FILE_NAMES, Defaults
from dagwright.language.parse.definitions import Definition
from dagwright.language.parse.discovery import NOT_YAML, find_root, import_folders, warn_of_unseen_loaders
from dagwright.language.parse.parser import read_file
from dagwright.language.problems import Problem, SourceError, SourceFile, Span, suggest
from dagwright.loader.asset_chains import Chains
from dagwright.loader.collection import DagCollection, ignore_syntax, put_on_path
from dagwright.loader.context import Purpose

_PARTITIONS = re.compile(r"partition_key|Partition\w*Timetable")


def load_paths(
    paths: Iterable[str | os.PathLike[str]], purpose: Purpose, root: Path | None = None, dag_id: str | None = None
) -> DagCollection:
    collection = DagCollection(purpose)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for each_root, definitions in read_paths(paths, collection, root):
            collection.add(definitions, each_root, dag_id)
    return collection


def load_partitioned(roots: Iterable[Path]) -> DagCollection:
    """The DAGs of those DAGs folders that have partitions with keys. Only there does one file bear on another."""
    collection = DagCollection(Purpose.CHECK)
    for root in roots:
        files = [*collection.files_in(root)]
        files += {folder / name for file in files for folder in (root, file.parent) for name in FILE_NAMES}
        if any(map(_mentions_keys, files)):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                for _, definitions in read_paths([root], collection, root):
                    collection.add(definitions, root)
    return collection


def _mentions_keys(file: Path) -> bool:
    with contextlib.suppress(SourceError):
        return _PARTITIONS.search(read_file(file).text) is not None
    return False


def read_paths(
    paths: Iterable[str | os.PathLike[str]], collection: DagCollection, root: Path | None = None
) -> Iterator[tuple[Path, Iterator[Definition]]]:
    """Yield each DAGs folder with the definitions that the paths hold in it."""
    configured = Path(conf.get("core", "dags_folder") or "")
    roots: dict[Path, Path] = {}
    for path in (Path(os.path.abspath(each)) for each in paths):  # noqa: PTH100
        if path.name in FILE_NAMES and path.is_file():
            path = path.parent
        if not path.exists():
            collection.report.error(Span(SourceFile(path)), "There is no such file or folder.")
            continue
        if path.suffix == ".py" and path.is_file():
            collection.report.error(Span(SourceFile(path)), NOT_YAML)
            continue
        for file in collection.files_in(path) if path.is_dir() else [path]:
            roots[file] = (
                root.absolute() if root else find_root(file.parent, path if path.is_dir() else None, configured)
            )
    for each_root, files in itertools.groupby(roots, key=roots.__getitem__):
        put_on_path(*import_folders(each_root))
        yield each_root, collection.read(files, Defaults(each_root))


def choose_dag(collection: DagCollection, dag_id: str | None, path: Path) -> DAG | None:
    """The DAG that a command is about; None if its problems are reported. Raises ValueError for a wrong choice."""
    written = [each for each in collection.owners if each not in collection.companions]
    if dag_id is None and len(written) > 1:
        raise ValueError(f"{path.name} holds several DAGs. Choose one with --dag: {', '.join(written)}.")
    chosen = dag_id or next(iter(written), None)
    if chosen in collection.dags or collection.report.errors:
        return collection.dags.get(chosen or "")
    if dag_id is None:
        raise ValueError(f"{path.name} holds no DAG. A DAG is a top-level key with 'tasks' under it.")
    others = [each.dag_id for _, found in read_paths([path], DagCollection(collection.purpose)) for each in found]
    hint = suggest(dag_id, others, f"It holds {', '.join(others) or 'none'}.")
    raise ValueError(f"{path.name} holds no DAG {dag_id!r}.{hint}")


def find_definition(path: Path, dag_id: str, root: Path | None = None) -> Definition | None:
    definitions = (each for _, found in read_paths([path], DagCollection(Purpose.CHECK), root) for each in found)
    return next((each for each in definitions if each.dag_id == dag_id), None)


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
