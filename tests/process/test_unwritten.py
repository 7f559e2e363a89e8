"""An element that the source does not store to is never written, not even with its own value."""

from tests.support.processes import run_script

# The second page of the array is read-only, so any store there ends the process.
SCRIPT = """
    import ctypes, mmap
    import numpy as np
    from kernelctl import kernel, prange

    def clamped(x, half):
        for i in prange(len(x)):
            if x[i] > 3:
                x[i] = 3

    def nested(x, half):
        for i in range(len(x)):
            if x[i] > 1:
                if x[i] > 3:
                    x[i] = 2
                else:
                    x[i] = 1

    def skipping(x, half):
        for i in range(len(x)):
            if x[i] == 0:
                continue
            x[i] += 1

    def in_an_inner_loop(x, half):
        for i in prange(len(x)):
            for j in range(half // 16):
                if x[i] > j:
                    x[i] = j

    def one_field(x, half):
        for i in prange(len(x) // 2):
            if x[2 * i] > 0:
                x[2 * i + 1] = 1

    def histogram(x, half):
        for i in prange(100 * half):
            x[i * 7 % half] += 1

    for type in (np.uint8, np.int32, np.float64):
        memory = mmap.mmap(-1, 2 * mmap.PAGESIZE)
        x = np.frombuffer(memory, type)
        half, second = len(x) // 2, ctypes.c_void_p(x.ctypes.data + mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(second, mmap.PAGESIZE, mmap.PROT_READ) == 0
        for function in (clamped, nested, skipping, in_an_inner_loop, one_field, histogram):
            x[:half] = np.arange(half) % 7
            expected = x.copy()
            function(expected, half)
            kernel(function)(x, half)
            print(np.array_equal(x, expected))
"""


def test_no_store_is_invented(tmp_path):
    assert run_script(tmp_path, SCRIPT).split() == ["True"] * 18
