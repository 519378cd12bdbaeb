"""What a replay's conf may hold."""

import json
from typing import Any

from dagwright.compat.run_tables import run_tables
from dagwright.compat.triggers import find_unstorable

# It is kept in the cursor until the last of its runs is made.
_LARGEST = 64 * 1024


def check_conf(dag_id: str, conf: Any) -> None:
    """Raises ValueError unless the DAG's runs can have it."""
    if not isinstance(conf, dict):
        raise ValueError('The conf must be a JSON object, such as {"full_refresh": true}.')
    if "files" in conf:
        raise ValueError("The conf cannot have 'files'. Each run gets the files of its own partition.")
    if problem := find_unstorable(conf):
        raise ValueError(f"The conf holds {problem}.")
    if len(json.dumps(conf)) > _LARGEST:
        raise ValueError(f"The conf is larger than {_LARGEST // 1024} KiB.")
    with run_tables() as tables:
        try:
            tables.check_conf(dag_id, conf)
        except ValueError as error:
            raise ValueError(f"The conf does not fit the params of {dag_id}: {str(error).splitlines()[0]}") from None
