"""The offloading keys of Airflow's `[dagwright]` section. `[ergo]` is read where that is silent."""

from __future__ import annotations

import configparser
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from dagwright.offload.queues import check_url, is_embedded, public_url

SECTIONS = ("dagwright", "ergo")

_Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Pause = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class SettingError(ValueError):
    """A setting is missing or unusable."""


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    request_queue_url: str | None = Field(None, description="The queue for offloaded tasks that name none.")
    result_queue_url: str | None = Field(None, description="The queue on which workers answer.")
    aws_conn_id: str | None = Field(
        None, description="The AWS connection for the result queue, and for tasks that name none."
    )
    store_url: str | None = Field(
        None, description="A folder or object storage for large requests and results, and for cancellations on SQS."
    )
    store_key: str | None = Field(
        None, repr=False, description="Fernet keys, with commas between them, that encrypt what is in store_url."
    )
    max_task_requests: PositiveInt = Field(10, description="A queue's requests leave when this many are waiting.")
    queue_wait_threshold_secs: _Seconds = Field(
        0.1, description="A queue's requests leave when the oldest has waited this long."
    )
    max_runs_dag_task_queuer: PositiveInt = Field(1, description="Concurrent sends, per queue and triggerer.")
    max_runs_dag_job_collector: PositiveInt = Field(1, description="Concurrent receives, per triggerer.")
    poke_interval_task_collect_secs: _Pause = Field(10, description="The longest pause between tries to send.")
    poke_interval_result_collect_secs: _Pause = Field(2, description="The longest pause between polls for results.")
    history_secs: _Seconds = Field(
        86400, description="How long an ended job is listed, with the start of its request and result."
    )
    fast_path: Literal["auto", "ignore_listeners", "off"] = Field(
        "auto",
        description="Whether offloaded tasks may start and end in the triggerer: 'auto' where they behave the same, "
        "'ignore_listeners' also where a plugin listens for task events, or 'off'.",
    )

    def required(self, key: str) -> str:
        if not (value := getattr(self, key)):
            raise SettingError(f"No queue is configured. Set [dagwright] {key}, or {variable_name(key)}.")
        return str(value)

    def request_url(self, of_task: str | None) -> str:
        """Where a task's job goes. Raises `SettingError` or `Refused` if it could not be answered from there."""
        url = of_task or self.required("request_queue_url")
        check_url(url)
        results = self.required("result_queue_url")
        if url == results:
            raise SettingError(f"Requests and results need separate queues, but both are {public_url(url)}.")
        if is_embedded(results) and not is_embedded(url):
            raise SettingError(
                f"The workers of {public_url(url)} cannot answer on the embedded queue. "
                "Set [dagwright] result_queue_url to theirs."
            )
        return url

    @classmethod
    def read(cls, lookup: Callable[[str, str], str | None], *keys: str) -> Settings:
        """`lookup` gives the text of a section's key, if it has any. With `keys`, the others keep their defaults."""
        values, sections = {}, {}
        for section in reversed(SECTIONS):
            for key in keys or cls.model_fields:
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


_QUEUES = {"request_queue_url": "requests", "result_queue_url": "results"}


def queue_environment(home: Path, environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The variables to add for Airflow and its workers: embedded queues in `home`, unless any queue is configured."""
    config = configparser.ConfigParser(interpolation=None, strict=False)
    config.read(environ.get("AIRFLOW_CONFIG") or home / "airflow.cfg", encoding="utf-8")
    configured: dict[str, str] = {}
    for section in reversed(SECTIONS):
        for key in _QUEUES:
            if url := environ.get(variable_name(key, section)) or config.get(section, key, fallback=""):
                configured[variable_name(key)] = url
    file = home.absolute() / "queues.db"
    return configured or {variable_name(key): f"sqlite:///{file}#{name}" for key, name in _QUEUES.items()}
