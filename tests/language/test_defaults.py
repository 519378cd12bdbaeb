"""Defaults, variables and for_each: all that is settled before anything is built."""

from datetime import timedelta

import pytest

import dagwright
from tests.language.conftest import schedule_of

ONE_TASK = "  tasks: [{task_id: t, operator: EMPTY}]\n"
SENSOR = "airflow.providers.standard.sensors.bash.BashSensor"


def test_strongest_first(folder):
    folder.write("defaults.yml", "tags: [all]\ndescription: top\ndefault_args: {owner: top, retries: 1, queue: top}")
    folder.write("a/defaults.yaml", "tags: [team]\nmax_active_runs: 3\ndefault_args: {owner: team, retries: 2}")
    folder.write("a/b/d.yml", "default: {description: block, default_args: {retries: 3}}\nd:\n" + ONE_TASK)
    dag = folder.load()["d"]
    assert (set(dag.tags), dag.description, dag.max_active_runs) == ({"all", "team"}, "block", 3)
    assert dag.default_args == {"owner": "team", "retries": 3, "queue": "top"}


def test_the_block_merges_deeply_but_not_into_whole_values(folder):
    dag = folder.dag("""
        default:
          schedule: {datasets: ["s3://lake/a"]}
          params: {a: 1, nested: {x: 1}}
          dagrun_timeout: {__type__: datetime.timedelta, hours: 1}
          tasks: {first: {operator: EMPTY}}
        d:
          schedule: {type: cron, value: "1 2 * * *"}
          params: {nested: {y: 2}}
          dagrun_timeout: {__type__: datetime.timedelta, minutes: 5}
          tasks: {second: {operator: EMPTY, dependencies: [first]}}
    """)
    assert dag.params.dump() == {"a": 1, "nested": {"x": 1, "y": 2}}
    assert (schedule_of(dag), dag.dagrun_timeout) == ("1 2 * * *", timedelta(minutes=5))
    assert dag.task_ids == ["first", "second"]


def test_a_value_from_a_defaults_file_is_reported_there_once(folder):
    folder.write("defaults.yml", "default_args:\n  retries: many\n")
    problem = folder.problem(f"d:\n{ONE_TASK}e:\n{ONE_TASK}")
    assert (problem.file, problem.line, problem.column) == (str(folder.path / "defaults.yml"), 2, 12)
    assert set(folder.load()) == {"dagwright_problems"}


def test_checking_one_file_finds_the_defaults_above_it(folder):
    folder.write("defaults.yml", "default_args: {bash_command: 'true'}")
    assert dagwright.check(folder.write("team/d.yml", "d:\n  tasks: [{task_id: t, operator: BASH}]")) == []


def test_a_path_starts_at_the_file_that_holds_it(folder):
    folder.write("about.md", "From the top.")
    folder.write("defaults.yml", "doc_md_file_path: about.md")
    folder.write("team/d.yml", "d:\n" + ONE_TASK)
    assert folder.load()["d"].doc_md == "From the top."


def test_default_args_reach_only_the_operators_that_take_them(folder):
    dag = folder.dag(f"""
        d:
          default_args: {{poke_interval: 2m, gcp_conn_id: lake, retry_delay: 1h}}
          task_groups: {{g: {{default_args: {{timeout: 1h}}}}}}
          tasks:
            wait: {{operator: {SENSOR}, bash_command: "true", task_group_name: g}}
            then: {{operator: EMPTY}}
    """)
    assert (dag.get_task("g.wait").poke_interval, dag.get_task("g.wait").timeout) == (120, 3600)
    assert dag.get_task("then").retry_delay == timedelta(hours=1)


def test_variables_are_typed_only_when_unquoted_and_alone(folder, monkeypatch):
    for name, value in {"N": "4", "VERSION": "1.10", "NOTE": "a: b\n- c", "KEY": "region"}.items():
        monkeypatch.setenv(name, value)
    problem = folder.problem(f"""
        d:
          description: $VERSION
          params:
            typed: $N
            quoted: "$N"
            joined: v${{N}}
            structure: $NOTE
            unset: $NOT_SET_ANYWHERE
            $KEY: eu
        {ONE_TASK}""")
    dag = folder.load()["d"]
    assert (problem.severity, problem.line, dag.description) == ("warning", 8, "1.10")
    assert dag.params.dump() == {
        "typed": 4,
        "quoted": "4",
        "joined": "v4",
        "structure": "a: b\n- c",
        "unset": "$NOT_SET_ANYWHERE",
        "region": "eu",
    }


def test_the_shells_variables_stay_the_shells_through_anchors_and_expand(folder, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter22")
    dag = folder.dag("""
        x-command: &command send $TOKEN
        d:
          tasks:
            one: {operator: BASH, bash_command: *command}
            many: {operator: BASH, expand: {bash_command: [*command]}}
    """)
    assert dag.get_task("one").bash_command == "send $TOKEN"
    assert dag.get_task("many").expand_input.value == {"bash_command": ["send $TOKEN"]}


def test_problems_show_a_variables_name_and_never_its_value(folder, monkeypatch):
    monkeypatch.setenv("TOKEN", "it's\\secret")
    folder.write("defaults.yml", "max_active_runs: $TOKEN")
    problems = folder.problems("d:\n  tasks:\n    - {task_id: t, operator: EMPTY, trigger_rule: x$TOKEN}")
    assert len(problems) == 2
    assert all("$TOKEN" in problem.message and "secret" not in problem.message for problem in problems)


def test_for_each_crosses_names_and_nests(folder):
    folder.write(
        "d.yml",
        """
        sync_${{ site.name }}:
          for_each:
            site: [{name: east, runs: 2, tables: [a, b]}, {name: west, runs: 3, tables: [c]}]
          max_active_runs: ${{ site.runs }}
          task_groups:
            ${{ table }}:
              for_each:
                table: ${{ site.tables }}
          tasks:
            copy_${{ version }}:
              for_each:
                table: ${{ site.tables }}
                version: [1.10, 2]
              task_group_name: ${{ table }}
              operator: BASH
              bash_command: copy ${{ site.name }}.${{ table }} {{ ds }}
        """,
    )
    assert folder.problems() == []
    dags = folder.load()
    assert sorted(dags["sync_east"].task_ids) == ["a.copy_1.10", "a.copy_2", "b.copy_1.10", "b.copy_2"]
    assert dags["sync_west"].get_task("c.copy_2").bash_command == "copy west.c {{ ds }}"
    assert dags["sync_west"].max_active_runs == 3


def test_a_dollar_before_jinja_is_left_alone_outside_for_each(folder):
    task = folder.task("operator: BASH, bash_command: 'echo ${{ params.price }}'")
    assert task.bash_command == "echo ${{ params.price }}"


@pytest.mark.parametrize("argument", ["config_filepath", "dags_folder"])
def test_a_loader_of_one_part_applies_the_defaults_that_the_commands_do(folder, argument):
    folder.write("defaults.yml", "default_args: {owner: platform}")
    file = folder.write("team/d.yml", "d: {tasks: {t: {operator: EMPTY}}}")
    options = {"dags_folder": None, argument: file if argument == "config_filepath" else file.parent}
    assert folder.load(**options)["d"].get_task("t").owner == "platform"
    assert folder.load(**options, defaults_config_path=file.parent)["d"].get_task("t").owner == "airflow"


@pytest.mark.parametrize(
    ("keys", "settings", "appends"),
    [
        ("bash_command: 'ls ${TARGET}/', env: {A: b}", "", True),
        ("bash_command: ls $TARGET/", "default_args: {env: {A: b}}", True),
        ("bash_command: ls $TARGET/ $PWD, env: {TARGET: b}", "", False),
        ("bash_command: TARGET=a; ls $TARGET/, env: {A: b}", "", False),
        ("bash_command: ls $TARGET/, env: {A: b}, append_env: false", "", False),
    ],
)
def test_env_does_not_empty_a_variable_that_is_left_to_the_shell(folder, monkeypatch, keys, settings, appends):
    monkeypatch.setenv("TARGET", "/data")
    assert folder.task(f"operator: BASH, {keys}", settings).append_env is appends


@pytest.mark.parametrize("name", ["defaults.yaml", "default.yml", "Defaults.yaml"])
def test_a_defaults_file_that_is_not_used_is_a_warning(folder, name):
    folder.write("defaults.yml", "default_args: {retries: 1}")
    unused = folder.write(name, "default_args: {retries: 2}")
    problem = folder.problem("d: {tasks: {t: {operator: EMPTY}}}")
    assert (problem.file, problem.severity, "defaults.yml" in problem.message) == (str(unused), "warning", True)
    assert folder.load()["d"].get_task("t").retries == 1
