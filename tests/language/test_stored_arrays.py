"""An array that has been in an object is still that array: writes, overlap and threads see it."""

import numpy as np
import pytest

from kernelctl import ArgumentError, kernel, prange
from kernelctl.report.describe import describe_fully
from tests.support.agreement import agrees
from tests.support.language import cpu_only

pytestmark = cpu_only
X = np.arange(100_000) % 17 * 0.5


def shifted(x):
    rows = [x, x * 2]
    x[1:] = rows[0][:-1]
    local = rows[1]
    rows[1][1:] = local[:-1]
    return local


def read_before_a_write(x):
    rows = [x * 1]
    own = rows[0]
    before = own[3]
    rows[-1][3] += 1
    return before, own[3], own + bump(rows)


def bump(rows):
    rows[0][0] += 1
    return 1


def running_sum(x):
    rows = {"same": x}
    alias = rows["same"]
    for i in range(1, len(x)):
        alias[i] += x[i - 1]


def overwritten_while_in_use(x):
    rows, total = [x + 1], 0.0
    for k in range(4):
        old = rows[0]
        rows[0] = np.full(len(x), k * 1.0)
        rows[0] = np.full(len(x), k * 2.0)
        total += old[5]
    return total


def small_ones_are_not_reused(x):
    rows = []
    for k in range(5):
        point = np.empty(2)
        point[0], point[1] = k, x[k]
        rows.append(point)
    return rows


def keep(rows, x, depth):
    if depth:
        rows.append(x[depth:])
        rows[0][0] += x[3]
        x[3] += rows[0][0]
        keep(rows, x, depth - 1)


def stored_by_a_callee(x):
    rows, own = [], np.ones(8)
    before = own[3]
    keep(rows, own, 3)
    keep(rows, x, 2)
    return before, own[3], rows[1][1], rows[-1][2]


def one_array_in_every_row(x):
    rows = [x for _ in range(50_000)]
    for i in prange(len(rows)):
        rows[i][0] = 3 * rows[i][0] % 1009 + 1


@pytest.mark.parametrize(
    "function",
    [
        shifted,
        read_before_a_write,
        running_sum,
        overwritten_while_in_use,
        small_ones_are_not_reused,
        stored_by_a_callee,
        one_array_in_every_row,
    ],
)
def test_agrees(function):
    agrees(function, X)


def test_a_write_through_an_object_needs_a_writable_argument():
    x = X.copy()
    x.flags.writeable = False
    with pytest.raises(ArgumentError, match="read-only"):
        kernel(running_sum)(x)


def collect(x):
    found = []
    for i in range(len(x)):
        found.append(x[i])
    return len(found) + found[0]


def test_inspect_lists_only_the_loops_that_were_written():
    described = describe_fully(kernel(collect).compile(X), {"x.shape0": len(X)}, {})
    (loop,) = described["loops"]
    assert "adds to a container" in loop["note"]
    assert described["performance"]["bytes_read"] == X.nbytes
