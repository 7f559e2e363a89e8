"""Kernels among other threads: the same bits, no CPU when idle, and nothing of theirs disturbed."""

import ctypes
import os
import platform
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import kernelctl as kc
from kernelctl import dims, f32, f64, i32, i64, kernel, prange
from tests.support.processes import DEADLINE_SECONDS, run_script, threads

m, n = dims("m", "n")


@kernel(fast_math=True)
def statistics(x: f32[m, n], rows: f32[m], counts: i32[16]):
    total, product, peak = 0.0, 1.0, -np.inf
    for i in prange(m):
        row = 0.0
        for j in prange(n):
            row += np.exp(x[i, j])
        rows[i] = row
        counts[i * 7 % 16] += 1
        total += row
        product *= 1 + x[i, 0] / 1024
        peak = max(peak, row)
    return total, product, peak


def bits(x):
    rows, counts = np.zeros(len(x), np.float32), np.zeros(16, np.int32)
    return np.array(statistics(x, rows, counts)).tobytes(), rows.tobytes(), counts.tobytes()


@pytest.mark.parametrize("shape", [(3, 70_001), (1021, 67), (100_003, 3)])
def test_the_same_bits_at_every_thread_count(shape):
    x, y = np.random.default_rng(0).normal(size=(2, *shape)).astype(np.float32)
    found = set()
    for count in (1, 2, 3, 4, 7, 16, 1):
        with threads(count):
            found |= {(bits(x), kc.load("dot")(x.ravel(), y.ravel())) for _ in range(2)}
    assert len(found) == 1


@kernel
def rotate(u: i64[n], v: i64[n], turns: int):
    for _ in range(turns):
        for i in prange(n):
            v[i] = u[i - 1] + 1
        u, v = v, u
    return u


@pytest.mark.parametrize("count", [2, 5])
def test_many_python_threads_call_and_fault_at_once(count):
    barrier, length = threading.Barrier(6, timeout=DEADLINE_SECONDS), 40_000
    x = np.random.default_rng(0).normal(size=(500, 40)).astype(np.float32)
    expected = bits(x)

    def use(number):
        barrier.wait()
        for turns in range(number, 30):
            result = rotate(np.arange(length), np.zeros(length, np.int64), turns)
            assert np.array_equal(result, np.roll(np.arange(length), turns) + turns)
            assert bits(x) == expected
            with pytest.raises(kc.KernelFault, match="'x'"):
                bits(np.zeros((50_000, 0), np.float32))

    with threads(count), ThreadPoolExecutor(6) as pool:
        list(pool.map(use, range(6)))


def test_long_work_releases_the_gil():
    def spin():
        with kc.time_limit(0.2), suppress(kc.KernelFault):
            rotate(u, v, 2**62)

    u, v = np.zeros((2, 100), np.int64)
    rotate(u, v, 0)
    caller, seen = threading.Thread(target=spin), set()
    caller.start()
    while caller.is_alive() and len(seen) < 3:
        seen.add(int(u[0]))
        time.sleep(0.001)
    caller.join()
    assert len(seen) == 3  # holding the GIL, it would show only its first and last values


def test_idle_threads_use_no_cpu():
    def activity():
        """The nanoseconds that each of the runtime's threads has run, and its number of turns."""
        found = {}
        for task in Path("/proc/self/task").iterdir():
            with suppress(OSError):
                if (name := (task / "comm").read_text()).startswith("kernelctl"):
                    found[name.strip(), task.name] = (task / "schedstat").read_text()
        return found

    with threads(4):
        rotate(*np.zeros((2, 500_000), np.int64), 3)
    deadline, before = time.monotonic() + DEADLINE_SECONDS, None
    while (now := activity()) != before:
        assert time.monotonic() < deadline
        before = now
        time.sleep(0.25)
    assert {name for name, _ in now} == {"kernelctl", "kernelctl-watch"}


@kernel
def thirds(x: f64[n], out: f64[n]):
    for i in prange(n):
        out[i] = x[i] / 3.0


def test_the_floating_point_mode_is_the_callers_on_every_thread_and_stays_so():
    library, x = ctypes.CDLL("libm.so.6"), np.ones(1_000_000)
    upward = {"x86_64": 0x800, "aarch64": 0x400000}[platform.machine()]

    def mode():
        controls = ctypes.create_string_buffer(64)
        library.feclearexcept(-1)
        library.fegetmode(controls)
        return controls.raw

    def distinct_results(k):
        before, out = mode(), np.zeros_like(x)
        k(x, out)
        assert mode() == before
        return set(out[::997].tolist())

    fast, third, above = thirds.with_settings(fast_math=True), 1 / 3, np.nextafter(1 / 3, 1)
    with threads(3):
        assert distinct_results(thirds) == distinct_results(fast) == {third}
        assert library.fesetround(upward) == 0
        try:
            rounded = distinct_results(thirds)
        finally:
            library.fesetround(0)
        assert rounded == {above}
        assert distinct_results(thirds) == {third}
        tiny = np.full_like(x, 3 * 5e-324)
        thirds(tiny, tiny)
        assert (tiny.view(np.int64) == 1).all()


def test_large_local_arrays_never_overflow_a_stack(tmp_path):
    script = """
        import os, resource, threading
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each of its threads reserves address space
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
        import numpy as np
        import kernelctl as kc
        from kernelctl import f64, kernel, prange

        def small(i):
            a, b = np.zeros(4000), np.ones(4000)
            a[i] = b[i + 1]
            return a[i] + a[3999 - i]

        @kernel
        def roomy(out: f64[:], length: int):
            outer = np.empty(5_000_000)
            outer[length] = 1
            for i in prange(len(out)):
                fixed, sized = np.empty((3000, 1000)), np.empty(length)
                fixed[i, i] = sized[i] = outer[length]
                many = small(i) + small(i + 1) + small(i + 2) + small(i + 3) + small(i + 4)
                out[i] = fixed[i, i] + sized[i] + many

        kc.set_thread_count(3)
        out = np.zeros(40)
        roomy(out[:0], 1)
        threading.stack_size(128 << 10)
        caller = threading.Thread(target=roomy, args=(out, 4_000_000))
        caller.start()
        caller.join()
        print(set(out.tolist()))
    """
    assert run_script(tmp_path, script) == "{7.0}\n"


def test_local_arrays_of_any_size_fit_the_smallest_stack(tmp_path):
    script = """
        import threading
        import numpy as np
        from kernelctl import Const, kernel, prange

        def own(n, size):
            t = np.zeros(size)
            t[n] = 1
            return t[n * 3] + own(n - 1, size) if n else 0.0

        @kernel
        def roomy(out, size: Const[int], depth):
            outer = np.ones(size)
            outer[len(out)] = 2
            for i in prange(len(out)):
                inner = np.zeros(size)
                inner[i * 7 % size] = outer[i]
                out[i] = inner[i * 7 % size] + (own(depth, size) if depth else 0.0)

        def run(size):
            out = np.zeros(200)
            roomy(out, size, 0)
            print(out.sum())
            try:
                roomy(out, size, 3)
            except RecursionError:
                print("too deep")

        threading.stack_size(32 << 10)
        for size in 1024, 4000:
            roomy(np.zeros(1), size, 3)
            caller = threading.Thread(target=run, args=(size,))
            caller.start()
            caller.join()
    """
    assert run_script(tmp_path, script) == "200.0\ntoo deep\n" * 2


def test_threads_start_lazily_and_their_number_is_obeyed(tmp_path):
    script = """
        import os
        import numpy as np
        import kernelctl as kc

        def workers_after(length):
            saxpy(1, *np.ones((2, length), np.float32))
            return len(os.listdir("/proc/self/task")) - before

        @kc.kernel(lanes=1)
        def chains(x):
            for i in kc.prange(len(x)):
                while x[i] < 100:
                    x[i] += 1

        saxpy, before = kc.load("saxpy"), len(os.listdir("/proc/self/task"))
        print(kc.thread_count(), workers_after(8), workers_after(10**6))
        print(kc.set_thread_count(5), workers_after(10**6), kc.set_thread_count(None))
        kc.set_thread_count(7)
        chains(np.zeros(7))  # each of these few iterations might have taken hours
        print(workers_after(8))
        del os.environ["KERNELCTL_THREADS"]
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        kc.set_thread_count(None)
        print(kc.thread_count())
    """
    output = run_script(tmp_path, script, env=os.environ | {"KERNELCTL_THREADS": "3"})
    # Every call that is not brief needs the watchdog's thread too, and so does a first call.
    assert output.split("\n") == ["3 1 3", "None 5 5", "7", "1", ""]


@pytest.mark.parametrize("bad", [0, -1, 1025, 2.0, "2", True])
def test_a_bad_thread_count_is_refused(bad, monkeypatch):
    with pytest.raises(kc.ArgumentError, match="from 1 to 1024"):
        kc.set_thread_count(bad)
    monkeypatch.setenv("KERNELCTL_THREADS", repr(bad))
    with pytest.raises(kc.ArgumentError, match="KERNELCTL_THREADS"):
        kc.load("saxpy")(1, *np.ones((2, 1), np.float32))
