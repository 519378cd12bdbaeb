"""The files of a new project."""

import json
from collections.abc import Iterator
from fnmatch import fnmatchcase
from importlib.metadata import distribution
from pathlib import Path

from dagwright.language.parse.discovery import find_files, has_loader
from dagwright.language.parse.environments import VARIABLE
from dagwright.language.problems import ProblemReport
from dagwright.local import home

SCHEMA_FILE = "dagwright.schema.json"
EXAMPLE = "dags/hello.yml"
IMPORTER_LINE = f"ENV {home.IMPORTER_SETTING}='{home.IMPORTERS}'"

_TEMPLATE = Path(__file__).with_name("template")
_EXAMPLE_FILES = ("dags/*.yml", "include/*", "tests/*", "pytest.ini")
_PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
"""A `pytest.ini` would hide those in these files."""
_ENVIRONMENT_LINE = f"ENV {VARIABLE}=prod"
_LOADER = "dags/load_yaml.py"


def missing_files(project: Path) -> Iterator[tuple[str, str]]:
    """Names and texts. A project that has DAGs gets no example, and one that loads YAML no second loader."""
    dags = project / "dags"
    has_dags = dags.is_dir() and any(find_files(dags, ProblemReport(), (".py", ".yml", ".yaml")))
    uses_importer = needs_importer(project)
    needs_loader = not (uses_importer or (has_dags and has_loader(dags)))
    left_out = {*(_EXAMPLE_FILES if has_dags else ()), *(() if needs_loader else [_LOADER])}
    left_out |= {"pytest.ini" for name in _PYTEST_SETTINGS if (project / name).exists()}
    for source in sorted(_TEMPLATE.rglob("*")):
        # Packaging tools and git would act on hidden files under their real names.
        name = source.relative_to(_TEMPLATE).as_posix().replace("dot.", ".")
        if source.is_file() and source.suffix != ".pyc" and not any(fnmatchcase(name, each) for each in left_out):
            text = source.read_text(encoding="utf-8").replace("@AIRFLOW_VERSION@", home.airflow_version())
            if name == "Dockerfile":
                text += f"{_ENVIRONMENT_LINE}\n" * (not has_dags) + f"{IMPORTER_LINE}\n" * uses_importer
            yield name, text.replace("@REQUIREMENT@", requirement())


def needs_importer(project: Path) -> bool:
    dags = project / "dags"
    return home.has_importers() and not (dags.is_dir() and has_loader(dags))


def add_file(path: Path, text: str) -> bool:
    """False if something is there already."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True


def requirement() -> str:
    """Dagwright from where this copy came. Its bare name could fetch somebody else's package."""
    installed = distribution("dagwright")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if "url" not in origin:
        return f"dagwright=={installed.version}"
    vcs = origin.get("vcs_info")
    url = f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else origin["url"]
    note = "  # An image build needs a URL that it can reach." if origin["url"].startswith("file:") else ""
    return f"dagwright @ {url}{note}"
