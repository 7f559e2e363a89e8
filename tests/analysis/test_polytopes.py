"""Counts in closed form, against visiting every point."""

import itertools
import random

import pytest

from kernelctl.analysis.polytopes import (
    Uncountable,
    count_points,
    count_union,
    project,
)
from kernelctl.ir.affine import Affine

NAMES = ("i", "j", "k")
SIDE = range(-2, 5)


def random_polytope(rng, factors):
    box = [Affine.atom(x) - SIDE[0] for x in NAMES]
    box += [-Affine.atom(x) + SIDE[-1] for x in NAMES]
    cuts = [
        Affine.of(0, [(x, rng.choice(factors)) for x in NAMES]) + rng.randint(-2, 5)
        for _ in range(rng.randint(0, 3))
    ]
    return (*box, *cuts)


def points(polytope, names=NAMES):
    return {
        point
        for point in itertools.product(SIDE, repeat=len(names))
        if all(form.evaluate(dict(zip(names, point, strict=True))) >= 0 for form in polytope)
    }


def count_case(rng, factors):
    polytope = random_polytope(rng, factors)
    return count_points(polytope), len(points(polytope))


def union_case(rng, factors):
    polytopes = [random_polytope(rng, factors) for _ in range(2)]
    return count_union(polytopes), len(set().union(*map(points, polytopes)))


def projection_case(rng, factors):
    polytope = random_polytope(rng, factors)
    shadow = project(polytope, ["i"])
    return set() if shadow is None else points(shadow, ["i"]), {x[:1] for x in points(polytope)}


@pytest.mark.parametrize("case", [count_case, union_case, projection_case])
@pytest.mark.parametrize("factors", [(-1, 0, 0, 1), (-3, -1, 0, 0, 1, 2)])
def test_an_answer_is_exact_or_not_given(case, factors):
    answered = 0
    for seed in range(100):
        try:
            found, expected = case(random.Random(seed), factors)
        except Uncountable:
            continue
        assert found == expected, seed
        answered += 1
    assert answered >= 25


def test_a_huge_simplex_is_counted_without_visiting_it():
    n = 10**12
    i, j, k = map(Affine.atom, NAMES)
    total = count_points([k, j - k - 1, i - j - 1, -i + n - 1])
    assert total == n * (n - 1) * (n - 2) // 6
