"""Measure the greatest error of every maths function, in ULP, as docs/maths.md lists it.

    python -m benchmarks.accuracy [NAME ...] [--type f32|f64] [--stride N] [--samples N]

Exits with 1 if a function is outside its bound.
"""

import argparse
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kernelctl import dims, f32, f64, kernel, prange
from tests.support.maths import (
    CASES,
    FAST_BOUND,
    OLD_TARGETS,
    PROMISED,
    elementwise,
    evaluate,
    true_results,
)
from tests.support.maths_inputs import sample

CHUNK = 1 << 13  # small enough to stay in cache
# f32 computes these in f64, so the f64 kernel is no independent witness.
SAMPLED = ("gamma", "lgamma")
# The default stride and samples, by whether the language promises the function's bound.
EFFORT = {True: (1, 2_000_000), False: (101, 30_000)}
(n,) = dims("n")


class Variant(NamedTuple):
    label: str
    target: str
    fast_math: bool
    period: int = 1  # a sweep gives it one chunk in so many


VARIANTS = [Variant("default", "cpu", False), Variant("fast_math", "cpu", True)]
VARIANTS += [Variant("no FMA", target, False, 7) for target in OLD_TARGETS[1:]]


class Worst(NamedTuple):
    error: float
    operands: tuple[float, ...]


def truth_kernel(function: Callable[[float], float]) -> Any:
    @kernel
    def describe_truth(x: f32[n], size: f64[n], per_ulp: f64[n], rounded: f32[n]):
        """Each true result's magnitude, how many f32 ULP make 1 there, and its nearest f32."""
        for i in prange(n):
            true = function(f64(x[i]))
            size[i] = min(abs(true), 2.0**128)  # infinity is one step past the greatest float
            per_ulp[i] = 2.0**-29 / math.ulp(min(max(abs(true), 2.0**-126), 2.0**127))
            rounded[i] = true

    return describe_truth


@kernel
def greatest_error(results: f32[n], size: f64[n], per_ulp: f64[n], rounded: f32[n]) -> f64:
    """In ULP. A wrong sign or a wrong NaN is an infinite error."""
    greatest, wrong = 0.0, False
    for i in prange(n):
        result, true = results[i], rounded[i]
        flipped = (result != result) | (np.signbit(result) != np.signbit(true))
        wrong = wrong or (flipped if true == true else result == result)
    for i in prange(n):
        # This skips NaN, which the first loop has judged.
        greatest = max(greatest, abs(min(f64(abs(results[i])), 2.0**128) - size[i]) * per_ulp[i])
    return math.inf if wrong else greatest


def _culprit(greatest: float, *columns: np.ndarray) -> int:
    """Which element has the greatest error."""
    low, high = 0, len(columns[0])
    while high - low > 1:
        middle = (low + high) // 2
        is_low = greatest_error(*(column[low:middle] for column in columns)) == greatest
        low, high = (low, middle) if is_low else (middle, high)
    return low


def sweep(name: str, stride: int) -> tuple[int, list[Worst]]:
    """Every `stride`th f32 against the f64 kernel, whose own error is under 2 ** -26 of an ULP."""
    patterns = np.arange(0, CHUNK * stride, stride).astype(np.uint32)
    x, step = patterns.view(np.float32), np.uint32(CHUNK * stride)
    results, truth = np.empty_like(x), (np.empty(CHUNK), np.empty(CHUNK), np.empty_like(x))
    function = CASES[name].function
    describe_truth = truth_kernel(function)
    kernels = [elementwise(function, [x], v.target, v.fast_math) for v in VARIANTS]
    worst = [Worst(0.0, ())] * len(kernels)
    # Where fast_math changes nothing, one measurement serves both variants.
    codes = [compiled.module.code for compiled in kernels]
    firsts = [codes.index(code) for code in codes]
    chunks = -(-(2**32) // int(step))
    for chunk in range(chunks):
        describe_truth(x, *truth)
        for index, compiled in enumerate(kernels):
            if firsts[index] != index or chunk % VARIANTS[index].period:
                continue
            compiled(x, results)
            error = float(greatest_error(results, *truth))
            if error > worst[index].error:
                worst[index] = Worst(error, (float(x[_culprit(error, results, *truth)]),))
        patterns += step
    return chunks * CHUNK, [worst[first] for first in firsts]


def sampled(name: str, dtype: type, count: int) -> tuple[int, list[Worst]]:
    """f64 against mpmath, and f32 against the C library's f64."""
    operands = sample(name, CASES[name].arity, dtype, count, seed=1)
    truth = true_results(name, operands, use_mpmath=dtype is np.float64)
    worst = []
    for variant in VARIANTS:
        errors = truth.errors(
            evaluate(CASES[name].function, operands, variant.target, variant.fast_math)
        )
        at = errors.argmax()
        worst.append(Worst(float(errors[at]), tuple(float(x[at]) for x in operands)))
    return len(operands[0]), worst


def measure(name: str, type_name: str, stride: int, samples: int) -> tuple[int, list[Worst]]:
    if type_name == "f64":
        return sampled(name, np.float64, samples)
    if name in SAMPLED or CASES[name].arity > 1:
        return sampled(name, np.float32, 10 * samples)
    return sweep(name, stride)


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure the maths functions' errors in ULP.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every function")
    parser.add_argument("--type", choices=["f32", "f64"], help="default: both")
    parser.add_argument("--stride", type=int, help="take every Nth f32")
    parser.add_argument("--samples", type=int, help="f64 inputs a function")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in CASES]:
        parser.error(f"unknown function {unknown[0]!r}; choose from {', '.join(CASES)}")
    if not 1 <= (options.stride or 1) <= CHUNK or (options.samples or 1000) < 1000:
        parser.error(f"--stride must be from 1 to {CHUNK}, and --samples at least 1000")
    passed = True
    for type_name in [options.type] if options.type else ["f64", "f32"]:
        for name in options.names or CASES:
            stride, samples = EFFORT[name in PROMISED]
            count, worst = measure(
                name, type_name, options.stride or stride, options.samples or samples
            )
            cells = []
            for variant, (error, operands) in zip(VARIANTS, worst, strict=True):
                within = error <= (FAST_BOUND if variant.fast_math else CASES[name].bound)
                passed &= within
                verdict = "" if within else " OUT OF BOUNDS"
                cells.append(f"{variant.label} {error:.3f}{verdict} at {list(operands)}")
            print(f"{name} {type_name}, {count:,} inputs: {'; '.join(cells)}", flush=True)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
