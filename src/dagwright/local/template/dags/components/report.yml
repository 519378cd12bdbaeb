# yaml-language-server: $schema=../../dagwright.schema.json
# A component: tasks that any DAG can use, with inputs. Put your real work in place of the `echo`s.
description: Builds a day's report on a table, and announces it in prod.
inputs:
  table: {type: string, description: The table to report on.}
  detail: {choices: [summary, full], default: summary}
tasks:
  - task_id: build
    operator: airflow.providers.standard.operators.bash.BashOperator
    bash_command: echo "A ${{ inputs.detail }} report on $TABLE for {{ ds }}"
    env:  # Here, an input cannot change the command.
      TABLE: ${{ values.schema }}.${{ inputs.table }}

  - task_id: announce
    operator: airflow.providers.standard.operators.bash.BashOperator
    bash_command: echo "The report is ready."
    only_in: [prod]
    dependencies: [build]
