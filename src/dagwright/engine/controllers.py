"""What a task that waits for ever needs: ways to fail, a time limit, file systems and asset aliases."""

from airflow.sdk import AssetAlias
from airflow.sdk.definitions.param import ParamsDict
from airflow.sdk.exceptions import AirflowFailException, AirflowTaskTimeout
from airflow.sdk.execution_time.timeout import timeout
from airflow.sdk.io import get_fs

__all__ = ["AirflowFailException", "AirflowTaskTimeout", "AssetAlias", "ParamsDict", "get_fs", "timeout"]
