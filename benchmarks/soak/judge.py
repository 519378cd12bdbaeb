"""What is wrong after a bad night. It imports nothing of Dagwright's, and works on plain data."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

DAGS = ("orders", "clicks", "daily", "rolling")
# The task of each DAG whose job answers with the partition's number.
_ANSWERING = {"orders": "score", "clicks": "store", "daily": "add_up", "rolling": "add_up"}
_MAX_DELIVERIES = 3


class Run(NamedTuple):
    id: str
    state: str
    queued_at: float

    @property
    def has_ended(self):
        return self.state in ("success", "failed")


class Task(NamedTuple):
    name: str
    index: int
    state: str | None
    # That of the job which its present try has sent, or would.
    key: str
    result: dict | None


@dataclass
class Evidence:
    days: list[str]
    hours: list[str]
    jobs_a_run: int
    least_jobs: int
    # What senders and people did, and what the jobs say that they did.
    diary: list[dict]
    journal: list[dict]
    # By DAG and partition, oldest first. Tasks are by DAG and run id.
    runs: dict[tuple[str, str], list[Run]]
    tasks: dict[tuple[str, str], list[Task]]
    # By DAG, or by dbt's model, and partition.
    tables: dict[tuple[str, str], list[int]]
    leftovers: list[str]


def wrongs(evidence):
    return list(_Judge(evidence).all())


def wrongly_shown(evidence, shown):
    """`shown` has the state that Dagwright reports for each DAG and partition."""
    for place in _Judge(evidence).places:
        runs = evidence.runs.get(place)
        expected = {"success": "done", "failed": "failed"}.get(runs[-1].state) if runs else "waiting"
        if shown.get(place) != expected:
            yield f"{' '.join(place)} is shown as {shown.get(place)}, not {expected}"


class _Judge:
    def __init__(self, evidence):
        self.seen = evidence
        self.places = [(dag, each) for dag in DAGS for each in (evidence.hours if dag == "clicks" else evidence.days)]
        self._made = defaultdict(list)
        for entry in evidence.journal:
            if entry["what"] == "made":
                self._made[entry["key"]].append(entry)

    def all(self):
        for place in self.places:
            yield from (f"{' '.join(place)} {wrong}" for wrong in self._partition(place))
        yield from (f"{' '.join(place)} is no partition, but ran" for place in self.seen.runs.keys() - self.places)
        yield from self._jobs()
        yield from (f"{each['name']} died by itself" for each in self._did("died"))
        yield from self.seen.leftovers

    def _did(self, what, place=None, run=None):
        found = (each for each in self.seen.diary if each["what"] == what)
        found = (each for each in found if place is None or (each["dag"], each["partition"]) == place)
        return [each for each in found if run is None or each["run"] == run.id]

    def _upstreams(self, place):
        dag, day = place
        if dag == "daily":
            return [("orders", day), *(("clicks", hour) for hour in self.seen.hours if hour[:8] == day[:8])]
        index = self.seen.days.index(day) if dag == "rolling" else -1
        return [("daily", each) for each in self.seen.days[max(index - 1, 0) : index + 1]]

    def _standing_mark(self, place, run):
        """A mark of success holds for its run, until that is cleared."""
        last = max(self._did("mark", place, run) + self._did("clear", place, run), key=_time, default={})
        return last if last.get("state") == "success" else None

    def _value(self, place):
        """What a partition must hold, or None if it must not be green."""
        if upstreams := self._upstreams(place):
            values = [self._value(each) for each in upstreams]
            if None in values:
                return None
            # The pushed commit has dbt double the orders, and each day is built after it.
            return sum(values) + (values[0] if place[0] == "daily" else 0)
        deliveries, runs = self._did("deliver", place), self.seen.runs.get(place)
        mark = runs and self._standing_mark(place, runs[-1])
        if mark and all(_time(each) < _time(mark) for each in deliveries + self._did("replay", place)):
            return mark["kept"]
        return deliveries[-1]["value"] if deliveries and deliveries[-1]["flaw"] != "poison" else None

    def _partition(self, place):
        value, runs = self._value(place), self.seen.runs.get(place, [])
        if value is None and self._upstreams(place):
            yield from ["ran, although an upstream never succeeded"] * bool(runs)
        elif not runs:
            yield "never ran"
        elif runs[-1].state != (state := "failed" if value is None else "success"):
            yield f"is {runs[-1].state}, not {state}"
        factors = {place[0]: 1} | ({"staged": 1, "sales": 2} if place[0] == "orders" else {})
        for table, factor in factors.items():
            expected = [] if value is None else [value * factor]
            if (found := self.seen.tables.get((table, place[1]), [])) != expected:
                yield f"has {found} in {table}, not {expected}"
        if len(runs) > (most := self._most_runs(place)):
            yield f"ran {len(runs)} times, with cause for {most}"
        for replay in self._did("replay", place):
            if not any(run.queued_at > replay["asked_at"] for run in runs[1:]):
                yield "was not replayed"
        for run in runs:
            yield from (f"({run.id}) {wrong}" for wrong in self._run(place, run, value if run is runs[-1] else None))

    def _most_runs(self, place):
        """One, and one more for each correction and replay."""
        corrections = len(self._did("deliver", place)[1:])
        for upstream in self._upstreams(place):
            runs = self.seen.runs.get(upstream, [])
            corrections += len(runs[1:]) + len(self._did("clear", upstream))
        return 1 + corrections + len(self._did("replay", place))

    def _run(self, place, run, value):
        """`value` is what its jobs must have answered, if the run is the last and green."""
        tasks, mark = self.seen.tasks.get((place[0], run.id), []), self._standing_mark(place, run)
        if not run.has_ended:
            yield f"is still {run.state}"
            return
        if run.state == "failed" and not self._may_fail(place, run, tasks):
            yield f"failed without cause, in {sorted({task.name for task in tasks if task.state == 'failed'})}"
        if place[0] == "clicks" and (jobs := sum(task.name == "count" for task in tasks)) != self.seen.jobs_a_run:
            yield f"has {jobs} jobs, not {self.seen.jobs_a_run}"
        for task in tasks:
            name, is_marked = f"{task.name}[{task.index}]", mark and task.name == _ANSWERING[place[0]]
            states = ["success"]
            if is_marked and not mark["task"]:
                # Marking a whole run leaves its finished tasks as they are.
                states = ["failed"]
            elif run.state == "failed" and task.name != "count":
                states += ["failed", "upstream_failed"]
            if task.state not in states:
                yield f"{name} is {task.state}"
            elif is_marked:
                yield from [f"{name} was marked, but has a result"] * (task.result is not None)
            elif task.state == "success" and task.name in ("count", _ANSWERING[place[0]]):
                # The jobs before a marked one did read the latest file.
                latest = self._did("deliver", place)[-1]["value"] if mark and value is not None else value
                yield from (f"{name} {wrong}" for wrong in self._result(place, task, latest))

    def _may_fail(self, place, run, tasks):
        """Its file was poison, or a person cleared it although a later run had replaced it."""
        failed = {task.key for task in tasks if task.state == "failed"}
        is_poisoned = any(each["flaw"] == "poison" for each in self._did("deliver", place))
        if is_poisoned and any(each["what"] == "crashed" and each["key"] in failed for each in self.seen.journal):
            return True
        return run is not self.seen.runs[place][-1] and bool(self._did("clear", place, run))

    def _result(self, place, task, value):
        result = task.result
        if not result:
            yield "has no result"
        elif (result["dag"], result["partition"], result.get("number", -1)) != (*place, task.index):
            yield f"has another task's result: {result}"
        elif result["key"] != task.key:
            yield f"has another try's result: {result}"
        elif not any(result.items() <= entry.items() for entry in self._made[task.key]):
            yield f"has a result that no job made: {result}"
        elif value is not None and result["value"] != value:
            yield f"has {result['value']}, not the latest {value}"

    def _jobs(self):
        for key in (each["cancels"] for each in self.seen.diary if "cancels" in each):
            yield from [f"the cancelled job {key} did its work"] * bool(self._made[key])
        for entry in (each for entries in self._made.values() for each in entries if "inputs" in each):
            if entry["inputs"] != len(self._upstreams((entry["dag"], entry["partition"]))):
                yield f"{entry['dag']} {entry['partition']} ran before its upstreams"
        # A worker that is killed or cut off may not get to say that a job has had its last delivery.
        most = _MAX_DELIVERIES + sum(each.get("name", "").startswith(("worker", "queue")) for each in self.seen.diary)
        crashes = Counter(each["key"] for each in self.seen.journal if each["what"] == "crashed")
        yield from (f"the job {key} crashed {count} times" for key, count in crashes.items() if count > most)
        results = sum(task.name == "count" and bool(task.result) for each in self.seen.tasks.values() for task in each)
        if results < self.seen.least_jobs:
            yield f"only {results} of {self.seen.least_jobs} jobs have answered"


def _time(entry):
    return entry["at"]
