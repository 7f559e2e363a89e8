"""What is fused and what is allocated. Each case also has to give NumPy's answer."""

import textwrap

import numpy as np
import pytest

from tests.arrays.support import Plan, assert_like_numpy, numbers
from tests.support.language import build, cpu_only

TYPED = "x: f64[n], y: f64[n], a: f64[n, n], p: int"
UNTYPED = "x, y, a, p"


def arguments():
    return numbers(34), numbers(34, seed=1), numbers((34, 34), seed=2), 3


def function(parameters, body):
    helper = "def twice(v):\n    return v * 2\n"
    return f"{helper}def tested({parameters}):\n{textwrap.indent(body, '    ')}"


# The body, its loop nests and its allocations.
CASES = {
    "an expression": ("return (x + y) * (x - y) / 2 + np.abs(x)", 1, 1),
    "a store": ("a[:] = a * (x + 1) + y[:, None]", 1, 0),
    "a reduction": ("return np.where(x > y, x - y, 0).sum()", 1, 0),
    "named steps": ("d = x - y\ne = twice(d) * d\ny[:] = e + d", 1, 0),
    "a fill": ("t = np.zeros(len(x))\nt += x\nreturn t", 1, 1),
    "a search": ("return np.abs(x[:, None] - y).argmin(axis=1)", 1, 1),
    "two reductions": ("d = x - y\nreturn d.max(), (d * d).sum()", 1, 0),
    "neighbours": ("x += y * p\ny -= x\nreturn y @ y", 1, 0),
    "rows": ("top = a.max(axis=1, keepdims=True)\na -= top", 1, 0),
    "a product and its scaling": ("y[:] = 2 * (a @ x) + y", 1, 0),
    "a total needed first": ("d = x - y\nreturn d * d.sum()", 2, 1),
    "a softmax": ("e = np.exp(a)\nreturn e / e.sum(axis=1, keepdims=True)", 1, 1),
    "a temporary that is still needed": ("d = x - y\ne = d * d.sum()\nreturn e, d @ e[::-1]", 3, 2),
    "a temporary read backward": ("d = x - y\nreturn d[::-1] * 2", 2, 2),
    "a shifted neighbour": ("x[1:] = y[1:] * 2\ny[1:] = x[:-1]", 2, 0),
    "a neighbour that overwrites": ("x[1:] = y[:-1]\ny[1:] = 0", 2, 0),
    "an element between": ("x[:] = y\ny[0] = x[5]\nx += y", 2, 0),
    "a transposed neighbour": ("b = a + 1\nreturn b + b.T", 2, 2),
    "in place": ("x[::-1] = x[::-1] * 2", 1, 0),
    "even from odd": ("x[::2] = x[1::2]", 1, 0),
    "row from row": ("a[p] = a[p] * 2 + a[p - 1]", 1, 0),
    "a rank-one update": ("for k in range(len(a)):\n    a[k + 1 :] -= a[k] * 0.125", 1, 0),
    "a named row": ("row = a[p]\nfor k in range(p):\n    row += a[k]", 1, 0),
    "shifted": ("x[1:] += x[:-1]", 2, 1),
    "reversed": ("x[:] = x[::-1]", 2, 1),
    "swapped": ("for _ in range(p):\n    y[1:] = x[:-1]\n    x, y = y, x", 1, 0),
}


@pytest.mark.parametrize("case", CASES)
def test_nests_and_allocations(case):
    body, nests, allocations = CASES[case]
    for parameters in TYPED, UNTYPED:
        plan = Plan(function(parameters, body), *arguments())
        assert (plan.nests, len(plan.allocated_ranks)) == (nests, allocations), parameters
    assert_like_numpy(function(UNTYPED, body), *arguments(), rtol=1e-12)


def test_named_dimensions_leave_nothing_to_test_at_run_time():
    body = "for _ in range(p):\n    y[1:-1] = x[2:] + x[:-2] + a[p, 1:-1]\n    x, y = y, x"
    assert Plan(function(TYPED, body), *arguments()).cold_sides == 0


def test_a_small_source_is_copied_in_place_of_the_result():
    plan = Plan(function(TYPED, "a -= a[p]"), *arguments())
    assert (plan.nests, plan.allocated_ranks) == (2, [1])


def test_arrays_that_are_assigned_together_keep_their_names():
    plan = Plan(function(TYPED, "u, v = x + 1, y.cumsum()\nreturn u[::-1] @ v"), *arguments())
    assert (4, "allocates 'u'") in plan.remarks


def test_remarks_say_what_was_fused_and_allocated():
    body = "d = x - y * 2\ne = d * d\nfor _ in range(p):\n    e[1:] += e[:-1]\nreturn e + 1"
    assert Plan(function(TYPED, body), *arguments()).remarks == [
        (4, "2 array operations run as one loop nest"),
        (5, "fused into the loops of an earlier array operation"),
        (8, "allocates the result"),
        (7, "allocates a temporary array, and reuses the memory on later iterations"),
    ]


@cpu_only
def test_the_loops_get_lanes_threads_and_tiles():
    layers = build("def layers(x, w):\n    return np.maximum(np.tanh(x @ w) @ w + 1, 0)")
    x = np.zeros((8, 8), np.float32)
    metadata = layers.compile(x, x).metadata
    assert len({x.span for x in metadata.remarks if x.topic == "tiling"}) == 2
    assert all(loop.threads and loop.nest_has_lanes for loop in metadata.loops if loop.depth == 0)


@cpu_only
def test_a_fused_loop_has_the_verdict_of_the_loop_that_took_it_in():
    normalised = build("""
        def normalised(x: f32[m, n], out: f32[m, n]):
            out[:] = np.exp(x)
            out /= out.sum(axis=1, keepdims=True)
    """)
    loops = normalised.compile().metadata.loops
    assert len(loops) == 3
    assert all(loop.nest_has_lanes and loop.threads for loop in loops)
