from kernelctl import dims, f32, kernel, prange

m, n, k = dims("m", "n", "k")


@kernel(fast_math=True, example={"m": 1024, "n": 1024, "k": 1024})
def matmul(a: f32[m, k], b: f32[k, n], c: f32[m, n]):
    """The product of two matrices."""
    for i in prange(m):
        for j in prange(n):
            total = 0.0
            for p in range(k):
                total += a[i, p] * b[p, j]
            c[i, j] = total
