"""Who is asking the API server, and what its auth manager lets them do."""

from collections.abc import Collection
from functools import cached_property
from urllib.parse import urlsplit

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.batch_apis import IsAuthorizedDagRequest
from airflow.api_fastapi.auth.managers.models.resource_details import AccessView, DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.configuration import conf
from airflow.models.dag import DagModel
from fastapi import HTTPException, Request

from dagwright.compat.database import known_dags


class WebUser:
    """A FastAPI dependency. It answers 401 or 403 to a request without a valid token."""

    def __init__(self, user: GetUserDep) -> None:
        self._user = user
        self._manager = get_auth_manager()

    @property
    def name(self) -> str:
        return self._user.get_name()

    @cached_property
    def dag_ids(self) -> set[str]:
        return set(self._manager.get_authorized_dag_ids(user=self._user, method="GET"))

    def with_runs(self, dag_ids: Collection[str]) -> set[str]:
        return self._with(DagAccessEntity.RUN, dag_ids)

    def with_tasks(self, dag_ids: Collection[str]) -> set[str]:
        return self._with(DagAccessEntity.TASK_INSTANCE, dag_ids)

    def with_results(self, dag_ids: Collection[str]) -> set[str]:
        """Airflow has a job's result as an XCom, and its traceback in a log."""
        return self._with(DagAccessEntity.TASK_LOGS, self._with(DagAccessEntity.XCOM, dag_ids))

    def edits_runs(self, dag_id: str) -> bool:
        details = DagDetails(dag_id, DagModel.get_team_name(dag_id))
        return self._manager.is_authorized_dag(
            method="PUT", access_entity=DagAccessEntity.RUN, details=details, user=self._user
        )

    def reads_import_errors(self) -> bool:
        return self._manager.is_authorized_view(access_view=AccessView.IMPORT_ERRORS, user=self._user)

    def reads_everything(self) -> bool:
        """Auth managers know no "admin". The nearest is one who reads the connections and every DAG's results."""
        if not self._manager.is_authorized_connection(method="GET", user=self._user):
            return False
        every = known_dags()
        return self.with_results(every) == every

    def _with(self, entity: DagAccessEntity, dag_ids: Collection[str]) -> set[str]:
        if not (readable := self.dag_ids.intersection(dag_ids)):
            return readable
        teams = DagModel.get_dag_id_to_team_name_mapping(list(readable))
        requests: dict[str, IsAuthorizedDagRequest] = {
            dag_id: {"method": "GET", "access_entity": entity, "details": DagDetails(dag_id, teams.get(dag_id))}
            for dag_id in readable
        }
        # Some managers ask a server, and one question settles the usual case.
        if self._manager.batch_is_authorized_dag(list(requests.values()), user=self._user):
            return readable
        return {dag_id for dag_id, each in requests.items() if self._manager.is_authorized_dag(user=self._user, **each)}


def refuse_forgery(request: Request) -> None:
    """A FastAPI dependency for what changes things. Another site can make a browser send its cookie, but not these."""
    headers = request.headers
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, {"message": "The request must be JSON."})
    # Browsers name the site only over HTTPS and on localhost. A command names neither site nor origin.
    if site := headers.get("sec-fetch-site"):
        is_own = site == "same-origin"
    else:
        configured = urlsplit(conf.get("api", "base_url", fallback="") or "").netloc
        own = {headers.get("host"), headers.get("x-forwarded-host"), configured} - {""}
        is_own = "origin" not in headers or headers["origin"].partition("://")[2] in own
    if not is_own:
        raise HTTPException(403, {"message": "The request came from another site, or not from [api] base_url."})
