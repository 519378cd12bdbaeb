"""Airflow's own record of the names that it moved, read from its source so that Airflow need not be imported."""

from __future__ import annotations

import ast
import importlib.util
from pathlib import Path

_PACKAGES = ("contrib.operators", "contrib.sensors", "decorators", "operators", "sensors")


def installed_folder() -> Path | None:
    spec = importlib.util.find_spec("airflow")
    return Path(spec.origin).parent if spec and spec.origin else None


def installed_major() -> int | None:
    folder = installed_folder()
    return None if folder is None else 2 if (folder / "contrib").is_dir() else 3


def read_record(folder: Path) -> dict[str, str]:
    """Old paths with their successors, from the folder of the package `airflow`."""
    moves: dict[str, str] = {}
    for package in _PACKAGES:
        file = folder.joinpath(*package.split("."), "__init__.py")
        for module, names in _table(file).items() if file.is_file() else ():
            home = ".".join(filter(None, ["airflow", package, module]))
            moves |= {f"{home}.{name}".removesuffix(".*"): new for name, new in names.items()}
    return {old: new for old, new in moves.items() if "._" not in old and old != new}


def _table(file: Path) -> dict[str, dict[str, str]]:
    for statement in ast.parse(file.read_bytes()).body:
        match statement:
            case ast.Assign([ast.Name("__deprecated_classes")], ast.Dict(modules, names)) | ast.AnnAssign(
                ast.Name("__deprecated_classes"), _, ast.Dict(modules, names)
            ):
                # The key `__name__` stands for the package itself.
                return {
                    getattr(module, "value", ""): ast.literal_eval(each)
                    for module, each in zip(modules, names, strict=True)
                }
    return {}
