"""Folders of YAML DAGs, each written at any size."""

import random

BASH = "airflow.providers.standard.operators.bash.BashOperator"
TASKS = 20

PLAIN_PYTHON = """
from datetime import datetime, timezone
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

def load(namespace):
    for dag_id, graph in GRAPHS.items():
        namespace[dag_id] = dag = DAG(
            dag_id, schedule="0 3 * * *", start_date=datetime(2025, 1, 1, tzinfo=timezone.utc), catchup=False,
            default_args={"owner": "data", "retries": 2},
        )
        tasks = []
        for number, parents in enumerate(graph):
            tasks.append(BashOperator(task_id=f"t{number}", bash_command=f"echo {dag_id} {number}", dag=dag))
            for parent in parents:
                tasks[-1].set_upstream(tasks[parent])
"""
DEFAULTS = "start_date: 2025-01-01\ncatchup: false\ndefault_args:\n  owner: data\n  retries: 2\n"


def write(root, name, text):
    file = root / "yaml" / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def write_fleet(root, dags, tasks, is_chain=False):
    """One file a DAG, in ten team folders under one defaults file. A task waits for two of the twenty before it."""
    rng, reach = random.Random(1), 1 if is_chain else 20
    graphs = {
        f"dag_{number:05}": [sorted(rng.sample(range(max(0, n - reach), n), min(n, reach, 2))) for n in range(tasks)]
        for number in range(dags)
    }
    for number, (dag_id, graph) in enumerate(graphs.items()):
        text = f'{dag_id}:\n  schedule: "0 3 * * *"\n  tasks:\n'
        for n, parents in enumerate(graph):
            text += f"    - task_id: t{n}\n      operator: {BASH}\n      bash_command: echo {dag_id} {n}\n"
            text += f"      dependencies: [{', '.join(f't{each}' for each in parents)}]\n" if parents else ""
        write(root, f"team_{number % 10}/{dag_id}.yml", text)
    write(root, "defaults.yml", DEFAULTS)
    (root / "plain.py").write_text(f"GRAPHS = {graphs!r}\n{PLAIN_PYTHON}")
    return root


def under_policy(root):
    """The same DAGs under a policy, with their retries from an environment's overlay."""
    write(root, "dagwright-policy.yml", f"operators: [{BASH}]\nlocked: [owner, pool]\n")
    write(root, "defaults.yml", DEFAULTS + "environments: {dev: , prod: {default_args: {retries: 3}}}\n")
    return root


def _edited(root, dags, old, new):
    for file in write_fleet(root, dags, TASKS).glob("yaml/*/*.yml"):
        file.write_text(file.read_text().replace(old, new))


def _each_dag(root, dags, body):
    write(root, "defaults.yml", DEFAULTS)
    for number in range(dags):
        write(root, f"team_{number % 10}/dag_{number}.yml", f"dag_{number}:\n{body}")


def _bash(name, command="echo", keys=""):
    return f'    - {{task_id: "{name}", operator: {BASH}, bash_command: "{command}", {keys}}}\n'


def plain(root, dags):
    write_fleet(root, dags, TASKS)


def jinja(root, dags):
    _edited(root, dags, "echo", "echo {{ ds }} {{ macros.ds_add(ds, -7) }} {{ var.value.bucket }}")


def jinja_under_policy(root, dags):
    jinja(root, dags)
    write(root, "dagwright-policy.yml", f"operators: [{BASH}]\nvariables: [bucket]\n")


def components(root, dags):
    steps = "".join(
        _bash(f"t{n}", "echo ${{ inputs.table }} ${{ inputs.rows }}", f"dependencies: [t{n - 1}]" if n else "")
        for n in range(4)
    )
    write(root, "steps.yml", f"inputs: {{table: string, rows: {{type: integer, default: 5}}}}\ntasks:\n{steps}")
    uses = (f"    - {{task_id: u{n}, component: ../steps.yml, table: table_{n}}}\n" for n in range(TASKS // 4))
    _each_dag(root, dags, "  tasks:\n" + "".join(uses))


def environments(root, dags):
    """Each task has a value of its own, and one task that needs a variable is left out."""
    _edited(root, dags, "echo", "echo ${{ values.schema }} ${{ values.tables.dag_00000 }}")
    for file in root.glob("yaml/*/*.yml"):
        extra = _bash("debug", "echo ${{ env.ONLY_SET_IN_DEV }}", "only_in: [dev]")
        file.write_text(file.read_text().replace("tables.dag_00000", f"tables.{file.stem}") + extra)
    tables = ", ".join(f"dag_{number:05}: table_{number}" for number in range(dags))
    overlays = "environments: {dev: {values: {schema: scratch}}, prod: {values: {schema: main}}}"
    write(root, "defaults.yml", f"{DEFAULTS}values: {{tables: {{{tables}}}}}\n{overlays}\n")


def taskflow(root, dags):
    """Each function takes `**kwargs` and the result of the one before. No task takes one of the default_args."""
    write(root, "fleet_functions.py", "def step(rows=None, **options): ...")
    function = "decorator: airflow.sdk.task, python_callable: fleet_functions.step, region: north"
    tasks = "".join(f"    t{n}: {{{function}, rows: {f'+t{n - 1}' if n else 0}}}\n" for n in range(TASKS))
    _each_dag(root, dags, f"  default_args: {{warehouse: small}}\n  tasks:\n{tasks}")


def mapped_groups(root, dags):
    write(root, "fleet_steps.py", "def step(value=None): ...")
    function = "decorator: airflow.sdk.task, python_callable: fleet_steps.step"
    groups = "".join(f"    g{n}: {{expand: {{item: +list{n}}}}}\n" for n in range(4))
    tasks = "".join(f"    - {{task_id: list{n}, {function}}}\n" for n in range(4))
    tasks += "".join(_bash(f"t{n}", "echo ${{ item }}", f"task_group_name: g{n % 4}") for n in range(TASKS - 4))
    _each_dag(root, dags, f"  task_groups:\n{groups}  tasks:\n{tasks}")


def for_each(root, dags):
    names = f"for_each: {{n: {list(range(TASKS))}}}"
    task = _bash("t${{ n }}", "echo ${{ site }} ${{ n }}", names)
    write(root, "all.yml", f"dag_${{{{ site }}}}:\n  for_each: {{site: {list(range(dags))}}}\n  tasks:\n{task}")


def one_file(root, dags):
    files = sorted(write_fleet(root, dags, TASKS).glob("yaml/*/*.yml"))
    write(root, "all.yml", "".join(file.read_text() for file in files))
    for file in files:
        file.unlink()


def chain(root, dags):
    write_fleet(root, 1, dags * TASKS, is_chain=True)


def nested_groups(root, dags):
    """One DAG of groups ten deep, which come one after another, and a task that is left out."""
    groups, tasks = "", _bash("debug", "echo ${{ env.ONLY_SET_IN_DEV }}", "only_in: [dev]")
    for n in range(dags * TASKS // 4):
        place = f"parent_group_name: g{n - 1}" if n % 10 else f"dependencies: [g{n - 10}]" if n else ""
        groups += f"    g{n}: {{{place}}}\n"
        tasks += "".join(_bash(f"t{each}", keys=f"task_group_name: g{n}") for each in range(4))
    write(root, "deep.yml", f"deep:\n  task_groups:\n{groups}  tasks:\n{tasks}")


def old_dialect(root, dags):
    """For `migrate`."""
    _edited(root, dags, BASH, "airflow.operators.bash_operator.BashOperator\n      execution_timeout_secs: 60")


FEATURES = {
    "plain tasks": plain,
    "Jinja in each task": jinja,
    "the same under a policy": jinja_under_policy,
    "components": components,
    "environments and values": environments,
    "TaskFlow functions": taskflow,
    "mapped groups": mapped_groups,
    "for_each": for_each,
    "all DAGs in one file": one_file,
    "all tasks in one chain": chain,
    "all tasks in nested groups": nested_groups,
}
