# `python include/clicks.py` delivers the files, and `python include/clicks.py --correct` a late correction.
default:
  is_paused_upon_creation: false
  default_args: {retries: 2, retry_delay: 5s}

clicks:
  description: Loads each hour's clicks into the lake, again if a file is corrected.
  schedule:
    type: arrival
    value:
      path: ../landing/clicks/{{ ts_nodash }}_*.csv
      every: hour
      start: 2026-03-01T18:00
      end: 2026-03-02
      on_change: rerun
      settle: 0 # Files are moved into place whole.
  tasks:
    - task_id: load
      decorator: airflow.sdk.task
      python_callable: include.clicks.load
      files: +arrival.files

daily_traffic:
  description: Counts a day's clicks once all its hours are loaded, and again after one of them is corrected.
  schedule:
    type: arrival
    value: {after: [clicks], start: 2026-03-01, end: 2026-03-02}
  tasks:
    - task_id: warehouse
      dbt: ../traffic
