// The loops of dependences.py.

#include "common.h"

void forward_difference(long n, double *x) {
    for (long i = 0; i < n - 1; i++) x[i] = x[i + 1] - x[i];
}

void unfilter_rgba(long n, uint8_t *row) {
    for (long i = 4; i < n; i++) row[i] += row[i - 4];
}

void seasonal_model(long n, double *restrict sales, const double *restrict shock) {
    for (long month = 12; month < n; month++) sales[month] = 0.8 * sales[month - 12] + shock[month];
}

void comb_filter(long n, float *audio, long delay, float feedback) {
    for (long i = delay; i < n; i++) audio[i] += feedback * audio[i - delay];
}

void copy_match(long n, uint8_t *window, long at, long distance) {
    for (long i = 0; i < n - at; i++) window[at + i] = window[at + i - distance];
}

void insert_at(long n, int64_t *items, long position, long value) {
    for (long i = n - 1; i > position; i--) items[i] = items[i - 1];
    items[position] = value;
}

void multiply_by_root(long n, double *coefficients, double root) {
    for (long i = n - 1; i >= 1; i--)
        coefficients[i] = coefficients[i - 1] - root * coefficients[i];
}

void lifting_step(long n, float *x) {
    for (long i = 1; i < n - 1; i += 2) x[i] -= 0.5f * (x[i - 1] + x[i + 1]);
}

void reverse_in_place(long n, int16_t *samples) {
    for (long i = 0; i < n / 2; i++) {
        int16_t first = samples[i];
        samples[i] = samples[n - 1 - i];
        samples[n - 1 - i] = first;
    }
}

void blend_with_mirror(long n, float *restrict x, const float *restrict weight) {
    for (long i = 0; i < n; i++) x[i] += weight[i] * x[n - 1 - i];
}

void relative_to_first(long n, int64_t *stamps) {
    for (long i = 1; i < n; i++) stamps[i] -= stamps[0];
}

void scale_channel(long n, float *frames, long channel, long channels, float gain) {
    for (long i = channel; i < n; i += channels) frames[i] *= gain;
}

void halve_in_place(long n, float *x) {
    for (long i = 0; i < n / 2; i++) x[i] = 0.5f * (x[2 * i] + x[2 * i + 1]);
}

void build_sum_tree(long n, int32_t *tree) {
    for (long node = n - 1; node > 0; node--) tree[node] = tree[2 * node] + tree[2 * node + 1];
}

void add_within_workspace(long n, double *work, long target, long source, long count) {
    for (long i = 0; i < count; i++) work[target + i] += 2.0 * work[source + i];
}
