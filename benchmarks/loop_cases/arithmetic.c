// The loops of arithmetic.py.

#include "common.h"

void hour_of_day(long n, const int32_t *restrict seconds, int32_t *restrict out) {
    for (long i = 0; i < n; i++) out[i] = seconds[i] / 3600 % 24;
}

void hash_buckets(long n, const int64_t *restrict keys, int64_t *restrict out, long buckets) {
    for (long i = 0; i < n; i++) out[i] = keys[i] % buckets;
}

long polynomial_hash(long n, const uint8_t *text) {
    uint64_t digest = 0;
    for (long i = 0; i < n; i++) digest = (digest * 257 + text[i]) % 1000000007;
    return digest;
}

void central_powers(long n, const double *restrict x, double *restrict out, long order) {
    for (long i = 0; i < n; i++) out[i] = __builtin_powi(x[i] - 0.1, order);
}

void round_to_tick(long n, double *price, double tick) {
    for (long i = 0; i < n; i++) price[i] = rint(price[i] / tick) * tick;
}

void nearest_image(long n, const double *restrict a, const double *restrict b, double *restrict out,
                   double box) {
    for (long i = 0; i < n; i++) {
        double gap = a[i] - b[i];
        out[i] = gap - box * rint(gap / box);
    }
}

void sawtooth(long n, const float *restrict cycles, float *restrict out) {
    for (long i = 0; i < n; i++) out[i] = 2 * (cycles[i] - floorf(cycles[i])) - 1;
}

void to_pcm(long n, const float *restrict audio, int16_t *restrict out) {
    for (long i = 0; i < n; i++) out[i] = (int16_t)(MIN(MAX(audio[i], -1.0f), 1.0f) * 32767);
}

void rotate_by_remainder(long n, const double *restrict x, double *restrict out, long shift) {
    for (long i = 0; i < n; i++) out[i] = x[(i + shift) % n];
}

void unravel_positions(long n, const int32_t *restrict flat, int32_t *restrict rows,
                       int32_t *restrict columns, long width) {
    for (long i = 0; i < n; i++) {
        rows[i] = flat[i] / (int32_t)width;
        columns[i] = flat[i] % (int32_t)width;
    }
}

void alpha_blend(long n, uint8_t *restrict back, const uint8_t *restrict front,
                 const uint8_t *restrict alpha) {
    for (long i = 0; i < n; i++) back[i] = (front[i] * alpha[i] + back[i] * (255 - alpha[i])) / 255;
}

void digit_sums(long n, const int64_t *restrict numbers, int64_t *restrict out) {
    for (long i = 0; i < n; i++) {
        long total = 0;
        for (long rest = numbers[i]; rest > 0; rest /= 10) total += rest % 10;
        out[i] = total;
    }
}

long count_distinct_ids(long n, const int64_t *ids, long limit) {
    uint8_t *seen = calloc(limit, 1);
    long count = 0;
    for (long i = 0; i < n; i++)
        if (!seen[ids[i]]) seen[ids[i]] = 1, count++;
    free(seen);
    return count;
}

void evaluate_polynomial(long n, long k, const double *restrict coefficients,
                         const double *restrict x, double *restrict out) {
    for (long i = 0; i < n; i++) {
        double value = 0;
        for (long j = 0; j < k; j++) value = value * x[i] + coefficients[j];
        out[i] = value;
    }
}

void fractional_parts(long n, const double *restrict x, double *restrict out) {
    for (long i = 0; i < n; i++) out[i] = x[i] - trunc(x[i]);
}
