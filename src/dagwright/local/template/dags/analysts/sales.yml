# yaml-language-server: $schema=../../dagwright.schema.json
analysts_sales:
  start_date: 2026-01-01
  catchup: false
  environments:
    prod: {schedule: "@daily"}
  tasks:
    - task_id: orders
      component: ../components/report.yml
      table: orders
