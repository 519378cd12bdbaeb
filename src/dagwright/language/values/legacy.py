"""Keys from dag-factory 0.x and Airflow 2."""

RENAMED = {
    "schedule_interval": "schedule",
    "retry_delay_sec": "retry_delay",
    "dagrun_timeout_sec": "dagrun_timeout",
    "sla_secs": "sla",
    "execution_timeout_secs": "execution_timeout",
    "execution_delta_secs": "execution_delta",
}
"""These change what runs, so a file that holds one does not load."""

RENAMED_BY_AIRFLOW = {"task_concurrency": "max_active_tis_per_dag"}
"""Airflow 2 takes both names."""

RETIRED_TRIGGER_RULES = {"dummy": "always", "none_failed_or_skipped": "none_failed_min_one_success"}

PATH_KEYS = frozenset({"operator", "decorator", "__type__", "callable", "callback", "python_callable"})
"""The keys under which a path of Airflow's may stand."""

RETIRED_LOOKS = frozenset({"default_view", "orientation"})
RETIRED_ON_DAGS = frozenset(
    RETIRED_LOOKS
    | {f"{name}{end}" for name in ("sla_miss_callback", "on_execute_callback") for end in ("", "_name", "_file")}
)
RETIRED_ON_TASKS = frozenset(
    {"provide_context", "sla_miss_callback", "sla_miss_callback_name", "sla_miss_callback_file"}
)
"""These never changed what runs, so they only earn a warning."""


def old_form(what: str, instead: str) -> str:
    return f"{what} is from dag-factory 0.x; it is now {instead}. Run `dagwright migrate` to rewrite it."


def renamed(key: str) -> str:
    if key in RENAMED:
        return old_form(repr(key), repr(RENAMED[key]))
    return (
        f"{key!r} is now {(RENAMED_BY_AIRFLOW | RETIRED_TRIGGER_RULES)[key]!r}. Run `dagwright migrate` to rewrite it."
    )


def is_renamed(key: object) -> bool:
    return key in RENAMED or key in RENAMED_BY_AIRFLOW


def retired(key: str) -> str:
    return f"{key!r} does nothing in Airflow 3. Remove it, or run `dagwright migrate`."
