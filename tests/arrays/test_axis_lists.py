"""Shapes and indices that are built in lists and arrays agree with NumPy."""

import numpy as np
import pytest

from kernelctl import KernelFault
from tests.arrays.batches import assert_batch, assert_refused, assert_same
from tests.support.language import ON_CPU, build

CUBE = np.arange(24, dtype="f4").reshape(2, 3, 4)


def assert_agrees(source, *cases):
    kernel = build(source)
    for case in cases:
        for function in kernel, kernel.reference:
            expected = kernel.__wrapped__(CUBE.copy(), case)
            for pair in zip(function(CUBE.copy(), case), expected, strict=True):
                np.testing.assert_array_equal(*pair, strict=True)
    return kernel


def test_an_index_is_edited_at_any_axis():
    source = """
def along(a, axis):
    later = [slice(None)] * a.ndim
    backward = list(later)
    later[axis], backward[axis] = slice(1, None), slice(None, None, -2)
    a[tuple(later)] += 100
    row = [None] * a.ndim
    row[1] = slice(None)
    return a[tuple(backward)] * 1, a[0, 0][tuple(row)] * 1
"""
    kernel = assert_agrees(source, 0, 1, -1)
    with pytest.raises(IndexError):
        kernel(CUBE.copy(), 3)


def test_a_shape_takes_the_methods_of_a_list():
    source = """
def shapes(a, axis):
    rank = a.ndim
    shape, order, line = list(a.shape), list(range(rank)), [1] * rank
    taken = shape.pop(axis)
    shape.insert(axis - 4, taken + 1)
    shape[axis] += 2
    shape.append(1)
    del shape[axis]
    shape.reverse()
    shape = shape[1:] + [2]
    order[0], order[2] = order[2], order[0]
    line[axis] = -1
    return np.zeros(shape), a.transpose(order).copy(), a.reshape(line) * 1
"""
    assert_agrees(source, 0, 2, -2)


@pytest.mark.skipif(not ON_CPU, reason="these stay lists, which need the heap")
def test_a_change_that_something_else_can_see_is_kept():
    source = """
def seen(a, count):
    named, looped, grown = list(a.shape), list(a.shape), list(a.shape)
    other = named
    other[0] = 9
    for k, extent in enumerate(looped):
        looped[(k + 1) % 3] += extent
    for k in range(count):
        grown.append(k)
    return np.array(named), np.array(looped), np.array(grown)
"""
    assert_agrees(source, 20)


def test_lists_without_names_and_vectors_are_shapes():
    expressions = """
        np.zeros([p] + list(a.shape[1:])), a.reshape([-1] + [1] * (a.ndim - 1))
        np.stack(np.meshgrid(*[np.arange(n) for n in a.shape[1:]], indexing="ij"))
        np.ones(np.array(a.shape) + 1), a.reshape(np.array([p, -1])), np.tile(a, np.array([1, p]))
        np.ravel_multi_index(np.outer(i, i), i + 1, "wrap", "F"), np.ravel_multi_index(i, i + 1)
        np.ravel_multi_index((i, i), i + 3), np.unravel_index(i, np.array([p, 2]))[0] + 0
    """
    assert_batch("a, i, p", expressions, [(CUBE, np.array([1, 2]), 2)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("np.zeros(i)", "a shape needs a constant length"),
        ("a.reshape((np.array([1, 2]), -1))", "a shape holds integers"),
        ("s = [slice(None)] * 2; s[p] = 0; a[tuple(s)]", "may be an int or a slice"),
    ],
)
def test_a_rank_that_may_vary_is_refused(call, message):
    assert_refused(call, message)


def test_the_digits_of_round_may_vary():
    kernel = build("""
def rounded(x, i, digits):
    return np.round(x, digits), i.round(digits), round(2.675 * len(x), digits), round(250, digits)
""")
    x, i = np.float32([1234.5678, -0.125, 25]), np.int32([15, 25, -1251])
    for digits in (-2, -1, 0, 2, 5):
        assert_same(kernel(x, i, digits), kernel.__wrapped__(x, i, digits), str(digits))
    with pytest.raises(KernelFault, match="up to 22 digits"):
        kernel(x, i, 23)
