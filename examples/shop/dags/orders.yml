orders:
  description: Scores each day's orders as their file arrives, then builds the sales report.
  schedule:
    type: arrival
    value:
      path: ../landing/orders_{{ ds }}.csv
      start: 2026-03-01
      end: 2026-03-04
      order: any # A late day holds back no other.
      settle: 0 # Files are moved into place whole.
  max_active_runs: 1 # DuckDB takes one writer at a time.
  default_args: {retries: 1, retry_delay: 10s}
  tasks:
    - task_id: score
      offload: score_orders
      data: {file: "{{ dag_run.conf.files[0] }}"}

    - task_id: warehouse
      dbt: ../dbt
      dependencies: [score]
      node_converters:
        source:
          decorator: airflow.sdk.task
          python_callable: include.warehouse.load
          table: ${{ node.name }}
          rows: +score
        exposure: include.converters.print_exposure
