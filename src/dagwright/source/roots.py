"""Where a DAGs folder begins, judged from a path inside it."""

from __future__ import annotations

from pathlib import Path

from dagwright.source.defaults import FILE_NAMES


def find_root(folder: Path, given: Path | None = None, configured: Path | None = None) -> Path:
    """The folder at which the search for defaults stops. `given` is the folder that the user named, if any."""
    above = [folder, *folder.parents]
    if configured is not None and configured in above:
        return configured
    named = [each for each in above if each.name == "dags"]
    if named:
        return given if given is not None and given in named else named[0]
    start = given or folder
    return next((each for each in reversed(_within_project(start)) if has_defaults(each)), start)


def project_folder(root: Path) -> Path:
    return root.parent if root.name == "dags" else root


def import_folders(root: Path) -> list[Path]:
    """What a deployment has on its import path: the DAGs, the plugins, and the project for `include`."""
    project = project_folder(root)
    return [folder for folder in dict.fromkeys([root, project / "plugins", project]) if folder.is_dir()]


def has_defaults(folder: Path) -> bool:
    return any((folder / name).is_file() for name in FILE_NAMES)


def _within_project(folder: Path) -> list[Path]:
    """The folder and those above it: up to the repository, or without one, up to a folder that all may write to."""
    folders = [folder]
    for parent in folder.parents:
        if (folders[-1] / ".git").exists() or parent in (Path.home(), parent.parent) or parent.stat().st_mode & 0o002:
            break
        folders.append(parent)
    return folders
