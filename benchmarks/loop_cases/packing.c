// The loops of packing.py.

#include "common.h"

long keep_positive(long n, const float *restrict x, float *restrict out) {
    long kept = 0;
    for (long i = 0; i < n; i++)
        if (x[i] > 0) out[kept++] = x[i];
    return kept;
}

long outlier_positions(long n, const double *restrict score, int64_t *restrict out) {
    long found = 0;
    for (long i = 0; i < n; i++)
        if (fabs(score[i]) > 0.99) out[found++] = i;
    return found;
}

long drop_repeats(long n, int32_t *keys) {
    long end = 1;
    for (long i = 1; i < n; i++)
        if (keys[i] != keys[end - 1]) keys[end++] = keys[i];
    return end;
}

void expand_by_mask(long n, const double *restrict packed, const bool *restrict is_present,
                    double *restrict out) {
    for (long i = 0, taken = 0; i < n; i++)
        if (is_present[i]) out[i] = packed[taken++];
}

long split_by_pivot(long n, const int32_t *restrict keys, int32_t *restrict below,
                    int32_t *restrict above, long pivot) {
    long low = 0, high = 0;
    for (long i = 0; i < n; i++) {
        if (keys[i] < pivot) below[low++] = keys[i];
        else above[high++] = keys[i];
    }
    return low;
}
