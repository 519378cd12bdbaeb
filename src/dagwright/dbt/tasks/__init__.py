"""A graph becomes Airflow tasks and edges."""
