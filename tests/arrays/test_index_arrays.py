"""Updates through arrays of indices, and arrays without axes."""

import numpy as np
import pytest

import kernelctl
from tests.arrays.support import assert_like_numpy, numbers
from tests.support.language import build


@pytest.mark.parametrize(
    "update",
    [
        "totals[nodes[e], 0] += values[e]",
        "totals[nodes[e]] -= values[e, :, None]",
        "totals[nodes[e], nodes[e, ::-1] % 2] ^= 5",
        "totals[nodes[e]] = totals[nodes[e]] + 1",
        "totals[[0, 0, 1]] += 1",
    ],
)
def test_iterations_may_update_the_same_elements(update):
    """An index that repeats within one statement counts once."""
    text = f"""
        def assemble(totals, nodes, values):
            for e in prange(len(nodes)):
                {update}
    """
    nodes, values = numbers((3000, 4), np.int64), numbers((3000, 4), np.int64, 1)
    assert_like_numpy(text, np.zeros((7, 2), np.int64), nodes, values)


def test_the_last_store_in_memory_order_wins():
    text = "def scatter(x, i, v):\n    x[i.T] = v.T\n    x[3:][i] = v"
    assert_like_numpy(text, np.zeros(6), np.array([[0, 1], [1, 0], [2, 2]]), numbers((3, 2)))


def test_indices_are_checked_even_if_they_pick_nothing():
    kernel = build("def picked(a, i):\n    return a[i]")
    assert kernel(np.ones((3, 0)), np.array([2])).shape == (1, 0)
    with pytest.raises(IndexError):
        kernel(np.ones((3, 0)), np.array([3]))


@pytest.mark.parametrize(
    "body",
    [
        "v = x[0, ...]; x[0] = 9; return v",
        "v = x[..., 0]; v += 1",
        "step(x[0, ...])",
        "v = first(x); x[0] = 9; return v",
        "r = np.where(x[0] > 0, x[0], x[1]); s = r; r += 1; return s",
    ],
)
def test_an_array_without_axes_cannot_change_while_it_is_shared(body):
    helpers = "def step(v):\n    v += 1\ndef first(x):\n    return x[..., 0]\n"
    with pytest.raises(kernelctl.CompileError, match="0-D"):
        build(f"{helpers}def shared(x):\n    {body}")(np.ones(2))


def test_an_array_without_axes_is_otherwise_a_number():
    text = """
        def length(p):
            x, y = p[..., 0], p[..., 1]
            return x * x + y * y

        def lengths(points, out):
            for i in range(len(points)):
                r = np.where(i > 0, length(points[i]), 0.0)
                r += 1
                out[i, ...] = r
            points[0][..., 0] = points[0][..., 0] * 2 + points[1][..., 1]
    """
    assert_like_numpy(text, numbers((3, 2)), np.zeros(3))
