"""The language becomes Airflow objects."""
