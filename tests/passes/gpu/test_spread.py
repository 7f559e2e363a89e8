"""Serial loops along a row that go to threads all the same."""

import numpy as np
import pytest

from tests.support.gpu import launched, mapping, on_gpu, whole
from tests.support.language import assert_same, build

ROWS = """
def rows(x: f32[m, n], out: f32[m, n]):
    for i in prange(m):
        for j in range(1, n):
            out[i, j] = {}
"""


def test_an_independent_range_joins_the_grid():
    kernel = build(ROWS.format("x[i, j] - x[i, j - 1]"))
    assert "neighbouring threads" in mapping(kernel).loops[1].note
    x, out = whole(9, 40), np.zeros((9, 40), np.float32)
    on_gpu(kernel)(x, out)
    assert_same(out[:, 1:], np.diff(x))


@pytest.mark.parametrize("value", ["x[i, j] + out[i, j - 1]", "x[i, int(x[i, j])]"])
def test_a_range_whose_order_shows_stays_in_one_thread(value):
    assert mapping(build(ROWS.format(value))).loops[1].note == "runs within one thread"


def test_the_passes_over_a_long_row_go_to_a_workgroup_if_sums_may_be_reordered():
    text = """
        def centre(x: f32[m, n], out: f32[m, n]):
            for i in prange(m):
                total = f32(1)
                for j in range(n):
                    total -= x[i, j]
                for j in range(n):
                    out[i, j] = x[i, j] + total
    """
    assert "workgroup of" not in mapping(build(text)).loops[0].note
    kernel = build(text, fast_math=True)
    assert "rows of x stay in registers" in mapping(kernel).remarks
    for length, function in ((200, 0), (5, 3)):
        x, out = whole(3, length), whole(3, length, seed=1)
        assert launched(on_gpu(kernel), x, out) == [function]
        assert_same(out, x + 1 - x.sum(1, keepdims=True))
