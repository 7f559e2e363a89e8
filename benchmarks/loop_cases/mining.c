// The loops of mining.py.

#include "common.h"

void scatter_matrix(long m, long n, const double samples[restrict m][n],
                    const double *restrict mean, double out[restrict n][n]) {
    for (long s = 0; s < m; s++)
        for (long a = 0; a < n; a++)
            for (long b = 0; b <= a; b++)
                out[a][b] += (samples[s][a] - mean[a]) * (samples[s][b] - mean[b]);
}

void k_means_step(long m, long n, long k, const double points[restrict m][n],
                  const double centres[restrict k][n], double sums[restrict k][n],
                  int64_t *restrict counts) {
    for (long i = 0; i < m; i++) {
        double least = INFINITY;
        long nearest = 0;
        for (long c = 0; c < k; c++) {
            double square = 0;
            for (long d = 0; d < n; d++) {
                double gap = points[i][d] - centres[c][d];
                square += gap * gap;
            }
            if (square < least) least = square, nearest = c;
        }
        counts[nearest]++;
        for (long d = 0; d < n; d++) sums[nearest][d] += points[i][d];
    }
}

void autocovariance(long m, long n, const double *restrict series, double *restrict out) {
    for (long lag = 0; lag < n; lag++)
        for (long t = lag; t < m; t++) out[lag] += series[t] * series[t - lag];
}

long concordant_pairs(long n, const float *x, const float *y) {
    long balance = 0;
    for (long i = 0; i < n; i++)
        for (long j = 0; j < i; j++) {
            float agreement = (x[i] - x[j]) * (y[i] - y[j]);
            balance += (agreement > 0) - (agreement < 0);
        }
    return balance;
}

void mismatch_table(long m, long n, const uint8_t sequences[restrict m][n],
                    int32_t out[restrict m][m]) {
    for (long a = 0; a < m; a++)
        for (long b = 0; b < a; b++) {
            int32_t mismatches = 0;
            for (long site = 0; site < n; site++)
                mismatches += sequences[a][site] != sequences[b][site];
            out[a][b] = out[b][a] = mismatches;
        }
}
