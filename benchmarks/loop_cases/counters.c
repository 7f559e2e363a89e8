// The loops of counters.py.

#include "common.h"

void interleave_stereo(long n, const int16_t *restrict left, const int16_t *restrict right,
                       int16_t *restrict out) {
    long k = 0;
    for (long i = 0; i < n; i++) {
        out[k++] = left[i];
        out[k++] = right[i];
    }
}

void condensed_gaps(long n, const double *restrict x, double *restrict out) {
    long k = 0;
    for (long i = 0; i < n; i++)
        for (long j = i + 1; j < n; j++) out[k++] = fabs(x[i] - x[j]);
}

void strided_update(long n, const double *restrict x, double *restrict y, long step_x, long step_y,
                    long count) {
    for (long i = 0, ix = 0, iy = 0; i < count; i++, ix += step_x, iy += step_y)
        y[iy] += 1.5 * x[ix];
}

void rectify_with_while(long n, const float *restrict x, float *restrict out) {
    for (long i = 0; i < n; i++) out[i] = fabsf(x[i]);
}

void window_backwards(long n, const float *restrict x, const float *restrict window,
                      float *restrict out) {
    long back = n;
    for (long i = 0; i < n; i++) out[i] = x[--back] * window[i];
}

long write_ring(long n, const float *restrict samples, float *restrict ring, long head) {
    for (long i = 0; i < n; i++) {
        ring[head++] = samples[i];
        if (head == n / 3) head = 0;
    }
    return head;
}

void fill_timestamps(long n, int64_t *out, long now, long period) {
    for (long i = 0; i < n; i++, now += period) out[i] = now;
}

void rgb_to_rgba(long n, const uint8_t *restrict rgb, uint8_t *restrict rgba) {
    for (long at = 0, to = 0; at < 3 * n; at += 3, to += 4) {
        rgba[to] = rgb[at];
        rgba[to + 1] = rgb[at + 1];
        rgba[to + 2] = rgb[at + 2];
        rgba[to + 3] = 255;
    }
}

void fade_in(long n, const float *restrict audio, float *restrict out) {
    double step = 1.0 / n;
    for (int i = 0; i < n; i++) out[i] = audio[i] * (float)(i * step);
}

void unpack_triangle(long n, const float *restrict packed, float full[restrict n][n]) {
    long start = 0;
    for (long row = 0; row < n; row++) {
        for (long column = 0; column <= row; column++) full[row][column] = packed[start + column];
        start += row + 1;
    }
}
