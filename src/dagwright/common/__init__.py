"""Plumbing that several packages need. It knows nothing of Airflow or of the language."""
