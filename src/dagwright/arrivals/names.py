"""Where an arrival DAG's controller and stored state are found."""

CURSOR_KEY = "cursor"
REQUESTS_KEY = "requests"
REPORT_KEY = "report"


def controller_id(dag_id: str) -> str:
    return f"{dag_id}__arrivals"


def state_asset(dag_id: str) -> str:
    return f"dagwright.arrivals.{dag_id}"
