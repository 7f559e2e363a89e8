"""New arrays have NumPy's order in memory, and `reshape` gives a view exactly where NumPy does."""

import itertools

import numpy as np
import pytest

import kernelctl
from kernelctl.ir.nodes import If, Load, Store
from kernelctl.ir.walk import walk
from kernelctl.runtime.binding import bind
from kernelctl.runtime.compilation import define
from tests.arrays.support import LAYOUTS, assert_like_numpy, numbers, returning
from tests.support.language import build

COPIES = """
    np.copy(a)
    a.copy()
    np.array(a)
    a.astype(np.float32)
    np.asarray(a, np.int64)
    np.ascontiguousarray(a, np.int64)
    np.zeros_like(a)
    np.full_like(a, 3)
    np.ones_like(a, shape=(3, 2, 4))
    np.roll(a, 1, 0)
    np.roll(a, 1)
"""
ELEMENTWISE = """
    a * 2
    a + a[0]
    a + a.copy()
    np.where(a > 0, a, a[:, :1])
    np.round(a)
    np.round(a, 1)
    np.triu(a)
    np.diff(a)
"""
GATHERED = """
    a.sum(axis=1)
    a.max(axis=0, keepdims=True)
    a.argmax(axis=1)
    np.cumsum(a, axis=1)
    np.concatenate((a, a), axis=1)
    np.stack((a[0], a[1]), axis=1)
    np.array((a[0], a[1]))
    a[[1, 0]]
    a[:, [1, 0]]
    a[0, 0][(a[0] > 0).astype(np.int64)]
    a[..., None] @ np.ones((1, 2))
    np.dot(a[0], 2.0)
"""


@pytest.mark.parametrize("expressions", [COPIES, ELEMENTWISE, GATHERED], ids=len)
def test_new_arrays_have_numpys_order(expressions):
    text, a = returning("a", expressions), numbers((2, 3, 4))
    for name in "rows", "columns", "rotated", "strided rows", "strided columns":
        assert_like_numpy(text, LAYOUTS[name](a))


def test_a_stride_of_zero_is_least_for_a_copy_and_ignored_by_a_ufunc():
    text = returning("a", "np.copy(a)\n a + 1\n np.concatenate((a, a))")
    assert_like_numpy(text, np.broadcast_to(numbers(4), (3, 4)))
    assert_like_numpy(text, np.lib.stride_tricks.sliding_window_view(numbers(6), 4))


def test_an_operand_that_stretches_has_no_say():
    text = """
        def marked(a, b):
            total = a + b.T
            total.ravel()[1] = 99
            return total
    """
    for shapes in itertools.product([(3, 4), (1, 4), (3, 1)], [(4, 3), (4, 1), (1, 3)]):
        assert_like_numpy(text, *map(numbers, shapes))


def test_the_order_may_change_in_a_loop():
    text = """
        def turned(a, steps):
            for k in range(steps):
                a = a.T[:, k % 2 :] * 2
            a.reshape(-1)[1] = 99
            return a, np.zeros_like(a)
    """
    for steps in range(4):
        assert_like_numpy(text, numbers((5, 6)), steps)


def test_a_write_through_the_transpose_of_a_like_array():
    text = """
        def marked(a):
            out = np.zeros_like(a)
            out.T.ravel()[1] = 5.0
            return out.sum()
    """
    for layout in LAYOUTS.values():
        assert_like_numpy(text, layout(np.ones((4, 3))))


def factorings(size, count):
    divisors = [x for x in range(1, size + 1) if size % x == 0]
    return [x for x in itertools.product(divisors, repeat=count) if np.prod(x) == size]


@pytest.mark.parametrize(
    ("source", "rank"),
    [
        ("a[:p, :q, :r]", 1),
        ("a[:p, :q, :r]", 3),
        ("a.T[:p, :q, :r]", 2),
        ("a[:p, ::-1, ::2][:, :q, :r]", 3),
    ],
)
def test_reshape_is_a_view_exactly_where_numpys_is(source, rank):
    text = f"""
        def marked(a, p, q, r, shape):
            new = {source}.reshape({", ".join(f"shape[{k}]" for k in range(rank))})
            new += 100
            return new
    """
    a = numbers((4, 4, 4))
    for old in itertools.product((1, 2, 4), (1, 3, 4), (1, 2, 4)[: 2 if "::2" in source else 3]):
        for new in factorings(np.prod(old), rank)[::2]:
            assert_like_numpy(text, a, *old, np.array(new))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_argument_is_reshaped_by_its_own_strides(layout):
    """On a GPU too, where it is first copied."""
    text = """
        def marked(a):
            a.ravel()[1] += 100
            a.reshape(-1)[2] += 200
            a[:, ::2].reshape(len(a), -1)[1] += 300
            return a.ravel(), a.reshape(-1, 2), a[::-1, ::-1, ::-1].ravel(), a[1:, 1].T
    """
    wide = LAYOUTS[layout](numbers((9, 20, 30)))
    for a in LAYOUTS[layout](numbers((2, 3, 4))), wide[::4, 1:4, :2], wide[:2, :3, ::15]:
        assert_like_numpy(text, a)


def test_both_axes_of_a_slice_split_in_place():
    text = """
        def corners(a):
            h, w = a.shape[0] // 2, a.shape[1] // 2
            a[: 2 * h, : 2 * w].reshape(h, 2, w, 2)[:, 0, :, 0] = 7
    """
    for shape in (5, 7), (4, 6), (2, 3):
        assert_like_numpy(text, np.zeros(shape))


def test_a_diagonal_sees_later_writes_and_takes_none():
    text = """
        def later(a):
            d = np.diag(a[1:, ::-1])
            a += 1
            a[:3, :3] -= np.diag(a)[:3]
            return d * 1, np.trace(a)
    """
    assert_like_numpy(text, numbers((4, 5)))
    with pytest.raises(kernelctl.CompileError, match="diagonal"):
        build("def write(a):\n    np.diag(a)[0] = 1")(np.ones((2, 2)))


def test_contiguous_arguments_leave_nothing_to_guess():
    kernel = build("""
        def steps(a, b):
            u, v = np.copy(a), np.zeros_like(b)
            for _ in range(3):
                u, v = v * 2 + u, u[::2]
            return u + 1, b.reshape(-1, 2) + 1, np.copy(a.T)
    """)
    body = define(kernel, bind(kernel, [np.ones((2, 2))] * 2, {}).specialisation).body
    assert not isinstance(body[-1], If)
    accesses = [x for x in walk(body) if isinstance(x, Load | Store)]
    assert accesses and all(x.array.strides[-1] == kernelctl.ir.build.ONE for x in accesses)


@pytest.mark.parametrize(
    "value",
    ["a.T * 2 + b", "b * (a.T + 1)", "b - a.T * 2", "np.zeros_like(a.T) - b", "twice(a.T) + b"],
)
def test_a_large_temporary_gives_its_order_to_a_result(value):
    kernel = build(f"""
        def twice(a):
            return a * 2
        def mark(a, b):
            c = {value}
            c.ravel()[1] = -99
            return c
    """)
    for size in 181, 182:
        a, b = numbers((size, size)), numbers((size, size), seed=1)
        expected = kernel.__wrapped__(a, b)
        for found in kernel(a, b), kernel.reference(a, b):
            assert (found.strides, found.tolist()) == (expected.strides, expected.tolist())
