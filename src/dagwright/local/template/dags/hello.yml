# yaml-language-server: $schema=../dagwright.schema.json
hello:
  schedule: "@daily"
  start_date: 2026-01-01
  catchup: false
  tasks:
    - task_id: make_greeting
      decorator: airflow.sdk.task
      python_callable: include.greetings.make_greeting
      name: "{{ var.value.get('name', 'world') }}"

    - task_id: greet
      operator: airflow.providers.standard.operators.bash.BashOperator
      bash_command: echo "$GREETING It is {{ macros.datetime.now().strftime('%A') }}."
      env:
        GREETING: "{{ ti.xcom_pull('make_greeting') }}"
      dependencies: [make_greeting]
