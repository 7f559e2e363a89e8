"""Every array that a kernel makes is freed, on every path. A returned one is NumPy's to keep."""

import ctypes
import gc

import numpy as np
import pytest

from kernelctl import KernelFault
from tests.support.language import build, cpu_only

pytestmark = cpu_only


class _Usage(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = [
        (name, ctypes.c_size_t)
        for name in ("a", "b", "c", "d", "mapped", "e", "f", "used", "g", "h")
    ]


def bytes_in_use():
    mallinfo = getattr(ctypes.CDLL(None), "mallinfo2", None) or pytest.skip("needs glibc 2.33")
    mallinfo.restype = _Usage
    gc.collect()
    usage = mallinfo()
    return usage.used + usage.mapped


def test_nothing_is_left_behind_by_results_or_faults():
    made = build("""
        def made(x, y, steps):
            u = x * 2
            for _ in range(steps):
                u = u + np.cumsum(u)[::-1] * 0
                u[1:] = u[:-1]
            for i in prange(4):
                y[i] = (np.cumsum(x) + y[: len(x) + steps // 9]).max() * 0
            return u, u[1:], u + 1
    """)
    x, y = np.ones(5000), np.zeros(6000)

    def call_both_ways():
        assert made(x, y, 3)[2][0] == 3
        with pytest.raises(KernelFault, match="broadcast"):
            made(x, y, 9)

    call_both_ways()
    before = bytes_in_use()
    for _ in range(200):
        call_both_ways()
    assert bytes_in_use() - before < 20 * x.nbytes


def test_a_result_outlives_later_calls_and_its_siblings():
    halves = build("def halves(x):\n    t = x + 1\n    return t[:2], t[2:]")
    first, second = halves(np.arange(4.0))
    del first
    kept = [halves(np.zeros(4)) for _ in range(9)]
    second += 1
    assert second.tolist() == [4, 5]
    assert all(pair[1].tolist() == [1, 1] for pair in kept)
