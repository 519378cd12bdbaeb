"""`check`: every problem, with no database or server."""

from __future__ import annotations

import os
from pathlib import Path

from dagwright.build.projects import load_paths
from dagwright.build.site import Purpose
from dagwright.source.problems import Problem


def check(path: str | os.PathLike[str], *, root: str | os.PathLike[str] | None = None) -> list[Problem]:
    """Build the DAGs of a file or folder as Airflow would, and return their problems in file order.

    This imports the Python that the files name.

    :param root: The DAGs folder, if it is not called `dags` and holds more than `path`.
    """
    return load_paths([path], Purpose.CHECK, Path(root) if root else None).report.problems
