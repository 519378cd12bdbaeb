"""The language becomes Airflow's DAGs."""
