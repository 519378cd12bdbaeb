"""What Jinja may do under a policy. A task's context leads to everything, and native rendering has no sandbox."""

import contextlib
import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from jinja2 import nodes

from dagwright.compat.run_kinds import DATE_NAMES
from dagwright.compat.sdk import CONTEXT_KEYS
from dagwright.language.parse.for_each import PLACEHOLDER
from dagwright.language.parse.policies import Guard, has_only_dates
from dagwright.language.problems import SourceError, Span
from dagwright.loader.templates import expressions_of, parsed


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DATA = DATE_NAMES | words(
    """expanded_ti_count params partition_date partition_key prev_end_date_success prev_start_date_success
    reason run_id task_instance_key_str task_reschedule_count test_mode try_number"""
)
_OF_A_TRY = words("dag_id end_date log_url map_index max_tries run_id start_date state task_id try_number xcom_pull")
OBJECTS = {
    "dag": words("dag_display_name dag_id description tags"),
    "dag_run": words(
        """conf dag_id data_interval_end data_interval_start end_date logical_date partition_date partition_key
        run_after run_id run_type start_date"""
    ),
    "macros": words("datetime datetime_diff_for_humans ds_add ds_format ds_format_locale random timedelta"),
    "task": words("dag_id owner retries task_id"),
    "task_instance": _OF_A_TRY,
    "ti": _OF_A_TRY,
}
"""The objects of which only these attributes may be used."""
_OF_A_CONNECTION = words("conn_id conn_type extra extra_dejson host login password port schema")
_FUNCTIONS = words("dict range")
_METHODS = OBJECTS["macros"] | words(
    """add astimezone capitalize count date day_of_week diff end_of endswith format fromisoformat get in_days in_hours
    in_timezone in_tz index isocalendar isoformat isoweekday items join keys lower lstrip now partition removeprefix
    removesuffix replace rsplit rstrip split splitlines start_of startswith strftime strip strptime subtract time
    timestamp title to_date_string to_datetime_string to_iso8601_string today total_seconds upper utcnow values weekday
    xcom_pull zfill"""
)
_FILTERS = words(
    """abs batch capitalize center count d default dictsort ds ds_nodash e escape first float format indent int items
    last length list lower replace reverse round safe slice string title tojson trim truncate ts ts_nodash
    ts_nodash_with_tz upper urlencode wordcount"""
)
_LOOKING_FILTERS = words("groupby join map max min reject rejectattr select selectattr sort sum unique")
"""These look up the attribute, or the filter, that an argument names."""
_SYNTAX = (
    *(nodes.Template, nodes.Output, nodes.If, nodes.For, nodes.Assign, nodes.AssignBlock, nodes.With),
    *(nodes.FilterBlock, nodes.Literal, nodes.BinExpr, nodes.UnaryExpr, nodes.Compare, nodes.Operand, nodes.Concat),
    *(nodes.CondExpr, nodes.Test, nodes.Pair, nodes.Keyword, nodes.Slice),
)
_INTERNAL = re.compile(r"_.*|(?:gi|cr|ag|tb)_(?:frame|code|yieldfrom|await)|format_map|attr", re.DOTALL)
_OF_JINJA = words("self lipsum cycler joiner namespace")


class Need(NamedTuple):
    """Something that a template uses. It is refused, unless it has a `section` that lists its `name`."""

    what: str
    name: str
    section: str = ""


def judge_jinja(text: str, at: Span, guard: Guard, own: Collection[str], trusted_text: str = "") -> None:
    """`own` are the DAG's macros and filters. What the `trusted_text` does without its placeholders is allowed."""
    if has_only_dates(text):
        return
    needs = Counter(_needs(expressions_of(PLACEHOLDER.sub(_without_items, text))))
    if trusted_text:
        needs -= Counter(_needs(re.sub(r"\$\{\{.*?\}\}", "x", trusted_text)))
    for what, name, section in needs:
        if section:
            guard.allow(at, what, section, name)
        elif what == "broken":
            raise SourceError(at, "This Jinja is broken, so the policy cannot judge it. Check its braces and quotes.")
        elif what not in ("name", "filter") or name not in own or name in CONTEXT_KEYS | _OF_JINJA | {"attr"}:
            raise guard.refusal(at, f"the {what} {name!r} in Jinja")


def _without_items(match: re.Match[str]) -> str:
    """A mapped group's item is data. Where no group has it, Jinja would look the name up in the context."""
    return match[0] if match[1] in CONTEXT_KEYS or match[1] in _OF_JINJA else "x"


@lru_cache(maxsize=1024)
def _needs(text: str) -> tuple[Need, ...]:
    with contextlib.suppress(RecursionError):
        if (tree := parsed(text)) is not None:
            return tuple(_Walk(tree).needs())
    return (Need("broken", text),)


class _Walk:
    def __init__(self, tree: nodes.Template) -> None:
        self.tree = tree
        assigned = {each.name for each in tree.find_all(nodes.Name) if each.ctx != "load"}
        self.assigned = assigned | ({"loop"} if tree.find(nodes.For) else set())

    def needs(self) -> Iterator[Need]:
        # Where an assignment is not reached, its name is looked up in the context.
        yield from (Need("assignment to", name) for name in self.assigned & (CONTEXT_KEYS | _OF_JINJA | _FUNCTIONS))
        yield from self.visit(self.tree)

    def visit(self, node: nodes.Node) -> Iterator[Need]:
        if isinstance(node, nodes.Name | nodes.Getattr | nodes.Getitem | nodes.Call):
            yield from self.chain(node)
            return
        if isinstance(node, nodes.Filter):
            yield from _filter(node)
        elif not isinstance(node, _SYNTAX):
            yield Need("statement", type(node).__name__.lower())
        for child in node.iter_child_nodes():
            yield from self.visit(child)

    def chain(self, node: nodes.Node) -> Iterator[Need]:
        """Such as `a.b['c'](d)`: a start, and steps that are each a key, a position or a call."""
        steps: list[str | nodes.Call | None] = []
        while isinstance(node, nodes.Getattr | nodes.Getitem | nodes.Call):
            if isinstance(node, nodes.Getattr):
                steps.append(node.attr)
            elif isinstance(node, nodes.Getitem):
                key = node.arg.value if isinstance(node.arg, nodes.Const) else None
                steps.append(key if isinstance(key, str) else None)
                if not _is_fixed(node.arg):
                    yield Need("computed key", "[...]")
            else:
                steps.append(node)
            for child in node.iter_child_nodes(exclude=("node",)):
                yield from self.visit(child)
            node = node.node
        steps.reverse()
        name = node.name if isinstance(node, nodes.Name) else None
        if name is None:
            yield from self.visit(node)
        elif name in ("var", "conn"):
            yield from _stored(name, steps)
        elif name in OBJECTS:
            if not (steps and isinstance(steps[0], str) and steps[0] in OBJECTS[name]):
                yield Need("use of", ".".join([name, *(each for each in steps[:2] if isinstance(each, str))]))
        elif name not in DATA | _FUNCTIONS | self.assigned:
            yield Need("name", name)
        yield from self.steps(name, steps)

    def steps(self, name: str | None, steps: list[str | nodes.Call | None]) -> Iterator[Need]:
        for index, step in enumerate(steps):
            call = following if isinstance(following := (*steps, None)[index + 1], nodes.Call) else None
            if isinstance(step, nodes.Call):
                is_named = (
                    isinstance(steps[index - 1], str) if index else name is not None and name not in self.assigned
                )
                if not is_named:
                    yield Need("call of", "a computed value")
            elif step is None:
                continue
            elif _INTERNAL.fullmatch(step) or (call and step not in _METHODS):
                yield Need("attribute", step)
            elif step == "format" and not (name == "params" and index == 0):
                # A text's `format` can follow any attribute of its arguments.
                if not (call and all(map(_is_fixed, call.iter_child_nodes(exclude=("node",))))):
                    yield Need("computed arguments of", step)
            elif step == "xcom_pull" and not (call and _is_in_this_dag(call)):
                yield Need("other DAG's results through", step)


def _is_fixed(node: nodes.Node) -> bool:
    inner = node.node if isinstance(node, nodes.Neg) else node.value if isinstance(node, nodes.Keyword) else node
    return isinstance(inner, nodes.Const | nodes.Slice)


def _is_in_this_dag(call: nodes.Call) -> bool:
    keywords = {each.key for each in call.kwargs} - {"task_ids", "key", "default", "map_indexes", "include_prior_dates"}
    return len(call.args) < 2 and not (keywords or call.dyn_args or call.dyn_kwargs)


def _filter(node: nodes.Filter) -> Iterator[Need]:
    if node.name in _LOOKING_FILTERS:
        for each in node.iter_child_nodes(exclude=("node",)):
            given = each.value if isinstance(each, nodes.Keyword) else each
            parts = str(given.value).split(".") if isinstance(given, nodes.Const) else ["_"]
            if any(_INTERNAL.fullmatch(part) or part in ("format", "xcom_pull") for part in parts):
                yield Need("argument of the filter", node.name)
    elif node.name not in _FILTERS:
        yield Need("filter", node.name)


def _stored(name: str, steps: list[str | nodes.Call | None]) -> Iterator[Need]:
    """`var.value.KEY`, `var.json.get('KEY')` and `conn.ID.host`. The accessors have methods besides their keys."""
    if name == "var":
        steps = steps[1:] if steps and isinstance(steps[0], str) and steps[0] in ("value", "json") else []
    key, rest = (steps[0], steps[1:]) if steps else (None, [])
    if key == "get":
        call, rest = (rest[0], rest[1:]) if rest else (None, [])
        first = call.args[0] if isinstance(call, nodes.Call) and call.args else None
        key = first.value if isinstance(first, nodes.Const) else None
    if not isinstance(key, str):
        yield Need("use of", name)
    elif name == "var":
        yield Need("the Variable", key, "variables")
    else:
        yield Need("the connection", key, "connections")
        if not (rest and isinstance(rest[0], str) and rest[0] in _OF_A_CONNECTION):
            yield Need("use of", f"conn.{key}")
