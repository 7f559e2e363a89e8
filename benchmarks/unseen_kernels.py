"""Ten kernels unlike the bundled ones, written the way the formula reads."""

import math

from kernelctl import dims, f32, f64, i32, kernel, prange, u8, u32

m, n, k = dims("m", "n", "k")


@kernel(fast_math=True, example={"m": 1001, "n": 2003, "width": 0.1, "samples": "normal(0, 1)"})
def kernel_density(points: f64[m], samples: f64[n], width: f64, density: f64[m]):
    for i in prange(m):
        total = 0.0
        for j in range(n):
            distance = (points[i] - samples[j]) / width
            total += math.exp(-0.5 * distance * distance)
        density[i] = total / (n * width * math.sqrt(2 * math.pi))


@kernel(example={"m": 1081, "n": 1921, "image": "randint(0, 256)"})
def greyscale(image: u8[m, n, 3], grey: u8[m, n]):
    for i in prange(m):
        for j in prange(n):
            red, green, blue = int(image[i, j, 0]), int(image[i, j, 1]), int(image[i, j, 2])
            grey[i, j] = (77 * red + 150 * green + 29 * blue + 128) >> 8


@kernel(fast_math=True, example={"m": 97, "n": 101, "k": 103, "rate": 0.1})
def heat_3d(u: f64[m, n, k], rate: f64, out: f64[m, n, k]):
    for x in prange(1, m - 1):
        for y in prange(1, n - 1):
            for z in prange(1, k - 1):
                around = u[x - 1, y, z] + u[x + 1, y, z] + u[x, y - 1, z] + u[x, y + 1, z]
                around += u[x, y, z - 1] + u[x, y, z + 1]
                out[x, y, z] = u[x, y, z] + rate * (around - 6 * u[x, y, z])


@kernel(fast_math=True, example={"n": 2999, "position": "uniform(0, 20)", "cutoff": 5.0})
def lennard_jones(position: f32[n, 3], cutoff: f32, force: f32[n, 3]):
    for i in prange(n):
        fx = fy = fz = 0.0
        for j in range(n):
            dx = position[i, 0] - position[j, 0]
            dy = position[i, 1] - position[j, 1]
            dz = position[i, 2] - position[j, 2]
            squared = dx * dx + dy * dy + dz * dz
            if j != i and squared < cutoff * cutoff:
                inverse = 1.0 / (squared + 0.5)
                sixth = inverse * inverse * inverse
                strength = 24.0 * inverse * sixth * (2.0 * sixth - 1.0)
                fx += strength * dx
                fy += strength * dy
                fz += strength * dz
        force[i, 0] = fx
        force[i, 1] = fy
        force[i, 2] = fz


@kernel(fast_math=True, example={"n": 100_003, "m": 50, "k": 7})
def nearest_centre(points: f32[n, k], centres: f32[m, k], labels: i32[n]):
    for i in prange(n):
        best, best_distance = 0, math.inf
        for c in range(m):
            distance = 0.0
            for d in range(k):
                distance += (points[i, d] - centres[c, d]) ** 2
            if distance < best_distance:
                best, best_distance = c, distance
        labels[i] = best


@kernel(
    fast_math=True,
    example={"n": 100_001, "mean": "uniform(0, 6.28)", "eccentricity": "uniform(0, 0.9)"},
)
def kepler(mean: f64[n], eccentricity: f64[n], anomaly: f64[n]):
    for i in prange(n):
        e = eccentricity[i]
        angle = math.pi if e > 0.8 else mean[i]
        for _ in range(50):
            step = (angle - e * math.sin(angle) - mean[i]) / (1.0 - e * math.cos(angle))
            angle -= step
            if abs(step) < 1e-12:
                break
        anomaly[i] = angle


def rotate_left(value, bits):
    return (value << bits) | (value >> (32 - bits))


@kernel(example={"n": 500_009, "keys": "randint(0, 4000000000)", "seed": 42})
def murmur_hash(keys: u32[n, 4], seed: u32, hashes: u32[n]):
    for i in prange(n):
        h = seed
        for word in range(4):
            h ^= rotate_left(keys[i, word] * 0xCC9E2D51, 15) * 0x1B873593
            h = rotate_left(h, 13) * 5 + 0xE6546B64
        h ^= 16
        h = (h ^ (h >> 16)) * 0x85EBCA6B
        h = (h ^ (h >> 13)) * 0xC2B2AE35
        hashes[i] = h ^ (h >> 16)


@kernel(fast_math=True, example={"n": 1_000_003, "k": 31})
def fir_filter(signal: f32[n], taps: f32[k], out: f32[n - k + 1]):
    for i in prange(n - k + 1):
        total = 0.0
        for j in range(k):
            total += taps[j] * signal[i + j]
        out[i] = total


@kernel(fast_math=True, example={"m": 701, "n": 997, "k": 45})
def manhattan(a: f32[m, k], b: f32[n, k], distances: f32[m, n]):
    for i in prange(m):
        for j in prange(n):
            total = 0.0
            for d in range(k):
                total += abs(a[i, d] - b[j, d])
            distances[i, j] = total


@kernel(fast_math=True, example={"m": 1999, "n": 777})
def column_variance(table: f64[m, n], variance: f64[n]):
    for j in prange(n):
        total = 0.0
        for i in range(m):
            total += table[i, j]
        mean = total / m
        squares = 0.0
        for i in range(m):
            squares += (table[i, j] - mean) ** 2
        variance[j] = squares / m
