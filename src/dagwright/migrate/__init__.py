"""Brings old dag-factory files up to date, by editing their text. Imports no Airflow."""
