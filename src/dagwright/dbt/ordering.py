"""The order that `dbt build` keeps: parents first, and tests before whatever descends from all that they test."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from graphlib import TopologicalSorter


def build_order(
    parents: Mapping[str, list[str]], selected: Collection[str], tests: Collection[str], unit_tests: Collection[str]
) -> dict[str, list[str]]:
    """Return what each selected node, and each of their ancestors, waits for. The keys are in a valid order."""
    needed = _with_ancestors(parents, selected)
    checks = {*tests, *unit_tests}
    order = [each for each in TopologicalSorter(needed).static_order() if each not in checks]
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
    return {node: waits_for[node] for node in TopologicalSorter(waits_for).static_order()}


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
    tested = dict.fromkeys(parent for test in tests for parent in parents[test])
    bits = {node: 1 << position for position, node in enumerate(tested)}
    needs = {test: sum(bits[parent] for parent in parents[test]) for test in tests}
    ancestors: dict[str, int] = {}
    blocked_by = {}
    for node in order:
        inherited = [ancestors[parent] for parent in parents[node]]
        mine = 0
        for parent in parents[node]:
            mine |= ancestors[parent] | bits.get(parent, 0)
        ancestors[node] = mine
        blocked_by[node] = [
            test
            for test, need in needs.items()
            if need & mine == need and not any(need & theirs == need for theirs in inherited)
        ]
    return blocked_by
