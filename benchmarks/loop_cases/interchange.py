"""Two loops over a matrix, often in the order that suits neither lanes nor the cache."""

import numpy as np

from .inputs import case, doubles, integers, singles


@case(lambda m=600, n=300: [doubles(m, n), np.zeros(n)])
def column_means(table, out):
    rows, columns = table.shape
    for j in range(columns):
        total = 0.0
        for i in range(rows):
            total += table[i, j]
        out[j] = total / rows


@case(lambda m=400, n=300: [singles(m, n)])
def accumulate_downwards(rain):
    for j in range(rain.shape[1]):
        for i in range(1, rain.shape[0]):
            rain[i, j] += 0.9 * rain[i - 1, j]


@case(lambda m=400, n=300: [singles(m, n)])
def smooth_along_rows(image):
    for i in range(image.shape[0]):
        for j in range(1, image.shape[1]):
            image[i, j] = 0.5 * (image[i, j] + image[i, j - 1])


@case(lambda n=400: [doubles(n, n)])
def mirror_upper_triangle(a):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = a[j, i]


@case(lambda m=400, n=300: [doubles(m, n), doubles(n), doubles(n, low=1, high=2)])
def standardise_columns(table, mean, scale):
    for j in range(table.shape[1]):
        for i in range(table.shape[0]):
            table[i, j] = (table[i, j] - mean[j]) * scale[j]


@case(lambda m=400, n=300: [integers(np.uint8, 256, m, n), np.zeros((m + 1, n + 1), np.int32)])
def integral_image(image, sums):
    for i in range(image.shape[0]):
        for j in range(image.shape[1]):
            sums[i + 1, j + 1] = sums[i, j + 1] + sums[i + 1, j] - sums[i, j] + image[i, j]


@case(lambda m=400, n=300: [integers(np.uint16, 4096, m, n), np.zeros((n, m), np.uint16)])
def quarter_turn(image, out):
    height, width = image.shape
    for y in range(height):
        for x in range(width):
            out[x, height - 1 - y] = image[y, x]


@case(lambda m=40_000, n=3: [singles(m, n), np.zeros(m, np.float32)])
def short_row_norms(vectors, out):
    for i in range(vectors.shape[0]):
        for j in range(vectors.shape[1]):
            out[i] += vectors[i, j] * vectors[i, j]


@case(lambda m=400, n=300: [integers(np.int32, 1000, m, n), np.zeros(n, np.int32)])
def last_row_over_limit(load, out):
    for j in range(load.shape[1]):
        for i in range(load.shape[0]):
            if load[i, j] > 700:
                out[j] = i


@case(lambda m=400, n=300: [doubles(m, n), np.zeros(m + n - 1)])
def antidiagonal_sums(a, out):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[i + j] += a[i, j]
