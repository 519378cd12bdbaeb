from importlib.metadata import version

import pytest

AIRFLOW = tuple(int(part) for part in version("apache-airflow").split(".")[:2])


def needs_airflow(*oldest):
    return pytest.mark.skipif(oldest > AIRFLOW, reason=f"needs Airflow {oldest[0]}.{oldest[1]}")


def before_airflow(*first_without):
    return pytest.mark.skipif(first_without <= AIRFLOW, reason=f"is about Airflow before {first_without}")
