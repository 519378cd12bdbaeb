"""One dbt process for many tasks."""
