# yaml-language-server: $schema=../../dagwright.schema.json
# The YAML files in this folder may use only what is listed here. Let only the platform team edit this file, the
# defaults.yml beside it and the components, and keep Python files out of this folder.
components: [../components/*.yml]
operators: [airflow.providers.standard.operators.empty.EmptyOperator]
callables: []
env: []
dag_ids: [analysts_*]
locked: [owner, values.schema]
