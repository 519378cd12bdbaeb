import json
import os
import uuid
from pathlib import Path

from airflow.sdk.bases.xcom import BaseXCom


class FileXCom(BaseXCom):
    """Keeps each value in a file, and only the file's name in the database."""

    @staticmethod
    def serialize_value(value, **_):
        file = Path(os.environ["JOBS_FOLDER"], f"{uuid.uuid4()}.xcom")
        file.write_text(json.dumps(value))
        return file.name

    @staticmethod
    def deserialize_value(result):
        return json.loads(Path(os.environ["JOBS_FOLDER"], result.value).read_text())
