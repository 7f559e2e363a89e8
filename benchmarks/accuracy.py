"""Measure the greatest error of every maths function, in ULP, as docs/maths.md lists it.

    python -m benchmarks.accuracy [NAME ...] [--type f32|f64] [--stride N] [--samples N]

Exits with 1 if a function is outside its bound.
"""

import argparse
import math
import sys
from typing import NamedTuple

import numpy as np

from kernelctl import dims, f32, f64, kernel, prange, u32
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

CHUNK = 1 << 15  # small enough to stay in cache
# f32 computes these in f64, so the f64 kernel is no independent witness.
SAMPLED = ("gamma", "lgamma")
(n,) = dims("n")


class Variant(NamedTuple):
    label: str
    target: str
    fast_math: bool


VARIANTS = [Variant("default", "cpu", False), Variant("fast_math", "cpu", True)]
VARIANTS += [Variant("no FMA", target, False) for target in OLD_TARGETS[1:]]


class Worst(NamedTuple):
    error: float
    operands: tuple[float, ...]


@kernel
def fill_patterns(first: u32, stride: u32, patterns: u32[n]):
    for i in prange(n):
        patterns[i] = first + u32(i) * stride


@kernel
def widen(x: f32[n], wide: f64[n]):
    for i in prange(n):
        wide[i] = x[i]


@kernel
def measure_units(truth: f64[n], per_ulp: f64[n]):
    """How many f32 ULP make 1, at each true result."""
    for i in prange(n):
        per_ulp[i] = 2.0**-29 / math.ulp(min(max(abs(truth[i]), 2.0**-126), 2.0**127))


@kernel
def greatest_error(results: f32[n], truth: f64[n], per_ulp: f64[n], errors: f64[n]) -> f64:
    greatest = 0.0
    for i in prange(n):
        result, true = f64(results[i]), truth[i]
        # Infinity is one step past the greatest float.
        error = abs(min(abs(result), 2.0**128) - min(abs(true), 2.0**128)) * per_ulp[i]
        wrong = (result != result) | (math.copysign(1.0, result) != math.copysign(1.0, true))
        error = math.inf if wrong else error
        error = error if true == true else (math.inf if result == result else 0.0)
        errors[i] = error
        greatest = max(greatest, error)
    return greatest


def sweep(name: str, stride: int) -> tuple[int, list[Worst]]:
    """Every `stride`th f32 against the f64 kernel, whose own error is under 2 ** -26 of an ULP."""
    patterns, results = np.empty(CHUNK, np.uint32), np.empty(CHUNK, np.float32)
    x = patterns.view(np.float32)
    wide, truth, per_ulp, errors = np.empty((4, CHUNK))
    function = CASES[name].function
    reference = elementwise(function, [wide])
    kernels = [elementwise(function, [x], *variant[1:]) for variant in VARIANTS]
    worst = [Worst(0.0, ())] * len(kernels)
    starts = range(0, 2**32, CHUNK * stride)
    for first in starts:
        fill_patterns(np.uint32(first), np.uint32(stride), patterns)
        widen(x, wide)
        reference(wide, truth)
        measure_units(truth, per_ulp)
        for index, compiled in enumerate(kernels):
            compiled(x, results)
            error = float(greatest_error(results, truth, per_ulp, errors))
            if error > worst[index].error:
                worst[index] = Worst(error, (float(x[errors.argmax()]),))
    return len(starts) * CHUNK, worst


def sampled(name: str, dtype: type, count: int) -> tuple[int, list[Worst]]:
    """f64 against mpmath, and f32 against the C library's f64."""
    operands = sample(name, CASES[name].arity, dtype, count, seed=1)
    truth = true_results(name, operands, use_mpmath=dtype is np.float64)
    worst = []
    for variant in VARIANTS:
        errors = truth.errors(evaluate(CASES[name].function, operands, *variant[1:]))
        at = errors.argmax()
        worst.append(Worst(float(errors[at]), tuple(float(x[at]) for x in operands)))
    return len(operands[0]), worst


def measure(name: str, type_name: str, stride: int, samples: int) -> tuple[int, list[Worst]]:
    if type_name == "f64":
        return sampled(name, np.float64, samples if name in PROMISED else samples // 20)
    if name in SAMPLED:
        return sampled(name, np.float32, samples)
    return sweep(name, stride) if CASES[name].arity == 1 else sampled(name, np.float32, 5 * samples)


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure the maths functions' errors in ULP.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: every function")
    parser.add_argument("--type", choices=["f32", "f64"], help="default: both")
    parser.add_argument("--stride", type=int, default=1, help="take every Nth f32")
    parser.add_argument("--samples", type=int, default=2_000_000, help="f64 inputs a function")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in CASES]:
        parser.error(f"unknown function {unknown[0]!r}; choose from {', '.join(CASES)}")
    if not 1 <= options.stride <= CHUNK or options.samples < 1000:
        parser.error(f"--stride must be from 1 to {CHUNK}, and --samples at least 1000")
    passed = True
    for type_name in [options.type] if options.type else ["f64", "f32"]:
        for name in options.names or CASES:
            count, worst = measure(name, type_name, options.stride, options.samples)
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
