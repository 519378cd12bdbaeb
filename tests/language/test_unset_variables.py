import pytest

from tests.language.test_problems import assert_reported
from tests.versions.marks import needs_airflow

EMPTY = "tasks: {t: {operator: EMPTY}}"
FUNCTION = "decorator: TASK, python_callable: fn.loose"


@pytest.mark.parametrize(
    "body",
    [
        f"schedule: {{type: arrival, value: {{path: »'s3://$NO_SUCH/{{{{ ds }}}}', start: 2026-01-01}}}}\n{EMPTY}",
        f"schedule: [»'s3://$no_such/orders']\n{EMPTY}",
        f"default_args: {{aws_conn_id: »aws_$NO_SUCH}}\n{EMPTY}",
        "tasks: {t: {dbt: shop, target: »'${NO_SUCH}'}}",
        "tasks: {t: {dbt: shop, vars: {schemas: [»raw_$NO_SUCH]}}}",
        "tasks: {t: {dbt: shop, node_converters: {seed: {offload: »$NO_SUCH}}}}",
        "tasks: {t: {offload: job, data: {»$NO_SUCH: 1}}}",
        "tasks: {t: {offload: job, data: »{__join__: [a/, $NO_SUCH]}}}",
        "tasks: {t: {offload: »'${{ job }}', for_each: {job: [$NO_SUCH]}}}",
        "tasks: {»t_$NO_SUCH: {operator: EMPTY}}",
        "tasks: [{task_id: »t_$NO_SUCH, operator: EMPTY}]",
        "tasks: {t: {operator: EMPTY, outlets: [»s3://$NO_SUCH/a]}}",
        f"tasks: {{t: {{{FUNCTION}, expand: {{conn_id: [a, »$NO_SUCH]}}}}}}",
    ],
)
def test_where_no_shell_can_be_meant_it_is_an_error(folder, body):
    assert_reported(folder, body, "is not set", "error")
    assert set(folder.load()) == {"dagwright_problems"}


def test_a_shells_default_is_refused_even_when_the_variable_is_set(folder, monkeypatch):
    monkeypatch.setenv("STAGE", "prod")
    assert_reported(folder, "tasks: {t: {dbt: shop, target: »'${STAGE:-dev}'}}", "a shell's form", "error")


@pytest.mark.parametrize(
    "body", [f"tasks: {{t: {{{FUNCTION}, sql: »'drop ${{no_such}}.a'}}}}", f"params: {{bucket: »$NO_SUCH}}\n{EMPTY}"]
)
def test_elsewhere_it_is_a_warning(folder, body):
    assert_reported(folder, body, "is not set", "warning")
    assert set(folder.load()) == {"d"}


def test_one_in_a_defaults_file_or_a_dags_id_or_a_catalogue_is_found(folder):
    folder.write("a/defaults.yml", "default_args: {pool: $NO_SUCH}")
    folder.write("a/d.yml", f"d:\n  {EMPTY}")
    folder.write("b.yml", f"b_$NO_SUCH:\n  {EMPTY}\nc:\n  schedule: {{file: c.txt, datasets: [x]}}\n  {EMPTY}")
    folder.write("c.txt", "datasets: [{name: x, uri: s3://$NO_SUCH}]")
    found = [each.file.rpartition("/")[2] for each in folder.problems() if "NO_SUCH is not set" in each.message]
    assert found == ["defaults.yml", "b.yml", "c.txt"]


@needs_airflow(3, 3)
def test_other_dollar_signs_are_left_alone(folder, monkeypatch):
    monkeypatch.setenv("FILTER", "a$B_C")
    folder.write("fn.py", "def loose(**anything): ...")
    dag = folder.dag(f"""
        d:
          tasks:
            shell: {{operator: BASH, bash_command: 'echo $NO_SUCH ${{NO_SUCH:-a}}'}}
            remote: {{{FUNCTION}, cmds: [echo $NO_SUCH], sql: 'do $BODY$ select $1 from V$SESSION $BODY$'}}
            job:
              offload: job
              group: $FILTER
              data: {{price: {{$gte: US$5}}, $ref: $.a, field: $total, text: "{{{{ '$' }}}}NO_SUCH"}}
    """)
    assert dag.get_task("job").group == "a$B_C"


@needs_airflow(3, 3)
@pytest.mark.parametrize("key", ["data: {day: $NOT_SET_HERE}", "group: $NOT_SET_HERE"])
def test_what_an_offloaded_task_inherits_is_judged_like_its_own_keys(folder, key):
    problem = folder.problem(f"d:\n  default_args: {{{key}}}\n  tasks: {{t: {{offload: job}}}}")
    assert (problem.severity, problem.line, "NOT_SET_HERE is not set" in problem.message) == ("error", 2, True)
    overridden = f"d:\n  default_args: {{{key}}}\n  tasks: {{t: {{offload: job, data: {{}}, group: g}}}}"
    assert folder.problem(overridden).severity == "warning"
