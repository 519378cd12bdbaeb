"""A migrated file gives the DAGs that dag-factory 0.23 made of the old one."""

from importlib.metadata import distributions

import pytest

from dagwright.compat.serialization import serialize
from dagwright.migrate.project import migrate_paths

pytestmark = pytest.mark.skipif(
    not any(each.version.startswith("0.") for each in distributions(name="dag-factory")), reason="needs dag-factory 0.x"
)

OLD = """
    default:
      catchup: false
      default_view: grid
      orientation: LR
      schedule_interval: 0 3 * * *
      dagrun_timeout_sec: 600
      default_args: {owner: data, start_date: 2026-01-01, retries: 1, retry_delay_sec: 300, sla_secs: 90}
    nightly:
      description: !join [Stage, " ", $STAGE]
      task_groups: {late: {dependencies: [say]}}
      tasks:
        say: {operator: airflow.operators.bash_operator.BashOperator, bash_command: echo, execution_timeout_secs: 60}
        wait:
          operator: airflow.sensors.external_task_sensor.ExternalTaskSensor
          external_dag_id: manual
          sla_secs: 3600
          task_group_name: late
    manual:
      schedule_interval: None
      tasks:
        rest: {operator: airflow.operators.dummy_operator.DummyOperator, outlets: ['s3://lake/a']}
    weekly:
      timetable:
        callable: airflow.timetables.trigger.CronTriggerTimetable
        params: {cron: 0 9 * * 1, timezone: UTC}
      tasks:
        rest: {operator: airflow.operators.dummy.DummyOperator}
"""
FED = """
    fed:
      default_args: {start_date: 2026-01-01}
      schedule:
        datasets:
          !or
            - !and
              - s3://lake/a
              - s3://lake/b
            - s3://lake/c
      tasks:
        rest: {operator: airflow.operators.empty.EmptyOperator}
"""
OF_DAGS = ("catchup", "dagrun_timeout", "default_view", "description", "orientation", "timezone")
OF_TASKS = (
    *("bash_command", "execution_timeout", "outlets", "owner", "retries", "retry_delay", "sla"),
    *("start_date", "task_type", "upstream_task_ids"),
)


def essentials(dag):
    stored = serialize(dag)["dag"]
    return (
        [getattr(dag, name) for name in OF_DAGS],
        [stored.get(name) for name in ("schedule_interval", "timetable")],
        {task.task_id: [getattr(task, name, None) for name in OF_TASKS] for task in dag.tasks},
    )


def test_the_dags_stay_the_same(folder, monkeypatch):
    import dagfactory

    monkeypatch.setenv("STAGE", "prod")
    theirs = {}
    for file in (folder.write("old.yml", OLD), folder.write("fed.yml", FED)):
        theirs |= dagfactory.DagFactory(str(file)).build_dags()
    migrate_paths([folder.path], write=True)
    assert folder.problems() == []
    ours = folder.load()
    assert ours.keys() == theirs.keys() == {"nightly", "manual", "weekly", "fed"}
    for name in ours:
        assert essentials(ours[name]) == essentials(theirs[name]), name
