"""An auth manager that restricts DAGs, as FAB's and Keycloak's can."""

from airflow.api_fastapi.auth.managers.models.resource_details import AccessView, DagAccessEntity
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager

DAGS = {"shop": {"orders", "shared_shop"}, "operator": {"orders"}, "newcomer": set()}
DENIED = {
    "auditor": {DagAccessEntity.XCOM, AccessView.IMPORT_ERRORS},
    "analyst": {DagAccessEntity.TASK_LOGS},
    "lister": {DagAccessEntity.RUN, DagAccessEntity.TASK_INSTANCE},
    "newcomer": {AccessView.IMPORT_ERRORS},
}


class RestrictedAuthManager(SimpleAuthManager):
    def is_authorized_dag(self, *, method, user, access_entity=None, details=None):
        if details and details.id and details.id not in DAGS.get(user.username, {details.id}):
            return False
        return access_entity not in DENIED.get(user.username, ()) and super().is_authorized_dag(
            method=method, user=user, access_entity=access_entity, details=details
        )

    def is_authorized_view(self, *, access_view, user):
        return access_view not in DENIED.get(user.username, ())
