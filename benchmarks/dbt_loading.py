"""What it costs to build a dbt project's DAG, which Airflow does at every parse and at the start of every task."""

import json
import multiprocessing
import os
import random
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

from benchmarks.dbt_workload import (
    cosmos_dag,
    floor_dag,
    judged,
    model_parents,
    our_dag,
    parse_for_all,
    write_layered_project,
)
from tests.dbt.support import made_up_manifest, write_files

CONVERTER = (
    "node_converters={{'model': lambda node, task_id, default: {other} if int(node.name[1:]) % {nth} == 0 "
    "else default()}}"
)
# By name: what the manifest is like, and the DAG's options.
SHAPES = {
    "Dagwright": ({}, ""),
    "  tests: after_each": ({}, "tests='after_each'"),
    "  tests: after_all": ({}, "tests='after_all'"),
    "  tests: none": ({}, "tests='none'"),
    "  tests with two parents": ({"joint": True}, ""),
    "  one chain": ({"chain": True}, ""),
    "  90% ephemeral": ({"ephemeral": True}, ""),
    "  half dropped": ({}, CONVERTER.format(other="None", nth=2)),
    "  10% converted": ({}, CONVERTER.format(other="BaseOperator(task_id=task_id)", nth=10)),
}


def apart(function, *arguments):
    """Call a function in a fork of this process, which has done the imports as Airflow's processes have."""
    import cosmos.operators.local  # noqa: F401
    from airflow.sdk import DAG, BaseOperator
    from cosmos import DbtDag, ExecutionConfig, ProfileConfig, ProjectConfig, RenderConfig  # noqa: F401

    import dagwright.dbt.group
    import dagwright.loader.load_yaml_dags  # noqa: F401

    BaseOperator(task_id="warm", dag=DAG("warm"))
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def load(text, stored=False):
    from dagwright.compat.serialization import serialize

    code, names = compile(text, __file__, "exec"), {"__name__": "measured"}
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    started = time.process_time()
    exec(code, names)
    return SimpleNamespace(
        seconds=time.process_time() - started,
        memory=(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024,
        tasks=len(names["dag"].tasks),
        stored=len(json.dumps(serialize(names["dag"]))) / 2**20 if stored else 0,
    )


def load_cold(text):
    os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp()
    return load(text)


def compare_loading(home, options):
    project = write_layered_project(home / "large", models := options.dag_models)
    manifest = str(project / "target/manifest.json")
    parse_for_all([(project, our_dag(project), {})])

    def in_yaml(name, keys=""):
        write_files(home, {name: f"dag: {{tasks: [{{task_id: w, dbt: large, {keys}}}]}}"})
        return f"from dagwright import load_yaml_dags\nload_yaml_dags(globals(), config_filepath={str(home / name)!r})"

    others = {
        "Cosmos, from the manifest": cosmos_dag(project),
        "Cosmos, tests inside the models' tasks": cosmos_dag(project, tests="BUILD"),
        "Plain operators, same edges": floor_dag(models),
    }
    ours = {
        "YAML, prepared": in_yaml("prepared.yml"),
        "DbtDag, prepared": our_dag(project),
        "YAML, from the manifest": in_yaml("manifest.yml", f"manifest: {json.dumps(manifest)}"),
        "DbtDag, from the manifest": our_dag(project, f"manifest={manifest!r}"),
    }

    def measure(how, text):
        loads = [apart(how, text) for _ in range(options.repeats)]
        return statistics.median(each.seconds for each in loads), loads[0].tasks

    print(f"Building the DAG for {models} models: CPU time after imports, median of {options.repeats} new processes")
    seconds = {}
    for name, text in others.items():
        seconds[name], tasks = measure(load, text)
        print(f"  {name:42} {seconds[name]:6.2f} s  {tasks} tasks", flush=True)
    cosmos = seconds["Cosmos, from the manifest"]
    for name, text in ours.items():
        apart(load, text)
        for cache, how in (("cached", load), ("nothing cached", load_cold)):
            taken, tasks = measure(how, text)
            ratio = judged(cosmos / taken, 10)
            print(f"  {f'{name}, {cache}':42} {taken:6.2f} s  {tasks} tasks  against Cosmos: {ratio}", flush=True)


def write_manifest(folder, models, chain=False, joint=False, ephemeral=False):
    rng, nodes = random.Random(3), []
    for index, parents in enumerate(model_parents(models)):
        before = range(index)[-1:] if chain else parents
        config = {"materialized": "ephemeral" if ephemeral and index % 10 else "table"}
        tested = {index, rng.randrange(index + 1) if joint else index}
        nodes.append((f"model.shop.m{index}", [f"model.shop.m{each}" for each in before], {"config": config}))
        nodes.append((f"test.shop.t{index}", [f"model.shop.m{each}" for each in tested], {"config": {}}))
    (folder / "target").mkdir(parents=True)
    made_up_manifest(folder / "target", *nodes)


def measure_shape(folder, models, traits, options):
    apart(write_manifest, folder, models, *(traits.get(name, False) for name in ("chain", "joint", "ephemeral")))
    text = our_dag(folder, f"manifest={str(folder / 'target/manifest.json')!r}, {options}")
    # Shapes that share a manifest must not find each other's graph.
    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    first = apart(load, text)
    return SimpleNamespace(**vars(apart(load, text, not (traits or options))), first=first.seconds)


def measure_cosmos(folder, models):
    apart(write_manifest, folder, models)
    write_files(folder, {"dbt_project.yml": "name: shop", "profiles.yml": "", "models/m0.sql": ""})
    return apart(load, cosmos_dag(folder, tests="BUILD"), True)


def reported_bytes(tasks):
    """All that the shared process writes for its node tasks, if dbt finishes five of them between two polls."""
    from dagwright.dbt.run.results import NodeResult
    from dagwright.dbt.shared_build.reports import Reporter

    sizes = []

    def write(key, value):
        sizes.append(len(json.dumps(value)))

    context = {
        "ti": SimpleNamespace(task_id="dbt_build", max_tries=0, try_number=1, xcom_push=write),
        "dag": SimpleNamespace(get_task=lambda _: SimpleNamespace(retries=0)),
        "task_state_store": SimpleNamespace(get={}.get, set=write),
        "dag_run": SimpleNamespace(clear_number=0),
    }
    reporter = Reporter(context)
    for start in range(10_000, 10_000 + tasks, 5):
        reporter.send({f"m{each}": [NodeResult(f"model.shop.m{each}", "success")] for each in range(start, start + 5)})
    return sum(sizes) / 2**20


def growth(small, large, digits=2):
    return f"{small:6.{digits}f} {large:6.{digits}f} {f'{large / small:.1f}x' if small else '':>6}"


def compare_sizes(home, options):
    nodes = options.scale_nodes
    sizes = (nodes // 2, nodes * 5)
    print(f"Building the DAG for {nodes} and {nodes * 10} nodes, half of them tests. Linear growth is 10x.")
    columns = ("CPU seconds", "peak MB added", "serialized MB", "first load, seconds")
    print(f"  {'':26}" + " |".join(f"{column:>20}" for column in columns))

    def show(name, small, large):
        cells = [growth(small.seconds, large.seconds), growth(small.memory, large.memory, 0)]
        cells += [growth(small.stored, large.stored) if small.stored else " " * 20]
        cells += [growth(small.first, large.first)] if hasattr(small, "first") else []
        print(f"  {name:26}" + " |".join(cells), flush=True)

    for number, (name, shape) in enumerate(SHAPES.items()):
        show(name, *(measure_shape(home / f"shape-{number}-{models}", models, *shape) for models in sizes))
    show("Cosmos, tests inside", *(measure_cosmos(home / f"cosmos-{models}", models) for models in sizes))
    show("Plain operators", *(apart(load, floor_dag(models), True) for models in sizes))
    print(f"  {'MB of reports in a run':26}{growth(*(apart(reported_bytes, models) for models in sizes))}")
