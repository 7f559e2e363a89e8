"""A set iterates and pops in CPython's order."""

import math

import numpy as np
import pytest

from kernelctl import kernel
from tests.support.language import build, cpu_only


def same(function, *cases):
    compiled = kernel(function)
    for case in cases:
        assert compiled(*case) == function(*case)
    assert compiled.reference(*cases[0]) == function(*cases[0])


def programs(count):
    """Each is a list of steps, and the keys of each step."""
    rng = np.random.default_rng(0)
    for k in range(count):
        spread, most = (40, 300, 10**6)[k % 3], (4, 12, 60, 200)[k % 4]
        steps = rng.integers(0, [1000, most], (60, 2))
        yield steps, rng.integers(-spread // 4, spread, (60, most))


def changes(steps, keys):
    a, b, seen = set(), set(), []
    for k in range(len(steps)):
        step, row = steps[k, 0] % 10, keys[k, : steps[k, 1]]
        if step < 2:
            a.update(row)
        elif step == 2:
            for x in row:
                a.discard(x)
        elif step == 3:
            for _ in range(min(len(a), len(row))):
                seen.append(a.pop())
        elif step == 4:
            a |= b
        elif step == 5:
            a -= b
        elif step == 6:
            a ^= b
        elif step == 7:
            a &= b
        elif step == 8 and len(row) % 4 == 0:
            a.clear()
        else:
            a, b = b, a
        seen.extend(a)
    return seen


def operators(steps, keys):
    a, b, seen = set(), set(), []
    for k in range(len(steps)):
        step = steps[k, 0] % 6
        if step == 0:
            a = a | b
        elif step == 1:
            a = a & b
        elif step == 2:
            a = a - b
        elif step == 3:
            a = a ^ b
        else:
            b = set(keys[k, : steps[k, 1]])
        seen.extend(a)
        if steps[k, 0] % 5 == 0:
            b = a
    return seen


@cpu_only
@pytest.mark.parametrize("function", [changes, operators])
def test_random_operations(function):
    same(function, *programs(48))


@cpu_only
def test_hashes():
    def orders(x, n):
        return list(set(x)), list({(a, b) for a, b in zip(n, x)})  # noqa: B905

    rng = np.random.default_rng(1)
    edges = [0.0, -1.0, math.inf, -math.inf, 5e-324, 2.0**61, -(2.0**63)]
    x = np.array([*edges, *rng.normal(size=90) * 10.0 ** rng.integers(-30, 30, 90)])
    n = np.array([-1, -2, 2**61 - 1, -(2**61), -(2**63), *rng.integers(-(2**63), 2**63, 92)])
    same(orders, (x, n))


@cpu_only
def test_displays():
    """From source, since a .pyc file stores the constants of a set in another order."""
    source = (
        "def f(n: i64):\n"
        "    looped = []\n"
        "    for x in {105, 90, 8, 16, 0, -24}:\n"
        "        looped.append(x)\n"
        "    return looped, list({105, n}), list({105, 90, 8, 16, 0, -24})\n"
    )
    exec(source, scope := {"i64": int})
    compiled = build(source)
    assert compiled(90) == compiled.reference(90) == scope["f"](90)


@cpu_only
def test_a_large_set_grows_more_slowly():
    rng = np.random.default_rng(2)
    same(lambda keys: list(set(keys)), *((rng.integers(0, 10**9, n),) for n in (9, 90_000)))


@cpu_only
def test_an_argument_keeps_the_order_of_its_caller():
    given = set(range(0, 3000, 7))
    for x in range(0, 2900, 7):
        given.remove(x)
    compiled, order = kernel(lambda s: list(s)), list(given)
    assert order != list(set(order))
    assert compiled(given) == compiled.reference(given) == order
