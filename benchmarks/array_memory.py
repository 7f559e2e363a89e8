"""Array statements: an expression allocates only its result, and calls leave nothing behind."""

import resource
import sys

import harness
import numpy as np
from harness import Target
from memory import growth, resident_mebibytes

import kernelctl

LENGTH = 1 << 24  # 128 MiB of f64
CALLS = 10_000


@kernelctl.kernel
def five_operators(a, b, c):
    return (a + b) * (a - c) / 2 + b


@kernelctl.kernel
def smoothed(u, steps, limit):
    """It has temporaries, rebinds an array in a loop, and returns two views or faults."""
    for _ in range(steps):
        u = u + 0.1 * np.roll(u, 1)
        u[1:] -= 0.1 * u[:-1]
    assert u[0] < limit
    return u[::2], u[1::2]


def fault(u):
    try:
        smoothed(u, 3, -1.0)
    except kernelctl.KernelFault:
        return
    raise AssertionError("the kernel's assertion held")


def peak_over_result() -> float:
    """How far one call raises the peak resident memory, in sizes of its result."""
    five_operators(*np.ones((3, 100_000)))  # compiles it, and starts the threads
    a, b, c = np.ones((3, LENGTH))
    before = resident_mebibytes()
    result = five_operators(a, b, c)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1 << 10)
    return (peak - before) / (result.nbytes / (1 << 20))


def main() -> int:
    targets = [Target("Five operators: added peak over the result", peak_over_result(), 1.05, True)]
    u = np.ones(20_000)
    cases = {
        "five operators": lambda _: five_operators(u, u, u),
        "a time loop": lambda _: smoothed(u, 3, 9.0),
        "a time loop that faults": lambda _: fault(u),
    }
    for name, call in cases.items():
        description = f"MiB of growth over {CALLS:,} calls of {name}"
        targets.append(Target(description, growth(call, CALLS), 1, at_most=True))
    return harness.conclude(targets, {}, None)


if __name__ == "__main__":
    with harness.fair_environment():
        sys.exit(main())
