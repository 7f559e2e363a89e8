import random

import numpy as np

from kernelctl import kernel, prange

UNSEEDED = np.random.default_rng()


@kernel
def three(rng: np.random.Generator):
    return rng.random(), np.random.rand(), random.random()


@kernel
def noise(n=5):
    out = UNSEEDED.random(n)
    for i in prange(n):
        out[i] += np.random.rand()
    return out
