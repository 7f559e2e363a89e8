"""Calls on the same device arrays are replayed, and must still see today's globals."""

import numpy as np
import pytest

from kernelctl import dims, f64, kernel, prange
from tests.support.cuda import WithInterface, require_gpu

(n,) = dims("n")


@pytest.mark.parametrize("size", [2, 1000])
def test_a_replayed_call_sees_numbers_helpers_and_arrays(size):
    require_gpu()
    gain, table, helper = 1.0, np.zeros(size), abs

    @kernel
    def fill(out: f64[n]):
        for i in prange(n):
            out[i] = helper(-gain) + table[1]

    def check():
        for _ in range(3):
            fill(out)
            assert out.read().tolist() == [helper(-gain) + table[1]] * 5

    out = WithInterface(np.zeros(5))
    for gain in 1.0, 2.0, 3.0, 4.0, 3.0:  # noqa: B007
        check()
    helper = float
    check()
    for table[1] in 5, 6, 7:
        check()
