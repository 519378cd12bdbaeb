"""The offloading keys of Airflow's `[dagwright]` section. `[ergo]` is read where that is silent."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

SECTIONS = ("dagwright", "ergo")

_Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Pause = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class SettingError(ValueError):
    """A setting is missing or unusable."""


class Settings(BaseModel):
    """`dagwright.provider` describes each."""

    model_config = ConfigDict(frozen=True)

    request_queue_url: str | None = None
    result_queue_url: str | None = None
    aws_conn_id: str | None = None
    max_task_requests: PositiveInt = 10
    queue_wait_threshold_secs: _Seconds = 0.4
    max_runs_dag_task_queuer: PositiveInt = 1
    max_runs_dag_job_collector: PositiveInt = 1
    poke_interval_task_collect_secs: _Pause = 10
    poke_interval_result_collect_secs: _Pause = 2
    fast_path: Literal["auto", "ignore_listeners", "off"] = "auto"

    @classmethod
    def read(cls, lookup: Callable[[str, str], str | None]) -> Settings:
        """`lookup` gives the text of a section's key, if it has any."""
        values, sections = {}, {}
        for section in reversed(SECTIONS):
            for key in cls.model_fields:
                if text := (lookup(section, key) or "").strip():
                    values[key], sections[key] = text, section
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            key = str(problem["loc"][0])
            raise SettingError(f"[{sections[key]}] {key} is {values[key]!r}. {problem['msg']}.") from None


def variable_name(key: str, section: str = SECTIONS[0]) -> str:
    """The environment variable that sets a key."""
    return f"AIRFLOW__{section}__{key}".upper()
