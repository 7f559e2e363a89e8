"""Races whole programs on all threads against NumPy and parallel Numba.

Each takes the compiler's `prange` and gives the loops that both compilers get. NumPy gets the same
job as array code. A ratio is to the better of the two.
"""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import harness
import numpy as np
from harness import NUMBA, OURS, Result, Target
from numpy.lib.stride_tricks import sliding_window_view

from kernelctl import kernel, prange

NUMPY = "numpy"
STEPS, SPOT, STRIKE, RATE, VOLATILITY = 250, 100.0, 100.0, 0.05, 0.2
DRIFT, SPREAD = (RATE - VOLATILITY**2 / 2) / STEPS, VOLATILITY / math.sqrt(STEPS)


def asian_option(loop):
    def price(paths):
        total = 0.0
        for _path in loop(paths):
            spot, mean = SPOT, 0.0
            for _ in range(STEPS):
                spot *= math.exp(DRIFT + SPREAD * np.random.standard_normal())
                mean += spot / STEPS
            total += max(mean - STRIKE, 0.0)
        return math.exp(-RATE) * total / paths

    return price


def option_by_steps(paths):
    rng, spots, sums = np.random.default_rng(), np.full(paths, SPOT), np.zeros(paths)
    for _ in range(STEPS):
        spots *= np.exp(DRIFT + SPREAD * rng.standard_normal(paths))
        sums += spots
    return math.exp(-RATE) * np.maximum(sums / STEPS - STRIKE, 0).mean()


def median_of_slices(loop):
    def filtered(padded, r):
        out = np.empty((padded.shape[0] - 2 * r, padded.shape[1] - 2 * r))
        for i in loop(out.shape[0]):
            for j in range(out.shape[1]):
                out[i, j] = np.median(padded[i : i + 2 * r + 1, j : j + 2 * r + 1])
        return out

    return filtered


def median_of_scratch(loop):
    def filtered(padded, r):
        out = np.empty((padded.shape[0] - 2, padded.shape[1] - 2))
        for i in loop(out.shape[0]):
            window = np.empty(9, padded.dtype)
            for j in range(out.shape[1]):
                for k in range(9):
                    window[k] = padded[i + k // 3, j + k % 3]
                window.sort()
                out[i, j] = window[4]
        return out

    return filtered


def median_of_windows(padded, r):
    return np.median(sliding_window_view(padded, (2 * r + 1, 2 * r + 1)), axis=(2, 3))


def bordered_image(dtype):
    image = (np.random.default_rng(0).random((600, 800)) * 256).astype(dtype)
    return np.pad(image, 1, "edge"), 1


def mandelbrot(loop):
    def escape_times(points, limit):
        times = np.full(points.shape, limit)
        for i in loop(points.shape[0]):
            for j in range(points.shape[1]):
                z = 0j
                for k in range(limit):
                    z = z * z + points[i, j]
                    if abs(z) > 2:
                        times[i, j] = k
                        break
        return times

    return escape_times


def mandelbrot_by_steps(points, limit):
    times, alive = np.full(points.size, limit), np.arange(points.size)
    z, c = np.zeros(points.size, complex), points.ravel()
    for k in range(limit):
        z = z * z + c
        stays = abs(z) <= 2
        times[alive[~stays]] = k
        z, c, alive = z[stays], c[stays], alive[stays]
    return times.reshape(points.shape)


def plane():
    return np.linspace(-2, 1, 800) + 1j * np.linspace(-1.5, 1.5, 600)[:, None], 200


def small_solves(loop):
    def solved(a, b):
        x = np.empty_like(b)
        for i in loop(len(a)):
            x[i] = np.linalg.solve(a[i], b[i])
        return x

    return solved


def stacked_solve(a, b):
    return np.linalg.solve(a, b[..., None])[..., 0]


def systems():
    rng = np.random.default_rng(0)
    return rng.random((1_000_000, 3, 3)) + 3 * np.eye(3), rng.random((1_000_000, 3))


class Program(NamedTuple):
    loops: Callable[[Any], Any]
    arrays: Callable[..., Any]
    arguments: Callable[[], tuple[Any, ...]]
    least: float  # the speed that it must reach
    error: float = 0.0  # the greatest mean difference between two answers


PROGRAMS = {
    # Five standard errors of the difference between two estimates.
    "option": Program(asian_option, option_by_steps, lambda: (20_000,), 4, 0.4),
    **{
        f"{loops.__name__}_{dtype}": Program(
            loops, median_of_windows, partial(bordered_image, dtype), 5
        )
        for loops in (median_of_slices, median_of_scratch)
        for dtype in ("uint8", "float32", "float64")
    },
    # NumPy's products may be fused, which moves a few points on the edge of the set.
    "mandelbrot": Program(mandelbrot, mandelbrot_by_steps, plane, 5, 1e-3),
    "solves": Program(small_solves, stacked_solve, systems, 10, 1e-14),
}


def main() -> int:
    import numba

    options = harness.parse_options(__doc__, list(PROGRAMS))
    table = harness.new_table("Program", "ms", "Over NumPy", "Over Numba")
    results, targets = [], []
    for name in options.names:
        loops, arrays, arguments, least, error = PROGRAMS[name]
        peer, given = numba.njit(loops(numba.prange), parallel=True), arguments()
        functions = {OURS: kernel(loops(prange)), NUMPY: arrays, NUMBA: peer}
        calls = {label: partial(function, *given) for label, function in functions.items()}
        ours, *others = (call() for call in calls.values())
        if not all(np.mean(abs(ours - other)) <= error for other in others):
            raise harness.WrongAnswer(f"{name}: the answers differ")
        result = Result(name, harness.fastest_calls(calls, options.schedule))
        speeds = [result.speed_over(label) for label in (NUMPY, NUMBA)]
        table.add_row(name, f"{1e3 * result.seconds[OURS]:.2f}", *(f"{x:.1f}x" for x in speeds))
        results.append(result._asdict())
        targets.append(Target(f"{name} over the better peer", min(speeds), least))
    harness.show(table)
    return harness.conclude(targets, {"results": results}, options.json)


if __name__ == "__main__":
    with harness.fair_environment():
        sys.exit(main())
