"""Nested functions, closures, `:=` and `match`, against CPython."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np
import pytest

import kernelctl
from kernelctl import CompileError, kernel, prange
from tests.support.agreement import agrees
from tests.support.language import cpu_only

X = np.array([3.0, -1.0, 4.0, 1.0, -5.0, 9.0, 2.0, 6.0])
v = scale = "a global that no kernel here reads"


def apply(function, x):
    total = 0.0
    for v in x:
        total += function(v)
    return total


def scaler(factor, offset=0.0):
    def scaled(v):
        return v * factor + offset

    factor = factor * 2
    return scaled


def compose(f, g):
    return lambda v: f(g(v))


def late_binding(x):
    def shifted(v, by=x[0]):
        return helper(v) + by

    def helper(v):
        return v * scale

    scale = 2
    first = shifted(x[1])
    wrapped = compose(shifted, scaler(3))
    for scale in range(3):  # noqa: B007
        first += apply(wrapped, x)
    scale = 0.5
    return first, shifted(1.0, by=1), apply(shifted, x)


def factories(x):
    double, triple = scaler(1), scaler(1.5, x[0])
    return apply(double, x), apply(triple, x), (lambda *terms, k=2: sum(terms) * k)(1, x[2])


def two_levels(x):
    def outer(a):
        def inner(b):
            return a * b + x[0]

        return sum(inner(v) for v in x)

    return outer(2) + outer(x[1])


def decorated(x):
    def twice(function):
        return lambda v: function(function(v))

    @twice
    def step(v):
        return v * 2 + 1

    return step(x[0])


def parallel(x):
    out = np.empty_like(x)

    def store(i, v):
        out[i] = v + x[0]

    for i in prange(len(x)):
        store(i, (lambda: x[i] * 2)())
    return out


def nested_generator(x):
    def above(limit):
        for v in x:
            if v > limit + margin:
                yield v

    margin = 0
    items = above(1)
    margin = 2
    return sum(items)


def imports(x):
    global X
    import math as m
    from math import pi, sqrt

    return sqrt(abs(x[1])) + m.floor(pi) + X[0]


def walrus(x):
    total, i = 0.0, -1
    while (i := i + 1) < len(x) and (v := x[i]) < 9:
        if v > 0 and (square := v * v) > 4:
            total += square
        total += i + (i := i + 0) if v < 0 else (total := total * 2)
    else:
        total += 100
    return total, i, sum(size for v in x if (size := abs(v)) > 1 and size < 6)


def kind_of(value):
    match value:
        case None:
            return -1
        case 0 | 1:
            return 0
        case (0, y) | (y, 0):
            return y
        case (a, b) if a > b:
            return a - b
        case (_, (a, b), c):
            return a * b * c
        case int(k) if k > 5:
            return k
        case _:
            return 99


def matches(x):
    total = kind_of(None) + kind_of((1, (2, 3), len(x)))
    for i in range(len(x)):
        total = total * 3 + kind_of(i) + kind_of((i % 3, i % 2))
        match i % 4, i > 4:
            case 0, True:
                continue
            case 3, True:
                break
            case rest, _:
                total += rest
    return total


@pytest.mark.parametrize(
    "function",
    [
        *(late_binding, factories, two_levels, decorated, parallel, nested_generator, imports),
        *(walrus, matches),
    ],
    ids=lambda function: function.__name__,
)
def test_agrees_with_python(function):
    for x in X, X[:4]:
        agrees(function, x, number_types=False)


def recursive(x):
    def total(low, high):
        return x[low] * scale if high - low == 1 else halves(low, high)

    def halves(low, high):
        middle = (low + high) // 2
        return total(low, middle) + total(middle, high)

    scale = 3
    return total(0, len(x))


@cpu_only
def test_nested_functions_call_each_other():
    agrees(recursive, X)


def counter(step):
    total = 0

    def advance():
        nonlocal total
        total += step
        return total

    return advance


def counters(x):
    ones, others = counter(1), counter(x[0])
    return ones() + ones() * others(), apply(lambda v: v * ones(), x)


def search(x):
    best, visited = -1.0, 0

    def visit(k, total):
        nonlocal best, visited
        visited += 1
        if k == len(x):
            best = max(best, total)
            return
        visit(k + 1, total - 1)
        visit(k + 1, total * 0.5 + x[k])

    visit(0, 0.0)
    return best, visited


def witnesses(x):
    total = 0.0
    peak = max((total := total + v) for v in x)
    return total, peak, hit if any((hit := v) > 3 for v in x) else 0.0


def chosen(x):
    step = (lambda v: v + x[0]) if x[1] > 0 else scaler(2)
    return apply(step, x)


@cpu_only
@pytest.mark.parametrize("function", [counters, search, witnesses, chosen])
def test_shared_variables(function):
    for x in X, np.abs(X[:4]):
        agrees(function, x, number_types=False)


def racing(x):
    advance = counter(1)
    for i in prange(len(x)):
        x[i] = advance()


def test_a_prange_cannot_share_a_nonlocal_variable():
    with pytest.raises(CompileError, match="share the variable 'total'"):
        kernel(racing)(X.copy())


TOML = """
body = '''
def depth(k):
    return 0 if k >= n else 1 + depth(k + STEP)
for i in prange(n):
    out[i] = sum(w * n for v in above(x) if (w := v - x[i]) > 0)
return depth(0), sum(map(stepped, x))
'''
helpers = '''
def above(x):
    yield from (v for v in x if v > STEP)
def stepped(v):
    return v + STEP
'''
args = { x = "f64[n]", out = "f64[n]" }
constants = { STEP = 3 }
"""


@cpu_only
def test_a_nested_function_sees_dimensions_and_constants(tmp_path, engine):
    (path := tmp_path / "nested.toml").write_text(TOML)
    out = np.empty_like(X)
    assert engine(kernelctl.load(path), X, out) == (3, X.sum() + 24)
    assert out.tolist() == [sum(8 * (v - a) for v in (4, 9, 6) if v > a) for a in X]


class Point(NamedTuple):
    x: float
    y: float


@dataclass(frozen=True)
class Circle:
    centre: Point
    radius: float


class Mode(Enum):
    SUM = 1
    TOP = 2


def size_of(shape):
    match shape:
        case Circle(Point(0, y), radius=radius):
            return y * radius
        case Circle(_, radius):
            return radius
        case Point(x=x, y=y) if x > y:
            return x
        case (_, y):
            return -y


def classes(x, mode, unit):
    total = 0.0
    for i in range(len(x)):
        size = size_of(Circle(Point(i % 2, x[i]), 2.5)) + size_of(Point(x[i], x[0]))
        match mode:
            case Mode.SUM:
                total += size
            case Mode.TOP:
                total = max(total, size)
    match unit:
        case "cm" | "mm":
            return total / 100
    return total


def test_patterns_of_classes_enums_and_strings():
    agrees(classes, X, Mode.SUM, "cm", number_types=False)
    agrees(classes, X, Mode.TOP, "m", number_types=False)
