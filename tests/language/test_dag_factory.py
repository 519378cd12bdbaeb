"""Seeded, valid dag-factory files give the same DAGs here as there, as Airflow stores them."""

import datetime
import random

import pytest
import yaml

from dagwright.compat.sdk import DAG
from dagwright.compat.serialization import serialize
from tests.versions.marks import needs_airflow

pytestmark = needs_airflow(3, 3)  # The other environments have no dag-factory 1.x.

FUNCTIONS = """
    def produce(): return [1, 2]
    def consume(value=None, size=1): ...
    def notify(context, channel="all"): ...
"""


def some(rng, options, chance=0.35):
    return {key: value for key, value in options.items() if rng.random() < chance}


def duration(rng):
    return {"__type__": "datetime.timedelta", rng.choice(["minutes", "hours"]): rng.randint(1, 90)}


def callback(rng):
    return rng.choice(["shared_functions.notify", {"callback": "shared_functions.notify", "channel": "ops"}])


def asset(name):
    return {"__type__": "airflow.sdk.Asset", "uri": f"s3://lake/{name}"}


def task_settings(rng, chance):
    options = {
        "owner": rng.choice(["data", "ml"]),
        "retries": rng.randint(0, 5),
        "retry_delay": duration(rng),
        "execution_timeout": duration(rng),
        "depends_on_past": rng.random() < 0.5,
        "priority_weight": rng.randint(1, 9),
        "pool": "small",
        "on_failure_callback": callback(rng),
    }
    return some(rng, options, chance)


def dag_settings(rng):
    schedules = [
        "@daily",
        f"{rng.randrange(60)} {rng.randrange(24)} * * *",
        None,
        "none",
        duration(rng),
        ["s3://lake/a", "s3://lake/b"],
        {"__or__": [{"__and__": [asset("a"), asset("b")]}, asset("c")]},
        {"__type__": "airflow.timetables.trigger.CronTriggerTimetable", "cron": "0 9 * * 1", "timezone": "UTC"},
    ]
    options = {
        "schedule": rng.choice(schedules),
        "description": {"__join__": ["Stage ", "$STAGE"]},
        "catchup": rng.random() < 0.5,
        "max_active_runs": rng.randint(1, 5),
        "max_active_tasks": rng.randint(1, 5),
        "dagrun_timeout": duration(rng),
        "end_date": "2030-01-01",
        "tags": rng.sample(["a", "b", "c"], 2),
        "params": some(rng, {"n": 1, "where": {"region": rng.choice(["eu", "us"])}}, 0.7),
        "render_template_as_native_obj": True,
        "is_paused_upon_creation": False,
        "on_success_callback": "shared_functions.notify",
        "user_defined_macros": {"dump": "json.dumps"},
        "default_args": task_settings(rng, 0.4),
    }
    return some(rng, options)


def task(rng, name, producers, functions_file):
    bash, python = {"operator": "BASH"}, {"operator": "PYTHON"}
    consume = {"decorator": "TASK", "python_callable": "shared_functions.consume"}
    kinds = [
        {"operator": "EMPTY", "outlets": [f"s3://lake/{name}"]},
        bash | {"bash_command": "echo {{ run_id }}", "env": {"STAGE": "${STAGE}"}},
        bash | {"partial": {"cwd": "/"}, "expand": {"bash_command": ["echo 1", "echo 2"]}},
        python | {"python_callable": "shared_functions.consume", "op_kwargs": {"value": [1, "+a"]}},
        python | {"python_callable_name": "produce", "python_callable_file": functions_file},
        consume | {"value": rng.random()},
        consume | {"partial": {"size": 2}, "expand": {"value": [1, 2]}},
        {"decorator": "TASK", "python_callable": "shared_functions.produce"},
    ]
    if producers:
        producer = rng.choice(producers)
        kinds += [consume | {"value": f"+{producer}", "dependencies": [producer]}]
        kinds += [consume | {"expand": {"value": f"+{producer}"}, "dependencies": [producer]}]
    return rng.choice(kinds) | task_settings(rng, 0.1)


def dag(rng, functions_file):
    """Groups and the tasks outside them form one order; inside a group, tasks wait only for each other."""
    tasks, groups, outside, producers = {}, {}, [], []
    for number in range(rng.randint(1, 7)):
        name, waits_for = f"n{number}", rng.sample(outside, min(len(outside), rng.randint(0, 2)))
        if rng.random() < 0.25:
            groups[name] = {"dependencies": waits_for, "tooltip": name, "default_args": task_settings(rng, 0.2)}
            holder = name
            if rng.random() < 0.4:
                groups[holder := f"{name}_inner"] = {"parent_group_name": name}
            for index in range(rng.randint(1, 3)):
                inner = {"task_group_name": holder, "dependencies": [f"{name}_0"] if index else []}
                tasks[f"{name}_{index}"] = {"operator": "BASH", "bash_command": "true"} | inner
        else:
            tasks[name] = made = task(rng, name, producers, functions_file)
            made["dependencies"] = sorted({*made.get("dependencies", []), *waits_for})
            producers += [name] if made.get("python_callable") == "shared_functions.produce" else []
        outside.append(name)
    if rng.random() < 0.5:
        tasks = [{"task_id": name, **each} for name, each in tasks.items()]
        groups = [{"group_name": name, **each} for name, each in groups.items()]
    return dag_settings(rng) | {"tasks": tasks, "task_groups": groups}


def stored(each):
    data = serialize(each)["dag"]
    data["tags"] = sorted(set(data.get("tags", [])) - {"dagfactory"})
    data["tasks"] = {(task := entry.get("__var", entry))["task_id"]: task for entry in data["tasks"]}
    for task_data in data["tasks"].values():
        task_data["downstream_task_ids"] = sorted(task_data.get("downstream_task_ids", []))
    return {key: value for key, value in data.items() if key not in ("doc_md", "fileloc")}


@pytest.mark.parametrize("seed", range(6))
def test_our_dags_equal_dag_factorys(folder, monkeypatch, seed):
    import dagfactory

    rng = random.Random(seed)
    monkeypatch.setenv("STAGE", "prod")
    monkeypatch.syspath_prepend(folder.path)
    functions_file = str(folder.write("shared_functions.py", FUNCTIONS))

    def write(name, data):
        folder.write(name, yaml.safe_dump(data, sort_keys=False))

    top = {"start_date": datetime.date(2026, 1, 5), "timezone": rng.choice(["UTC", "Asia/Tokyo"]), "tags": ["all"]}
    write("defaults.yml", top | {"default_args": task_settings(rng, 0.5)})
    write("team/defaults.yml", {"tags": ["team"], "default_args": task_settings(rng, 0.5)})
    for number in range(20):
        # dag-factory lets a defaults file beat the block, so the two share no key here.
        block = {key: value for key, value in dag_settings(rng).items() if key != "tags"}
        dags = {f"dag_{number}_{each}": dag(rng, functions_file) for each in "ab"}
        write(f"{rng.choice(['.', 'team'])}/file_{number}.yml", {"default": block, **dags})

    found = {}
    dagfactory.load_yaml_dags(found, dags_folder=str(folder.path), defaults_config_path=str(folder.path))
    theirs = {name: each for name, each in found.items() if isinstance(each, DAG)}
    assert folder.problems() == []
    ours = folder.load()
    assert len(theirs) == 40
    assert ours.keys() == theirs.keys()
    for name in ours:
        assert stored(ours[name]) == stored(theirs[name]), name


@pytest.mark.parametrize(
    ("text", "warnings"),
    [
        ("names: {a: &a one}\n  x-more: [&b two]\n  tasks: [{task_id: *a, operator: EMPTY, owner: *b}]", 0),
        ("dag_id: other\n  tasks: {a: {task_id: b, operator: EMPTY}, c: {operator: EMPTY, dependencies: [a]}}", 2),
        ("tasks: [{task_id: a, operator: EMPTY, task_group_name: g, parent_group_name: g}]", 2),
        ("task_groups: {g: {group_id: h, task_group_name: i}}\n  tasks: {a: {operator: EMPTY, task_group_name: g}}", 2),
    ],
)
def test_keys_that_dag_factory_passes_over_leave_its_ids(folder, monkeypatch, text, warnings):
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    import dagfactory

    theirs = {}
    dagfactory.load_yaml_dags(theirs, config_filepath=str(folder.write("d.yml", f"d:\n  {text}")))
    assert [each.severity for each in folder.problems()] == ["warning"] * warnings
    ours, expected = (
        {task.task_id: (task.owner, task.upstream_task_ids) for task in each["d"].tasks}
        for each in (folder.load(), theirs)
    )
    assert ours == expected
