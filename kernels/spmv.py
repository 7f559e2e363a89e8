import numpy as np

from kernelctl import dims, f32, i32, kernel, prange

m, n, nnz = dims("m", "n", "nnz")


def sparse_example(rng, m=200_000, n=200_000):
    per_row = 16
    return {
        "starts": np.arange(m + 1, dtype=np.int32) * per_row,
        "columns": rng.integers(0, n, m * per_row, dtype=np.int32),
        "values": rng.random(m * per_row, dtype=np.float32),
        "x": rng.random(n, dtype=np.float32),
    }


@kernel(fast_math=True, example=sparse_example)
def spmv(starts: i32[m + 1], columns: i32[nnz], values: f32[nnz], x: f32[n], y: f32[m]):
    """A sparse matrix, in compressed rows, times a vector."""
    for i in prange(m):
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += values[k] * x[columns[k]]
        y[i] = total
