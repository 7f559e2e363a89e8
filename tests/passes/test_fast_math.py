"""What `fast_math` changes stays within 8 ULP and keeps special values."""

import math

import numpy as np
import pytest

import kernelctl
from kernelctl import Const, dims, f32, f64, prange
from tests.support.language import assert_same, edges
from tests.support.passes import Cases

(n,) = dims("n")
cases = Cases()


@cases.declines("estimate-roots", sizes=())
@cases.fires("estimate-roots", sizes=(), fast_math=True)
def reciprocal_root(x: f32[n], out: f32[n]):
    for i in prange(n):
        out[i] = 1 / math.sqrt(x[i])


@cases.declines("estimate-roots", fast_math=True)
def root_is_needed_too(x: f32[n], out: f32[n]):
    for i in prange(n):
        root = math.sqrt(x[i])
        out[i] = root + 4 / root


@cases.declines("fast-math", shows="muladd")
@cases.fires("fast-math", shows="muladd", fast_math=True)
def product_and_sum(x: f64[n], out: f64[n]):
    for i in prange(n):
        out[i] = out[i] - x[i] * x[i] + 1


@cases.fires("clear-factors", fast_math=True)
def sum_of_some_products(x: f32[n], weights: f32[20], out: f32[n]):
    for i in prange(n):
        total = f32(-0.0)
        for j in range(20):
            if x[i] < 3:
                total += x[i] * weights[j]
        out[i] = total


@cases.declines("clear-factors", fast_math=True)
def other_arm_is_not_the_sum(x: f32[n], out: f32[n]):
    for i in prange(n):
        out[i] = x[i] * x[i] + out[i] if x[i] < 3 else x[i]


@pytest.mark.parametrize("case", cases, ids=cases.ids)
def test_pass(case):
    case.check()


def inputs():
    anywhere = np.random.default_rng(0).integers(0, 1 << 31, 100_000, np.uint32).view(np.float32)
    return np.concatenate([edges("f32"), anywhere])


def assert_within_eight_ulp(actual, exact):
    with np.errstate(all="ignore"):
        rounded = exact.astype(np.float32)
        ordinary = np.isfinite(rounded) & (exact != 0)
        errors = np.abs(actual - exact)[ordinary] / np.spacing(np.abs(rounded[ordinary]))
    assert_same(actual[~ordinary], rounded[~ordinary])
    assert errors.max() <= 8


def test_reciprocal_root():
    x = inputs()
    out = np.empty_like(x)
    kernelctl.kernel(reciprocal_root, fast_math=True).compile(target="cpu")(x, out)
    with np.errstate(all="ignore"):
        assert_within_eight_ulp(out, 1 / np.sqrt(x.astype(np.float64)))


@kernelctl.kernel(fast_math=True)
def raised(x: f32[n], out: f32[n], exponent: Const[float]):
    for i in prange(n):
        out[i] = x[i] ** exponent


@pytest.mark.parametrize("exponent", [-2.5, -1.5, -0.5, 1.5, 2.5])
def test_half_powers(exponent):
    x = inputs()
    out = np.empty_like(x)
    raised(x, out, exponent)
    with np.errstate(all="ignore"):
        assert_within_eight_ulp(out, np.power(x.astype(np.float64), np.full(x.size, exponent)))


def test_quotient_by_a_tiny_or_huge_invariant():
    @kernelctl.kernel(fast_math=True)
    def divided(x: f32[n], divisor: f32, out: f32[n]):
        for i in prange(n):
            out[i] = x[i] / divisor

    x = edges("f32")
    out = np.empty_like(x)
    for divisor in np.float32([3, 1e-42, 3e38]):
        divided(x, divisor, out)
        with np.errstate(all="ignore"):
            assert_within_eight_ulp(out, x.astype(np.float64) / divisor)


def test_skipped_products_leave_a_sum_untouched():
    x = np.tile(np.float32([5, np.nan, np.inf, -2]), 25)
    out = np.empty_like(x)
    kernelctl.kernel(sum_of_some_products, fast_math=True)(x, np.ones(20, np.float32), out)
    assert_same(out, np.tile(np.float32([-0.0, -0.0, -0.0, -40]), 25))
