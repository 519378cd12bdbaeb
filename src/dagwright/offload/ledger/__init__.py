"""What all triggerers know of jobs and results. It is the state of one asset, in Airflow's database."""
