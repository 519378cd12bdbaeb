"""Finds the old forms. A key is renamed only where it has its old meaning, never in users' own data."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from dagwright.language.parse.defaults import is_anchor_key
from dagwright.language.values import legacy
from dagwright.migrate import edits, operators
from dagwright.migrate.operators import Surroundings
from dagwright.migrate.plan import EditPlan
from dagwright.migrate.syntax import Entry, Item

OLD_TAGS = ("!and", "!or", "!join")
_OLD_ON_DAGS = ("schedule_interval", "dagrun_timeout_sec")
_OLD_ON_TASKS = ("sla_secs", "execution_timeout_secs", "execution_delta_secs")
_OLD_IN_DEFAULT_ARGS = ("retry_delay_sec", "sla_secs")
_JINJA = re.compile(r"\{[{%]([^{}]*)")
_OLD_NAMES = r"(?:next_|prev_)?execution_date(?:_success)?|(?:next|prev|yesterday|tomorrow)_ds(?:_nodash)?"
_OLD_JINJA_NAME = re.compile(rf"(?<![\w.'\"])({_OLD_NAMES})\b(?! *=[^=])")


@dataclass
class Rules:
    plan: EditPlan
    outer_defaults: Collection[str] = ()
    """The keys of `default_args` in the defaults files."""

    def document(self, root: Item, is_one_dag: bool) -> None:
        """A defaults file counts as one DAG."""
        used = [entry for entry in root.entries() if not is_anchor_key(entry.name)]
        # dag-factory passed over a top-level `task_groups`, so people kept anchors there.
        used = [entry for entry in used if is_one_dag or entry.name != "task_groups"]
        self.plan.count_uses(part for entry in used for part in (entry.key, entry.value))
        for item in root.walk():
            self._anywhere(item)
        block = root.get("default")
        inherited = [block.value] if block else []
        if block:
            self._dag(block.value, None)
        if is_one_dag:
            self._dag(root, inherited if root.get("dag_id") else None)
        for entry in used if not is_one_dag else ():
            if entry.name != "default":
                self._dag(entry.value, inherited)

    def _anywhere(self, item: Item) -> None:
        """What is old wherever it stands."""
        if item.tag in OLD_TAGS:
            self.plan.is_old_dialect = True
            name = f"__{item.tag[1:]}__"
            advice = f"Write {item.tag} as the key {name!r} with a list."
            self.plan.propose(advice, (item, partial(edits.tag_to_key, self.plan.text, item, name)), is_certain=True)
        operators.move_paths(self.plan, item)
        if item.kind == "scalar" and "{" in item.text:
            names = [name for code in _JINJA.findall(item.text) for name in _OLD_JINJA_NAME.findall(code)]
            for name in dict.fromkeys(names):
                instead = "logical_date, data_interval_start or data_interval_end"
                self.plan.note(item, f"Airflow 3 has no {name!r} in templates. Work it out from {instead}.")

    def _dag(self, dag: Item, inherited: list[Item] | None) -> None:
        """`inherited` is None for defaults, whose tasks end up in DAGs that are not known here."""
        for entry in dag.entries():
            if entry.name in legacy.RETIRED_ON_DAGS:
                self._retire(entry)
            elif entry.name in _OLD_ON_DAGS:
                self._on_dag(entry)
            elif entry.name in legacy.RENAMED:
                new = legacy.RENAMED[entry.name]
                self.plan.by_hand(entry.key, f"{entry.name!r} did nothing on a DAG. Put {new!r} into default_args.")
            elif entry.name == "timetable":
                self._timetable(entry)
            elif entry.name == "default_args":
                self._default_args(entry.value, _OLD_IN_DEFAULT_ARGS)
            elif entry.name == "schedule" and not entry.value.get("type"):
                self._condition(entry.value)
            elif entry.name in ("tasks", "task_groups"):
                dags = None if inherited is None else [dag, *inherited]
                self._members(entry, Surroundings(dags, self.outer_defaults))

    def _on_dag(self, entry: Entry) -> None:
        self.plan.is_old_dialect = True
        timetable = entry.mapping.get("timetable") if entry.name == "schedule_interval" else None
        if timetable is None:
            self.plan.rename(entry, legacy.RENAMED[entry.name])
        elif _is_null(entry.value):
            self.plan.remove(entry)
        else:
            self.plan.by_hand(entry.key, "'schedule_interval' did nothing beside 'timetable'. Remove one of the two.")

    def _timetable(self, entry: Entry) -> None:
        if entry.value.get("callable") and not entry.value.get("__type__"):
            self.plan.is_old_dialect = True
            advice = "Write this as 'schedule: {type: timetable, value: ...}'."
            beside = {each.name: each.value for each in entry.mapping.own_entries()}
            if "schedule" in beside:
                self.plan.by_hand(entry.key, f"{advice} Remove the 'schedule' that is beside it.")
            elif "schedule_interval" not in beside:  # Its turn comes when that is gone.
                nest = partial(edits.nest_value, self.plan.text, entry, "schedule", "type: timetable", "value")
                self.plan.propose(advice, (entry.key, nest))

    def _condition(self, condition: Item) -> None:
        for item in condition.items():
            self._condition(item)
        for entry in condition.entries() if not condition.get("__type__") else ():
            if entry.name in ("and", "or"):
                self.plan.rename(entry, f"__{entry.name}__")
            if entry.name in ("and", "or", "__and__", "__or__", "datasets", "assets"):
                self._condition(entry.value)

    def _retire(self, entry: Entry) -> None:
        if entry.name.startswith("sla_miss_callback"):
            instead = "Airflow 3 never calls 'sla_miss_callback'. From 3.1 on, a DAG's 'deadline' does that job."
            if not entry.name.endswith("_file"):
                self.plan.note(entry.key, instead)
            if self.plan.airflow_major != 3:  # It may still be sending alerts.
                return
        self.plan.remove(entry)

    def _members(self, listed: Entry, around: Surroundings) -> None:
        for _, member in listed.value.members("task_id" if listed.name == "tasks" else "group_name"):
            if listed.name == "tasks":
                self._task(member, around)
            for entry in member.entries():
                if entry.name == "default_args":
                    self._default_args(entry.value, ())

    def _default_args(self, arguments: Item, once_read: Collection[str]) -> None:
        for entry in arguments.entries():
            if entry.name in legacy.RENAMED:
                self._rename_argument(entry)
                if entry.name in _OLD_ON_DAGS:
                    self.plan.note(entry.key, "This does nothing in default_args. To use it, move it up to the DAG.")
                elif entry.name not in once_read:
                    self.plan.note(entry.key, f"dag-factory ignored {entry.name!r} here. Once renamed, it applies.")
            else:
                self._argument(entry)

    def _task(self, task: Item, around: Surroundings) -> None:
        operator, fixed = task.get("operator"), task.get("partial")
        is_airflows = operator is not None and operator.value.text.startswith("airflow.")
        entries = [*task.entries(), *(fixed.value.entries() if fixed else ())]
        for entry in entries:
            if entry.name in _OLD_ON_TASKS or (is_airflows and entry.name == "retry_delay_sec"):
                self._rename_argument(entry)
            elif not is_airflows and entry.name in ("retry_delay_sec", "provide_context"):
                step = "remove it" if entry.name == "provide_context" else "rename it to 'retry_delay'"
                self.plan.note(entry.key, f"Unless your own code takes the argument {entry.name!r}, {step}.")
            else:
                self._argument(entry)
        if operator is not None:
            operators.convert_task(self.plan, task, operator, entries, around)

    def _rename_argument(self, entry: Entry) -> None:
        self.plan.is_old_dialect = True
        self.plan.rename(entry, legacy.RENAMED[entry.name])
        if entry.name == "sla_secs":
            self.plan.note(entry.key, "Airflow 3 ignores 'sla'. From 3.1 on, a DAG's 'deadline' does that job.")

    def _argument(self, entry: Entry) -> None:
        """What Airflow retired from all operators."""
        if entry.name in legacy.RETIRED_ON_TASKS:
            self._retire(entry)
        elif entry.name in legacy.RENAMED_BY_AIRFLOW:
            self.plan.rename(entry, legacy.RENAMED_BY_AIRFLOW[entry.name])
        elif entry.name == "trigger_rule" and (new := legacy.RETIRED_TRIGGER_RULES.get(entry.value.text)):
            rule = entry.value.target
            replace = partial(edits.replace_word, self.plan.text, rule, rule.text, new)
            self.plan.propose(f"Change this trigger rule to {new!r}.", (rule, replace))


def _is_null(value: Item) -> bool:
    return value.target.kind == "scalar" and value.text.lower() in ("", "~", "null", "none")
