# Airflow skips a file that lacks the words "airflow" and "dag".
from dagwright import load_yaml_dags

load_yaml_dags(globals())
