"""Calls on a GPU. Without one, test_simulated.py runs these on the simulated driver."""

import gc
import multiprocessing
import pickle
import threading
import weakref

import numpy as np
import pytest

import kernelctl
from kernelctl import (
    ArgumentError,
    Const,
    KernelFault,
    TargetUnavailable,
    dims,
    f32,
    f64,
    i16,
    i32,
    i64,
    kernel,
    prange,
    u64,
)
from kernelctl.runtime import options
from kernelctl.targets import get_target
from kernelctl.targets.cpu.stopping import time_limit
from kernelctl.targets.cuda import driver
from tests.support.cuda import WithDlpack, WithInterface, require_gpu, with_scalars

m, n = dims("m", "n")


@pytest.fixture(autouse=True)
def _gpu_with_the_cpu_as_default():
    require_gpu()
    with options.configured(target="cpu"):
        yield


@kernel
def add_scaled(a: f32, x: f32[n], y: f32[n]):
    for i in prange(n):
        y[i] += a * x[i]


@kernel
def double(x: f32[m, n], out: f32[m, n]):
    for i in prange(m):
        for j in prange(n):
            out[i, j] = 2 * x[i, j]


@kernel
def gather_sum(x: f32[n], where: i32[m]):
    total = 0.0
    for i in prange(m):
        total += x[where[i]]
    return total


@kernel
def squares(x: f32[n]):
    out = np.empty(n, f32)
    for i in prange(n):
        out[i] = x[i] * x[i]
    return out, x


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.mark.parametrize("kind", [WithInterface, WithDlpack])
@pytest.mark.parametrize("count", [0, 1, 5, 4099])
def test_device_arrays_choose_the_target_and_are_used_in_place(kind, count):
    x, y = kind(counting(count)), kind(np.ones(count, np.float32))
    for _ in range(3):
        add_scaled(2, x, y)
    np.testing.assert_array_equal(y.read(), 1 + 6 * counting(count))
    assert add_scaled.compile(2, x, y).metadata.target == "cuda"


def test_the_default_target_still_serves_host_arrays():
    add_scaled(2, WithInterface(counting(9)), WithInterface(counting(9)))
    launched = []
    with options.observing(lambda event: launched.append(event.compiled.metadata.target)):
        add_scaled(2, counting(9), counting(9))
    assert launched[-1] == "cpu"


def test_repeated_calls_see_new_scalars_and_new_arrays():
    x = WithInterface(counting(100))
    outputs = [WithInterface(np.zeros(100, np.float32)) for _ in range(2)]
    for y in (x, *outputs):
        y.stream = 1
    for a, y in zip((1, 2, 1, 2, 1, 4), outputs * 3, strict=True):
        add_scaled(a, x, y)
    np.testing.assert_array_equal(outputs[0].read(), 3 * counting(100))
    np.testing.assert_array_equal(outputs[1].read(), 8 * counting(100))
    outputs[0].read_only = True
    with pytest.raises(ArgumentError, match="'y' must be a writable array"):
        add_scaled(1, x, outputs[0])


def test_repeated_calls_see_the_leaves_of_their_tuples():
    @kernel
    def blend(terms, out, bias=None):
        for i in prange(len(out)):
            out[i] += terms[0] * terms[1][i] + (0 if bias is None else bias)

    x, y = WithInterface(counting(100)), WithInterface(2 * counting(100))
    out = WithInterface(np.zeros(100, np.float32))
    x.stream = y.stream = out.stream = 1
    for terms in [(1, x), (1, x), (2, x), (2, y)] * 2:
        blend(terms, out)
        blend(terms, out, bias=None)
    blend((0, x), out, 5)
    np.testing.assert_array_equal(out.read(), 32 * counting(100) + 5)
    with pytest.raises(ArgumentError, match=r"'terms\[1\]' must be"):
        blend((1, np.array(["x"])), out)


def test_a_repeated_call_reads_new_data_and_may_take_another_path():
    @kernel
    def rescale(x: f32[n], floor: float):
        top = 0.0
        for i in prange(n):
            top = max(top, x[i])
        if top > 100:
            for i in prange(n):
                x[i] = 1
        return top / floor

    x, ones = WithInterface(np.full(3000, 98, np.float32)), WithInterface(np.ones(3000, np.float32))
    x.stream = ones.stream = 1
    for _ in range(2):
        assert (rescale(x, 0.0), rescale(x, -0.0)) == (np.inf, -np.inf)
    seen = []
    for _ in range(6):
        seen.append(rescale(x, 1.0))
        add_scaled(1, ones, x)
    assert seen == [98, 99, 100, 101, 2, 3]


def test_repeated_calls_convert_and_check_their_scalars():
    @kernel
    def fill(out: f64[n], whole: i16, real: f32 = 0.5, *, scale: Const[int] = 1):
        for i in prange(n):
            out[i] = (whole + f64(real)) * scale

    out = WithInterface(np.zeros(5))
    for _ in range(3):
        for whole, real, scale in [(1, 0.1, 1), (2, 0.1, 1), (2, 0.1, 3), (-7, np.inf, 3)]:
            fill(out, whole, real, scale=scale)
            assert out.read()[4] == (whole + float(np.float32(real))) * scale
            fill(whole=whole, out=out)
            assert out.read()[4] == whole + 0.5
        with pytest.raises(ArgumentError, match="'whole' must fit i16"):
            fill(out, 1 << 15, 0.1, scale=1)
        with pytest.raises(ArgumentError, match="'real' must fit f32"):
            fill(out, 1, 1e39, scale=1)


def test_repeated_calls_return_new_results_of_the_same_types():
    @kernel
    def summary(x: f32[n]):
        total, positive = 0.0, 0
        for i in prange(n):
            total += x[i]
            positive += int(x[i] > 0)
        return total, positive, x[n - 1]

    x, ones = WithInterface(np.full(3000, -2, np.float32)), WithInterface(np.ones(3000, np.float32))
    for value in range(-2, 3):
        results = summary(x)
        assert results == (3000 * value, 3000 * (value > 0), value)
        assert [type(result) for result in results] == [np.float32, int, np.float32]
        add_scaled(1, ones, x)


def test_a_kernel_keeps_no_argument_alive():
    x = WithInterface(counting(9))
    for _ in range(4):
        add_scaled(1, x, x)
    gone, x = weakref.ref(x), None
    gc.collect()
    assert gone() is None


def test_dlpack_is_told_which_stream_will_read():
    x = WithDlpack(counting(9))
    add_scaled(2, x, np.zeros(9, np.float32))
    assert x.asked_for == 1


@pytest.mark.parametrize(
    "view",
    [lambda a: a[1:, 1:], lambda a: a.T, lambda a: a[::-1, ::3], lambda a: a.ravel()[1:][None]],
    ids=["rows", "columns", "strided", "unaligned to 16 bytes"],
)
def test_views_on_the_device(view):
    x, expected = counting(33, 64), np.zeros((33, 64), np.float32)
    out = WithInterface(expected, view)
    double(WithInterface(x, view), out)
    view(expected)[...] = 2 * view(x)
    np.testing.assert_array_equal(out.read(), expected)


def test_host_and_device_arrays_mix():
    y = np.ones(70, np.float32)
    add_scaled(3, WithInterface(counting(70)), y)
    np.testing.assert_array_equal(y, 1 + 3 * counting(70))


def test_identical_arrays_are_allowed_and_other_overlap_is_not():
    x = WithInterface(counting(64))
    add_scaled(1, x, x)
    np.testing.assert_array_equal(x.read(), 2 * counting(64))
    early, late = (WithInterface(x.whole, lambda a, i=i: a[i : i + 63], x.block) for i in (0, 1))
    with pytest.raises(ArgumentError, match="'x' and 'y' overlap"):
        add_scaled(1, early, late)
    host = counting(64)
    with pytest.raises(ArgumentError, match="'x' and 'y' overlap"):
        add_scaled.compile(target="cuda")(1, host[:-1], host[1:])


def test_what_cannot_take_a_device_array_says_so():
    x = WithInterface(counting(8))
    with pytest.raises(ArgumentError, match="'x' must be in host memory for the target cpu"):
        add_scaled.compile(target="cpu")(1, x, counting(8))
    with pytest.raises(ArgumentError, match="'x' must be in host memory for the reference"):
        add_scaled.reference(1, x, counting(8))
    with pytest.raises(ArgumentError, match=r"got an array of float64 with shape \(8,\)"):
        add_scaled(1, WithInterface(np.ones(8)), x)
    odd = WithInterface(np.zeros(33, np.uint8), lambda a: a[1:].view(np.float32))
    with pytest.raises(ArgumentError, match=r"'x' .* not aligned"):
        add_scaled(1, odd, x)


def test_array_results_stay_on_the_device():
    x = WithInterface(counting(50))
    result, same = squares(x)
    assert same is x
    assert gather_sum(result, np.array([7, 9], np.int32)) == 49 + 81


def test_a_fault_has_its_line_and_values_and_leaves_the_device_usable():
    where = np.zeros(5000, np.int32)
    x, good = WithInterface(counting(10) + 1), WithInterface(where)
    where[4321] = 12
    bad = WithInterface(where)
    for _ in range(3):
        with pytest.raises(KernelFault, match=r"12 .* 10") as caught:
            gather_sum(x, bad)
        assert "x[where[i]]" in caught.value.excerpt
        assert gather_sum(x, good) == 5000


def test_running_out_of_memory_is_a_fault_that_leaves_the_device_usable():
    @kernel
    def hoard(count: int):
        held = np.zeros(count, f32)
        return held[count - 1]

    compiled = hoard.compile(target="cuda")
    with pytest.raises(KernelFault, match=f"cannot allocate an array of {4 << 42} bytes"):
        compiled(1 << 42)
    assert compiled(100) == 0


def test_device_memory_is_used_again(monkeypatch):
    compiled, device = squares.compile(target="cuda"), get_target("cuda").device()
    compiled(counting(100_000))
    monkeypatch.setattr(device, "allocate", lambda size: pytest.fail(f"asked for {size} bytes"))
    for _ in range(3):
        np.testing.assert_array_equal(compiled(counting(100_000))[0], counting(100_000) ** 2)


def test_a_time_limit_stops_a_loop_that_never_ends():
    @kernel
    def spin(x: i32[n]):
        for i in prange(n):
            value = x[i]
            while value % 2 == 0:
                value += 2
            x[i] = value

    compiled = spin.compile(target="cuda")
    with pytest.raises(KernelFault, match="time limit"), time_limit(0.2):
        compiled(np.zeros(64, np.int32))
    compiled(np.ones(64, np.int32))


def test_atomic_float_sums_keep_subnormals():
    @kernel
    def scatter(values: f32[m], where: i32[m], sums: f32[n]):
        for i in prange(m):
            sums[where[i]] += values[i]

    tiny = np.finfo(np.float32).smallest_subnormal
    where = np.arange(600, dtype=np.int32) % 3
    sums = np.full(100_000, tiny)
    scatter.compile(target="cuda")(np.array([tiny, 0, 1], np.float32)[where], where, sums)
    np.testing.assert_array_equal(sums[:3], np.array([201 * tiny, tiny, 200], np.float32))


def test_a_guarded_shift_and_a_short_negation_are_exact():
    """LLVM would shift by the count's low half, and the driver would negate in 32 bits."""

    @kernel
    def awkward(count: u64[n], short: i16[n], out: i64[4, n]):
        for i in prange(n):
            out[0, i] = u64(3) << count[i] if count[i] < 64 else u64(0)
            out[1, i] = u64(12) >> count[i]
            out[2, i] = -short[i]
            out[3, i] = short[i] if short[i] >= 0 else 0 - short[i]

    out = np.zeros((4, 2), np.int64)
    arrays = np.array([2, 1 << 32], np.uint64), np.array([-5, -32768], np.int16), out
    awkward.compile(target="cuda")(*arrays)
    assert out.tolist() == [[12, 0], [3, 0], [5, -32768], [5, -32768]]


def test_threads_share_a_kernel():
    compiled, sums = gather_sum.compile(target="cuda"), {}

    def work(index):
        sums[index] = {compiled(counting(8), np.full(300, index, np.int32)) for _ in range(5)}

    threads = [threading.Thread(target=work, args=(index,)) for index in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sums == {index: {300 * index} for index in range(4)}


def _call_and_report(compiled, connection):
    try:
        compiled(1, counting(4), counting(4))
    except TargetUnavailable as error:
        connection.send(str(error))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_told_to_spawn():
    compiled = add_scaled.compile(target="cuda")
    compiled(1, counting(4), counting(4))
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(
        target=_call_and_report, args=(compiled, theirs)
    )
    child.start()
    child.join()
    assert ours.poll() and "'spawn'" in ours.recv()


def test_resources_are_measured_on_the_device():
    resources = kernelctl.load("softmax").compile(target="cuda").metadata.resources
    assert 0 < resources["registers"] <= 255
    assert 0 < resources["occupancy_percent"] <= 100
    assert resources["spill_bytes"] == 0


def test_code_for_an_older_generation_runs_and_for_a_newer_one_does_not():
    y = np.zeros(9, np.float32)
    pickle.loads(pickle.dumps(kernelctl.load("saxpy").compile(target="cuda:sm_75")))(2, y + 1, y)
    assert y.tolist() == [2] * 9
    if get_target("cuda").generation < 121:
        with pytest.raises(TargetUnavailable, match="needs sm_121 or later"):
            add_scaled.compile(target="cuda:sm_121")(1, y, y)
    with pytest.raises(TargetUnavailable, match="no NVIDIA GPU number 99"):
        add_scaled.compile(target="cuda:99")(1, y, y)


def test_parameters_beyond_the_room_of_old_ptx_arrive(tmp_path):
    y = np.zeros(40)
    with_scalars(tmp_path, 560).compile(target="cuda:sm_80")(y, *map(float, range(560)))
    assert (y == sum(range(560))).all()


def test_a_call_during_the_capture_of_a_graph_is_refused():
    x, y = WithInterface(counting(9)), WithInterface(np.zeros(9, np.float32))
    api = driver.api()
    with driver.find_card(0):
        stream = driver.call(api.cuStreamCreate, api.CUstream_flags.CU_STREAM_NON_BLOCKING)
        x.stream = y.stream = int(stream)
        add_scaled(1, x, y)
        mode = api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        driver.call(api.cuStreamBeginCapture, stream, mode)
        try:
            with pytest.raises(ArgumentError, match="CUDA graph"):
                add_scaled(1, x, y)
        finally:
            driver.call(api.cuStreamEndCapture, stream)
    add_scaled(1, x, y)
    np.testing.assert_array_equal(y.read(), 2 * counting(9))


def test_a_returned_view_shares_and_keeps_its_argument_s_memory():
    @kernel
    def odd(x: f32[n]):
        return x[1::2]

    x = WithInterface(counting(8))
    view, kept = odd(x), weakref.ref(x)
    add_scaled(1, view, view)
    del x
    gc.collect()
    np.testing.assert_array_equal(kept().read(), counting(8) * np.tile([1, 2], 4))


def test_a_ufunc_runs_where_its_arrays_are():
    scaled = kernelctl.vectorize(lambda a, b: 2 * a + b)
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    out, totals = WithInterface(np.zeros_like(x)), WithDlpack(np.zeros(3, np.float32))
    for _ in range(2):
        assert scaled(WithInterface(x), WithDlpack(x[:1]), out=out) is out
    assert (out.read() == 2 * x + x[:1]).all()
    assert scaled.reduce(WithDlpack(x), 1, out=totals) is totals
    assert (totals.read() == x @ [8, 4, 2, 1]).all()
