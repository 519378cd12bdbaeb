${{ name }}:
  for_each:
    # Stopped while dbt runs; ended with a failed model; stopped with reports that no task has taken.
    name: [building, failed, reported]
  tasks:
    - task_id: w
      dbt: ../dbt
      env: {SCENE: "{{ dag.dag_id }}"}
      build_args: {retries: 1, retry_delay: 1, pool: default_pool}
      default_args: {pool: "${{ name }}"}
