import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from kernelctl import ArgumentError, Const, KernelWarning, dims, f32, f64, kernel, prange
from kernelctl.runtime import options
from kernelctl.runtime.binding import bind, specialise
from kernelctl.runtime.dispatch import select_variant
from kernelctl.runtime.tuning import load_machine_limits, save_machine_limits, save_tuning
from tests.support.processes import python_frames

pytestmark = pytest.mark.filterwarnings("error")
m, n = dims("m", "n")


@kernel
def add(x: f32[n], y: f32[n], a: f32 = 1.0):
    for i in prange(n):
        y[i] += a * x[i]


@kernel
def reverse(x: f32[n], y: f32[n]):
    for i in prange(n):
        y[i] = x[n - 1 - i]


@kernel
def double(x: f32[m, n], y: f32[m, n]):
    for i in prange(m):
        for j in prange(n):
            y[i, j] = 2 * x[i, j]


@kernel
def signed(x, sign: Const[float] = 1.0):
    return math.copysign(x, sign)


def numbers(count):
    return np.arange(count, dtype=np.float32)


def variant(k, *args):
    return select_variant(k, bind(k, args, {}))


def test_a_warm_call_runs_no_python():
    calls = [(numbers(8), numbers(8), 2.0), (numbers(16)[::2], numbers(8))]
    for function in (add.with_settings(), add.compile()):
        for args in calls:
            assert python_frames(function, *args) != []
        for args in calls:
            assert python_frames(function, *args) == []


def test_every_layout_gives_the_same_answer():
    grid = numbers(400).reshape(20, 20)
    unaligned = np.zeros(401, np.uint8)[1:].view(np.float32).reshape(10, 10)
    unaligned[:] = grid[:10, :10]
    views = [grid, grid[:9, :9], grid.T, grid[::-2, ::2], unaligned, grid[:0], grid[:, 3:4]]
    for x in [*views, np.broadcast_to(grid[1], (3, 20))] * 2:
        y = np.zeros(x.shape, np.float32)
        double(x, y)
        assert np.array_equal(y, 2 * x)


def test_each_type_and_constant_has_its_own_variant():
    for _ in range(2):
        assert [signed(2.0, sign) for sign in (0.0, -0.0, 0.0)] == [2, -2, 2]
        assert signed(0.1) == 0.1
        assert signed(np.float32(0.1)) == float(np.float32(0.1))
    assert signed.compile(1.0, math.nan) is signed.compile(2.0, float("nan"))


def test_identical_arrays_used_element_wise_take_the_fast_variant():
    x = numbers(100)
    add(x, x)
    assert np.array_equal(x, 2 * numbers(100))
    assert variant(add, x, x).entry is add.compile().entry


def test_interleaved_views_do_not_overlap():
    x = numbers(100)
    add(x[::2], x[1::2])
    assert np.array_equal(x[1::2], 4 * numbers(50) + 1)


@pytest.mark.parametrize(
    ("k", "views", "cause"),
    [
        (add, lambda x: (x[:-1], x[1:]), "'x' and 'y' overlap"),
        (reverse, lambda x: (x, x), "'x' and 'y' overlap"),
        (add, lambda x: (numbers(50), as_strided(x, (50,), (0,))), "elements of 'y' overlap"),
    ],
)
def test_other_overlap_runs_as_python_would_with_a_warning(k, views, cause):
    k(numbers(50), numbers(50))
    expected = numbers(100)
    x, y = views(expected)
    for i in range(len(x)):
        y[i] = y[i] + x[i] if k is add else x[-1 - i]
    for function in (k, k, k.compile()):
        actual = numbers(100)
        with pytest.warns(KernelWarning, match=cause) as caught:
            function(*views(actual))
        assert np.array_equal(actual, expected)
        assert caught[0].filename == __file__


def test_a_compiled_kernel_keeps_its_types_and_constants():
    compiled = signed.compile(np.float32(1), sign=-1.0)
    assert [compiled(0.1), compiled(0.1, -1.0)] == [-float(np.float32(0.1))] * 2
    with pytest.raises(ArgumentError, match=r"'sign' must be -1\.0"):
        compiled(1.0, 1.0)
    with pytest.raises(ArgumentError, match="'x' must be a number"):
        compiled(numbers(3))


def test_observers_hear_of_stages_the_cache_and_every_launch(cache_dir):
    events, first, second = [], add.with_settings(), add.with_settings()
    with options.observing(events.append):
        first(numbers(3), numbers(3))
    first(numbers(3), numbers(3))
    kinds = [event.kind for event in events]
    assert kinds == ["stage", "cache_miss", *["stage"] * (len(kinds) - 3), "launch"]
    events.clear()
    with options.observing(events.append):
        first(numbers(3), numbers(3))
        second(numbers(5), numbers(5))
    assert [(event.kind, event.sizes) for event in events] == [
        ("launch", {"n": 3}),
        ("stage", None),
        ("cache_hit", None),
        ("launch", {"n": 5}),
    ]


def test_tuned_settings_serve_their_size_class_unless_settings_are_explicit(cache_dir):
    k = add.with_settings()
    small, large = (numbers(8), numbers(8)), (numbers(1500), numbers(1500))
    k(*large)
    assert save_tuning(k, specialise(k), {"n": 1024}, {"lanes": 2, "unroll": None})
    for user in (k, add.with_settings()):
        assert variant(user, *large).metadata.tuned == {"lanes": 2}
        assert user.compile(*large).performance.vector_width == 2
        assert variant(user, *small).metadata.tuned == {}
    for args in (small, large):  # neither class's entry takes the other's calls
        assert python_frames(k, *args) != []
        assert python_frames(k, *args) == []
    assert variant(add.with_settings(lanes=4), *large).metadata.settings.lanes == 4
    assert variant(reverse.with_settings(name="add"), *large).metadata.tuned == {}
    with options.configured(use_cache=False):
        assert variant(k, *large).metadata.tuned == {}


def test_machine_limits_are_kept_by_key_and_target(cache_dir):
    assert save_machine_limits("2 threads", {"gb_per_s": 31.5})
    assert load_machine_limits("2 threads") == {"gb_per_s": 31.5}
    assert load_machine_limits("1 thread") is None
    assert load_machine_limits("2 threads", "cpu:aarch64") is None


def test_a_parameter_may_share_a_name_with_ours():
    @kernel
    def count(self: f64, target: f64, args: Const[int] = 1):
        return self + target + args

    assert count(self=1, target=2, args=3) == 6
    assert count.compile(self=1, target=2.0) is count.compile(target="cpu")
