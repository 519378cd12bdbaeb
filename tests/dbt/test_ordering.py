"""The shortcuts that keep ordering fast, against the plain definitions, on seeded graphs."""

import random
from graphlib import CycleError, TopologicalSorter

import pytest

from dagwright.dbt.graph.ordering import build_order, nearest, parents_first


def random_parents(rng, size):
    return {f"m{n}": [f"m{each}" for each in rng.sample(range(n), min(n, rng.randint(0, 3)))] for n in range(size)}


def reachable(parents, through=None):
    """Each node's ancestors, by way of the nodes in `through`. Parents must come first."""
    found = {}
    for node, before in parents.items():
        found[node] = set(before).union(*(found[each] for each in before if through is None or each in through))
    return found


@pytest.mark.parametrize("seed", range(20))
def test_a_joint_test_blocks_the_first_nodes_below_all_its_parents(seed):
    rng = random.Random(seed)
    models = random_parents(rng, 40)
    tests = {f"t{n}": rng.sample(list(models), rng.randint(2, 3)) for n in range(30)}
    waits_for, above = build_order(models | tests, [*models, *tests], tests, []), reachable(models)
    for test, tested in tests.items():
        blocked = {model for model in models if above[model] >= set(tested)}
        first = {model for model in blocked if blocked.isdisjoint(models[model])}
        assert {model for model in models if test in waits_for[model]} == first


@pytest.mark.parametrize("seed", range(20))
def test_a_failure_reaches_the_same_tasks_with_fewer_edges(seed):
    rng = random.Random(seed)
    parents = random_parents(rng, 60)
    strict = {node: rng.random() < 0.8 for node in parents if rng.random() < 0.4}
    passes_failure_on = {node for node in parents if strict.get(node, True)}
    expected, edges = reachable(parents, passes_failure_on), dict(nearest(parents, strict))
    assert reachable(edges, passes_failure_on) == {node: expected[node] & strict.keys() for node in strict}
    assert all(set(edges[node]) >= strict.keys() & parents[node] for node in strict)


def test_the_tests_of_unselected_models_get_an_edge_each_and_not_one_from_every_ancestor():
    models = {f"m{n}": [f"m{n - 1}"] if n else [] for n in range(300)}
    tests = {f"t{n}": [f"m{n}"] for n in range(300)}
    edges = dict(nearest(build_order(models | tests, tests, tests, []), dict.fromkeys(tests, True)))
    assert edges == {f"t{n}": [f"t{n - 1}"] if n else [] for n in range(300)}


def test_parents_come_first_in_the_order_that_graphlib_gives():
    rng = random.Random(5)
    for _ in range(100):
        names = rng.sample("abcdefghijkl", 12)
        parents = [(name, rng.sample(names[:n], min(n, rng.randrange(4)))) for n, name in enumerate(names)]
        graph = dict(rng.sample(parents, 10))
        assert parents_first(graph) == list(TopologicalSorter(graph).static_order())
    with pytest.raises(CycleError):
        parents_first({"a": ["b"], "b": ["a"], "c": []})
