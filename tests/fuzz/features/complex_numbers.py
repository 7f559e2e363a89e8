"""Complex scalars and arrays, their parts and real numbers, which meet at loops and branches."""

import numpy as np

from tests.fuzz.features import Program

SEEDS = 4
# The parts stay small whole numbers, so every result is exact.
_STEPS = (
    "z = z * 1j + a[i]",
    "z = complex(z.imag, z.real - {c})",
    "z = z.conjugate() if a[i].real > {c} else {c}",
    "z, w = w - {c}j, z",
    "w = a[i - {c}] if abs(z) > {c}.5 else -w",
    "a[i] = z",
    "a[i] *= 1j",
    "a[{c}] += w.imag",
    "a.real[i] = a[i - 1].imag",
    "a.imag[1:] = a.real[:-1]",
    "a[a.real > {c}] -= 1j",
    "a[:] = np.conj(a[::-1]) + {c}",
    "a = a[::-1]",
    "w = a[:{c}].sum() * 0 + (z == w)",
)


def generate(rng):
    steps = [rng.choice(_STEPS).format(c=rng.randrange(3)) for _ in range(rng.randint(1, 4))]
    lines = ["import numpy as np", "def fuzzed(a, z):", f"    w = {rng.choice(['0', '0.5', '1j'])}"]
    lines += ["    for i in range(len(a)):", *(f"        {step}" for step in steps)]
    numbers = np.array([complex(rng.randint(-4, 4), rng.randint(-4, 4)) for _ in range(19)])
    runs = [(numbers[:length].copy(), 1 - 2j) for length in (0, 1, 5, 19)]
    return Program("\n".join([*lines, "    return z, w, a.imag"]), runs, number_types=False)
