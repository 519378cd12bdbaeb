"""What the language asks about the installed Airflow. `compat` has the answers, and puts them here."""

from collections.abc import Collection


class Differences:
    """Without Airflow there are none."""

    def older_paths(self, path: str) -> list[str]:
        """Where else to look for what cannot be imported from its present path."""
        return []

    def old_path(self, path: str) -> str | None:
        """Advice, if the path has been moved or removed."""
        return None

    def path_named(self, name: str) -> str | None:
        """The path of the operator, sensor or decorator that a bare name such as `BashOperator` may mean."""
        return None

    def later_path(self, path: str) -> str | None:
        """A message, if the path names something that needs a later Airflow."""
        return None

    def later_argument(self, classes: Collection[str], key: object) -> str | None:
        """The same for an argument that none of the classes with these names takes."""
        return None


differences = Differences()
