"""How the installed Airflow differs from the newest, whose names the language uses on all of them."""

from collections.abc import Collection

from dagwright.compat import moved_names
from dagwright.compat.version import AIRFLOW, needs
from dagwright.language.values.installed import Differences
from dagwright.registry import SCHEDULE_TYPES, TASK_KINDS

_LATER_PATHS = {
    **{
        f"{feature.path.rpartition('.')[0]}.": (feature.title, feature.oldest_airflow)
        for feature in (*TASK_KINDS.values(), *SCHEDULE_TYPES.values())
        if feature.oldest_airflow
    },
    "airflow.sdk.AssetWatcher": ("A watcher", (3, 0)),
    "airflow.sdk.AssetAlias": ("An asset alias", (2, 10)),
    "airflow.sdk.AssetOrTimeSchedule": ("This class", (3, 0)),
    "airflow.timetables.assets.": ("This class", (3, 0)),
    "airflow.sdk.DeadlineAlert": ("A deadline", (3, 1)),
    "airflow.sdk.AssetAndTimeSchedule": ("This class", (3, 4)),
    "airflow.sdk.ChainRetryPolicy": ("This class", (3, 4)),
}
_UNAVAILABLE = tuple(start for start, (_, version) in _LATER_PATHS.items() if version > AIRFLOW)
LATER_ARGUMENTS = {
    "DAG": {
        "disable_bundle_versioning": (3, 0),
        "fail_fast": (3, 0),
        "deadline": (3, 1),
        "allowed_run_types": (3, 2),
        "rerun_with_latest_version": (3, 3),
    },
    "BaseOperator": {"executor": (2, 10), "render_template_as_native_obj": (3, 2), "retry_policy": (3, 3)},
    "TaskGroup": {"group_display_name": (3, 0), "doc_md": (3, 3)},
    "Asset": {"group": (3, 0), "name": (3, 0), "watchers": (3, 0), "access_control": (3, 3)},
}


class InstalledAirflow(Differences):
    def older_paths(self, path: str) -> list[str]:
        return moved_names.older_paths(path) if AIRFLOW < (3, 3) else []

    def old_path(self, path: str) -> str | None:
        move = moved_names.move_of(path)
        if move is None or move.major > AIRFLOW[0]:
            return None
        if move.is_gone and move.path not in moved_names.SQL_OPERATORS:
            return move.advice
        new = moved_names.SQL_OPERATOR if move.is_gone else move.path
        return f"This is now {new!r}. Run `dagwright migrate` to rewrite it."

    def path_named(self, name: str) -> str | None:
        return moved_names.path_named(name)

    def later_path(self, path: str) -> str | None:
        if not path.startswith(_UNAVAILABLE):
            return None
        return next(needs(*_LATER_PATHS[start]) for start in _UNAVAILABLE if path.startswith(start))

    def later_argument(self, classes: Collection[str], key: object) -> str | None:
        for name in classes:
            if version := LATER_ARGUMENTS.get("Asset" if name == "Dataset" else name, {}).get(str(key)):
                return needs(repr(key), version)
        return None
