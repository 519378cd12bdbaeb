"""Which files are read, and how they may be saved."""

import pytest

import dagwright
from dagwright.language.parse import limits
from dagwright.migrate.project import migrate_paths

ONE_TASK = "  tasks: [{task_id: t, operator: EMPTY}]\n"

AIRFLOWS_OWN = """
    $schema: https://airflow.apache.org/schemas/dag/2026-10-30.json
    dag_id: native
    schedule: "@daily"
    tasks:
      - {id: first, uses: BASH, with: {bash_command: echo}}
      - id: second
        uses: EMPTY
        needs: [first]
"""

OTHER_YAML = {
    "native.yml": AIRFLOWS_OWN,
    "native_torn.yml": f"{AIRFLOWS_OWN}      - [",
    "native_local_schema.yml": AIRFLOWS_OWN.replace("https://airflow.apache.org", "."),
    "native_json.yml": '{"$schema": "https://airflow.apache.org/schemas/dag/1.json", "dag_id": "j", "tasks": []}',
    "docker-compose.yml": "services:\n  tasks: {image: worker}\n  scheduler: {image: airflow}\n",
    "shop/dbt_project.yml": "name: shop\nvars: {start_date: 2026-01-01}\nmodels: {shop: {+tags: [a]}}\n",
    "shop/models/schema.yml": "version: 2\nmodels: [{name: tasks, columns: [{name: task_id}]}]\n",
    "Taskfile.yml": "version: 3\ntasks:\n  build: {cmds: [make]}\n",
    "playbook.yml": "- hosts: all\n  tasks: [{name: ping, ping: null}]\n",
    "values.yaml": "workers:\n  tolerations: [{key: spot, operator: Exists}]\n",
    "chart/pod.yaml": "kind: Pod\n{{- if .Values.x }}\nname: {{ .Name }}\n",
    "stack.yaml": "Resources:\n  Queue: {Name: !Ref QueueName}\n",
    "manifests.yaml": "kind: Service\n---\nkind: Pod\n",
    "settings.yml": "prod: {schedule: '@daily', bucket: lake}\n",
    "datasets.yml": "datasets: [{name: a, uri: 's3://lake/a'}]\n",
    "empty.yml": "# nothing yet\n",
}


def test_other_yaml_is_left_alone(folder):
    for name, text in OTHER_YAML.items():
        folder.write(name, text)
    folder.write("d.yml", "d:\n" + ONE_TASK)
    assert folder.problems() == []
    assert set(folder.load()) == {"d"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(folder, encoding, newline):
    file = folder.write("D.YAML", "d:\n  description: Größe 東京\n  default_args:\n  tags:\n" + ONE_TASK)
    file.write_bytes(file.read_text().replace("\n", newline).encode(encoding))
    assert folder.load()["d"].description == "Größe 東京"


def test_a_legacy_encoding_is_named_at_its_line(folder):
    file = folder.write("d.yml", "d:\n  description: Größe\n" + ONE_TASK)
    file.write_bytes(file.read_text().encode("cp1252"))
    (problem,) = folder.problems()
    assert (problem.line, problem.column) == (2, 18)
    assert "UTF-8" in problem.message


def test_several_documents_and_one_dag_form(folder):
    folder.write("d.yml", f"---\nd:\n{ONE_TASK}---\ndag_id: e\n{ONE_TASK.lstrip()}---\n")
    assert set(folder.load()) == {"d", "e"}


def test_names_stay_as_written(folder):
    folder.write(
        "d.yml", "2026:\n  tags: [1.10, no]\n  tasks:\n    010: {operator: EMPTY}\n    on: {operator: EMPTY}\n"
    )
    dag = folder.load()["2026"]
    assert (dag.task_ids, set(dag.tags)) == (["010", "on"], {"1.10", "no"})


def test_airflowignore_globs_nest_and_negate(folder, monkeypatch):
    monkeypatch.setenv("AIRFLOW__CORE__DAG_IGNORE_FILE_SYNTAX", "glob")  # The default from Airflow 3 on.
    for name in ("keep", "draft_a", "draft_b", "old/x", "team/y", "team/z", ".hidden/h"):
        folder.write(f"{name}.yml", f"{name.rpartition('/')[2]}:\n{ONE_TASK}")
    folder.write(".airflowignore", "\ufeffdraft_*  # not yet\n!draft_b.yml\nold/\n")
    folder.write("team/.airflowignore", "/z.yml\n")
    assert set(folder.load()) == {"keep", "draft_b", "y"}


def test_airflowignore_as_regular_expressions(folder, monkeypatch):
    monkeypatch.setenv("AIRFLOW__CORE__DAG_IGNORE_FILE_SYNTAX", "regexp")
    for name in ("keep", "team/v1"):
        folder.write(f"{name}.yml", f"{name.rpartition('/')[2]}:\n{ONE_TASK}")
    folder.write(".airflowignore", r"^team/v\d")
    assert set(folder.load()) == {"keep"}


def test_a_link_back_to_the_folder_is_followed_once(folder):
    folder.write("d.yml", "d:\n" + ONE_TASK)
    (folder.path / "loop").symlink_to(folder.path)
    assert folder.problems() == []


def aliases(levels, first="[1, 1, 1, 1, 1, 1, 1, 1, 1, 1]"):
    lines = [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, levels)]
    return "\n".join([f"x-0: &a0 {first}", *lines, "d:", ONE_TASK])


HUNDRED = str(list(range(100)))
PAST_A_LIMIT = {
    "size": "d:\n" + ONE_TASK + "#" * limits.FILE_BYTES,
    "values": "d:\n" + ONE_TASK + "  tags: [" + "1," * 40_000 + "]",
    "values in many documents": "d:\n" + ONE_TASK + "--- [1]\n" * 20_000,
    "tasks": f"d:\n  tasks:\n    - {{task_id: t, operator: EMPTY, for_each: {{a: {HUNDRED}, b: [1, 2]}}}}",
    "nesting": "d:\n" + ONE_TASK + "  params: " + "[" * 100_000,
    "nesting through aliases": "x-0: &a0 1\n"
    + "".join(f"x-{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))
    + "d:\n"
    + ONE_TASK,
    "aliases": aliases(9),
    "aliases to long text": aliases(5, "x" * 100_000),
    "copies": f"d:\n  for_each: {{a: {HUNDRED}, b: {HUNDRED}, c: {HUNDRED}}}\n" + ONE_TASK,
    "copies of copies": f"d_${{{{ a }}}}_${{{{ b }}}}:\n  for_each: {{a: {HUNDRED}, b: {HUNDRED}}}\n  tasks:\n"
    f"    - {{task_id: 't${{{{ c }}}}', operator: EMPTY, for_each: {{c: {HUNDRED}}}}}",
    "brackets": f"d:\n  schedule: {{datasets: '{'(' * 5000}a'}}\n" + ONE_TASK,
    "groups": "d:\n  task_groups:\n    g0: {}\n"
    + "".join(f"    g{n}: {{parent_group_name: g{n - 1}}}\n" for n in range(1, 150))
    + ONE_TASK,
}


@pytest.mark.parametrize("kind", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(folder, monkeypatch, kind):
    if kind.startswith(("values", "tasks")):  # Lowered, as it takes seconds to reach them.
        monkeypatch.setattr(limits, "FILE_VALUES", 30_000)
        monkeypatch.setattr(limits, "TASKS", 199)
    assert "limit" in folder.problems(PAST_A_LIMIT[kind])[0].message
    assert set(folder.load()) == {"dagwright_problems"}


def test_a_long_chain_written_backwards_loads(folder):
    folder.write("steps.py", "def step(before=None): ...")
    steps = [
        f"    t{n}: {{decorator: TASK, python_callable: steps.step, before: +t{n - 1}}}" for n in range(1200, 0, -1)
    ]
    folder.write("d.yml", "\n".join(["d:", "  tasks:", *steps, "    t0: {operator: EMPTY}"]))
    assert folder.load()["d"].get_task("t1200").upstream_task_ids == {"t1199"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("dags:\n  d:\n    tasks: [{task_id: t, operator: EMPTY}]", "no argument 'd'"),
        ("- dag_id: d\n" + ONE_TASK, "must be a mapping"),
        ("tasks: [{task_id: t, operator: EMPTY}]", "Add a 'dag_id'"),
        ("d:\n\xa0\xa0tasks:\n\xa0\xa0\xa0\xa0- task_id: t", "no-break spaces"),
        ("d:\n  description:\xa0copied\n" + ONE_TASK, "no-break space"),
        ("d:\n\ttasks: []", "not tabs"),
    ],
)
def test_a_misshapen_dag_file_is_not_taken_for_other_yaml(folder, text, words):
    assert words in folder.problems(text)[-1].message


def test_a_dag_may_have_all_its_tasks_from_defaults(folder):
    folder.write("defaults.yml", ONE_TASK.lstrip())
    assert folder.dag("d: {description: bare}").task_ids == ["t"]


def test_joined_text_serves_as_a_path(folder, monkeypatch):
    monkeypatch.setenv("HERE", str(folder.path))
    folder.write("steps.py", "def step(**given): ...")
    keys = "decorator: TASK, python_callable_name: step, python_callable_file: {__join__: [$HERE, /steps.py]}, size: 1"
    assert folder.task(keys).op_kwargs == {"size": 1}


def test_airflows_own_format_is_left_alone_even_when_it_is_named(folder):
    file = folder.write("native.yml", AIRFLOWS_OWN)
    assert (folder.load(config_filepath=file), dagwright.check(file), migrate_paths([file]).problems) == ({}, [], [])


@pytest.mark.parametrize(
    "line",
    [
        "# $schema: https://airflow.apache.org/schemas/dag/2026-10-30.json",
        "  params: {p: {$schema: 'https://json-schema.org/schema', uses: x}}",
    ],
)
def test_a_mention_of_a_schema_hides_no_dag(folder, line):
    assert folder.dag(f"d:\n{line}\n{ONE_TASK}").task_ids == ["t"]


def test_defaults_and_a_policy_hold_with_their_suffix_in_capitals(folder):
    folder.write("defaults.YML", "description: shared")
    folder.write("dagwright-policy.YAML", "operators: [EMPTY]")
    assert folder.task("operator: EMPTY").dag.description == "shared"
    assert "does not allow" in folder.problem("d: {tasks: {t: {operator: BASH, bash_command: x}}}").message


def test_a_code_fence_is_named(folder):
    assert "backticks" in folder.problem("```yaml\nd: {tasks: {t: {operator: EMPTY}}}\n```").message
