"""Every private or version-dependent use of Airflow."""
