"""Warns of import paths that still work, but that Airflow has moved or is going to remove."""

from __future__ import annotations

import contextlib

from dagwright.source.nodes import Node, PythonName
from dagwright.source.problems import Mistake, Report
from dagwright.spec import installed, legacy
from dagwright.spec.imports import import_object


def warn_of_old_paths(definition: Node, report: Report) -> None:
    for node in definition.walk():
        keys = legacy.PATH_KEYS.intersection(node.value) if type(node.value) is dict else ()
        for path in [node] if type(node.value) is PythonName else [node.value[key] for key in keys]:
            if isinstance(path.value, str) and (advice := installed.differences.old_path(path.value)):
                with contextlib.suppress(Mistake):  # Then it is an error, with the same advice.
                    import_object(path)
                    report.warn(path.at, f"This import path is deprecated. {advice}")
