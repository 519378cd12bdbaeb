"""The errors in YAML files that a reader may see, as the DAG processor last found them."""

import re
import textwrap
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from dagwright.compat.database import BundleFile, dags_by_file, docs_of_tagged, import_errors, last_source, loaded_dags
from dagwright.compat.sdk import conf
from dagwright.language.parse.discovery import SUFFIXES
from dagwright.loader.bundle import PROBLEMS_ENDING
from dagwright.loader.problem_dag import NESTED_PROBLEMS, TAG
from dagwright.secrets.redaction import Redactor, redact_yaml_line
from dagwright.ui.view import Reader, View, narrowed

WITHHELD = "This file has errors. To see them you must be allowed to read all its DAGs."

_ENDINGS = (
    *(f"{suffix}{rest}" for suffix in SUFFIXES for rest in ("", ".py", f"/{NESTED_PROBLEMS}")),
    PROBLEMS_ENDING,
    ".airflowignore",
)
_LOADS_YAML = re.compile(r"\bload_yaml_dags\b|\b(?:import|from|named) '?dagwright\b")
_START_OF_A_LOADER = 100_000
# The reverse of `list_problems`.
_PLACE = re.compile(r"^(?:OSError: )?(/.*?):(\d+):(\d+): ", re.MULTILINE)
_EXCERPT = re.compile(r"\n *\d+ \| (.*)\n +\| ( *\^+)$", re.MULTILINE)


@dataclass(frozen=True)
class StoredProblem:
    """A file that failed as a whole has no `line`. `carets` stand under the mistake in `source`.

    `unloaded` are the DAGs that its file or loader once had, and has no more.
    """

    file: str
    line: int | None
    column: int | None
    message: str
    source: str = ""
    carets: str = ""
    unloaded: tuple[str, ...] = ()

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file


@dataclass(frozen=True)
class Problems:
    """`other_files` counts the import errors that seem to be no business of ours. Any of them may be a loader's."""

    errors: list[StoredProblem]
    other_files: int = 0

    def about(self, view: View, reader: Reader) -> list[StoredProblem]:
        """Airflow knows no id of a DAG that never loaded. So for a name that nothing has, any may be the cause."""
        found = [each for each in self.errors if view.matches(each.file, *each.unloaded)]
        return found if found or narrowed(reader, loaded_dags() & {view.q}) else self.errors


def read_problems(reader: Reader) -> Problems:
    """Not yet masked."""
    errors = import_errors() if reader.reads_import_errors() else {}
    listings = {each: doc for each, doc in docs_of_tagged(TAG).items() if narrowed(reader, [each])}
    if not (errors or listings):
        return Problems([])
    dags, loaded = dags_by_file(), loaded_dags()
    found: list[StoredProblem] = []
    other_files = 0

    def add(problems: list[StoredProblem], in_file: set[str]) -> None:
        unloaded = tuple(sorted(narrowed(reader, in_file - loaded) or ()))
        found.extend(replace(each, unloaded=unloaded) for each in problems)

    for dag_id, doc in listings.items():
        in_loader = next((each for each in dags.values() if dag_id in each), set())
        add(parse_listing(textwrap.dedent(doc.partition("\n\n")[2]), _dags_folder()), in_loader)
    for file, text in errors.items():
        is_yaml = file.name.lower().endswith(_ENDINGS)
        name = file.name.removesuffix(f"/{NESTED_PROBLEMS}").removesuffix(PROBLEMS_ENDING)
        name = name.removesuffix(".py") if is_yaml else name
        # The entry that carries the errors of a file with good DAGs has none itself, so Airflow shows it to anyone.
        in_file = {each for owner in (name, f"{name}.py") for each in dags.get(BundleFile(file.bundle, owner), ())}
        readable = set(narrowed(reader, in_file) or ())
        if in_file and not readable:
            continue
        if not (is_yaml or _is_loader(name, text, in_file)):
            other_files += 1
        elif readable == in_file:
            whole = StoredProblem(name, None, None, text.strip())
            add(parse_listing(text, _bundle_folder(text, name)) or [whole], in_file)
        else:
            add([StoredProblem(name, None, None, WITHHELD)], in_file)
    # A mistake in a defaults file is reported by each file that uses it.
    merged: dict[StoredProblem, set[str]] = {}
    for each in found:
        merged.setdefault(replace(each, unloaded=()), set()).update(each.unloaded)
    order = sorted(merged, key=lambda each: (each.file, each.line or 0, each.column or 0, each.message))
    return Problems([replace(each, unloaded=tuple(sorted(merged[each]))) for each in order], other_files)


def masked_problem(problem: StoredProblem, redactor: Redactor) -> StoredProblem:
    """The loader has masked what the file itself gives away, unless an earlier version stored the problem."""
    line, secrets = redact_yaml_line([problem.source], 0)
    source, marked = redactor.known(line), len(problem.carets)
    carets = problem.carets if source[:marked] == problem.source[:marked] else ""
    message = redactor.text(Redactor(secrets).known(problem.message))
    return replace(problem, message=message, source=source, carets=carets)


def _is_loader(name: str, error: str, dag_ids: set[str]) -> bool:
    """By its traceback, by what it held when it last loaded, or by the file, if this machine has it."""
    if _LOADS_YAML.search(error) or any(_LOADS_YAML.search(last_source(each)) for each in sorted(dag_ids)[:1]):
        return True
    with suppress(OSError, ValueError), Path(_dags_folder(), name).open(errors="replace") as file:
        return bool(_LOADS_YAML.search(file.read(_START_OF_A_LOADER)))
    return False


def _dags_folder() -> str:
    return conf.get("core", "dags_folder") or ""


def _bundle_folder(text: str, name: str) -> str:
    files = (place[1] for place in _PLACE.finditer(text) if place[1].endswith(f"/{name}"))
    return next(files, "").removesuffix(name) or _dags_folder()


def parse_listing(listing: str, folder: str) -> list[StoredProblem]:
    problems = []
    parts = _PLACE.split(listing)[1:]
    for file, line, column, rest in zip(parts[::4], parts[1::4], parts[2::4], parts[3::4], strict=True):
        path, excerpt = PurePath(file), _EXCERPT.search(rest)
        shown = str(path.relative_to(folder) if path.is_relative_to(folder) else path)
        source, carets = excerpt.groups() if excerpt else ("", "")
        problems.append(StoredProblem(shown, int(line), int(column), _EXCERPT.sub("", rest).strip(), source, carets))
    return problems
