// The loops of searches.py.

#include "common.h"

long first_above(long n, const double *level, double threshold) {
    for (long i = 0; i < n; i++)
        if (level[i] > threshold) return i;
    return -1;
}

long common_prefix(long n, const uint8_t *a, const uint8_t *b) {
    long length = 0;
    while (length < n && a[length] == b[length]) length++;
    return length;
}

bool is_sorted(long n, const int32_t *keys) {
    for (long i = 1; i < n; i++)
        if (keys[i] < keys[i - 1]) return false;
    return true;
}

long pivot_position(long n, const double *column) {
    long at = 0;
    for (long i = 1; i < n; i++)
        if (fabs(column[i]) > fabs(column[at])) at = i;
    return at;
}

long closest_point(long n, const float *x, const float *y, float px, float py) {
    float best = 1e30f;
    long at = -1;
    for (long i = 0; i < n; i++) {
        float distance = fabsf(x[i] - px) + fabsf(y[i] - py);
        if (distance < best) best = distance, at = i;
    }
    return at;
}

bool all_positive(long n, const float *x) {
    for (long i = 0; i < n; i++)
        if (!(x[i] > 0)) return false;
    return true;
}

long quietest_sample(long n, const int16_t *samples) {
    long at = 0;
    int16_t least = samples[0];
    for (long i = 1; i < n; i++)
        if (samples[i] < least) least = samples[i], at = i;
    return at;
}

void find_bins(long m, long n, const double *restrict edges, const double *restrict x,
               int64_t *restrict out) {
    for (long i = 0; i < n; i++) {
        size_t low = 0, high = m;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (edges[middle] < x[i]) low = middle + 1;
            else high = middle;
        }
        out[i] = low;
    }
}

void convert_until_sentinel(long n, const float *restrict metres, float *restrict feet) {
    for (long i = 0; i < n && !(metres[i] < 0); i++) feet[i] = 3.28084f * metres[i];
}

long first_free_slot(long n, const bool *is_free) {
    for (long i = 0; i < n; i++)
        if (is_free[i]) return i;
    return 0;
}
