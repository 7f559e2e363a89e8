// The loops of recurrences.py.

#include "common.h"

void running_total(long n, int64_t *x) {
    for (long i = 1; i < n; i++) x[i] += x[i - 1];
}

void exponential_average(long n, const double *restrict x, double *restrict out, double alpha) {
    out[0] = x[0];
    for (long i = 1; i < n; i++) out[i] = alpha * x[i] + (1 - alpha) * out[i - 1];
}

void biquad(long n, const float *restrict x, float *restrict y, const float *restrict c) {
    for (long i = 2; i < n; i++) {
        float fed = c[0] * x[i] + c[1] * x[i - 1] + c[2] * x[i - 2];
        y[i] = fed - c[3] * y[i - 1] - c[4] * y[i - 2];
    }
}

void moments_in_cells(long n, const double *restrict x, const double *restrict weight,
                      double *restrict totals) {
    for (long i = 0; i < n; i++) {
        totals[0] += weight[i];
        totals[1] += weight[i] * x[i];
    }
}

void discounted_returns(long n, const float *restrict reward, const bool *restrict is_final,
                        float *restrict out) {
    for (long t = n - 2; t >= 0; t--)
        out[t] = is_final[t] ? reward[t] : reward[t] + 0.99f * out[t + 1];
}

long table_checksum(long n, const uint8_t *data, const uint32_t *table) {
    uint32_t crc = 0xFFFFFFFF;
    for (long i = 0; i < n; i++) crc = table[(crc ^ data[i]) & 0xFF] ^ (crc >> 8);
    return crc;
}

long best_subarray(long n, const int64_t *gain) {
    long best = 0, here = 0;
    for (long i = 0; i < n; i++) {
        here = MAX(here + gain[i], 0);
        best = MAX(best, here);
    }
    return best;
}

void sliding_mean(long n, const double *restrict x, double *restrict out, long width) {
    double total = 0;
    for (long i = 0; i < n; i++) {
        total += x[i];
        if (i >= width) total -= x[i - width];
        out[i] = total / width;
    }
}

void xorshift_stream(long n, uint32_t *out, long seed) {
    uint32_t state = seed;
    for (long i = 0; i < n; i++) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        out[i] = state;
    }
}

void tridiagonal_sweep(long n, const double *restrict lower, double *restrict diagonal,
                       const double *restrict upper, double *restrict right) {
    for (long i = 1; i < n; i++) {
        double factor = lower[i] / diagonal[i - 1];
        diagonal[i] -= factor * upper[i - 1];
        right[i] -= factor * right[i - 1];
    }
}
