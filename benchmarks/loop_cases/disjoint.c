// The loops of disjoint.py.

#include "common.h"

void flat_outer_update(long m, long n, float *restrict flat, const float *restrict u,
                       const float *restrict v) {
    for (long row = 0; row < m; row++)
        for (long column = 0; column < n; column++) flat[row * n + column] += u[row] * v[column];
}

void window_frames(long m, long n, float *restrict audio, const float *restrict window) {
    for (long frame = 0; frame < m; frame++)
        for (long i = 0; i < n; i++) audio[frame * n + i] *= window[i];
}

void twiddled_stage(long m, long n, double *restrict x, const double *restrict twiddle) {
    for (long base = 0; base < 2 * m * n; base += 2 * n)
        for (long j = 0; j < n; j++) {
            double turned = twiddle[j] * x[base + n + j];
            x[base + n + j] = x[base + j] - turned;
            x[base + j] += turned;
        }
}

void histogram_of_each_row(long m, long n, const uint8_t image[restrict m][n],
                           int32_t *restrict counts) {
    for (long row = 0; row < m; row++)
        for (long column = 0; column < n; column++) counts[64 * row + image[row][column]]++;
}

void add_upsampled(long n, const float *restrict coarse, float *restrict fine) {
    for (long i = 0; i < n; i++) {
        fine[2 * i] += coarse[i];
        fine[2 * i + 1] += coarse[i];
    }
}
