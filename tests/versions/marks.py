import pytest

from dagwright.compat.version import AIRFLOW


def needs_airflow(*oldest):
    return pytest.mark.skipif(oldest > AIRFLOW, reason=f"needs Airflow {oldest[0]}.{oldest[1]}")


def before_airflow(*first_without):
    return pytest.mark.skipif(first_without <= AIRFLOW, reason=f"is about Airflow before {first_without}")
