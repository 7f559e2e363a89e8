from contextlib import nullcontext

import numpy as np
import pytest

from kernelctl.checking.cases import Cases
from kernelctl.checking.comparison import Tolerance
from kernelctl.checking.plan import check_reference
from kernelctl.checking.rounding_bounds import RoundingBounds
from kernelctl.checking.unoptimised import Unoptimised
from tests.support.checking import kernel_file, plan_of, plant, verdict_on

FAST = "[settings]\nfast_math = true"
NORMAL = "normal(0, 1)"
EACH = "for i in prange(1, n - 1):\n    out[i] = "
SUM = "total = 0.0\nfor i in prange(n):\n    total += {}\nout[0] = total"
VECTORS = "x: f32[n]; out: f32[n]"


def against_unoptimised(plan):
    return Cases(plan, Tolerance(), nullcontext, None, 60).against_unoptimised(plan)


@pytest.mark.parametrize(
    ("body", "settings"),
    [
        (EACH + "x[i] ** 3 / x[i] - x[i] ** 2", ""),
        (EACH + "math.exp(x[i]) * math.exp(-x[i]) - 1", ""),
        (EACH + "(x[i - 1] + 0.1 * x[i]) + x[i + 1] - (x[i - 1] + x[i + 1]) - x[i] / 10", FAST),
        (EACH + "math.floor(x[i] * 1e6 / 7 + 0.3) % 2", FAST),
        (SUM.format("(x[i] - x[n - 1 - i]) / 3"), ""),
        ("out[0] = (x - x.mean()).sum()", ""),
    ],
)
def test_rounding_that_cancellation_lays_bare_passes(tmp_path, body, settings):
    path = kernel_file(tmp_path, body, VECTORS, settings)
    verdict = verdict_on(path, n="2001", x=NORMAL)
    assert verdict.passed and verdict.comparisons[0].within_bound
    plan = plan_of(path, n="2001", x=NORMAL)
    assert not check_reference(plan, Tolerance(atol=0, rtol=1e-7)).passed


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("layernorm", {"m": "200", "n": "500"}),
        ("black_scholes", {"n": "50000"}),
        ("matmul", {"m": "90", "n": "90", "k": "300", "a": NORMAL, "b": NORMAL}),
    ],
)
def test_bundled_kernels_pass_with_elements_near_zero(name, values):
    verdict = against_unoptimised(plan_of(name, **values))
    assert verdict.passed and verdict.comparisons[0].within_bound


def test_the_bias_of_a_serial_sum_is_not_the_kernels_fault(tmp_path):
    path = kernel_file(tmp_path, SUM.format("x[i] * 0.1"), "x: f32[n]; out: f32[1]")
    verdict = against_unoptimised(plan_of(path, n="300000", x="ones"))
    assert verdict.passed and verdict.comparisons[0].max_error > 30


@pytest.mark.parametrize("settings", ["", FAST])
@pytest.mark.parametrize("body", ["out[:] = x * 1.1 + x", EACH + "math.sqrt(x[i] * x[i] * 3)"])
def test_a_large_element_excuses_no_small_one(tmp_path, monkeypatch, body, settings):
    path, x = kernel_file(tmp_path, body, VECTORS, settings), "[1, 1e6, 1e-6, 1]"
    assert verdict_on(path, x=x).passed
    plant(monkeypatch, lambda values, _: np.multiply.at(values["out"], 2, 1.001))
    (comparison,) = verdict_on(path, x=x).comparisons
    assert not comparison.passed and comparison.detail.startswith("out[2]")


def test_a_row_that_cancels_excuses_no_other_row(monkeypatch):
    values = {"a": "[[1e4, 0.3, -1e4], [1e-3, 2e-3, 3e-3]]", "b": "[[0.7], [0.9], [0.7]]"}
    plant(monkeypatch, lambda values, _: np.add.at(values["c"], ([0, 1], 0), 1e-3))
    (comparison,) = verdict_on("matmul", **values).comparisons
    assert (comparison.within_bound, comparison.mismatches) == (1, 1)
    assert comparison.detail.startswith("c[1, 0]")


def test_a_bound_is_far_below_the_worst_case():
    plan = plan_of("dot", n="100000", x=NORMAL, y=NORMAL)
    result = Unoptimised(plan.kernel).run(plan, None)["result"]
    bounds, exact = RoundingBounds(plan, 60), Tolerance(rtol=0)
    assert bounds.compare("result", result + 0.01, result, exact).passed
    assert not bounds.compare("result", result + 0.5, result, exact).passed  # one term's size


@pytest.mark.parametrize(
    ("body", "element"),
    [
        (EACH + "x[i] - x[i]", "f32"),
        (EACH + "math.floor(f32(i) * 0.5) - i // 2", "f32"),
        (EACH + "int(f32(i) / 10 * 10) - i", "i32"),  # inexact, but every bit is fixed
    ],
)
def test_what_rounding_cannot_move_has_no_bound(tmp_path, monkeypatch, body, element):
    path = kernel_file(tmp_path, body, f"x: f32[n]; out: {element}[n]")
    step = 1e-30 if element == "f32" else -1
    plant(monkeypatch, lambda values, _: np.add(values["out"], step, out=values["out"]))
    assert verdict_on(path, n="50").comparisons[0].mismatches == 50


def test_an_element_that_rounding_may_make_nan_still_has_a_bound(tmp_path, monkeypatch):
    body = EACH + "math.sqrt(math.exp(x[i]) * math.exp(-x[i]) - 1)"
    path = kernel_file(tmp_path, body, VECTORS)
    assert verdict_on(path, n="200").passed
    plant(monkeypatch, lambda values, _: np.copyto(values["out"], 0.1, where=values["out"] == 0))
    assert verdict_on(path, n="200").comparisons[0].mismatches > 50


def test_noise_that_keeps_a_loop_from_ending_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr("kernelctl.checking.rounding_bounds._SAMPLING_SECONDS", 0)
    body = "while math.exp(x[0] - x[0]) * math.cos(x[0] - x[0]) != 1:\n    pass\nout[:] = x * 3"
    plant(monkeypatch, lambda values, _: values["out"].fill(7))
    assert not verdict_on(kernel_file(tmp_path, body, VECTORS), n="100").passed
