"""Slices, transposes and reshapes: the elements that NumPy takes, in the same memory."""

import itertools

import numpy as np
import pytest

from kernelctl import KernelFault
from tests.arrays.support import assert_like_numpy, numbers, returning
from tests.support.language import ON_CPU, build

HUGE = 2**63 - 1


def test_slices_with_run_time_parts():
    sliced = build(
        returning("x, a, b, c", "x[a:b:c]\nx[a:b]\nx[a::c]\nx[:b:c]\nx[a:b:-2]\nx[a:a+1]")
    )
    bounds = (-HUGE, -6, -5, -2, -1, 0, 1, 4, 5, 6, HUGE - 1)
    for size, a, b, c in itertools.product((0, 1, 5), bounds, bounds, (1, -1, 2, -3, HUGE, -HUGE)):
        x = np.arange(size)
        expected = sliced.__wrapped__(x, a, b, c)
        assert [y.tolist() for y in sliced(x, a, b, c)] == [y.tolist() for y in expected]
    with pytest.raises(KernelFault, match="step cannot be zero"):
        sliced(x, 0, 1, 0)


def test_slices_with_constant_parts():
    bounds = ("", 0, 2, -1, -3)
    slices = (f"x[{a}:{b}:{c}]" for a in bounds for b in bounds for c in (1, -1, 2, -2))
    sliced = build(returning("x", "\n".join([*slices, "x[1:][:-1][::-1][1::2]"])))
    for size in range(6):
        assert_like_numpy(sliced, np.arange(size))


VIEWS = """
    t[1]
    t[:, -1]
    t[..., 0]
    t[None, 1, ..., None, ::-2]
    t[np.newaxis, :, :, :, None, None]
    t.T
    t.transpose(1, 0, 2)
    np.transpose(t, (2, 0, 1))[1:]
    np.swapaxes(t, 0, -1)
    np.flip(t)
    np.flip(t, (0, 2))
    np.flipud(np.fliplr(t))
    np.expand_dims(t, (0, -1))
    t.reshape(-1)
    t.reshape(3, -1, 2)
    np.reshape(t, (t.shape[2], -1))
    t[1].ravel()
    t[:, :, ::2].reshape(-1, 2)
    t[:, 1:].reshape(len(t), -1)
    t[:, 1].reshape(len(t), 2, 2)
    t[:, 1:].ravel()
    t[0, 0, ::2].ravel()
    t.T.reshape(-1)
    t.flatten()
    np.asarray(t)
    np.array(t)
    np.ascontiguousarray(t)
    np.ascontiguousarray(t.T)
"""


# A GPU gets a packed copy of an array with gaps, so more of its reshapes are views.
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, np.flip][: 3 if ON_CPU else 1])
def test_a_view_is_a_view_just_where_numpys_is(layout):
    viewed, t = build(returning("t", VIEWS)), layout(np.arange(24.0).reshape(2, 3, 4))
    results = zip(VIEWS.strip().splitlines(), viewed(t), viewed.__wrapped__(t), strict=True)
    for text, actual, expected in results:
        np.testing.assert_array_equal(actual, expected, text, strict=True)
        assert np.shares_memory(actual, t) == np.shares_memory(expected, t), text


def test_stores_through_views_reach_the_array():
    text = """
        def stored(t, row):
            flat = t.reshape(-1)
            flat[::5] = -1
            t.T[1] += 100
            t[0, ..., None][1:] *= 2
            np.flip(t, 1)[1, 0] = row
            t[1, 1, :2] = 7, 8
            t[:, :, 3].fill(9)
            np.copyto(t[0, 0], row[::-1])
            for plane in t:
                plane -= 1
    """
    assert_like_numpy(text, np.arange(24).reshape(2, 3, 4), np.arange(4))


def test_index_arrays():
    expressions = """
        t[i]
        t[:, i]
        t[i, i - 1]
        t[i, :, i]
        t[0, :, i]
        t[:, 0, i]
        t[i[:, None], ..., i]
        t[..., None, i]
        t[[1, 0], 1:]
        (t * 2)[i].sum()
    """
    indexed = build(returning("t, i", expressions))
    assert_like_numpy(indexed, numbers((2, 3, 4)), np.array([1, -1, 0, 1], np.int32))
    for function in indexed, indexed.reference:
        with pytest.raises(KernelFault, match="out of range"):
            function(numbers((2, 3, 4)), np.array([0, 2], np.int32))


def test_stores_through_index_arrays_keep_the_last():
    text = """
        def scattered(x, rows, i):
            x[i] = np.arange(len(i))
            x[i] += 10
            rows[i] = rows[i[::-1]]
    """
    assert_like_numpy(text, numbers(5), numbers((5, 3)), np.array([3, 0, 3, 1]))
    # Spelt out, since early NumPy 2 reads here what it has just written.
    i = np.array([3, 0, 3, 1])
    build("def onto_itself(i):\n    i[i] = i[::-1]")(i)
    assert i.tolist() == [3, 3, 3, 0]


def test_a_reshape_that_does_not_fit_faults():
    reshaped = build("def reshaped(x, a, b):\n    return x.reshape(a, b), x.reshape(a, -1)")
    with pytest.raises(KernelFault, match=r"\(6,\) cannot be reshaped to \(4, 2\)"):
        reshaped(np.zeros(6), 4, 2)
    with pytest.raises(KernelFault, match="cannot be reshaped"):
        reshaped(np.zeros(0), 2**32, 2**32)  # the product wraps to 0


def test_an_extent_that_another_branch_checked_is_checked_again():
    made = build("""
        def made(x, count):
            if count > 0:
                return x.reshape(-1, count)[0]
            return np.zeros(len(x) // count)
    """)
    with pytest.raises(KernelFault, match="extent -3"):
        made(np.zeros(6), -2)
