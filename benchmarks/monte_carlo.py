"""Prices an Asian option by Monte Carlo on all threads, against NumPy and parallel Numba."""

import math
import sys
from typing import Any

import harness
import numpy as np
from harness import NUMBA, OURS, Result, Target

from kernelctl import kernel, prange

PATHS, STEPS = 20_000, 250
SPOT, STRIKE, RATE, VOLATILITY = 100.0, 100.0, 0.05, 0.2
DRIFT, SPREAD = (RATE - VOLATILITY**2 / 2) / STEPS, VOLATILITY / math.sqrt(STEPS)
TOLERANCE = 0.4  # five standard errors of the difference between two estimates


def by_paths(loop: Any) -> Any:
    def price(paths, steps):
        total = 0.0
        for _path in loop(paths):
            spot, mean = SPOT, 0.0
            for _ in range(steps):
                spot *= math.exp(DRIFT + SPREAD * np.random.standard_normal())
                mean += spot / steps
            total += max(mean - STRIKE, 0.0)
        return math.exp(-RATE) * total / paths

    return price


def by_steps(paths: int, steps: int) -> float:
    rng, spots, sums = np.random.default_rng(), np.full(paths, SPOT), np.zeros(paths)
    for _ in range(steps):
        spots *= np.exp(DRIFT + SPREAD * rng.standard_normal(paths))
        sums += spots
    return float(math.exp(-RATE) * np.maximum(sums / steps - STRIKE, 0).mean())


def main() -> int:
    import numba

    options = harness.parse_options(__doc__, ["asian"])
    functions = {
        OURS: kernel(by_paths(prange)),
        "numpy": by_steps,
        NUMBA: numba.njit(by_paths(numba.prange), parallel=True),
    }
    prices = [function(PATHS, STEPS) for function in functions.values()]
    if max(prices) - min(prices) > TOLERANCE:
        raise harness.WrongAnswer(f"the prices differ: {prices}")
    calls = {label: lambda f=f: f(PATHS, STEPS) for label, f in functions.items()}
    result = Result("asian", harness.fastest_calls(calls, options.schedule))
    table = harness.new_table("Contestant", "ms")
    for label, seconds in result.seconds.items():
        table.add_row(label, f"{1e3 * seconds:.1f}")
    harness.show(table)
    speed = min(result.speed_over(x) for x in ("numpy", NUMBA))
    target = Target("Over the better of NumPy and Numba", speed, 4)
    return harness.conclude([target], {"results": [result._asdict()]}, options.json)


if __name__ == "__main__":
    with harness.fair_environment():
        sys.exit(main())
