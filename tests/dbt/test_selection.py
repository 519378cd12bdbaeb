"""Seeded selections of a random project, against dbt's own answers and its own order."""

import json
import random

import networkx
import pytest
from dbt.cli.main import dbtRunner
from dbt.compilation import Linker

from dagwright.dbt.graph_store import GraphRequest
from dagwright.dbt.run.execution import MOST_NAMES, by_selection, one_by_one
from dagwright.dbt.run.workspace import Workspace
from dagwright.language.extension import ArgumentError
from tests.dbt.support import ancestors, dbt_dag, write_files, write_project

MODELS = [f"m{number}" for number in range(24)]
# Some folders are named as models are, or cannot be written in a selector.
FOLDERS = ["", "staging/", "marts/", "marts/m3/", "m1/", "odd name,/"]
SELECTORS = "selectors: [{name: nightly, definition: {union: ['tag:red', {method: fqn, value: m9, parents: true}]}}]"


def random_project(folder, rng):
    files, described = {"selectors.yml": SELECTORS}, []
    for number, name in enumerate(MODELS):
        inputs = [f"ref('{parent}')" for parent in rng.sample(MODELS[:number], min(number, rng.randint(0, 2)))]
        inputs = inputs or [rng.choice(["source('raw', 'm2')", "ref('rows')", "ref('addon', 'extra')"])]
        kind, tag = rng.choice(["view", "view", "view", "ephemeral"]), rng.choice(["red", "blue"])
        config = f"materialized='{kind}', tags=['{tag}']"
        selects = " union ".join(f"select id from {{{{ {each} }}}}" for each in inputs)
        files[f"models/{FOLDERS[number % len(FOLDERS)]}{name}.sql"] = f"{{{{ config({config}) }}}} {selects}"
        described += [{"name": name, "columns": [{"name": "id", "data_tests": rng.sample(["unique", "not_null"], 1)}]}]
    for number in range(5):
        left, right = rng.sample(MODELS, 2)
        files[f"tests/joint{number}.sql"] = f"select * from {{{{ ref('{left}') }}}}, {{{{ ref('{right}') }}}}"
    source = {"name": "raw", "tables": [{"name": "m2", "columns": [{"name": "id", "data_tests": ["unique"]}]}]}
    files["models/schema.yml"] = json.dumps({"models": described[::2], "sources": [source]})
    files["seeds/rows.csv"] = "id\n1\n"
    addon = {"dbt_project.yml": "name: addon", "models/extra.sql": "select 1 as id"}
    write_files(folder / "dbt_packages/addon", addon)
    return write_project(folder, files)


def random_selection(rng):
    def criterion():
        name = rng.choice(MODELS)
        forms = [name, f"+{name}", f"{name}+", f"1+{name}+2", f"@{name}", f"{name}.sql", "m1*", "tag:red", "staging"]
        return rng.choice([*forms, "path:models/marts", "source:raw+", "package:addon+", "resource_type:test"])

    def union():
        return " ".join(",".join(criterion() for _ in range(rng.choice([1, 1, 2]))) for _ in range(rng.randint(1, 3)))

    return {"select": union()} | ({"exclude": criterion()} if rng.random() < 0.4 else {})


class Oracle:
    """dbt in this process, which answers in milliseconds."""

    def __init__(self, project):
        self.project = project
        self._options = ["--quiet", f"--project-dir={project}", f"--profiles-dir={project}"]
        self.manifest = dbtRunner().invoke(["parse", *self._options]).result
        self.written = json.loads((project / "target/manifest.json").read_text())
        linker = Linker()
        linker.link_graph(self.manifest)
        linker.add_test_edges(self.manifest)
        self.order = linker.graph

    def ls(self, *arguments):
        command = ["ls", "--output=json", "--output-keys=unique_id", "--no-write-json", *self._options, *arguments]
        return {json.loads(line)["unique_id"] for line in dbtRunner(self.manifest).invoke(command).result}

    def runnable(self, selected):
        nodes = self.manifest.nodes
        return {each for each in selected if each in nodes and not nodes[each].is_ephemeral_model}

    def check(self, selection, **settings):
        expected = self.runnable(self.ls(*(part for key, value in selection.items() for part in (f"--{key}", value))))
        if not expected:
            with pytest.raises(ArgumentError, match=r"selects nothing|get no task"):
                dbt_dag(project_dir=self.project, **selection, **settings)
            return
        dag = dbt_dag(project_dir=self.project, **selection, **settings)
        work = dag.tasks[0].plan.work
        assert sorted(node.unique_id for nodes in work.values() for node in nodes) == sorted(expected), selection
        task_of = {node.unique_id: task_id for task_id, nodes in work.items() for node in nodes}
        for task_id, (own, *_) in work.items():
            before = {task_of[each] for each in networkx.ancestors(self.order, own.unique_id) & expected}
            # dbt lets a test of several nodes run beside their other tests. A task may hold both.
            assert ancestors(dag, task_id) >= before, (selection, task_id)
            if own.resource_type != "test":
                assert ancestors(dag, task_id) == before, (selection, task_id)


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    return Oracle(random_project(tmp_path_factory.mktemp("random"), random.Random(1)))


@pytest.mark.parametrize(
    "selection",
    [{"select": "m1* m4.sql tag:red,+m20", "exclude": "m11+"}, {"selector": "nightly"}, {"select": "no_such_model"}],
)
def test_dbt_is_asked_what_is_selected(oracle, selection):
    oracle.check(selection)


@pytest.fixture
def in_process(oracle, monkeypatch):
    def ask(request, _):
        return oracle.written, oracle.ls(*request.project.selection.arguments())

    monkeypatch.setattr(GraphRequest, "_ask_dbt", ask)


def test_tasks_and_their_order_are_dbts_for_many_selections(oracle, in_process):
    rng = random.Random(2)
    for selection in [{}, {"select": "resource_type:test"}, *(random_selection(rng) for _ in range(30))]:
        oracle.check(selection, tests=rng.choice(["inline", "after_each"]))


def test_a_process_is_told_to_build_exactly_its_share(oracle, in_process):
    rng = random.Random(3)
    for selection in [{}, {"select": "+m20 m5+"}, {"exclude": "tag:red"}, {"selector": "nightly"}]:
        plan = dbt_dag(project_dir=oracle.project, **selection).tasks[0].plan
        nodes = [node for work in plan.work.values() for node in work]
        models = [node for node in nodes if node.resource_type != "test"]
        assert by_selection(plan.project.selection, plan.graph, models)
        for wanted in (nodes, models, rng.sample(nodes, len(nodes) - 1), rng.sample(nodes, len(nodes) // 5 + 1)):
            with Workspace(plan.project) as workspace:
                arguments = by_selection(plan.project.selection, plan.graph, wanted)
                arguments = one_by_one(wanted, workspace) if arguments is None else arguments
                assert oracle.runnable(oracle.ls(*arguments)) == {node.unique_id for node in wanted}, arguments
            assert len(arguments) <= MOST_NAMES + 2


def test_a_nodes_selector_finds_it_and_no_other(oracle):
    graph = dbt_dag(project_dir=oracle.project, manifest=oracle.project / "target/manifest.json").tasks[0].plan.graph
    assert graph.nodes.keys() == oracle.ls()
    for unique_id, node in graph.nodes.items():
        assert oracle.ls("--indirect-selection=empty", "--select", node.selector) == {unique_id}
