"""Airflow on this machine, in a home of its own."""
