# airflow dag
from dagwright import load_yaml_dags

load_yaml_dags(globals())
