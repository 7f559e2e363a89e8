from kernelctl import dims, f32, kernel, prange

m, n = dims("m", "n")


@kernel(fast_math=True, example={"m": 2048, "n": 2048})
def blur(image: f32[m, n], out: f32[m - 2, n - 2]):
    """The mean of each 3 x 3 window."""
    for i in prange(m - 2):
        for j in prange(n - 2):
            total = 0.0
            for di in range(3):
                for dj in range(3):
                    total += image[i + di, j + dj]
            out[i, j] = total / 9.0
