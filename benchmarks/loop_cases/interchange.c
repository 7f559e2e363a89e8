// The loops of interchange.py.

#include "common.h"

void column_means(long m, long n, const double table[restrict m][n], double *restrict out) {
    for (long j = 0; j < n; j++) {
        double total = 0;
        for (long i = 0; i < m; i++) total += table[i][j];
        out[j] = total / m;
    }
}

void accumulate_downwards(long m, long n, float rain[m][n]) {
    for (long j = 0; j < n; j++)
        for (long i = 1; i < m; i++) rain[i][j] += 0.9f * rain[i - 1][j];
}

void smooth_along_rows(long m, long n, float image[m][n]) {
    for (long i = 0; i < m; i++)
        for (long j = 1; j < n; j++) image[i][j] = 0.5f * (image[i][j] + image[i][j - 1]);
}

void mirror_upper_triangle(long n, double a[n][n]) {
    for (long i = 0; i < n; i++)
        for (long j = 0; j < i; j++) a[i][j] = a[j][i];
}

void standardise_columns(long m, long n, double table[restrict m][n], const double *restrict mean,
                         const double *restrict scale) {
    for (long j = 0; j < n; j++)
        for (long i = 0; i < m; i++) table[i][j] = (table[i][j] - mean[j]) * scale[j];
}

void integral_image(long m, long n, const uint8_t image[restrict m][n],
                    int32_t sums[restrict m + 1][n + 1]) {
    for (long i = 0; i < m; i++)
        for (long j = 0; j < n; j++)
            sums[i + 1][j + 1] = sums[i][j + 1] + sums[i + 1][j] - sums[i][j] + image[i][j];
}

void quarter_turn(long m, long n, const uint16_t image[restrict m][n],
                  uint16_t out[restrict n][m]) {
    for (long y = 0; y < m; y++)
        for (long x = 0; x < n; x++) out[x][m - 1 - y] = image[y][x];
}

void short_row_norms(long m, long n, const float vectors[restrict m][n], float *restrict out) {
    for (long i = 0; i < m; i++)
        for (long j = 0; j < n; j++) out[i] += vectors[i][j] * vectors[i][j];
}

void last_row_over_limit(long m, long n, const int32_t load[restrict m][n], int32_t *restrict out) {
    for (long j = 0; j < n; j++)
        for (long i = 0; i < m; i++)
            if (load[i][j] > 700) out[j] = i;
}

void antidiagonal_sums(long m, long n, const double a[restrict m][n], double *restrict out) {
    for (long i = 0; i < m; i++)
        for (long j = 0; j < n; j++) out[i + j] += a[i][j];
}
