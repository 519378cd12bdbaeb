"""`YamlImporter`: on Airflow 3.4, the YAML files of any bundle are DAG files."""

import logging
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from dagwright.compat.sdk import conf, get_parsing_context
from dagwright.compat.version import require
from dagwright.language.parse.discovery import IGNORE_FILE, SHARED_NAMES, SUFFIXES, find_files, find_root
from dagwright.language.parse.parser import read_file
from dagwright.language.parse.policies import Policies
from dagwright.language.parse.recognition import is_airflows_format
from dagwright.language.problems import Problem, ProblemReport, SourceError, SourceFile, Span
from dagwright.language.values.imports import describe
from dagwright.loader.collection import DagCollection, ignore_syntax
from dagwright.loader.context import Purpose
from dagwright.loader.file_index import FileIndex, Listed, load_file
from dagwright.loader.problem_dag import NESTED_PROBLEMS, list_problems

require("YamlImporter", (3, 4))

from airflow import settings  # noqa: E402
from airflow.sdk.exceptions import AirflowTaskTimeout  # noqa: E402
from airflow.sdk.execution_time.timeout import timeout  # noqa: E402
from airflow.sdk.importers import base  # type: ignore[import-not-found,unused-ignore]  # noqa: E402

log = logging.getLogger(__name__)

# The DAG processor fills an index when it lists a bundle, and the processes that parse the files inherit it.
_index_of = lru_cache(maxsize=256)(FileIndex)


class YamlFile(base.FilesystemDagDefinition):  # type: ignore[misc,unused-ignore]
    # Airflow gives each suffix to one importer. With none, ours works beside the one for Airflow's own YAML format.
    suffix = ""
    scope: Path | None = None
    """The folder or file that was listed."""
    listed: Listed | None = None
    """If that is a folder. Its stamp makes a `DagBag` that is kept load the file again."""

    @property
    def freshness_token(self) -> str:
        """A starting task offers its file to that importer too, and skips a token that it has seen."""
        return f"dagwright-{self.listed.stamp if self.listed else ''}-{super().freshness_token}"


class YamlImporter(base.AbstractDagImporter[YamlFile]):  # type: ignore[misc,unused-ignore]
    """Loads Dagwright's YAML files. Name it in `[dag_processor] dag_importer_configs`, or in a bundle's `importers`."""

    supported_extensions: Sequence[str] = ()
    """Airflow sets this if the configuration gives `extensions`. Empty, it takes no suffix from another importer."""

    def can_handle(self, definition: Any) -> bool:
        path = Path(str(definition))
        return path.suffix.lower() in (self.supported_extensions or SUFFIXES) and path.name not in SHARED_NAMES

    def list_dag_definitions(self, bundle: Any, *, safe_mode: bool = True) -> Iterator[YamlFile | base.DagImportError]:
        """To parse one file, Airflow lists a bundle whose path is that file."""
        scope, report = Path(bundle.path), ProblemReport()
        files: dict[Path, Listed | None] = (
            {scope: None} if scope.is_file() and self.can_handle(scope) and not _is_airflows(scope) else {}
        )
        if scope.is_dir():
            index = _index_of(scope.absolute())
            files = {scope / file.relative_to(index.root): listed for file, listed in index.scan(report).items()}
        elif scope.name == IGNORE_FILE:
            next(find_files(scope.parent, report, ignore_syntax=ignore_syntax()), None)
        for file in filter(self.can_handle, files):
            definition = YamlFile(file)
            definition.listed, definition.scope = files[file], scope.absolute()
            yield definition
            # Airflow keeps an import error only under a name that is listed, and clears it when that is parsed.
            yield YamlFile(file / NESTED_PROBLEMS)
        for problem in report.errors:
            if scope.is_dir() or Path(problem.file) == scope:
                yield _import_error(Path(problem.file), [problem])

    def import_definition(self, definition: YamlFile, bundle: Any) -> base.DagImportResult:
        result, file = base.DagImportResult(definition), definition.path.absolute()
        if file.name == NESTED_PROBLEMS:
            return result
        root = Path(bundle.path).absolute()
        if root not in file.parents:  # A `DagBag` that was given only this file.
            root = find_root(file.parent, None, Path(conf.get("core", "dags_folder") or ""))
        # A listing of only a part of the bundle has not seen all the files that may have the same ids.
        is_whole = getattr(definition, "scope", None) == root
        collection = _load(root, file, definition.listed if is_whole else None)
        result.dags += collection.dags.values()
        if errors := collection.report.errors:
            # An import error stops every DAG of its file, so beside good DAGs it goes under a name inside the file.
            result.errors.append(_import_error(file / NESTED_PROBLEMS if result.dags else file, errors))
        for problem in collection.report.problems if collection.purpose is Purpose.PUBLISH else ():
            if problem.severity == "warning":
                log.warning("%s", problem.describe())
        return result

    def get_source_code(self, definition: Any, dag_id: str | None = None) -> base.DagSourceCode:
        try:
            Policies().guard_of(definition.path.absolute())
        except SourceError as error:  # What a refused link leads to is not shown.
            return base.DagSourceCode(f"# {error.message}", "yaml")
        return base.DagSourceCode(read_file(definition.path).text, "yaml")


def _is_airflows(file: Path) -> bool:
    try:
        return is_airflows_format(read_file(file).text)
    except SourceError as error:
        return is_airflows_format(error.at.file.text)


def _load(root: Path, file: Path, listed: Listed | None) -> DagCollection:
    """Airflow shows no import error for a file whose importer raises, or is killed for taking too long."""
    seconds = max(0, settings.get_dagbag_import_timeout(str(file)))
    try:
        listed = listed or (Listed() if get_parsing_context().dag_id else _index_of(root).look_up(file))
        with timeout(seconds):
            return load_file(root, file, listed)
    except AirflowTaskTimeout:
        message = f"Loading this file took over {seconds:g} seconds, the limit in [core] dagbag_import_timeout."
    except Exception as error:
        log.exception("Loading %s failed", file)
        message = f"Loading this file failed with {describe(error)}"
    failed = DagCollection(Purpose.PUBLISH)
    failed.report.error(Span(SourceFile(file)), message)
    return failed


def _import_error(source: Path, errors: list[Problem]) -> base.DagImportError:
    """Airflow keeps one error for each source, so it lists them all."""
    first = errors[0]
    return base.DagImportError(str(source), list_problems(errors), line_number=first.line, column_number=first.column)
