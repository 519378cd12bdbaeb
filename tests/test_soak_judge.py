"""The judge of `make soak` passes a right night, and finds each wrong that is planted in it."""

import ast
from pathlib import Path

import pytest

from benchmarks.soak import judge
from benchmarks.soak.judge import Evidence, Run, Task

DAY, BAD_DAY = "20260101T000000", "20260102T000000"


class Night(Evidence):
    """One day is corrected, and marked. The other has a file that crashes its job."""

    def __init__(self):
        super().__init__([DAY, BAD_DAY], [DAY, BAD_DAY], 1, 3, [], [], {}, {}, {}, [])
        for dag, partition, value in [("orders", DAY, 1), ("orders", DAY, 2), ("clicks", DAY, 10)]:
            self.deliver(dag, partition, value)
            self.run(dag, partition, value)
        self.deliver("clicks", BAD_DAY, 30)
        self.run("clicks", BAD_DAY, 30)
        self.deliver("clicks", DAY, 20)
        self.run("clicks", DAY, 20, answers=False)
        self.did("mark", "clicks", DAY, run=f"{DAY}_1", task="store", state="success", kept=10, cancels="held")
        self.deliver("orders", BAD_DAY, 3, "poison")
        self.runs["orders", BAD_DAY] = [Run("bad", "failed", 0)]
        self.tasks["orders", "bad"] = [Task("score", -1, "failed", "crashing", None)]
        self.journal += [{"what": "crashed", "key": "crashing"}] * 3
        self.run("daily", DAY, 14, inputs=2)
        self.run("rolling", DAY, 14, inputs=1)
        self.tables |= {("staged", DAY): [2], ("sales", DAY): [4]}

    def did(self, what, dag, partition, **details):
        self.diary.append({"what": what, "at": len(self.diary), "dag": dag, "partition": partition, **details})

    def deliver(self, dag, partition, value, flaw=None):
        self.did("deliver", dag, partition, value=value, flaw=flaw)

    def run(self, dag, partition, value, answers=True, **details):
        runs = self.runs.setdefault((dag, partition), [])
        runs.append(run := Run(f"{partition}_{len(runs)}", "success", len(self.diary)))

        def task(name, index, **more):
            result = {"key": f"{dag} {run.id} {name}", "dag": dag, "partition": partition, "value": value, **more}
            self.journal.append({"what": "made", **result})
            return Task(name, index, "success", result["key"], result)

        name = {"orders": "score", "clicks": "store"}.get(dag, "add_up")
        last = task(name, -1, **details) if answers else Task(name, -1, "success", "held", None)
        self.tasks[dag, run.id] = [last, task("count", 0, number=0)] if dag == "clicks" else [last]
        self.tables |= {(dag, partition): [value]} if answers else {}

    def edit_task(self, dag, run_id, **fields):
        self.tasks[dag, run_id][0] = self.tasks[dag, run_id][0]._replace(**fields)

    def edit_result(self, dag, run_id, **fields):
        self.tasks[dag, run_id][0].result.update(fields)

    def end(self, dag, partition, state, run=-1):
        self.runs[dag, partition][run] = self.runs[dag, partition][run]._replace(state=state)


PLANTED = {
    "has [1] in orders, not [2]": lambda night: night.tables.update({("orders", DAY): [1]}),
    "has [2] in sales, not [4]": lambda night: night.tables.update({("sales", DAY): [2]}),
    "has [4, 4] in sales": lambda night: night.tables["sales", DAY].append(4),
    "has [14] in rolling, not [20]": lambda night: night.deliver("orders", DAY, 5),
    "has 2, not the latest 5": lambda night: night.deliver("orders", DAY, 5),
    # A mark accepts what the person saw: no other data, and no later delivery, clear or replay.
    "has [20] in clicks, not [10]": lambda night: night.tables.update({("clicks", DAY): [20]}),
    "has [10] in clicks, not [21]": lambda night: night.deliver("clicks", DAY, 21),
    "has [10] in clicks, not [20]": lambda night: night.did("clear", "clicks", DAY, run=f"{DAY}_1"),
    "was not replayed": lambda night: night.did("replay", "clicks", DAY, asked_at=99),
    "was marked, but has a result": lambda night: night.edit_task("clicks", f"{DAY}_1", result={}),
    "store[-1] is failed": lambda night: night.edit_task("clicks", f"{DAY}_1", state="failed"),
    "the cancelled job held did its work": lambda night: night.journal.append({"what": "made", "key": "held"}),
    "is success, not failed": lambda night: night.end("orders", BAD_DAY, "success"),
    "is failed, not success": lambda night: night.end("daily", DAY, "failed"),
    "failed without cause": lambda night: night.end("orders", DAY, "failed", run=0),
    "is still running": lambda night: night.end("orders", DAY, "running", run=0),
    "never ran": lambda night: night.runs.pop(("rolling", DAY)),
    "ran 2 times, with cause for 1": lambda night: night.run("clicks", BAD_DAY, 30),
    "ran, although an upstream never succeeded": lambda night: night.run("daily", BAD_DAY, 30, inputs=2),
    "ran before its upstreams": lambda night: night.run("daily", DAY, 14, inputs=1),
    "is no partition": lambda night: night.run("orders", "20260103T000000", 1),
    "score[-1] is skipped": lambda night: night.edit_task("orders", f"{DAY}_1", state="skipped"),
    "has no result": lambda night: night.edit_task("orders", f"{DAY}_0", result=None),
    "another task's result": lambda night: night.edit_result("orders", f"{DAY}_0", partition=BAD_DAY),
    "another try's result": lambda night: night.edit_task("orders", f"{DAY}_0", key="a later try"),
    "a result that no job made": lambda night: night.edit_result("orders", f"{DAY}_0", value=7),
    "has 0 jobs, not 1": lambda night: night.tasks["clicks", f"{DAY}_0"].pop(),
    "only 2 of 3 jobs": lambda night: night.tasks["clicks", f"{DAY}_0"].pop(),
    "crashed 4 times": lambda night: night.journal.append({"what": "crashed", "key": "crashing"}),
    "scheduler died by itself": lambda night: night.diary.append({"what": "died", "name": "scheduler"}),
    "a folder is left": lambda night: night.leftovers.append("a folder is left"),
}


def test_a_right_night_passes():
    assert judge.wrongs(Night()) == []


def test_a_marked_run_keeps_its_failed_task():
    night = Night()
    night.did("mark", "clicks", DAY, run=f"{DAY}_1", task=None, state="success", kept=10)
    assert judge.wrongs(night) == [f"clicks {DAY} ({DAY}_1) store[-1] is success"]
    night.edit_task("clicks", f"{DAY}_1", state="failed")
    assert judge.wrongs(night) == []


@pytest.mark.parametrize("words", PLANTED)
def test_a_planted_wrong_is_found(words):
    night = Night()
    PLANTED[words](night)
    assert words in "\n".join(judge.wrongs(night))


def test_a_red_partition_must_not_be_shown_green():
    shown = {(dag, DAY): "done" for dag in judge.DAGS} | {(dag, BAD_DAY): "waiting" for dag in ("daily", "rolling")}
    shown |= {("clicks", BAD_DAY): "done", ("orders", BAD_DAY): "done"}
    assert list(judge.wrongly_shown(Night(), shown)) == [f"orders {BAD_DAY} is shown as done, not failed"]


def test_the_judge_imports_only_the_standard_library():
    nodes = list(ast.walk(ast.parse(Path(judge.__file__).read_text())))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    assert modules <= {"collections", "dataclasses", "typing"}
