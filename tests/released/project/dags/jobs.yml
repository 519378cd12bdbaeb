# Each task has a queue of its own, so that each can be stopped at another point of its way.
jobs:
  tasks:
    - task_id: ${{ point }}_${{ start.name }}
      for_each:
        point: [ended, queued, answered, stored, resuming]
        start: [{name: in_triggerer, pool: default_pool}, {name: on_worker, pool: jobs}]
      offload: repeat
      queue_url: sqlite:///${AIRFLOW_HOME}/queues.db#${{ point }}
      data: {word: "${{ point }} ", times: 200}
      pool: ${{ start.pool }}
      timeout: $JOB_TIMEOUT
      # A task with an outlet ends on a worker.
      outlets: ["x-job://${{ point }}/${{ start.name }}"]
    - task_id: mapped
      offload: repeat
      partial:
        queue_url: sqlite:///${AIRFLOW_HOME}/queues.db#queued
        timeout: $JOB_TIMEOUT
      expand:
        data: [{word: a, times: 1}, {word: b, times: 2}]
