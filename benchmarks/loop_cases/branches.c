// The loops of branches.py.

#include "common.h"

void clamp_in_place(long n, float *x, float limit) {
    for (long i = 0; i < n; i++) {
        if (x[i] > limit) x[i] = limit;
        else if (x[i] < -limit) x[i] = -limit;
    }
}

void patch_rare_faults(long n, double *restrict reading, const double *restrict backup,
                       const bool *restrict is_faulty) {
    for (long i = 0; i < n; i++)
        if (is_faulty[i]) reading[i] = backup[i];
}

void draw_sprite(long n, const uint8_t *restrict sprite, uint8_t *restrict screen) {
    for (long i = 0; i < n; i++)
        if (sprite[i] != 0) screen[i] = sprite[i];
}

void tax_brackets(long n, const double *restrict income, double *restrict tax) {
    for (long i = 0; i < n; i++) {
        if (income[i] < 12000) tax[i] = 0;
        else if (income[i] < 50000) tax[i] = 0.2 * (income[i] - 12000);
        else if (income[i] < 125000) tax[i] = 7600 + 0.4 * (income[i] - 50000);
        else tax[i] = 37600 + 0.45 * (income[i] - 125000);
    }
}

void depth_test(long n, const float *restrict depth, float *restrict nearest, float *restrict shade,
                int32_t *restrict owner) {
    for (long i = 0; i < n; i++) {
        if (depth[i] >= nearest[i]) continue;
        nearest[i] = depth[i];
        shade[i] = 1 - depth[i];
        owner[i] = 100;
    }
}

void gradient_with_ends(long n, const double *restrict y, double *restrict out) {
    for (long i = 0; i < n; i++) {
        if (i == 0) out[i] = y[1] - y[0];
        else if (i == n - 1) out[i] = y[i] - y[i - 1];
        else out[i] = 0.5 * (y[i + 1] - y[i - 1]);
    }
}

void blend_by_mode(long n, float *restrict base, const float *restrict layer, long mode) {
    for (long i = 0; i < n; i++) {
        if (mode == 0) base[i] += layer[i];
        else if (mode == 1) base[i] *= layer[i];
        else base[i] = MAX(base[i], layer[i]);
    }
}

void collatz_lengths(long n, int32_t *out) {
    for (long i = 0; i < n; i++) {
        uint64_t value = i + 1;
        int steps = 0;
        for (; value != 1; steps++) value = value % 2 ? 3 * value + 1 : value / 2;
        out[i] = steps;
    }
}

void common_divisors(long n, const int32_t *restrict x, const int32_t *restrict y,
                     int32_t *restrict out) {
    for (long i = 0; i < n; i++) {
        int32_t a = x[i], b = y[i];
        while (b) {
            int32_t rest = a % b;
            a = b;
            b = rest;
        }
        out[i] = a;
    }
}

void bounce_off_wall(long n, double *restrict position, double *restrict speed) {
    for (long i = 0; i < n; i++) {
        position[i] += 0.001 * speed[i];
        if (position[i] > 1.0) {
            position[i] = 2.0 - position[i];
            speed[i] = -speed[i];
        }
    }
}
