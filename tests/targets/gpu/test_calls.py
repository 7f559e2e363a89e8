"""The host's side of a call: copies, results, faults, time limits and memory."""

import time

import numpy as np
import pytest

from kernelctl import ArgumentError, CompileError, KernelFault, TargetUnavailable
from kernelctl.runtime.binding import bind
from kernelctl.targets.cpu.stopping import time_limit
from kernelctl.targets.gpu.activity import Copied, Launched, recording
from kernelctl.targets.gpu.pool import Pool
from tests.support.gpu import launched, mapping, on_gpu, require_driver, whole
from tests.support.language import assert_same, build

ACCESSES = """
def accesses(x: f32[n], full: f32[n], part: f32[n + 1], both: f32[n + 2], unused: f32[n + 3]):
    for i in prange(n):
        full[i] = x[i]
        part[i] = x[i]
        both[i] += x[i]
"""


def arguments():
    return [whole(8 + extra, seed=seed) for seed, extra in enumerate((0, 0, 1, 2, 3))]


def test_arrays_are_copied_only_as_their_access_requires():
    compiled, (x, full, part, both, unused) = on_gpu(build(ACCESSES)), arguments()
    last = part[-1]
    with recording() as events:
        compiled(x, full, part, both, unused)
    copies = [(event.to_device, event.size) for event in events if isinstance(event, Copied)]
    assert copies == [(True, 32), (True, 36), (True, 40), (False, 32), (False, 36), (False, 40)]
    assert sum(isinstance(event, Launched) for event in events) == 1
    assert_same(full, x)
    assert part.tolist() == [*x, last]


@pytest.mark.parametrize(
    "body",
    [
        "for i in prange(n):\n        if i: out[i, 0] = 1",
        "for i in prange(n):\n        out[i, i] = 1",
        "for i in prange(n):\n        for j in prange(1, n): out[i, j] = 1",
        "for i in prange(n):\n        for j in prange(i): out[i, j] = 1",
        "if n > 9: return\n    for i in prange(n):\n        for j in prange(n): out[i, j] = 1",
    ],
)
def test_an_array_that_may_keep_an_element_is_copied_in(body):
    kernel = build(f"def fill(out: f32[n, n]):\n    {body}")
    assert kernel.compile(target="vulkan:portable").module.launch["overwritten"] == []


def test_the_leaves_of_a_tuple_are_copied_and_checked_as_arguments_are():
    require_driver()
    kernel = build("def f(p):\n    for i in prange(9): p[1][0][i] = p[0][8 - i] * p[1][1]")
    compiled = kernel.compile((whole(9), (whole(9), 2.0, None)), target="vulkan")
    x, out = whole(18)[::2], whole(9, seed=1)
    compiled((x, (out, 3.0, None)))
    assert_same(out, 3 * x[::-1])
    with pytest.raises(ArgumentError, match=r"'p\[0\]' and 'p\[1\]\[0\]' overlap"):
        compiled((out, (out, 3.0, None)))


def test_a_prepared_call_repeats_on_the_device():
    kernel, values = build(ACCESSES), arguments()
    expected = values[3][:8] + 5 * values[0]
    prepared = on_gpu(kernel).prepare(bind(kernel, tuple(values), {}))
    assert prepared.run(3) > 0 and prepared.run(2) > 0
    assert_same(values[3][:8], expected)


def test_overlap_is_refused():
    x, _, _, both, unused = arguments()
    memory = whole(10)
    with pytest.raises(ArgumentError, match="overlap"):
        on_gpu(build(ACCESSES))(x, memory[:8], memory[1:], both, unused)


def test_a_returned_view_is_of_the_callers_array_in_any_layout():
    kernel = build("""
        def views(x: f32[m, n]):
            made = np.empty(3, np.float32)
            made[0] = made[1] = x[0, 1]
            made[2] = x[1, 0] = 9
            return x, x[1], made
    """)
    for x in (whole(4, 6), whole(6, 4).T, whole(8, 12)[::-2, ::2]):
        same, row, made = on_gpu(kernel)(x)
        assert same is x or np.shares_memory(same, x)
        assert (row.ctypes.data, row.strides) == (x[1].ctypes.data, x[1].strides)
        assert made.tolist() == [x[0, 1], x[0, 1], 9] and x[1, 0] == 9


def test_a_loop_around_a_prange_launches_each_iteration_and_can_follow_the_device():
    kernel = build("""
        def halve(x: f32[n]):
            iterations = 0
            while True:
                top = f32(0)
                for i in prange(n):
                    x[i] *= 0.5
                    top = max(top, x[i])
                iterations += 1
                if top < 1:
                    return iterations
    """)
    assert mapping(kernel).loops[0].note.startswith("the host")
    assert launched(on_gpu(kernel), whole(100)) == [0, 1] * 3
    x = whole(100) * 16
    prepared = on_gpu(kernel).prepare(bind(kernel, (x,), {}))
    for _ in range(2):
        x[:] = whole(100) * 16
        prepared.run(2)  # seven iterations, and then one
        assert_same(x, whole(100) / 16)


def test_a_serial_loop_is_one_launch_however_it_ends():
    kernel = build("""
        def search(x: f32[n], y: f32[n], wanted: f32):
            for i in range(n):
                x, y = y, x
                if x[i] == wanted:
                    return i, x
                if x[i] < 0:
                    break
            return -1, y
    """)
    compiled, x = on_gpu(kernel), np.array([1, 2, 3, -1, 5], np.float32)
    y = x + 10
    assert launched(compiled, x, y, 2) == [0]
    for wanted, place, array in ((2, 1, x), (13, 2, y), (15, -1, y)):
        found, result = compiled(x, y, wanted)
        assert found == place and np.shares_memory(result, array)


def test_a_time_limit_ends_a_loop_of_launches_and_leaves_the_device_usable():
    kernel = build("""
        def forever(x: i32[n], iterations: int):
            for _ in range(iterations):
                for i in prange(n):
                    x[i] += 1
    """)
    compiled, x = on_gpu(kernel), np.zeros(100, np.int32)
    with time_limit(0.05), pytest.raises(KernelFault, match="time limit"):
        compiled(x, 1 << 60)
    x[:] = 0
    compiled(x, 2)
    assert x.tolist() == [2] * 100


SQUARE = """
def square(x: i32[1], side: int):
    for i in prange(side):
        for j in prange(side):
            if i == 5 and j == 7:
                x[0] = 1
"""


def test_a_grid_too_large_to_count_is_a_fault():
    with pytest.raises(KernelFault, match=r"over 1e\+18 iterations"):
        on_gpu(build(SQUARE))(np.zeros(1, np.int32), 1 << 40)


def test_a_time_limit_holds_while_a_launch_with_no_checks_is_timed(monkeypatch):
    compiled, x = on_gpu(build(SQUARE)), np.zeros(1, np.int32)
    compiled(x, 8)
    assert x[0] == 1
    started = time.monotonic()

    def never_done(_, seconds):
        """A launch that truly took for ever would keep the device from the other tests."""
        assert time.monotonic() < started + 30
        time.sleep(seconds)
        return False

    monkeypatch.setattr(type(compiled.executable().device), "wait", never_done)
    with recording(), time_limit(0.05), pytest.raises(KernelFault, match="time limit"):
        compiled(x, 8)


def test_only_loops_that_nothing_bounds_look_at_the_stop_flag():
    text = """
        def spin(x: f32[n], limit: i32):
            for i in prange(n):
                count, value = i32(0), x[i]
                while {}:
                    value *= 2
                    count += 1
                x[i] = value
    """
    for condition, polls in (("count < limit and value < 9", False), ("value < 9", True)):
        assert ("Exchange" in repr(mapping(build(text.format(condition))).functions[0])) == polls


def test_what_needs_a_cpu_is_refused():
    with pytest.raises(CompileError, match="print works only on the CPU"):
        mapping(build("def talk(x: int):\n    print(x)"))
    with pytest.raises(TargetUnavailable, match="no C function"):
        on_gpu(build(ACCESSES)).function_pointer()


def test_the_listing_shows_the_host_and_the_device():
    listing = build(ACCESSES).compile(target="vulkan:portable").listing("ir")
    assert "launch function0[" in listing and "\ndevice function0(" in listing


class SmallDevice:
    def __init__(self):
        self.blocks, self.made = {}, 0

    def allocate(self, size):
        if sum(self.blocks.values()) + size > 10_000:
            raise MemoryError
        self.made += 1
        self.blocks[self.made << 16] = size
        return self.made << 16

    def free(self, address):
        del self.blocks[address]


def test_the_pool_uses_blocks_again_and_frees_them_when_memory_runs_out():
    device = SmallDevice()
    pool = Pool(device)
    held = pool.take(4000)
    first, second = pool.take(4000).address, pool.take(3990).address
    assert first == second != held.address
    assert device.made == 2
    pool.take(5000)
    assert sorted(device.blocks.values()) == [4096, 5120]
    with pytest.raises(MemoryError):
        pool.take(7000)
    assert list(device.blocks) == [held.address]


def test_a_grid_past_the_devices_limit_is_launched_in_parts(monkeypatch):
    monkeypatch.setattr("kernelctl.targets.gpu.host._MOST_GROUPS", 2)
    kernel = build("def count(x: i64[n]):\n    for i in prange(n):\n        x[i] = i", workgroup=32)
    x = np.zeros(300, np.int64)
    assert launched(on_gpu(kernel), x) == [0] * 3
    assert_same(x, np.arange(300))


def test_an_unchecked_launch_does_not_follow_a_failed_assertion():
    kernel = build("""
        def gather(places: i64[n], x: f32[m], out: f32[n]):
            for i in prange(n):
                assert 0 <= places[i] < m
            for i in prange(n):
                out[i] = x[places[i]]
        """).with_settings(checked=False)
    compiled, x = on_gpu(kernel), np.arange(8, dtype=np.float32)
    out = np.empty_like(x)
    with pytest.raises(KernelFault, match="assertion failed"):
        compiled(np.full(8, 1 << 40), x, out)
    compiled(np.arange(8)[::-1].copy(), x, out)
    assert out.tolist() == x[::-1].tolist()
