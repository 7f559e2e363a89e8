import math

from kernelctl import dims, f32, kernel, prange

(n,) = dims("n")


@kernel(fast_math=True, example={"n": 4096})
def nbody(position: f32[3, n], mass: f32[n], acceleration: f32[3, n]):
    """The gravitational acceleration of each body."""
    for i in prange(n):
        ax = ay = az = 0.0
        for j in range(n):
            dx = position[0, j] - position[0, i]
            dy = position[1, j] - position[1, i]
            dz = position[2, j] - position[2, i]
            inverse = 1.0 / math.sqrt(dx * dx + dy * dy + dz * dz + 1e-3)
            pull = mass[j] * inverse * inverse * inverse
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        acceleration[0, i] = ax
        acceleration[1, i] = ay
        acceleration[2, i] = az
