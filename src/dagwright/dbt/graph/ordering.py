"""The order that `dbt build` keeps: parents first, and tests before whatever descends from all that they test."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import reduce
from graphlib import TopologicalSorter
from operator import or_


def build_order(
    parents: Mapping[str, list[str]], selected: Collection[str], tests: Collection[str], unit_tests: Collection[str]
) -> dict[str, list[str]]:
    """Return what each selected node, and each of their ancestors, waits for. The keys are in a valid order."""
    needed = _with_ancestors(parents, selected)
    checks = {*tests, *unit_tests}
    order = parents_first({node: needed[node] for node in needed if node not in checks})
    tests_of = defaultdict(list)
    for test in tests:
        if len(parents[test]) == 1:
            tests_of[parents[test][0]].append(test)
    joint_tests = _first_blocked(needed, order, [test for test in tests if len(parents[test]) > 1])

    waits_for = {test: parents[test] for test in tests}
    for node in order:
        single_tests = [test for parent in needed[node] for test in tests_of.get(parent, ())]
        waits_for[node] = [*needed[node], *single_tests, *joint_tests[node]]
    # A unit test needs its model's parents, not the model.
    for test in unit_tests:
        waits_for[test] = list(waits_for[parents[test][0]]) if parents[test] else []
    return {node: waits_for[node] for node in parents_first(waits_for)}


def parents_first(parents: Mapping[str, Collection[str]]) -> list[str]:
    """What graphlib's `static_order` gives, in a third of its time. Raise CycleError."""
    children: dict[str, list[str]] = {}
    for node, before in parents.items():
        children.setdefault(node, [])
        for parent in before:
            children.setdefault(parent, []).append(node)
    missing = {node: len(before) for node, before in parents.items()}
    order = [node for node in children if not missing.get(node)]
    for node in order:
        for child in children[node]:
            missing[child] -= 1
            if not missing[child]:
                order.append(child)
    if len(order) < len(children):
        TopologicalSorter(parents).prepare()
    return order


def nearest(waits_for: Mapping[str, list[str]], strict: Mapping[str, bool]) -> Iterator[tuple[str, list[str]]]:
    """Yield each node of `strict`, which are those with a task, and the others of them that it must wait for.

    A node without a task hands what it waits for on to its children, less what a strict node among those has waited
    for already. Otherwise each task would get an edge from most of its ancestors.
    """
    positions = {node: position for position, node in enumerate(strict)}
    # As bits: the nodes that have succeeded if this one has.
    implies: dict[str, int] = {}
    handed_on: dict[str, list[str]] = {}
    for node, before in waits_for.items():
        earlier = list(dict.fromkeys(each for parent in before for each in handed_on[parent]))
        if node in strict:
            yield node, earlier
            handed_on[node] = [node]
            implies[node] = union(implies[each] | 1 << positions[each] for each in earlier) if strict[node] else 0
        else:
            implied = union(implies[each] for each in earlier)
            handed_on[node] = [each for each in earlier if not implied >> positions[each] & 1]


def union(bit_sets: Iterator[int]) -> int:
    return reduce(or_, bit_sets, 0)


def _with_ancestors(parents: Mapping[str, list[str]], nodes: Collection[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    unseen = sorted(nodes, reverse=True)
    while unseen:
        node = unseen.pop()
        if node not in found:
            found[node] = parents.get(node, [])
            unseen += found[node]
    return found


def _first_blocked(parents: Mapping[str, list[str]], order: list[str], tests: list[str]) -> dict[str, list[str]]:
    """Give each test with several parents to the first nodes that descend from all of them."""
    tests_of = defaultdict(list)
    for test in tests:
        for parent in parents[test]:
            tests_of[parent].append(test)
    tested = list(tests_of)
    bits = {node: 1 << position for position, node in enumerate(tested)}
    needs = {test: sum(bits[parent] for parent in parents[test]) for test in tests}
    ancestors: dict[str, int] = {}
    blocked_by = {}
    for node in order:
        inherited = [ancestors[parent] for parent in parents[node]]
        mine = ancestors[node] = union(ancestors[parent] | bits.get(parent, 0) for parent in parents[node])
        # A test that no parent is blocked by needs an ancestor that even the parent with the most of them lacks.
        gained = mine & ~max(inherited, key=int.bit_count, default=0)
        candidates = set()
        while gained:
            position = gained.bit_length() - 1
            candidates.update(tests_of[tested[position]])
            gained ^= 1 << position
        blocked_by[node] = sorted(
            test
            for test in candidates
            if needs[test] & mine == needs[test] and all(needs[test] & theirs != needs[test] for theirs in inherited)
        )
    return blocked_by
