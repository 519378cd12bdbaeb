"""`load_yaml_dags`: YAML DAGs from a Python file in the DAGs folder."""

import itertools
import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dagwright.compat.dags import errors_of_inspecting_bag, fetched_bundle
from dagwright.compat.sdk import conf, get_parsing_context
from dagwright.language.parse.definitions import given_definitions
from dagwright.language.parse.discovery import SUFFIXES, find_root, has_defaults
from dagwright.language.parse.folder import DagsFolder
from dagwright.loader.collection import DagCollection, chosen, put_dags_on_path, put_on_path
from dagwright.loader.context import Purpose
from dagwright.loader.problem_dag import ProblemsFound, list_problems, problem_dag, problem_dag_id, unchanged_since

log = logging.getLogger(__name__)

_COLLECTION = "_dagwright_collection"
_CALLS = "_dagwright_calls"


def load_yaml_dags(
    globals_dict: dict[str, Any],
    dags_folder: str | os.PathLike[str] | None = None,
    config_filepath: str | os.PathLike[str] | None = None,
    defaults_config_path: str | os.PathLike[str] | None = None,
    config_dict: Mapping[str, Any] | None = None,
    defaults_config_dict: Mapping[str, Any] | None = None,
    suffix: Iterable[str] | None = None,
    env: str | None = None,
) -> None:
    """Put the DAGs of a folder, of one file or of a dictionary into `globals_dict`, where Airflow finds them.

    A DAG with an error is left out, and one more DAG lists the errors for as long as there are any.
    A test's own `DagBag` also has them in `import_errors`. With `[dag_factory] strict_mode`, they are raised.

    :param globals_dict: The calling file's `globals()`.
    :param dags_folder: The folder to search; by default Airflow's DAGs folder or, in a git bundle, the bundle's.
    :param config_filepath: One file to load instead.
    :param defaults_config_path: The topmost folder whose `defaults.yml` applies; by default the DAGs folder that
        holds the files, as for the commands.
    :param config_dict: A file's content to load instead.
    :param defaults_config_dict: Defaults to use instead of any `defaults.yml`.
    :param suffix: The endings of the files to load; by default `.yml` and `.yaml`.
    :param env: The environment; by default that of `[dagwright] environment`.
    """
    caller = globals_dict.get("__file__")
    start = Path(caller).parent if caller else Path.cwd()
    configured = _absolute(conf.get("core", "dags_folder"), start)
    own = fetched_bundle(start) or configured
    folder = _absolute(dags_folder, start) if dags_folder else own
    file = _absolute(config_filepath, start) if config_filepath else None
    root = _absolute(defaults_config_path, start) if defaults_config_path else _root(folder, file, configured)
    shared = DagsFolder(root, chosen(env), defaults_config_dict)
    if not (defaults_config_path or configured in folder.parents):
        put_on_path(folder)
    put_dags_on_path(root)

    problems_id = problem_dag_id(caller, own)
    wanted = get_parsing_context().dag_id
    wanted = None if wanted == problems_id else wanted
    # Kept between calls from one file, so that they share one list of ids and one of problems.
    collection: DagCollection = globals_dict.setdefault(
        _COLLECTION, DagCollection(Purpose.START if wanted else Purpose.PUBLISH)
    )
    collection.reloadable = set(collection.owners)
    known = set(collection.report.problems)
    if file:
        definitions = collection.read([file], shared, wanted, is_named=True)
    elif config_dict:
        definitions = given_definitions(config_dict, shared, collection.report)
    else:
        suffixes = [suffix] if isinstance(suffix, str) else suffix or SUFFIXES
        definitions = collection.read(collection.files_in(folder, suffixes), shared, wanted)
    collection.add(definitions, shared, wanted)
    globals_dict.update(collection.dags)

    if wanted not in collection.dags:
        for problem in collection.report.problems:
            if problem not in known:
                log.log(logging.ERROR if problem.severity == "error" else logging.WARNING, "%s", problem.describe())
    globals_dict[_CALLS] = globals_dict.get(_CALLS, 0) + 1
    errors = collection.report.errors
    since = unchanged_since(f"{problems_id} {caller} {globals_dict[_CALLS]}", errors)
    if not wanted and errors:
        if conf.getboolean("dag_factory", "strict_mode", fallback=False):
            raise ProblemsFound(f"\n{list_problems(errors)}")
        globals_dict[problems_id] = problem_dag(problems_id, errors, since)
        by_file = itertools.groupby(errors, lambda each: each.file)
        errors_of_inspecting_bag().update({name: list_problems(list(found)) for name, found in by_file})


def _root(folder: Path, file: Path | None, configured: Path) -> Path:
    if file is None or folder in file.parents:
        return find_root(folder, folder, configured) if folder.is_dir() else folder
    found = find_root(file.parent, None, configured) if file.is_file() else folder
    # As in dag-factory, a file that lies in no DAGs folder takes the defaults of Airflow's.
    return folder if found.name != "dags" and has_defaults(folder) else found


def _absolute(path: str | os.PathLike[str], start: Path) -> Path:
    """A relative path starts at the calling file, unless only the working directory has it."""
    path = Path(path).expanduser()
    return Path(os.path.abspath(start / path if (start / path).exists() else path))  # noqa: PTH100
