"""Runs dbt's script, which is the first argument. dbt's own Python runs this file, and may have no Dagwright."""

import os
import sys

HIDDEN_OPTION = "DAGWRIGHT_DBT_OPTION"
# What installers write into the script. Any other script may prepare something before it imports dbt.
_USUAL_SCRIPT = b"\nfrom dbt.cli.main import cli\nif __name__ =="


def _drop_unread_events() -> None:
    """dbt formats each event for each log, whatever the log's level. Of the debug events, only a node's end is read."""
    from dbt_common.events.event_manager_client import get_event_manager

    manager = get_event_manager()
    fire = manager.fire_event

    def fire_if_read(e, level=None, *others, **named):  # type: ignore[no-untyped-def]
        if (level or e.level_tag()) != "debug" or type(e).__name__ == "NodeFinished" or any(named.values()):
            fire(e, level, *others, **named)

    manager.fire_event = fire_if_read  # type: ignore[method-assign]


def _import_dbt() -> None:
    """With the settings that make it start sooner."""
    import contextlib
    import gc
    import importlib
    import json

    def dump(obj, fp, **options):  # type: ignore[no-untyped-def]
        fp.write(json.dumps(obj, **options))

    # Python's fast encoder serves only `dumps`, and dbt writes its manifest before the first node and after the last.
    json.dump = dump
    # Most of what dbt makes lives until its end, so frequent collections find nothing.
    gc.disable()
    # Another release may log in another way. It is then only slower.
    with contextlib.suppress(ImportError, AttributeError):
        _drop_unread_events()
    importlib.import_module("dbt.cli.main")
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


def main() -> None:
    del sys.argv[0]
    script = sys.argv[0]
    # Before any import: this file's neighbours are no modules of dbt's.
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = os.path.dirname(os.path.realpath(script))  # noqa: PTH120
    import runpy
    from pathlib import Path

    # dbt takes vars only as an argument, which every user of the machine could read.
    if HIDDEN_OPTION in os.environ:
        sys.argv.append(os.environ.pop(HIDDEN_OPTION))
    if _USUAL_SCRIPT in Path(script).read_bytes():
        _import_dbt()
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main()
