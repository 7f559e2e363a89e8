import math

from kernelctl import dims, f32, kernel, prange

m, n = dims("m", "n")


@kernel(fast_math=True, example={"m": 2048, "n": 1024, "x": "normal(0, 1)"})
def layernorm(x: f32[m, n], gain: f32[n], bias: f32[n], out: f32[m, n]):
    """Each row scaled to mean 0 and variance 1, then by a gain and a bias."""
    for i in prange(m):
        total = 0.0
        for j in prange(n):
            total += x[i, j]
        mean = total / n
        squares = 0.0
        for j in prange(n):
            squares += (x[i, j] - mean) ** 2
        scale = 1.0 / math.sqrt(squares / n + 1e-5)
        for j in prange(n):
            out[i, j] = (x[i, j] - mean) * scale * gain[j] + bias[j]
