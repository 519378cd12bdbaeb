"""The YAML language. It needs no Airflow."""
