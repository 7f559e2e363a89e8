"""Tuples, named tuples and None as arguments. The oracle is the plain function."""

import copy
import pickle
import sys
from collections import namedtuple
from typing import NamedTuple

import numpy as np
import pytest

from kernelctl import ArgumentError, CompileError, KernelFault, KernelWarning, kernel, prange
from kernelctl.runtime.binding import bind, specialise


class Filter(NamedTuple):
    taps: np.ndarray
    gain: float


Swapped = namedtuple("Swapped", "gain taps")
Alike = namedtuple("Alike", "taps gain")
Awkward = namedtuple("Awkward", "shape0 outer count")
X = np.arange(9.0)
HALF = Filter(np.ones(2), 0.5)
LARGE = np.arange(1000.0)


def convolve(x, p=HALF, out=None):
    result = np.empty(len(x) - len(p.taps) + 1) if out is None else out
    for i in prange(len(result)):
        total = 0.0
        for k in range(len(p.taps)):
            total += x[i + k] * p.taps[k]
        result[i] = total * p.gain
    return result


def nested(state, steps):
    (x, v), (dt, (damping, push)) = state
    for _ in range(steps):
        for i in prange(len(x)):
            v[i] = v[i] * damping if push is None else v[i] * damping + push[i]
            x[i] += dt * v[i]
    return x.sum(), len(state[1])


def shifted(pair):
    for i in range(len(pair[0]) - 1):
        pair[1][i + 1] = pair[0][i] + 1


def total_of(items):
    total = 0.0
    for item in items:
        total += item
    return total


def in_place(p):
    p.taps[1:] *= p.gain
    return p.taps[::2]


def with_a_global(p):
    return p.shape0.sum() + p.outer * LARGE[p.count]


def made_to_shape(shape):
    return np.ones(shape)


def agree(made, *arguments, **keywords):
    """Cold, warm and in the reference, in what it gives and in what it writes."""
    wanted = copy.deepcopy((arguments, keywords))
    expected = made.__wrapped__(*wanted[0], **wanted[1])
    for run in made, made, made.reference:
        given = copy.deepcopy((arguments, keywords))
        found = run(*given[0], **given[1])
        np.testing.assert_equal((found, given), (expected, wanted))


def python_calls(function, *arguments):
    events = []
    sys.setprofile(lambda frame, event, _: events.append(event))
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return events.count("call")


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (convolve, (X,)),
        (convolve, (X[::2], Filter(X[::4], np.float32(2)), np.zeros(3))),
        (nested, (((X, X + 1), (0.5, (2, None))), 2)),
        (nested, (((X, X + 1), (0.5, (2, -X))), 2)),
        (total_of, ((1, 2.5, True, np.int8(-3)),)),
        (total_of, ((),)),
        (in_place, (Filter(X, 3),)),
        (with_a_global, (Awkward(X, 2.0, 7),)),
        (made_to_shape, ((2, 3),)),
    ],
)
def test_a_kernel_means_what_the_function_does(function, arguments):
    agree(kernel(function), *arguments)


def test_one_kernel_tells_structures_apart():
    made = kernel(convolve)
    for _ in range(2):
        for p in Filter(X[:3], 2.0), Swapped(3.0, X[:2]), Alike(X[:4], 4.0):
            agree(made, X, p=p)
        agree(made, X, HALF, np.zeros(8))
        with pytest.raises(CompileError, match="taps"):
            made(X, (X[:3], 2.0))
    assert sum(len(x.variants.compiled) for x in made.versions.values()) == 4
    summed = kernel(total_of)
    assert [summed(x) for x in [(1, 2), (1, 2, 3), (1,), (1, 2.5)] * 2] == [3, 6, 1, 3.5] * 2


def test_numbers_are_run_time_values_and_a_warm_call_is_native():
    made = kernel(convolve)
    for gain in 1.0, 2.0, 3.0:
        agree(made, X, Filter(X[: int(gain)], gain))
    assert len(made.variants.compiled) == 1
    assert python_calls(made, X, HALF, None) == python_calls(made, X) == 0


def test_a_warm_call_keeps_no_reference_and_returns_a_leaf_itself():
    first = kernel(lambda p: (p[1][0], p[1][0][1:]))
    p = (1.0, (X.copy(),))
    first(p)
    counts = sys.getrefcount(p), sys.getrefcount(p[1]), sys.getrefcount(p[1][0])
    whole, rest = first(p)
    assert whole is p[1][0] and np.shares_memory(whole, rest)
    del whole, rest
    assert counts == (sys.getrefcount(p), sys.getrefcount(p[1]), sys.getrefcount(p[1][0]))


def test_leaves_alias_as_arguments_do():
    made, x = kernel(shifted), np.zeros(99)
    made((np.zeros(99), np.zeros(99)))
    with pytest.warns(KernelWarning, match=r"'pair\[0\]' and 'pair\[1\]' overlap"):
        made((x, x))
    assert np.array_equal(x, np.arange(99))
    x.flags.writeable = False
    with pytest.raises(ArgumentError, match=r"'pair\[1\]' must be a writable"):
        made((np.zeros(99), x))
    with pytest.raises(KernelFault, match="index 5"):
        made((np.zeros(99), np.zeros(5)))


class Doubled(Filter):
    gain = property(lambda self: 2 * self[1])


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ((1, (np.datetime64(1, "s"),)), r"'items\[1\]\[0\]' must be a scalar"),
        (Doubled(X, 1.0), "its own fields"),
        (((0,) * 200,) * 2, "'items' has over 256 items"),
    ],
)
def test_what_a_tuple_cannot_be(value, message):
    with pytest.raises(ArgumentError, match=message):
        kernel(total_of)(value)


def test_a_compiled_kernel_keeps_its_structure_and_converts_its_leaves():
    compiled = kernel(convolve).compile(X, HALF)
    assert [x.name for x in compiled.metadata.arguments] == ["x", "p[taps]", "p[gain]"]
    for each in compiled, pickle.loads(pickle.dumps(compiled)):
        assert np.array_equal(each(X, Filter(X[:4:2], 3)), convolve(X, Filter(X[:4:2], 3)))
        assert np.array_equal(each(X), convolve(X))
    with pytest.raises(ArgumentError, match=r"'p' must be Filter\(taps=\.\.\., gain=\.\.\.\)"):
        compiled(X, Swapped(1.0, X))
    with pytest.raises(ArgumentError, match=r"'out' must be None, .* got a scalar or an array"):
        compiled(X, HALF, X.copy())


def test_the_cache_knows_fields_and_not_classes(cache_dir):
    found = [kernel(convolve).compile(X, p) for p in (HALF, Alike(*HALF), Swapped(*HALF[::-1]))]
    assert [x.cached for x in found] == [False, True, False]
    assert np.array_equal(found[1](X, HALF), convolve(X))


def test_defaults_decide_a_specialisation_without_a_call():
    made = kernel(convolve)
    wanted = bind(made, [X], {}).specialisation
    assert specialise(made, {"x": dict(wanted.types)["x"]}) == wanted


def summary(x):
    return (x.sum(), None), ((x[1:], x * 2), ()), "done"


def test_a_result_may_nest_and_hold_constants():
    agree(kernel(summary), X)
    made = kernel(lambda x: (x[0], (None, (x, 1)), "done"))
    assert made(X)[1][1][0] is X
    count = sys.getrefcount(X)
    assert made(X) == (0, (None, (X, 1)), "done") and python_calls(made, X) == 0
    assert sys.getrefcount(X) == count
