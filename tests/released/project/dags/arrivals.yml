default:
  timezone: Europe/Berlin
  tasks: [{task_id: load, operator: airflow.providers.standard.operators.empty.EmptyOperator}]

days:
  schedule:
    type: arrival
    value:
      path: ../landing/days/{{ ds }}.csv
      start: 2026-03-01
      end: 2026-03-07
      on_change: rerun
      settle: 0
      poll: 1

hours:
  schedule:
    type: arrival
    value:
      path: ../landing/hours/{{ data_interval_start.strftime('%H') }}.csv
      every: hour
      order: any
      start: 2026-03-01T00:00
      end: 2026-03-01T03:00
      poll: 1
      settle: 0
