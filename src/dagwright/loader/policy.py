"""Judges a DAG under a policy, before anything in it is imported.

The tables list what is allowed. A key that is in none is refused, so add a new key here only once it is clear that it
leads to no Python, file, variable or connection, or that whatever reads it asks the file's `Guard`.
"""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from dagwright.compat.sdk import DAG, BaseOperator
from dagwright.language.outline import Member, Outline, first_kind
from dagwright.language.parse.defaults import FILE_NAMES
from dagwright.language.parse.definitions import Definition
from dagwright.language.parse.nodes import Node, PythonName
from dagwright.language.parse.policies import Guard, Policy, has_only_dates, real_path
from dagwright.language.problems import ProblemReport, SourceError, Span, closest, misspelling_of, suggest
from dagwright.language.values.imports import CALLABLES, COMPONENTS, DECORATORS, OPERATORS
from dagwright.language.values.keys import MAPPING_KEYS
from dagwright.language.values.values import is_object
from dagwright.loader.calls import LANGUAGE_KEYS
from dagwright.loader.dependencies import PLUS
from dagwright.loader.overrides import signature_for
from dagwright.loader.policy_jinja import judge_jinja, words
from dagwright.loader.templates import Templates
from dagwright.registry import TASK_KINDS

DAG_KEYS = words(
    """allowed_run_types catchup concurrency dag_display_name dagrun_timeout default_args description doc_md
    doc_md_file_path doc_md_python_arguments doc_md_python_callable end_date fail_fast fail_stop is_paused_upon_creation
    max_active_runs max_active_tasks max_consecutive_failed_dag_runs on_failure_callback on_success_callback owner_links
    params render_template_as_native_obj schedule start_date tags template_searchpath timetable timezone
    user_defined_filters user_defined_macros"""
)
MEMBER_KEYS = MAPPING_KEYS | words("default_args dependencies only_in task_group_name task_id variables_as_arguments")
GROUP_KEYS = MEMBER_KEYS | words(
    """add_suffix_on_collision doc_md group_display_name group_name parent_group_name prefix_group_id tooltip ui_color
    ui_fgcolor"""
)
OPERATOR_KEYS = words(
    """allow_nested_operators depends_on_past do_xcom_push doc doc_json doc_md doc_rst doc_yaml email email_on_failure
    email_on_retry end_date execution_timeout executor ignore_first_depends_on_past inlets map_index_template
    max_active_tis_per_dag max_active_tis_per_dagrun max_retry_delay multiple_outputs on_execute_callback
    on_failure_callback on_retry_callback on_skipped_callback on_success_callback outlets owner params pool pool_slots
    post_execute pre_execute priority_weight queue render_template_as_native_obj resources retries retry_delay
    retry_exponential_backoff retry_policy sla start_date task_display_name timezone trigger_rule wait_for_downstream
    wait_for_past_depends_before_skipping weight_rule"""
)
"""Of those that every operator takes. A listed operator's own arguments are allowed with it."""
KIND_KEYS = {
    "dbt": GROUP_KEYS
    | words(
        """assets build_args event_time exclude execution full_refresh group_by_folder hooks indirect_selection
        node_args only queue_timeout select selector sources tests threads vars"""
    ),
    "offload": MEMBER_KEYS | OPERATOR_KEYS | words("data group python_callable timeout"),
}
SCHEDULE_KEYS: dict[str, frozenset[str] | None] = {
    **dict.fromkeys(("assets", "cron", "datasets", "relativedelta", "timedelta", "timetable")),
    "arrival": words(
        """after condition controller_args due_at end every expect give_up_after late_after lookback on_change on_late
        order partition_key path poll settle start"""
    ),
}
"""By type: the keys under `value`, for a type that is a class."""

_LISTED_IN = {"operator": OPERATORS, "decorator": DECORATORS, "component": COMPONENTS}
_CONNECTION = re.compile(r"(?:\w*_)?conn(?:ection)?_(?:ids?|name)")
_CALLABLE_FORM = re.compile(r"(.+_callback|\w*python_callable|p\w+_execute)_(?:name|file|lambda)")
_FUNCTION_KEYS = {"python_callable", *(key for key in OPERATOR_KEYS if key.endswith("_callback"))}
_SAME_AS = {"timetable": "schedule", "concurrency": "max_active_tasks", "doc_md_file_path": "doc_md"}
_SAME_AS |= {"doc_md_python_callable": "doc_md", "expand_kwargs": "expand"}

_INCLUDED = re.compile(r"""\{%[-+]?\s*(?:include|import|from|extends)\s*["']([^"']+)""")

_Allows = Callable[[str], bool]


@cache
def _common_keys() -> frozenset[str]:
    """With `templates_exts`, any file can be read as a template."""
    return frozenset({*signature_for(BaseOperator).parameters, *LANGUAGE_KEYS, "templates_exts"})


def _is_operators_own(key: str) -> bool:
    return key in MEMBER_KEYS or key in OPERATOR_KEYS or key not in _common_keys()


@cache
def _misspelt_key(key: str) -> str | None:
    """A locked key may also be one operator's own."""
    known = DAG_KEYS | _common_keys()
    return None if "*" in key else misspelling_of(key, known) or (None if key in known else closest(key, known, 0.85))


def is_limited(definition: Definition) -> bool:
    return any(file.guard for file in definition.files)


class Judge:
    """Each value is judged by the policies of the file that wrote it, so what a trusted file adds to a DAG passes."""

    def __init__(self, definition: Definition, outline: Outline, report: ProblemReport) -> None:
        self.definition = definition
        self.outline = outline
        self.report = report
        holders = (outline.settings.get(key) for key in ("user_defined_macros", "user_defined_filters"))
        self.own_names = {name for each in holders if each and type(each.value) is dict for name in each.value}
        self.texts: dict[str, Node] = {}
        """What limited files wrote. Any of it may turn out to name a template file."""
        self._allowed: set[tuple[object, ...]] = set()
        """What passed before. Most tasks of a file are alike."""

    def allows(self) -> bool:
        """Reports all that it refuses."""
        errors = self.report.error_count
        written = self.definition.environment.dag
        for policy in guard.policies if (guard := self.definition.guard) else ():
            for key, node in policy.locked.items():
                if meant := _misspelt_key(key):
                    self.report.warn(
                        node.at, f"Neither a DAG nor every task has the key {key!r}. Did you mean {meant!r}?"
                    )
        with self.report:
            for key in written.value.keys() - self.outline.settings.value.keys():
                self._refuse_locked(key, written.value[key])
            if values := written.get("values"):
                values.mapping("'values'")
                if self._may_lock_values():
                    self._refuse_locked_values("values", values)
        self._keys(self.outline.settings.value, DAG_KEYS.__contains__, DAG_KEYS)
        if schedule := self.outline.settings.get("schedule"):
            self._schedule(schedule)
        for member in self.outline.members:
            self.judge_member(member, member.node)
        return self.report.error_count == errors

    def judge_member(self, member: Member | None, node: Node) -> None:
        """Also for a definition whose placeholders were filled while the DAG was being built."""
        if member is not None and member.is_group:
            self._keys(node.value, GROUP_KEYS.__contains__, GROUP_KEYS, is_group=True)
        elif (kind := first_kind(node)) is None:
            return  # Building it says so.
        elif kind in _LISTED_IN:
            kind = "decorator" if "decorator" in node.value else kind
            # A mapping that is merged from two files is the nearer one's.
            path = node.value[kind]
            if (guard := path.file.guard or node.file.guard) and (kind, path.text, guard.policies) not in self._allowed:
                with self.report:
                    guard.allow_import(path, _LISTED_IN[kind])
                    self._allowed.add((kind, path.text, guard.policies))
            self._keys(node.value, _is_operators_own, ())
        else:
            with self.report:
                self._allow_kind(kind, node)
                if kind == "dbt":
                    _judge_dbt_paths(node)
                    _judge_dbt_vars(node)
            allowed = KIND_KEYS.get(kind, frozenset())
            self._keys(node.value, lambda key: key == kind or key in allowed, allowed, kind)

    def _allow_kind(self, kind: str, node: Node) -> None:
        value = node.value[kind]
        for policy in guard.policies if (guard := value.file.guard or node.file.guard) else ():
            if not any(policy.lists_name("operators", name) for name in (kind, TASK_KINDS[kind].path)):
                raise policy.unlisted(value.key_at, f"{kind!r} tasks", "operators", kind)

    def _schedule(self, schedule: Node) -> None:
        kind, value = schedule.get("type"), schedule.get("value")
        if kind is None or value is None or "__type__" in schedule.value:
            return
        if kind.text not in SCHEDULE_KEYS and (guard := kind.file.guard):
            hint = suggest(kind.text, SCHEDULE_KEYS).strip()
            self.report.record(guard.refusal(kind.at, f"the schedule type {kind.shown()}", hint))
        elif (allowed := SCHEDULE_KEYS.get(kind.text or "")) and type(value.value) is dict:
            self._keys(value.value, allowed.__contains__, allowed, str(kind.text))

    def _keys(
        self,
        entries: Mapping[Any, Node],
        allows: _Allows,
        known: Collection[str],
        kind: str = "",
        is_group: bool = False,
    ) -> None:
        for written, entry in entries.items():
            key = str(written)
            try:
                if (guard := entry.file.guard) is not None and (key, entry.file, allows) not in self._allowed:
                    self._key(key, entry, guard, allows, known, kind)
                    self._allowed.add((key, entry.file, allows))
                if guard and key in _FUNCTION_KEYS and type(entry.value) is str:
                    guard.allow_import(entry, CALLABLES)  # Importing it would ask too, but only in a later pass.
                if _is_plain(entry) and "conn" not in key and key not in MAPPING_KEYS:
                    self._note_text(entry)
                elif key in MAPPING_KEYS and not is_group:
                    for row in self._rows(key, entry):
                        self._keys(row, allows, known, kind)
                elif key == "variables_as_arguments":
                    self._variables(entry, allows, kind)
                else:
                    self._entry(key, entry, kind)
            except SourceError as error:
                self.report.record(error)

    def _entry(self, key: str, entry: Node, kind: str) -> None:
        if key in ("default_args", "build_args", "controller_args"):
            self._arguments(entry)
        elif key == "node_args" and kind:
            for each in entry.mapping("'node_args'").values():
                self._arguments(each)
        elif key == "node_converters" and kind:
            for each in entry.children():
                self.judge_member(None, each) if type(each.value) is dict else self.judge_value(key, each)
        else:
            self.judge_value(key, entry)

    def _key(self, key: str, entry: Node, guard: Guard, allows: _Allows, known: Collection[str], kind: str) -> None:
        name = form[1] if (form := _CALLABLE_FORM.fullmatch(key)) else key
        self._refuse_locked(name, entry)
        if guard.wrote_key and not allows(name) and not _CONNECTION.fullmatch(name):
            for policy in guard.policies:
                if not _lists_key(policy, name, kind):
                    meant = closest(name, known, 0.75)
                    remedy = f"Did you mean {meant!r}?" if meant else "It is not listed under 'keys'."
                    raise policy.refusal(entry.key_at, f"the key {key!r} here", remedy)

    def _arguments(self, node: Node) -> None:
        """These reach operators that the policy does not list, such as those in a component."""
        self._keys(node.mapping("Operator arguments"), OPERATOR_KEYS.__contains__, OPERATOR_KEYS)

    def _rows(self, key: str, entry: Node) -> Iterator[Mapping[Any, Node]]:
        for row in entry.items() if key == "expand_kwargs" else [entry]:
            if type(row.value) is dict and "__type__" not in row.value:
                yield row.value
            elif row.value is not None and (guard := row.file.guard):
                remedy = "Write the arguments' names in the file, as with 'expand'."
                raise guard.refusal(row.at, f"a computed value for {key!r}", remedy)

    def _variables(self, listed: Node, allows: _Allows, kind: str) -> None:
        for item in listed.items():
            if guard := next((each.file.guard for each in item.walk() if each.file.guard), None):
                variable, attribute = item.get("variable"), item.get("attribute")
                if variable is None or attribute is None or "__type__" in item.value:
                    raise SourceError(item.at, "Each of 'variables_as_arguments' needs 'variable' and 'attribute'.")
                guard.allow(variable.at, "the Variable", "variables", variable.name("'variable'"))
                name = attribute.name("'attribute'")
                # Its value is not known here, so dbt's `vars` need listing.
                self._key(name, attribute, guard, (lambda _: False) if name == "vars" and kind else allows, (), kind)

    def judge_value(self, key: str, node: Node) -> None:
        value, guard = node.value, node.file.guard
        if ("conn_" in key or "connection_" in key) and _CONNECTION.fullmatch(key):
            for each in node.items():
                self._connection(each)
        elif type(value) is list:
            for item in value:
                self._note_text(item) if _is_plain(item) else self.judge_value("", item)
        elif type(value) is dict:
            self._mapping(node)
        elif guard is not None and isinstance(value, str):
            self.texts[value] = node
            if type(value) is PythonName:
                guard.allow_import(node, CALLABLES)
            elif "{" in value:
                written = getattr(node.event, "value", "") if guard.is_in_trusted_text else ""
                judge_jinja(value, node.at, guard, self.own_names, written)

    def _note_text(self, node: Node) -> None:
        if node.file.guard is not None:
            self.texts[node.value] = node

    def _mapping(self, node: Node) -> None:
        guard = node.file.guard
        for key, entry in node.value.items():
            if key == "__join__" and (
                limit := next((each.file.guard for each in entry.walk() if each.file.guard), None)
            ):
                raise limit.refusal(entry.key_at, "a join of anything but text")
            if guard and (key == "__type__" or (key in ("callback", "callable") and not entry.file.guard)):
                guard.allow_import(entry, CALLABLES)
            if entry.file.guard and "{" in str(key):  # A JSON body's keys are rendered.
                judge_jinja(str(key), entry.key_at, entry.file.guard, self.own_names)
            self.judge_value(str(key), entry)

    def _connection(self, node: Node) -> None:
        if (guard := node.file.guard) is None:
            return
        if re.fullmatch(r"[\w.-]+", node.text or "") and not node.shown().endswith(".output'"):
            guard.allow(node.at, "the connection", "connections", node.text or "")
        elif guard.lists_all("connections"):
            self.judge_value("", node)
        else:
            raise guard.refusal(node.at, "a connection id that is computed", "Write the id itself.")

    def _refuse_locked(self, key: str, entry: Node) -> None:
        for policy in guard.policies if (guard := entry.file.guard) else ():
            names = {key, _SAME_AS.get(key, key), *(other for other, same in _SAME_AS.items() if same == key)}
            if any(map(policy.locks, names)) and guard and not self._may_set(policy, guard, key):
                raise policy.refusal(entry.key_at, f"setting {key!r} here", "It is locked.")

    def _may_lock_values(self) -> bool:
        """Shared defaults may hold a value for each DAG, which is too many for each DAG to look through in vain."""
        policies = (policy for file in self.definition.files if file.guard for policy in file.guard.policies)
        return any(key.startswith("values") or "*" in key for policy in policies for key in policy.locked)

    def _refuse_locked_values(self, path: str, node: Node) -> None:
        """Only a plain mapping adds to what the defaults hold at its place. All else replaces that."""
        self._refuse_locked(path, node)
        if type(node.value) is dict and not is_object(node) and "callback" not in node.value:
            for key, entry in node.value.items():
                self._refuse_locked_values(f"{path}.{entry.key_text(key)}", entry)
        else:
            for policy in guard.policies if (guard := node.file.guard) else ():
                for key in (each for each in policy.locked if each.startswith(f"{path}.")):
                    self._refuse_locked(key, node)

    def _may_set(self, policy: Policy, guard: Guard, key: str) -> bool:
        """The defaults beside a policy give the locked keys their values, unless defaults above it already do."""
        folder, shared = policy.path.parent, self.definition.folder
        policies = shared.policies
        writers = (each for each in guard.writers if (own := policies.guard_of(each)) and policy in own.policies)
        if not all(each.name in FILE_NAMES and policies.real(each.parent) == policy.folder for each in writers):
            return False
        above = shared.defaults.of(folder.parent) if shared.root in folder.parents else {}
        holder, *names = key.split(".") if "." in key else ("default_args", key)
        inner = above.get(holder)
        for name in names:
            inner = inner.value.get(name) if inner and type(inner.value) is dict else None
        return key not in above and inner is None

    def judge_templates(self, dag: DAG, templates: Templates) -> None:
        """For a finished DAG: every file that Airflow may take for a template, whichever way the DAG is loaded."""
        guard = next(file.guard for file in self.definition.files if file.guard)
        for path, node in templates.limited.items():
            with self.report:
                self._template(path, node.at, node.file.guard or guard)
        here = self.definition.at.file.path.parent
        folders = [self.definition.folder.root, here, dag.folder, *(dag.template_searchpath or ())]
        texts = [(text, task) for task in dag.task_dict.values() for text in _rendered_texts(task)]
        named = dict.fromkeys(text for text, task in texts if text.endswith(tuple(task.template_ext or ())))
        included = [name for text, _ in texts if "{%" in text for name in _INCLUDED.findall(text)]
        pending, seen = [*named, *included], set()
        while pending:
            if (name := pending.pop()) in seen:
                continue
            seen.add(name)
            paths = {real_path(each) for folder in folders if os.path.isfile(each := f"{folder}/{name}")}  # noqa: PTH113
            at = self.texts[name].at if name in self.texts else self.definition.at
            with self.report:
                for path in sorted(paths - templates.trusted):
                    if len(paths) > 1:  # It could stand in for a trusted one.
                        raise guard.refusal(at, f"two files for the template {name!r}", f"Rename {path}.")
                    is_theirs = name in self.texts or any(path.is_relative_to(each.folder) for each in guard.policies)
                    if is_theirs and name in named and path not in templates.limited:
                        self._template(path, at, guard)
                for path in paths - templates.limited.keys():
                    pending += _INCLUDED.findall(path.read_text(encoding="utf-8", errors="replace"))

    def _template(self, path: Path, at: Span, guard: Guard) -> None:
        guard.allow_path(at, path)
        try:
            judge_jinja(path.read_text(encoding="utf-8", errors="replace"), at, guard, self.own_names)
        except SourceError as error:
            raise SourceError(at, f"{error.message} It is in {path.name}.") from None


def _is_plain(node: Node) -> bool:
    return type(node.value) is str and "{" not in node.value


def _lists_key(policy: Policy, key: str, kind: str) -> bool:
    return policy.lists_name("keys", key) or policy.lists_name("keys", f"{kind}.{key}")


def _judge_dbt_paths(task: Node) -> None:
    """A project's macros read any variable, and its `meta` names any Python. So a team's own needs listing too."""
    project = task.value["dbt"]
    if guard := project.file.guard:
        guard.allow_path(project.at, project.folder / os.path.expanduser(project.name("'dbt'")), endings=())  # noqa: PTH111
    for node in filter(None, map(task.get, ("artifacts", "state"))):
        if (guard := node.file.guard) and PLUS.fullmatch(node.text or "") and not guard.lists_all("files"):
            raise guard.refusal(node.at, "a path that is computed", "Write the path itself.")


def _judge_dbt_vars(task: Node) -> None:
    """dbt renders a var again. An escape becomes a brace when Airflow renders to native objects."""
    for node in variables.walk() if (variables := task.get("vars")) else ():
        guard, text = node.file.guard, node.text or ""
        is_computed = PLUS.fullmatch(text) or "\\" in text or not has_only_dates(text, ("{",))
        if guard and is_computed and not all(_lists_key(policy, "vars", "dbt") for policy in guard.policies):
            remedy = "dbt would render its result again. Use only dates, or have 'vars' listed under 'keys'."
            raise guard.refusal(node.at, "this computed value in 'vars'", remedy)


def _rendered_texts(task: Any) -> Iterator[str]:
    fixed = getattr(task, "partial_kwargs", None)
    pending = [getattr(task, name, None) if fixed is None else fixed.get(name) for name in task.template_fields]
    pending.append(getattr(getattr(task, "expand_input", None), "value", None))
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list | tuple | set):
            pending += value.values() if isinstance(value, dict) else value
