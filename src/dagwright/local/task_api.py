"""The API that tasks talk to under `dag.test()`, started once and inside this process."""

import contextlib
import functools
import os
import secrets
from collections.abc import Callable
from typing import Any

from dagwright.compat import patches
from dagwright.compat.version import AIRFLOW


def start() -> None:
    """Ahead of the first task, or its seconds would be counted as that task's."""
    if AIRFLOW < (3, 0):
        return
    from airflow.sdk.execution_time import supervisor

    if AIRFLOW < (3, 3):  # The API does not start without a secret.
        os.environ.setdefault("AIRFLOW__API_AUTH__JWT_SECRET", secrets.token_hex())
    if patches.LOCAL_API.wrap(_one_api) and not patches.LOCAL_API_CLIENT.problem:
        supervisor.InProcessTestSupervisor._api_client().get("health/ping")


@functools.cache
def _one_api(make: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Where the server's insides have moved, it serves as Airflow made it: slower, and only ids in ASCII."""
    server = make(*args, **kwargs)
    with contextlib.suppress(AttributeError), contextlib.ExitStack() as undo:
        # For each task, Airflow gives its app an empty bag of DAGs. The one that answers keeps its own.
        undo.callback(setattr, server, "app", server.app)
        with contextlib.suppress(AttributeError, ImportError):
            server.app = _newest_version_of(server.app) if AIRFLOW in ((3, 3), (3, 4)) else server.app
        server.transport.app = functools.partial(_with_wsgi_path, server.transport.app)
    return server


def _newest_version_of(app: Any) -> Any:
    """Airflow derives the routes of each older version at the first request, which is half of a short run's time."""
    from airflow.api_fastapi.execution_api.routes import execution_api_router
    from airflow.sdk.api.datamodels._generated import API_VERSION
    from fastapi import FastAPI

    if app.versions.head_version.changes or app.versions.versions[0].value != API_VERSION:
        return app
    newest = FastAPI(
        lifespan=app.router.lifespan_context, middleware=app.user_middleware, exception_handlers=app.exception_handlers
    )
    newest.state = app.state
    newest.dependency_overrides.update(app.dependency_overrides)
    newest.include_router(execution_api_router)
    return newest


def _with_wsgi_path(app: Any, environ: dict[str, Any], start_response: Any) -> Any:
    """WSGI wants a path's bytes as Latin-1. An id that is not ASCII breaks unless exactly one party sees to that."""
    path = environ["PATH_INFO"]
    if AIRFLOW < (3, 4):  # Neither httpx nor Airflow does.
        path = path.encode().decode("latin-1")
    else:  # Airflow does, and so do later releases of httpx2.
        with contextlib.suppress(UnicodeError):
            path = path.encode("latin-1").decode()
    return app(environ | {"PATH_INFO": path}, start_response)
