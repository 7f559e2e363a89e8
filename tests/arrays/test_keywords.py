"""NumPy's keywords, axes that only the run knows, and what stands for an array."""

import numpy as np
import pytest

from tests.arrays.batches import assert_batch, assert_faults, assert_refused
from tests.arrays.support import assert_like_numpy, numbers
from tests.support.language import build

BATCHES = {
    "ufuncs": """
        np.floor_divide(7, a, out=np.ones_like(a), where=a != 0), np.add(a, a * 25, dtype="i4")
        np.multiply(a, 2.5, out=a.copy(), casting="unsafe"), np.clip(x, 0, 1, x * 2)
        np.isclose(x, x, equal_nan=True), np.nanmin(x, initial=0, where=x < 3)
        np.nanmean(x, where=x != 1), np.var(a, mean=1.5, correction=1), np.finfo("<f4").precision
    """,
    "copies": """
        a.reshape(p, 2), a.reshape(2, -1, order="F"), a.ravel("F"), np.array(x, ndmin=2)
        a.T.astype("d", order="C"), np.asarray(a, order="F"), np.full((2, len(x)), x)
        np.hstack((a[0], 9), dtype=np.float32), np.linspace(x[:2], 7, 3, p > 0, True, axis=1)
    """,
    "axes": """
        a.sum(p), np.roll(a, 1, axis=p), np.stack((a, a), p), np.rot90(a, p), np.diff(a, p + 2)
        np.moveaxis(a, p, p - 1), np.take(indices=[0], axis=p, a=a), np.linspace(x, 1, 2, axis=p)
    """,
    "array-likes": """
        np.float32(a * 2), np.sum([a, a], 0), a[range(2), [0, 1]], a[0] == range(4), x[np.s_[1:]]
        np.hypot(*a[:2] * 1.0), np.zeros_like([1, 2]), np.r_[0, x[:2], 1 : p + 4], np.c_[a, a[:, 0]]
    """,
}


@pytest.mark.parametrize("name", BATCHES)
def test_like_numpy(name):
    x = np.array([1, np.nan, -2, 4])
    assert_batch(
        "a, x, p",
        BATCHES[name],
        [(numbers((3, 4), "i1", p + 1), x, p) for p in (-1, 1)][: 1 + (name != "copies")],
    )


def test_what_is_not_copied_is_shared():
    text = """
        def changed(a):
            a.astype(np.float64, copy=False)[0] += 1
            np.array(a, copy=None)[1] += 1
            np.float64(a)[2] += 1
            np.asarray(a, copy=True)[:] = 0
            with np.errstate(divide="ignore"):
                return 1 / a
    """
    assert_like_numpy(text, numbers(5))


def test_a_named_list_that_only_numpy_reads_is_as_if_written_out():
    text = """
        def graded(a):
            conditions = [a < 0, a < 3]
            choices = [0, a * 2]
            top = [a, a]
            rows = [top, [a.T, np.zeros_like(a)]]
            return np.select(conditions, choices), np.block(rows), a.item(2), a.flags["F"]
    """
    assert_like_numpy(text, numbers((3, 3)))


def test_at_takes_slices_and_masks():
    text = """
        def scattered(t, i):
            np.add.at(t, (slice(None), i), t[:, :3] * 2)
            np.subtract.at(t, (i[:, None], slice(1, None), i), t[0, 1:, 0])
            np.maximum.at(t, t < 0, -2)
    """
    assert_like_numpy(text, numbers((3, 4, 3)), np.array([2, 0, 2]))


def test_an_element_that_where_leaves_out_raises_nothing():
    text = """
        def shares(k):
            out = np.zeros_like(k)
            try:
                np.floor_divide(10, k, out=out, where=k != 0)
            except ZeroDivisionError:
                out[:] = -1
            return out
    """
    assert_like_numpy(text, np.arange(4))


def test_an_axis_out_of_range_faults():
    with pytest.raises(ValueError, match="the axis 2 is out of range for a 2-D array"):
        build("def total(a, axis):\n    return a.sum(axis)")(numbers((3, 4)), 2)


def test_faults():
    calls = """
        a.reshape(p - 3, p - 3)
        np.diff(a, -p)
        np.array(range(p * 200), np.uint8)
    """
    assert_faults("a, p", calls, numbers((3, 4)), 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("np.sqrt(x, where=x > 0)", "leave the other elements unset"),
        ("np.add(x, x, dtype=np.int32)", "cannot cast f32 to i32"),
        ("np.divide(i, i, dtype=np.int64)", "cannot give that dtype"),
        ("np.asarray(x, np.float64, copy=False)", "forbids the copy"),
        ("a.ravel('K')", "the order must be"),
    ],
)
def test_refusals(call, message):
    assert_refused(call, message)
