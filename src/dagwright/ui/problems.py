"""The errors in YAML files that a reader may see, as the DAG processor last found them."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath

from dagwright.compat.database import BundleFile, dags_by_file, docs_of_tagged, import_errors
from dagwright.compat.sdk import conf
from dagwright.language.parse.discovery import SUFFIXES
from dagwright.loader.bundle import PROBLEMS_ENDING
from dagwright.loader.problem_dag import NESTED_PROBLEMS, TAG
from dagwright.secrets.redaction import Redactor, redact_yaml_line
from dagwright.ui.view import Reader

WITHHELD = "This file has errors. To see them you must be allowed to read all its DAGs."

_ENDINGS = (
    *(f"{suffix}{rest}" for suffix in SUFFIXES for rest in ("", ".py", f"/{NESTED_PROBLEMS}")),
    PROBLEMS_ENDING,
    ".airflowignore",
)
# The reverse of `list_problems`.
_PLACE = re.compile(r"^(?:OSError: )?(/.*?):(\d+):(\d+): ", re.MULTILINE)
_EXCERPT = re.compile(r"\n *\d+ \| (.*)\n +\| ( *\^+)$", re.MULTILINE)


@dataclass(frozen=True)
class StoredProblem:
    """A file that failed as a whole has no `line`. `carets` stand under the mistake in `source`."""

    file: str
    line: int | None
    column: int | None
    message: str
    source: str = ""
    carets: str = ""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file


def read_problems(reader: Reader) -> list[StoredProblem]:
    """Not yet masked."""
    found = [*_of_loaders(reader), *(_of_import_errors(reader) if reader.reads_import_errors() else ())]
    # A mistake in a defaults file is reported by each file that uses it.
    return sorted(set(found), key=lambda each: (each.file, each.line or 0, each.column or 0, each.message))


def masked_problem(problem: StoredProblem, redactor: Redactor) -> StoredProblem:
    """The loader has masked what the file itself gives away, unless an earlier version stored the problem."""
    line, secrets = redact_yaml_line([problem.source], 0)
    source, marked = redactor.known(line), len(problem.carets)
    carets = problem.carets if source[:marked] == problem.source[:marked] else ""
    message = redactor.text(Redactor(secrets).known(problem.message))
    return replace(problem, message=message, source=source, carets=carets)


def _of_loaders(reader: Reader) -> Iterator[StoredProblem]:
    for dag_id, doc in docs_of_tagged(TAG).items():
        if reader.dag_ids is None or dag_id in reader.dag_ids:
            yield from parse_listing(textwrap.dedent(doc.partition("\n\n")[2]), conf.get("core", "dags_folder") or "")


def _of_import_errors(reader: Reader) -> Iterator[StoredProblem]:
    """Those of `YamlBundle`'s stubs, and of `YamlImporter`."""
    errors = {file: text for file, text in import_errors().items() if file.name.lower().endswith(_ENDINGS)}
    dags = dags_by_file() if errors else {}
    for file, text in errors.items():
        name = file.name.removesuffix(f"/{NESTED_PROBLEMS}").removesuffix(PROBLEMS_ENDING).removesuffix(".py")
        # The entry that carries the errors of a file with good DAGs has none itself, so Airflow shows it to anyone.
        in_file = {each for owner in (name, f"{name}.py") for each in dags.get(BundleFile(file.bundle, owner), ())}
        readable = in_file if reader.dag_ids is None else in_file.intersection(reader.dag_ids)
        if readable == in_file:
            yield from parse_listing(text, _bundle_folder(text, name)) or [
                StoredProblem(name, None, None, text.strip())
            ]
        elif readable:
            yield StoredProblem(name, None, None, WITHHELD)


def _bundle_folder(text: str, name: str) -> str:
    files = (place[1] for place in _PLACE.finditer(text) if place[1].endswith(f"/{name}"))
    return next(files, "").removesuffix(name) or conf.get("core", "dags_folder") or ""


def parse_listing(listing: str, folder: str) -> list[StoredProblem]:
    problems = []
    parts = _PLACE.split(listing)[1:]
    for file, line, column, rest in zip(parts[::4], parts[1::4], parts[2::4], parts[3::4], strict=True):
        path, excerpt = PurePath(file), _EXCERPT.search(rest)
        shown = str(path.relative_to(folder) if path.is_relative_to(folder) else path)
        source, carets = excerpt.groups() if excerpt else ("", "")
        problems.append(StoredProblem(shown, int(line), int(column), _EXCERPT.sub("", rest).strip(), source, carets))
    return problems
