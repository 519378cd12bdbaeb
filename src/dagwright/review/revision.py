"""A git revision's files in a temporary folder. Neither the working tree nor the repository is written to."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from dagwright.language.parse.discovery import SHARED_NAMES, SUFFIXES

_NO_SIDE_EFFECTS = ("-c", "core.hooksPath=/dev/null", "-c", "core.splitIndex=false", "-c", "core.fsmonitor=false")
_SUBMODULE = re.compile(r"160000 (\w+) \d\t(.*)", re.DOTALL)


class GitError(Exception):
    pass


@dataclass
class Revision:
    """Each file lies under `scratch` at its whole path, so that the folders above it keep their names."""

    top: Path
    commit: str
    scratch: Path

    @classmethod
    def find(cls, name: str, path: Path, scratch: Path) -> "Revision":
        """`main...` means where the current branch left `main`, as in git."""
        folder = next(each for each in (path, *path.parents) if each.is_dir())
        top = Path(_git(folder, "rev-parse", "--show-toplevel").removesuffix("\n"))
        base, dots, other = name.partition("...")
        if other not in ("", "HEAD") or ".." in base:
            raise GitError(f"{name!r} is a range. Name one revision: it is compared with the working tree.")
        try:
            commit = _git(top, "rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}").strip()
            commit = _git(top, "merge-base", commit, "HEAD").strip() if dots else commit
        except GitError:
            advice = "In a shallow clone, fetch it first."
            raise GitError(f"git finds no revision {name!r}, such as HEAD or main, in {top}. {advice}") from None
        return cls(top, commit, scratch.resolve())

    def place_of(self, path: Path) -> Path:
        return self.scratch / "files" / path.relative_to(path.anchor)

    def in_working_tree(self, place: Path) -> Path:
        """The reverse of `place_of`."""
        files = self.scratch / "files"
        return Path(place.anchor, place.relative_to(files)) if place.is_relative_to(files) else place

    def is_history(self) -> bool:
        """Whether the current branch holds it."""
        return not _git(self.top, "rev-list", "--max-count=1", self.commit, "^HEAD", "--")

    def export(self) -> None:
        """What git does not keep is taken from the working tree: ignored files, and what lies around the repository."""
        self._check_out(self.top, self.commit)
        ignored = _git(self.top, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        borrowed = [self.top / name for name in ignored.split("\0") if name and "__pycache__" not in name]
        borrowed += [folder / name for folder in self.top.parents for name in SHARED_NAMES]
        borrowed += self.top.parent.iterdir() if os.access(self.top.parent, os.R_OK) else ()
        for path in borrowed:
            place = self.place_of(path)
            is_needed = os.path.exists(path) and not os.path.lexists(place) and place.parent.is_dir()  # noqa: PTH110
            # A link that the revision has, or that was just made, would lead back into the working tree.
            if is_needed and place.parent == place.parent.resolve():
                if path.suffix in SUFFIXES and path.is_file() and os.access(path, os.R_OK):
                    shutil.copyfile(path, place)  # A policy refuses a link.
                else:
                    place.symlink_to(path)

    def _check_out(self, repository: Path, commit: str) -> None:
        place, index = self.place_of(repository), self.scratch / "index"
        (place / ".git").mkdir(parents=True, exist_ok=True)  # The search for defaults ends at one.
        index.unlink(missing_ok=True)
        env = {"GIT_INDEX_FILE": str(index), "GIT_LFS_SKIP_SMUDGE": "1"}
        _git(repository, "read-tree", commit, **env)
        _git(repository, "checkout-index", "--all", f"--prefix={place}/", **env)
        for entry in _git(repository, "ls-files", "-z", "--stage", **env).split("\0"):
            if (found := _SUBMODULE.fullmatch(entry)) and (repository / found[2] / ".git").exists():
                self._check_out(repository / found[2], found[1])


def _git(folder: Path, *arguments: str, **env: str) -> str:
    # In a hook, git's own variables name the repository from another folder.
    kept = {
        name: each for name, each in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    }
    try:
        command = ["git", *_NO_SIDE_EFFECTS, *arguments]
        done = subprocess.run(command, cwd=folder, env=kept | env, capture_output=True, check=False)
    except FileNotFoundError:
        raise GitError("This command needs git, which is not installed.") from None
    if done.returncode:
        raise GitError(f"git failed in {folder}: {os.fsdecode(done.stderr).strip().removeprefix('fatal: ')}")
    return os.fsdecode(done.stdout)
