"""Adds the page to Airflow. Every Airflow process imports this, so the rest is imported only by the API server."""

import logging
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from airflow.configuration import conf
from airflow.plugins_manager import AirflowPlugin

from dagwright.compat.version import HAS_STATE_STORES

_ROUTE = "dagwright"
# Its colours stand out on the menu in both themes, chosen or not.
_ICON = (
    "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 20 20' fill='#2fb574'>"
    "<rect x='2' y='2' width='7' height='7' rx='2'/><rect x='11' y='2' width='7' height='7' rx='2'/>"
    "<circle cx='5.5' cy='14.5' r='3.5' fill='#4d9bff'/>"
    "<rect x='11.8' y='11.8' width='5.4' height='5.4' rx='1.4' fill='none' stroke='#e0950b' stroke-width='1.6'/></svg>"
)


def _root_path() -> str:
    """The path of `[api] base_url`, without a final slash."""
    return urlsplit(conf.get("api", "base_url", fallback="") or "").path.rstrip("/")


def _page_path() -> str:
    return f"{_root_path()}/{_ROUTE}/"


class JobLink:
    """A plugin's link is made when it is asked for. An operator's own needs a worker, which these tasks may skip."""

    name = "Offloaded job"
    xcom_key = "_link_JobLink"
    # Airflow compares only names, and the real class would be imported by every process that reads a stored DAG.
    operators = (type("OffloadOperator", (), {"__module__": "dagwright.offload.operator"}),)

    def get_link(self, operator: object, *, ti_key: Any) -> str:
        task = {"dag": ti_key.dag_id, "run": ti_key.run_id, "task": ti_key.task_id, "index": ti_key.map_index}
        # Airflow opens in the page's frame whatever follows the page's route.
        return f"{_root_path()}/plugin/{_ROUTE}{_page_path()}?{urlencode(task)}"


class StatusPlugin(AirflowPlugin):
    name = "dagwright_status"

    def __init__(self) -> None:
        if HAS_STATE_STORES:
            self.operator_extra_links = [JobLink()]
            self.external_views = [
                {
                    "name": "Dagwright",
                    "url_route": _ROUTE,
                    "href": _page_path(),
                    "destination": "nav",
                    "nav_top_level": True,
                    "icon": f"data:image/svg+xml,{quote(_ICON)}",
                }
            ]

    @cached_property
    def fastapi_apps(self) -> list[dict[str, Any]]:  # type: ignore[override]
        if not HAS_STATE_STORES:
            return []
        try:
            from dagwright.ui.app import app
        except Exception:  # Airflow guards only a plugin's loading. An error here would stop the API server.
            logging.getLogger(__name__).exception("Dagwright's page cannot be served")
            return []
        return [{"name": "Dagwright", "app": app, "url_prefix": f"/{_ROUTE}"}]
