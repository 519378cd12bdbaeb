"""Loading from a path alone, as the commands do, and `check`: every problem, with no database or server."""

import contextlib
import fnmatch
import itertools
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from dagwright.compat import run_kinds
from dagwright.compat.sdk import DAG, conf
from dagwright.language.components import read_inputs
from dagwright.language.parse.defaults import FILE_NAMES
from dagwright.language.parse.definitions import Definition
from dagwright.language.parse.discovery import (
    NOT_YAML,
    SHARED_NAMES,
    find_root,
    import_folders,
    warn_of_unseen_loaders,
)
from dagwright.language.parse.environments import Choice
from dagwright.language.parse.folder import DagsFolder
from dagwright.language.parse.parser import only_document, read_file
from dagwright.language.parse.recognition import is_component
from dagwright.language.problems import Problem, ProblemReport, SourceError, SourceFile, Span, suggest
from dagwright.loader.after_chains import AfterChains, after_of
from dagwright.loader.asset_chains import Chains
from dagwright.loader.collection import DagCollection, chosen, ignore_syntax, put_on_path
from dagwright.loader.context import Purpose

Paths = Iterable[str | os.PathLike[str]]

_PARTITIONS = re.compile(r"partition_key|Partition\w*Timetable")
_AFTER = re.compile(r"""\bafter["']? *:""")


def load_paths(
    paths: Paths, purpose: Purpose, root: Path | None = None, dag_id: str | None = None, env: str | None = None
) -> DagCollection:
    """Without `env`, in the environment of `[dagwright] environment`."""
    return _load(DagCollection(purpose), paths, chosen(env), root, dag_id)


def load_each_environment(
    paths: Paths, purpose: Purpose, root: Path | None = None, ignored: Sequence[str] = ()
) -> dict[str | None, DagCollection]:
    """The DAGs in each environment that makes a difference to any.

    The first is the configured one. If that is None, it lacks the DAGs that need an environment.
    """
    paths, first = list(paths), chosen()
    first.is_trial = first.name is None
    found = {first.name: (base := _load(DagCollection(purpose), paths, first, root, ignored=ignored))}
    while name := next((each for each in first.wanted if each not in found), None):
        choice = Choice(name, is_trial=True, is_elsewhere=first.name is not None, wanted=first.wanted)
        found[name] = _load(DagCollection(purpose, unvaried=base.unvaried), paths, choice, root, ignored=ignored)
    return found


def _load(
    collection: DagCollection,
    paths: Paths,
    choice: Choice,
    root: Path | None,
    dag_id: str | None = None,
    ignored: Sequence[str] = (),
) -> DagCollection:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for folder, definitions in read_paths(paths, collection, choice, root, ignored):
            collection.add(definitions, folder, dag_id)
    return collection


def load_partitioned(roots: Iterable[Path], env: str | None = None) -> DagCollection:
    """The DAGs of those DAGs folders that have partitions with keys. Only there does one file bear on another."""
    collection = DagCollection(Purpose.CHECK)
    for root in roots:
        files = [*collection.files_in(root)]
        files += {folder / name for file in files for folder in (root, file.parent) for name in FILE_NAMES}
        if any(map(_mentions_keys, files)):
            _load(collection, [root], chosen(env), root)
    return collection


def _mentions_keys(file: Path) -> bool:
    return _PARTITIONS.search(_text_of(file)) is not None


def _text_of(file: Path) -> str:
    with contextlib.suppress(SourceError):
        return read_file(file).text
    return ""


def load_upstreams(
    dags: Iterable[DAG], roots: Iterable[Path], env: str | None, into: DagCollection | None = None
) -> DagCollection:
    """The other DAGs of these DAGs folders that these come `after`, at any depth."""
    collection, pending, roots = into or DagCollection(Purpose.CHECK), list(dags), list(roots)
    sought = {dag.dag_id for dag in pending}
    while pending:
        for dag_id in set(after_of(pending.pop())) - sought:
            sought.add(dag_id)
            for root in roots:
                if dag_id not in collection.owners:
                    _load(collection, [root], chosen(env), root, dag_id)
            pending += [collection.dags[dag_id]] if dag_id in collection.dags else []
    return collection


def read_paths(
    paths: Paths, collection: DagCollection, choice: Choice, root: Path | None = None, ignored: Sequence[str] = ()
) -> Iterator[tuple[DagsFolder, Iterator[Definition]]]:
    """Yield each DAGs folder with the definitions that the paths hold in it."""
    configured = Path(conf.get("core", "dags_folder") or "")
    roots: dict[Path, Path] = {}
    for path in (Path(os.path.abspath(each)) for each in paths):  # noqa: PTH100
        if path.name in SHARED_NAMES and path.is_file():
            path = path.parent
        if not path.exists():
            collection.report.error(Span(SourceFile(path)), "There is no such file or folder.")
            continue
        if path.suffix == ".py" and path.is_file():
            collection.report.error(Span(SourceFile(path)), NOT_YAML)
            continue
        given = path if path.is_dir() else None
        by_folder: dict[Path, Path] = {}
        for file in collection.files_in(path) if given else [path]:
            if not (ignored and _is_ignored(file, ignored)):
                if (parent := file.parent) not in by_folder:
                    by_folder[parent] = root.absolute() if root else find_root(parent, given, configured)
                roots[file] = by_folder[parent]
    for each_root, files in itertools.groupby(roots, key=roots.__getitem__):
        put_on_path(*import_folders(each_root))
        folder = DagsFolder(each_root, choice)
        yield folder, collection.read(files, folder)


def _is_ignored(file: Path, patterns: Sequence[str]) -> bool:
    """A pattern is a path from the working directory, or the end of one. What it matches goes with all below it."""
    wanted = [each for pattern in patterns for each in (os.path.abspath(pattern), f"*/{pattern.rstrip('/')}")]  # noqa: PTH100
    here = Path.cwd()
    places = [place for place in (file, *file.parents) if place != here and place not in here.parents]
    return any(fnmatch.fnmatchcase(str(place), pattern) for place in places for pattern in wanted)


def choose_dag(collection: DagCollection, dag_id: str | None, path: Path) -> DAG | None:
    """The DAG that a command is about; None if its problems are reported. Raises ValueError for a wrong choice."""
    written = [each for each in collection.owners if each not in collection.companions]
    if dag_id is None and len(written) > 1:
        raise ValueError(f"{path.name} holds several DAGs. Choose one with --dag: {', '.join(written)}.")
    wanted = dag_id or next(iter(written), None)
    if wanted in collection.dags or collection.report.errors:
        return collection.dags.get(wanted or "")
    choice = collection.folders[0].choice if collection.folders else chosen()
    if dag_id in collection.left_out or (dag_id is None and collection.left_out):
        raise ValueError(f"'only_in' leaves {dag_id or min(collection.left_out)!r} out of {choice.name!r}.")
    if any(folder.found_components for folder in collection.folders):
        raise ValueError(f"{path.name} is a component, as it has no 'dag_id'. Name a DAG file that uses it.")
    if dag_id is None:
        raise ValueError(f"{path.name} holds no DAG. A DAG is a top-level key with 'tasks' under it.")
    others = [each.dag_id for each in _definitions([path], choice, None)]
    hint = suggest(dag_id, others, f"It holds {', '.join(others) or 'none'}.")
    raise ValueError(f"{path.name} holds no DAG {dag_id!r}.{hint}")


def find_definition(path: Path, dag_id: str, root: Path | None = None, env: str | None = None) -> Definition | None:
    return next((each for each in _definitions([path], chosen(env), root) if each.dag_id == dag_id), None)


def _definitions(paths: Paths, choice: Choice, root: Path | None) -> Iterator[Definition]:
    for _, found in read_paths(paths, DagCollection(Purpose.CHECK), choice, root):
        yield from (each for each in found if not each.is_left_out)


def check(
    path: str | os.PathLike[str],
    *,
    root: str | os.PathLike[str] | None = None,
    env: str | None = None,
    ignore: Iterable[str | os.PathLike[str]] = (),
) -> list[Problem]:
    """Build the DAGs of a file or folder as Airflow would, and return their problems in file order.

    This imports the Python that the files name, as far as their policies allow it.

    :param root: The DAGs folder, if it is not called `dags` and holds more than `path`.
    :param env: The one environment to try. By default each is tried.
    :param ignore: Files and folders to leave out. `*` is a wildcard.
    """
    ignored = [os.fspath(each) for each in ([ignore] if isinstance(ignore, str | os.PathLike) else ignore)]
    return check_paths([Path(path)], Path(root) if root else None, env, ignored).report.problems


def check_paths(
    paths: Sequence[Path], root: Path | None, env: str | None = None, ignored: Sequence[str] = ()
) -> DagCollection:
    """The ids and the problems of all the environments that were tried, together."""
    paths = [_with_users(path, root) for path in paths]
    if env:
        found = {env or None: _load(DagCollection(Purpose.CHECK), paths, Choice(env), root, ignored=ignored)}
    else:
        found = load_each_environment(paths, Purpose.CHECK, root, ignored)
    first = next(iter(found.values()))
    named = [path.resolve() for path in paths]
    partly_read = {each for each in first.roots if not any(map(each.resolve().is_relative_to, named))}
    for name, collection in found.items():
        if name is not None or len(found) == 1:
            _check_across_dags(collection, partly_read, name)
            check_after(collection, first.roots if ignored else partly_read, name, ignored)
    together = _together(found)
    if conf.getboolean("core", "dag_discovery_safe_mode", fallback=True):
        for each in first.roots - partly_read:
            warn_of_unseen_loaders(each, together.report, ignore_syntax())
    _check_unused_components([folder for each in found.values() for folder in each.folders], together.report)
    return together


def _with_users(path: Path, root: Path | None) -> Path:
    """To check a component is to check the DAGs that may use it."""
    with contextlib.suppress(SourceError):
        file = Path(os.path.abspath(path))  # noqa: PTH100
        if file.is_file() and not file.is_symlink() and is_component(only_document(read_file(file), "A component")):
            return root or find_root(file.parent, None, Path(conf.get("core", "dags_folder") or ""))
    return path


def _together(found: dict[str | None, DagCollection]) -> DagCollection:
    """A problem that only some environments have says which."""
    first, *others = found.values()
    where: dict[Problem, list[str]] = {}
    for name, collection in found.items():
        for problem in collection.report.problems if collection is not first else ():
            where.setdefault(problem, []).append(str(name))
    known = set(first.report.problems)
    for problem, names in where.items():
        if problem not in known:
            is_general = None in found and len(names) == len(others)
            label = "" if is_general or "the environment '" in problem.message else f" (With --env {', '.join(names)}.)"
            first.report.include(replace(problem, message=problem.message + label))
    for collection in others:
        first.owners = collection.owners | first.owners
        first.companions |= collection.companions
    return first


def _check_unused_components(folders: list[DagsFolder], report: ProblemReport) -> None:
    used = {path.resolve() for folder in folders for path in folder.components}
    for root in (each for folder in folders for each in folder.found_components):
        if root.file.path.resolve() not in used:
            with report:
                read_inputs(only_document(root.file, "A component"))
                if "inputs" not in root.value:
                    advice = "Add a 'dag_id' beside them; or, if this is a component, 'inputs: {}'."
                    report.warn(root.value["tasks"].key_at, f"These tasks belong to no DAG. {advice}")


def _check_across_dags(collection: DagCollection, partly_read: set[Path], env: str | None) -> None:
    dags = [dag for dag_id, dag in collection.dags.items() if dag_id not in collection.companions]
    has_assets = any(run_kinds.waits_for_assets(dag) or any(task.outlets for task in dag.tasks) for dag in dags)
    if run_kinds.HAS_PARTITIONS and has_assets:
        others = load_partitioned(partly_read, env)
        everything, schedules = others.dags | collection.dags, others.schedules | collection.schedules
        chains = Chains(everything.values())
        collection.report.conceal([at.file for at in schedules.values()])
        for dag_id, dag in everything.items():
            for producers, cause in chains.breaks(dag):
                if dag_id in schedules and not collection.dags.keys().isdisjoint({dag_id, *producers}):
                    collection.report.warn(schedules[dag_id], cause)


def check_after(
    collection: DagCollection, partly_read: set[Path], env: str | None, ignored: Sequence[str] = ()
) -> None:
    """Of the files that were not named, only those are loaded that `after` may join to the named ones."""
    others, named = DagCollection(Purpose.CHECK), collection.owners.keys() | collection.left_out
    for root in partly_read:
        texts = {file: text for file in others.files_in(root) if _AFTER.search(text := _text_of(file))}
        files = [file for file, text in texts.items() if any(each in text for each in named)]
        _load(others, files, chosen(env), root, ignored=ignored)
    load_upstreams((others.dags | collection.dags).values(), partly_read, env, into=others)
    dags = others.dags | collection.dags
    elsewhere = (each.dag_id for root in partly_read for each in _definitions([root], chosen(env), root))
    python_files = (file for root in collection.roots for file in others.files_in(root, [".py"]))
    chains = AfterChains(dags, itertools.chain(collection.owners, others.owners, elsewhere), python_files)
    values = others.schedule_values | collection.schedule_values
    for dag_id, finding in chains.findings():
        if named.isdisjoint({dag_id, finding.upstream, *finding.others}) or not (value := values.get(dag_id)):
            continue
        written = value.get(finding.key) or value.get("after") or value
        at = next((each for each in written.children() if each.text == finding.upstream), written).at
        message = finding.message
        if finding.upstream in collection.left_out | others.left_out and finding.upstream not in dags:
            message = f"'only_in' leaves {finding.upstream!r} out of this environment, so this DAG would never run."
        collection.report.conceal([at.file])
        (collection.report.error if finding.is_error else collection.report.warn)(at, message)
