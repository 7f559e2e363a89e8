// The loops of unrolled.py.

#include "common.h"

void scale_by_fours(long n, float *x, float factor) {
    for (long i = 0; i < 4 * n - 3; i += 4) {
        x[i] *= factor;
        x[i + 1] *= factor;
        x[i + 2] *= factor;
        x[i + 3] *= factor;
    }
}

double dot_with_four_sums(long n, const double *x, const double *y) {
    double a = 0, b = 0, c = 0, d = 0;
    for (long i = 0; i < n - 3; i += 4) {
        a += x[i] * y[i];
        b += x[i + 1] * y[i + 1];
        c += x[i + 2] * y[i + 2];
        d += x[i + 3] * y[i + 3];
    }
    return (a + b) + (c + d);
}

void multiply_spectra(long n, const float *restrict a, const float *restrict b,
                      float *restrict out) {
    for (long i = 0; i < 2 * n; i += 2) {
        out[i] = a[i] * b[i] - a[i + 1] * b[i + 1];
        out[i + 1] = a[i] * b[i + 1] + a[i + 1] * b[i];
    }
}

void move_points(long n, double position[restrict n][3], const double speed[restrict n][3],
                 double dt) {
    for (long i = 0; i < n; i++) {
        position[i][0] += dt * speed[i][0];
        position[i][1] += dt * speed[i][1];
        position[i][2] += dt * speed[i][2];
    }
}

void merge_counts_by_threes(long n, int32_t *restrict total, const int32_t *restrict part) {
    for (long block = 0; block < n; block++) {
        total[3 * block] += part[3 * block];
        total[3 * block + 1] += part[3 * block + 1];
        total[3 * block + 2] += part[3 * block + 2];
    }
}
