"""Partitions, offloaded jobs and problems: as a page in Airflow's UI, and for `dagwright status`."""
