"""The XCom, state and secrets backends that an imported Airflow has made from the user's settings, and keeps."""

import inspect
import sys
from contextlib import ExitStack
from typing import Any
from unittest import mock

from airflow import configuration

from dagwright.compat import patches


def check_can_set_aside() -> None:
    """Call it under the user's own settings. Raises RuntimeError if a test could write to one of their stores."""
    for patch, section, key in (
        (patches.TESTING_STATE_STORE, "state_store", "backend"),
        (patches.TESTING_TASK_STORE, "workers", "state_store_backend"),
    ):
        backend = configuration.conf.get(section, key, fallback="")
        if backend and not backend.startswith("airflow.state.metastore.") and patch.problem:
            raise RuntimeError(patch.problem)


def set_aside(undo: ExitStack) -> None:
    """Until `undo` closes, Airflow makes them from the settings as they are now."""
    secrets = configuration.secrets_backend_list
    undo.callback(secrets.__setitem__, slice(None), secrets[:])
    secrets[:] = configuration.initialize_secrets_backends()
    for target in ("airflow.sdk.configuration:clear_secrets_backends_cache", patches.TESTING_TASK_STORE.target):
        if forget := _loaded(target):
            forget()
            undo.callback(forget)
    if _loaded(target := patches.TESTING_STATE_STORE.target):
        undo.enter_context(mock.patch(target.replace(":", "."), None))
    # Many modules hold the XCom class, so it stays, and gets the methods of Airflow's own.
    for module in ("airflow.sdk.execution_time.xcom", "airflow.models.xcom"):
        xcom = _loaded(f"{module}:XCom") or object
        base = next((each for each in xcom.__mro__[1:] if each.__name__ == "BaseXCom"), None)
        for name, method in list(vars(base).items()) if base else ():
            is_method = inspect.isfunction(getattr(method, "__func__", method)) and not name.startswith("__")
            if is_method and inspect.getattr_static(xcom, name) is not method:
                undo.enter_context(mock.patch.object(xcom, name, method))


def _loaded(target: str) -> Any:
    """A module that is not imported yet has kept nothing."""
    module, _, path = target.partition(":")
    name, _, attribute = path.partition(".")
    found = vars(sys.modules[module]).get(name) if module in sys.modules else None
    return getattr(found, attribute, None) if attribute else found
