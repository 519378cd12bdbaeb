"""A review as text, as Markdown for a pull request, and as JSON."""

import difflib
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from dagwright.common.text import count, first_few, printable
from dagwright.review.changes import Change, Variant, environments_of, item_changes
from dagwright.review.consequences import Case, Consequence
from dagwright.review.diff import Review
from dagwright.review.policies import is_from_other_side

_MOST_VARIANTS = 3
_MOST_LINES = 20
_WIDEST_VALUE = 200
_LONGEST_COMMENT = 60_000
"""GitHub takes 65,536 characters."""
_REST = "--format json lists all"
_HEADINGS = {
    "dag_added": "+ DAG added",
    "dag_removed": "- DAG removed",
    "dag_renamed": "~ DAG renamed",
    "dag_broken": "! DAG does not load",
    "dag_mended": "+ DAG loads, and did not before",
    "task_added": "+ task added",
    "task_removed": "- task removed",
    "task_renamed": "~ task renamed",
    "edge_added": "+ dependency added",
    "edge_removed": "- dependency removed",
    "value": "~ value changed",
}


def summary(review: Review) -> str:
    where = f" in {', '.join(review.environments)}" if review.environments else ""
    compared = f"{count(review.compared, 'DAG')}{where}, since {review.commit[:10]}"
    changed = len({dag for change in review.changes for dag in change.dags})
    found = f"{count(len(review.changes), 'change')} to {changed} of" if changed else "No changes to"
    return f"{found} {compared}." + " Not all was compared." * any(map(is_from_other_side, review.problems))


def change_lines(change: Change, review: Review) -> list[str]:
    source = f"  ({os.path.relpath(change.file)}{f':{change.line}' if change.line else ''})" if change.file else ""
    where = _only_in(environments_of(change.variants), review)
    lines = [f"{_HEADINGS[change.kind]}{where}{source}"]
    for variants in change.alike[:_MOST_LINES]:
        first, *rest = _described(change.kind, variants)
        own = _only_in(environments_of(variants), review)
        lines += (f"    {line}" for line in (first + own * (own != where), *rest))
    if len(change.alike) > _MOST_LINES:
        lines.append(f"    and {len(change.alike) - _MOST_LINES} more: {_REST}")
    if not change.kind.startswith("dag_"):
        lines.append(f"    in {_places(change)}")
    return [printable(line) for line in lines]


def _described(kind: str, variants: list[Variant]) -> Iterator[str]:
    if kind == "value":
        by_key: dict[str | None, list[Variant]] = {}
        for variant in variants:
            by_key.setdefault(variant.key, []).append(variant)
        for first, *others in by_key.values():
            yield from _value(first, f", and {len(others)} more like it" if others else "")
        return
    for variant in variants[:_MOST_VARIANTS]:
        dag, tasks = next(iter(variant.places.items()))
        name = tasks[0] if tasks else dag
        if kind.endswith("_renamed"):
            yield f"{variant.old} -> {variant.new}"
        elif kind.startswith("edge_"):
            yield f"{variant.old or variant.new} -> {name}"
        else:
            is_shared = variant.environments == environments_of(variants)
            yield name if is_shared else f"{name} [{', '.join(variant.environments)}]"
            yield from (f"  {key}: {_short(value)}" for key, value in (variant.new or {}).items())
    if others := variants[_MOST_VARIANTS:]:
        yield f"and {len(others)} more like these: {_REST}"


def _value(variant: Variant, ending: str) -> Iterator[str]:
    key, old, new = variant.key, variant.old, variant.new
    if old == new:
        yield f"{key}: {'a secret in it has changed' if old is not None else 'added or removed, as null'}{ending}"
    elif all(isinstance(each, str) for each in (old, new)) and "\n" in old.strip() + new.strip():
        yield f"{key}:{ending.removeprefix(',')}"
        lines = [*difflib.unified_diff(old.split("\n"), new.split("\n"), lineterm="", n=1)][3:]
        yield from (f"  {'...' if line.startswith('@@') else line[:_WIDEST_VALUE]}" for line in lines[:_MOST_LINES])
        yield from [f"  and {len(lines) - _MOST_LINES} more lines"] * (len(lines) > _MOST_LINES)
    elif isinstance(old, list) and isinstance(new, list) and any(items := item_changes(old, new)):
        parts = [
            f"{word} {_short(each)[1:].removesuffix(']')}"
            for word, each in zip(("loses", "gains"), items, strict=True)
            if each
        ]
        yield f"{key}: {' and '.join(parts)}{ending}"
    else:
        texts = [_short(each, None) for each in (old, new)]
        # Of long values, the part in which they begin to differ.
        same = next((n for n, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), 0)
        start = max(0, same - 40) if max(map(len, texts)) > _WIDEST_VALUE else 0
        before, after = (_cut("..." * bool(start) + each[start:], _WIDEST_VALUE) for each in texts)
        yield f"{key}: {before} -> {after}{ending}"


def _places(change: Change) -> str:
    tasks = {(dag, task) for variant in change.variants for dag, names in variant.places.items() for task in names}
    dags = change.dags
    if len(dags) > 1:
        return f"{count(len(dags), 'DAG')}{f', {len(tasks)} tasks' if tasks else ''}: {first_few(dags)}"
    return dags[0] + (
        f": {first_few(sorted(task for _, task in tasks))}"
        if tasks and (change.kind == "value" or len(tasks) > len(change.variants))
        else ""
    )


def case_lines(consequence: Consequence, review: Review) -> list[str]:
    """Cases that differ only in their DAG share a line."""
    alike: dict[tuple[str, str], list[Case]] = {}
    for case, environments in consequence.cases.items():
        alike.setdefault((case.detail, _only_in(environments, review)), []).append(case)
    lines = []
    for (detail, where), cases in alike.items():
        total = f" ({sum(case.runs or 0 for case in cases)} runs in all)" if cases[0].runs and cases[1:] else ""
        dags = first_few([case.dag for case in cases if case.dag])
        lines.append(printable(": ".join(filter(None, [dags, detail])) + total + where))
    return lines[:_MOST_LINES] + [f"and {len(lines) - _MOST_LINES} more: {_REST}"] * (len(lines) > _MOST_LINES)


def as_markdown(review: Review) -> str:
    """Whatever comes from the files stands in code blocks, where it can be neither markup nor a mention."""
    parts = ["### Changes to DAGs", re.sub(r"([^\w ,.-]|_)", r"\\\1", summary(review))]
    if review.problems:
        shown = [printable(line) for each in review.problems[:_MOST_LINES] for line in each.describe().split("\n")]
        parts += [f"#### {count(len(review.problems), 'error')}", _code("text", shown)]
    parts += ["#### When this is deployed"] if review.consequences else []
    for consequence in review.consequences:
        parts += [consequence.text, _code("text", case_lines(consequence, review))]
    room, lines = _LONGEST_COMMENT - sum(map(len, parts)), []
    for number, change in enumerate(review.changes):
        entry = change_lines(change, review)
        if (room := room - sum(len(line) + 1 for line in entry)) < 0:
            lines.append(f"and {len(review.changes) - number} more: {_REST}")
            break
        lines += entry
    return "\n\n".join([*parts, *(["#### What changes", _code("diff", lines)] if lines else [])])


def as_data(review: Review) -> dict[str, Any]:
    changes = [
        {
            "kind": change.kind,
            "file": change.file and os.path.relpath(change.file),
            "line": change.line,
            "environments": environments_of(change.variants),
            "dags": change.dags,
            "differences": list(map(vars, change.variants)),
        }
        for change in review.changes
    ]
    consequences = [
        {
            "kind": each.kind,
            "text": each.text,
            "cases": [
                asdict(case) | {"environments": list(dict.fromkeys(where))} for case, where in each.cases.items()
            ],
        }
        for each in review.consequences
    ]
    return {
        "commit": review.commit,
        "environments": review.environments,
        "changes": changes,
        "consequences": consequences,
        "problems": list(map(asdict, review.problems)),
    }


def _code(language: str, lines: list[str]) -> str:
    text = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _only_in(environments: Sequence[str], review: Review) -> str:
    names = dict.fromkeys(environments)
    return f" [{', '.join(names)}]" if 0 < len(names) < len(review.environments) else ""


def _short(value: Any, width: int | None = _WIDEST_VALUE) -> str:
    text = "(not set)" if value is None else json.dumps(value, ensure_ascii=False)
    return _cut(text, width) if width else text


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[:width]}..."
