"""unseen_kernels.py as a careful Numba user writes it: parallel, no checks, no stray widening."""

import math

import numpy as np
from numba import float32 as f
from numba import get_num_threads, njit, prange, uint16, uint32

best = njit(parallel=True, fastmath=True, error_model="numpy", cache=True)


@best
def kernel_density(points, samples, width, density):
    factor = -0.5 / (width * width)
    scale = 1 / (samples.size * width * math.sqrt(2 * math.pi))
    for i in prange(points.size):
        point, total = points[i], 0.0
        for j in range(samples.size):
            gap = point - samples[j]
            total += math.exp(factor * gap * gap)
        density[i] = total * scale


@best
def greyscale(image, grey):
    """Flat rows give LLVM a constant stride of three, which it turns into shuffles."""
    rows = image.reshape(grey.shape[0], -1)
    for i in prange(grey.shape[0]):
        row, to = rows[i], grey[i]
        for j in range(to.size):
            to[j] = uint16(77 * row[3 * j] + 150 * row[3 * j + 1] + 29 * row[3 * j + 2] + 128) >> 8


@best
def heat_3d(u, rate, out):
    for x in prange(u.shape[0] - 2):
        for y in range(u.shape[1] - 2):
            row, to = u[x + 1, y + 1], out[x + 1, y + 1]
            a, b, c, d = u[x, y + 1], u[x + 2, y + 1], u[x + 1, y], u[x + 1, y + 2]
            for z in range(u.shape[2] - 2):
                around = a[z + 1] + b[z + 1] + c[z + 1] + d[z + 1] + row[z] + row[z + 2]
                to[z + 1] = row[z + 1] + rate * (around - 6 * row[z + 1])


@best
def lennard_jones(position, cutoff, force):
    """Copies the columns so that the inner loop vectorises. A particle adds zero to itself."""
    x, y, z = position[:, 0].copy(), position[:, 1].copy(), position[:, 2].copy()
    limit = f(cutoff) * f(cutoff)
    for i in prange(x.size):
        fx, fy, fz = f(0), f(0), f(0)
        px, py, pz = x[i], y[i], z[i]
        for j in range(x.size):
            dx, dy, dz = px - x[j], py - y[j], pz - z[j]
            squared = dx * dx + dy * dy + dz * dz
            inverse = f(1) / (squared + f(0.5))
            sixth = inverse * inverse * inverse
            strength = f(24) * inverse * sixth * (f(2) * sixth - f(1)) if squared < limit else f(0)
            fx += strength * dx
            fy += strength * dy
            fz += strength * dz
        force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz


@best
def nearest_centre(points, centres, labels):
    for i in prange(points.shape[0]):
        point = points[i]
        nearest, least = 0, np.finfo(np.float32).max
        for c in range(centres.shape[0]):
            distance = f(0)
            for d in range(point.size):
                gap = point[d] - centres[c, d]
                distance += gap * gap
            if distance < least:
                nearest, least = c, distance
        labels[i] = nearest


@best
def kepler(mean, eccentricity, anomaly):
    for i in prange(mean.size):
        e, goal = eccentricity[i], mean[i]
        angle = math.pi if e > 0.8 else goal
        for _ in range(50):
            step = (angle - e * math.sin(angle) - goal) / (1.0 - e * math.cos(angle))
            angle -= step
            if abs(step) < 1e-12:
                break
        anomaly[i] = angle


@njit(inline="always")
def rotate_left(value, bits):
    return uint32((value << uint32(bits)) | (value >> uint32(32 - bits)))


@best
def murmur_hash(keys, seed, hashes):
    """Numba widens integers to 64 bits, so every step is cast back."""
    words = keys.reshape(-1)
    for i in prange(hashes.size):
        h = uint32(seed)
        for word in range(4):
            key = uint32(words[4 * np.int64(i) + word] * uint32(0xCC9E2D51))
            h = uint32(h ^ uint32(rotate_left(key, 15) * uint32(0x1B873593)))
            h = uint32(rotate_left(h, 13) * uint32(5) + uint32(0xE6546B64))
        h = uint32(h ^ uint32(16))
        h = uint32((h ^ (h >> uint32(16))) * uint32(0x85EBCA6B))
        h = uint32((h ^ (h >> uint32(13))) * uint32(0xC2B2AE35))
        hashes[i] = h ^ (h >> uint32(16))


@best
def fir_filter(signal, taps, out):
    """A tap at a time over blocks that stay in cache, so that the long loop gets the lanes."""
    for block in prange((out.size + 2047) // 2048):
        start = 2048 * np.int64(block)
        to = out[start : start + 2048]
        for i in range(to.size):
            to[i] = 0
        for j in range(taps.size):
            tap, window = taps[j], signal[start + j :]
            for i in range(to.size):
                to[i] += tap * window[i]


@best
def manhattan(a, b, distances):
    """Transposes b, so that the long loop is innermost and contiguous."""
    columns = np.ascontiguousarray(b.T)
    for i in prange(a.shape[0]):
        to = distances[i]
        for j in range(to.size):
            to[j] = 0
        for d in range(a.shape[1]):
            value, column = a[i, d], columns[d]
            for j in range(to.size):
                to[j] += abs(value - column[j])


@best
def _column_variance(table, variance, parts):
    m, n = table.shape
    for part in prange(parts):
        low, high = np.int64(part) * n // parts, (np.int64(part) + 1) * n // parts
        mean, squares = np.zeros(high - low), np.zeros(high - low)
        for i in range(m):
            row = table[i, low:high]
            for j in range(row.size):
                mean[j] += row[j]
        for j in range(mean.size):
            mean[j] /= m
        for i in range(m):
            row = table[i, low:high]
            for j in range(row.size):
                squares[j] += (row[j] - mean[j]) ** 2
        for j in range(mean.size):
            variance[low + j] = squares[j] / m


def column_variance(table, variance):
    """Each thread walks along the rows of its own band of columns."""
    _column_variance(table, variance, get_num_threads())
