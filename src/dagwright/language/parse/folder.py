"""What the files of one DAGs folder share while they are loaded."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dagwright.language.parse.defaults import Defaults
from dagwright.language.parse.environments import Choice
from dagwright.language.parse.policies import Policies


class DagsFolder:
    """Each shared file is read once. A new load makes a new one of these, and so sees every edit."""

    def __init__(self, root: Path, choice: Choice, given_defaults: Mapping[str, Any] | None = None) -> None:
        self.root = root
        self.choice = choice
        self.policies = Policies()
        self.defaults = Defaults(root, self.policies, choice.name, given_defaults)
        self.components: dict[Path, Any] = {}
        """Those that were read, also in vain, for `language.components`."""
        self.found_components: list[Any] = []
        """The root nodes of the component files that were met among the DAG files."""
