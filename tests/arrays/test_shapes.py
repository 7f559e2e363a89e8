"""The functions that pad, repeat, split and reshape arrays agree with NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import kernelctl
from tests.arrays.batches import assert_batch, assert_faults, assert_refused
from tests.arrays.support import LAYOUTS, assert_like_numpy, numbers
from tests.support.language import build, cpu_only

BATCHES = {
    "padding": (
        "x, a, p, q",
        """
        np.pad(x, (p, q), "reflect")
        np.pad(x, (p, q), "symmetric")
        np.pad(x, p, mode="wrap")
        np.pad(x[:0], np.array([p, q]), constant_values=2.5)
        np.pad(a, ((p, 1), (2, q)), constant_values=((1, 2), (3, 4)))
        np.pad(a, [(p, q), (q, 1)], "reflect")
        np.pad(a.T, 1, "edge")
        """,
        [
            (np.arange(size, dtype="i2"), numbers((size + 1, size), "f4"), p, q)
            for size in (1, 2, 3, 19)
            for p, q in ((0, 0), (1, 2), (11, 7))
        ],
    ),
    "views": (
        "x, a, p",
        """
        np.atleast_1d(p, x), np.atleast_2d(x), np.atleast_3d(x, a[0])
        a[:, None, :1].squeeze((1, 2)), np.squeeze(a[None, 0])
        np.moveaxis(a, 0, -1), np.moveaxis(a, (0, 1), (2, 0))
        np.rot90(a), np.rot90(a, 2), np.rot90(a, -1, (2, 1))
        a.diagonal(p, 2, 0), np.diag(a[0], p), np.diag(x, p), np.trace(a, p, 1, 2)
        np.broadcast_to(x, (2, len(x))), np.broadcast_to(a[:1, :, :1], a.shape)
        np.broadcast_to(p, 3) + 1
        np.lib.stride_tricks.sliding_window_view(a, (2, 1), (2, 0))
        np.lib.stride_tricks.sliding_window_view(x, 3).sum(-1)
        a.nbytes, a.strides, a.T[::-1].strides, (x * 2).strides
        """,
        [(numbers(7, "i1"), LAYOUTS[x](numbers((2, 3, 4))), p) for x, p in
         (("rows", 0), ("rows", -1), ("rows", 9), ("strided columns", 2))],
    ),
    "repeats": (
        "x, a, counts, p",
        """
        np.tile(x, p), np.tile(x, (p, 1)), np.tile(a, (2, p)), np.tile([1, 2], 1), np.tile(p, 2)
        np.repeat(a, p), a.repeat(p, 0), np.repeat(2.5, p)
        np.repeat(x, counts), np.repeat(a.T, counts, axis=1), np.repeat(x, [2])
        np.kron(x, counts), np.kron(a, x), np.kron(p, a)
        np.append(a, x), np.append(x, p), np.append(a, a * 2, axis=1)
        np.column_stack((x, a)), np.dstack((a, a))
        np.diff(x, prepend=0), np.diff(a, 2, 0, prepend=a[:1], append=p)
        """,
        [
            (numbers(n, "u1"), numbers((n, 3), "f4"), np.arange(n) % 3, p)
            for n, p in ((5, 3), (1, 1), (4, 0), (0, 2))
        ],
    ),
    "editing": (
        "x, a, i, p",
        """
        np.delete(x, p), np.delete(a, p, 1), np.delete(x, i), np.delete(x, [])
        np.delete(a, slice(p, None, 2), 0), np.delete(x, x > 0)
        np.insert(x, p, 7), np.insert(x, p, [1, 2]), np.insert(a, p, a[:, 0], axis=1)
        np.insert(x, i, i * 1.5), np.insert(a, [p], [[1], [2]], 0), np.insert(a, i, 9, 1)
        np.split(a, 2, 1), np.array_split(x, 4), np.hsplit(x, [1, p, 9]), np.vsplit(a, i)
        np.array_split(x, p + 5), np.concatenate(np.split(a, [p])[::-1])
        """,
        [
            (numbers(5, "i4"), numbers((3, 4)), np.array(i, "i8"), p)
            for i, p in (([2, 0, 2, -1], 1), ([1], -3), ([], 0))
        ],
    ),
    "grids": (
        "x, i, p",
        """
        np.meshgrid(x, i), np.meshgrid(x, i, [1, 2], indexing="ij"), np.meshgrid(x, i, sparse=True)
        np.indices((p, 2)), np.indices((2, p), np.float32, sparse=True)
        np.mgrid[:p, -1:4:2], np.mgrid[0:1:0.25, -1:p:3j], np.mgrid[1:p], np.ogrid[0:1:5j, :p]
        np.stack(np.unravel_index(i, (3, 2, 4))), np.unravel_index(p, (3, 4), order="F")
        np.ravel_multi_index((i, p), (30, 7)), np.ravel_multi_index((1, p), (2, 7), order="F")
        np.ravel_multi_index((i - 5, i), (4, 3), mode=("wrap", "clip"))
        np.zeros((p, 2), order="F"), np.full((2, p), 3, order="F"), np.ones((2, p), "i4", "C")
        np.ones_like(np.outer(x, i).T, order="C"), np.outer(x, i).copy(order="F")
        np.array([[1, 2], [3, p]], order="F"), np.copy(np.outer(x, i).T, "A")
        np.asfortranarray(np.outer(x, i)), np.outer(x, i).flatten("F")
        """,
        [(numbers(n, "f4"), np.arange(m, dtype="i4") * 5, p) for n, m, p in ((3, 5, 6), (0, 1, 0))],
    ),
}  # fmt: skip


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[cpu_only] * (x in ("editing", "views"))) for x in BATCHES]
)
def test_like_numpy(name):
    parameters, expressions, inputs = BATCHES[name]
    assert_batch(parameters, expressions, inputs)


@pytest.mark.parametrize("layout", ["rows", "strided columns"])
def test_flat_and_loops_over_indices(layout):
    text = """
        def visited(a, i):
            total = 0
            for index in np.ndindex(a.shape):
                total = (total * 3 + index[0] - index[1]) % 1009
            for (row, column), value in np.ndenumerate(a.T):
                total = (total * 3 + row + value) % 1009
            for k, value in enumerate(a.flat):
                total += k * value
            a.flat[-2] += 5
            a.flat[::5] = 7, 8
            a.flat[i] = a[0]
            np.fill_diagonal(a[1:], a.flat[3])
            return total, a.flat[1:9:3], a.flat[i], np.sum(a.flat), len(a.flat)
    """
    assert_like_numpy(text, LAYOUTS[layout](numbers((3, 4), "i8")), np.array([7, -1, 2]))


def test_views_see_later_writes():
    @kernelctl.kernel
    def shifted(x):
        windows, rows = sliding_window_view(x, 3), np.broadcast_to(x[::-1], (2, len(x)))
        low, high = np.split(x, 2)
        high += low
        x[1:-1] = windows.sum(axis=1)
        x[:] = rows[1]
        for i in range(len(windows)):
            x[i + 2] = windows[i, 0] - windows[i, 1]
        return windows * 1, rows * 1

    assert_like_numpy(shifted, numbers(40))


def test_faults():
    calls = """
        np.pad(x, -p)
        np.pad(x[:0], p, "edge")
        np.repeat(x, x - 1)
        np.repeat(x, x[1:])
        np.delete(x, p)
        np.insert(x, p, 0)
        np.squeeze(x, 0)
        np.broadcast_to(x, p)
        np.lib.stride_tricks.sliding_window_view(x, p)
        np.unravel_index(p, (2, 2))
        np.ravel_multi_index((p, 0), (2, 2))
        x.flat[p]
    """
    assert_faults("x, p", calls, np.arange(3), 4)


@cpu_only
def test_an_uneven_split_faults():
    assert_faults("x, p", "np.split(x, p)", np.arange(3), 4)


def test_a_rank_cannot_depend_on_an_extent():
    with pytest.raises(kernelctl.KernelFault, match="name the axes to drop"):
        build("def squeezed(a):\n    return a.squeeze()")(np.ones((3, 1)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("np.broadcast_to(x, a.shape)[0] = 1", "read-only"),
        ("np.lib.stride_tricks.sliding_window_view(x, 2)[0, 0] = 1", "read-only"),
        ("np.pad(x, 1, 'mirror')", "does not have this mode"),
        ("np.pad(x, 1, 'edge', reflect_type='odd')", "reflect_type"),
        ("np.pad(a, (1, 2, 3))", "pad_width does not fit"),
        ("np.zeros(3, order='K')", "the order must be"),
        ("x.strides()", "cannot call"),
        ("np.mgrid[p]", "slices with a stop"),
    ],
)
def test_refusals(call, message):
    assert_refused(call, message)
