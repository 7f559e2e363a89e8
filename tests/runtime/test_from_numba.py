"""A function that Numba compiles can call a kernel."""

import gc

import numpy as np
import pytest

import kernelctl as kc
from kernelctl import f64, i8, kernel, prange
from tests.support.language import assert_same

numba = pytest.importorskip("numba")
(n,) = kc.dims("n")


@kernel
def differences(x: f64[n + 1], out: f64[n], scale: i8 = 1):
    for i in prange(n):
        out[i] = (x[i + 1] - x[i]) * scale
    return n, n > 2


@kernel
def parts(a, options):
    doubled = a * options[0]
    return doubled, doubled[1:], a[-1], a[options[1], 0]


@numba.njit
def call_differences(x, out, scale):
    return differences(x, out, scale=scale), differences(x, np.empty(len(x) - 1))


def test_layouts_overlap_and_checks():
    x = np.arange(12.0) ** 2
    for source in x[:6], x[::2]:
        out = np.zeros(5)
        assert call_differences(source, out, 2) == ((5, True), (5, True))
        assert_same(out, 2 * np.diff(source))
    ours, theirs = x.copy(), x.copy()
    call_differences(ours, ours[1:], 1)
    for i in range(11):
        theirs[i + 1] -= theirs[i]
    assert_same(ours, theirs)
    with pytest.raises(ValueError, match="does not fit n"):
        call_differences(x, np.zeros(3), 1)
    with pytest.raises(OverflowError, match="must fit i8"):
        call_differences(x, np.zeros(11), 200)


def test_arrays_come_back_and_faults_are_raised():
    call = numba.njit(lambda a, row: parts(a.copy(), (0.5, row)))
    a = np.arange(6, dtype=np.float32).reshape(3, 2)
    doubled, tail, last, corner = call(a, 1)
    tail[0] = 9
    assert_same(doubled, np.float32([[0, 0.5], [9, 9], [2, 2.5]]))
    del doubled
    gc.collect()
    call(a + 50, 1)  # would reuse any memory that had been freed
    assert (tail.tolist(), last.tolist(), corner) == ([[9, 9], [2, 2.5]], [4, 5], 2)
    with pytest.raises(IndexError, match="index 3 is out of range") as caught:
        call(a, 3)
    assert isinstance(caught.value, kc.KernelFault)


def test_inside_numbas_prange_and_never_cached(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "THREADING_LAYER", "workqueue")  # which survives a fork

    @numba.njit(parallel=True, cache=True)
    def rows(a, out):
        for i in numba.prange(len(a)):
            differences(a[i], out[i])

    a, out = np.arange(400.0).reshape(40, 10) ** 2, np.zeros((40, 9))
    with pytest.warns(numba.NumbaWarning, match="Cannot cache"):
        rows(a, out)
    assert_same(out, np.diff(a))


def test_what_does_not_compile_is_a_typing_error():
    with pytest.raises(numba.TypingError, match="must be an array of float64"):
        call_differences(np.zeros(3, np.float32), np.zeros(2), 1)
