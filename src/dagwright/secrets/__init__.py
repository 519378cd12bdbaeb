"""What is secret (`policy`), and how it is kept out of text (`redaction`), logs, stored DAGs and stored messages.

`policy` and `redaction` need no Airflow.
"""
