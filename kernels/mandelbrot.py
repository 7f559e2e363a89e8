from kernelctl import dims, f32, i32, kernel, prange

m, n = dims("m", "n")


@kernel(example={"m": 1024, "n": 1024, "limit": 256})
def mandelbrot(limit: i32, steps: i32[m, n]):
    """The steps that each point of a grid takes to escape."""
    for i in prange(m):
        for j in prange(n):
            cr = f32(j) * f32(3.0 / n) - 2.0
            ci = f32(i) * f32(3.0 / m) - 1.5
            zr = zi = f32(0.0)
            count = i32(0)
            while count < limit and zr * zr + zi * zi <= 4.0:
                zr, zi = zr * zr - zi * zi + cr, 2.0 * zr * zi + ci
                count += 1
            steps[i, j] = count
