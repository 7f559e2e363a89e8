// The loops of distribution.py.

#include "common.h"

void integrate_acceleration(long n, const double *restrict force, const double *restrict mass,
                            double *restrict acceleration, double *restrict speed) {
    for (long i = 1; i < n; i++) {
        acceleration[i] = force[i] / mass[i];
        speed[i] = speed[i - 1] + 0.01 * acceleration[i];
    }
}

void arc_length(long n, const float *restrict x, const float *restrict y, float *restrict along) {
    for (long i = 1; i < n; i++) {
        float dx = x[i] - x[i - 1], dy = y[i] - y[i - 1];
        along[i] = along[i - 1] + sqrtf(dx * dx + dy * dy);
    }
}

void ship_and_restock(long n, float *restrict shipped, float *restrict stock,
                      const float *restrict orders) {
    for (long day = 1; day < n; day++) {
        shipped[day] = 0.5f * stock[day - 1];
        stock[day] = stock[day] - orders[day];
    }
}

void replace_and_compare(long n, float *restrict level, const float *restrict reading,
                         float *restrict slope) {
    for (long i = 0; i < n - 1; i++) {
        level[i] = 0.1f * reading[i];
        slope[i] = level[i + 1] - level[i];
    }
}

void staggered_fields(long n, double *restrict electric, double *restrict magnetic) {
    for (long i = 1; i < n - 1; i++) {
        magnetic[i] += 0.5 * (electric[i + 1] - electric[i]);
        electric[i] += 0.5 * (magnetic[i] - magnetic[i - 1]);
    }
}

void spring_forces(long n, const double *restrict position, double *restrict force) {
    for (long i = 0; i < n - 1; i++) {
        double pull = 3.0 * (position[i + 1] - position[i] - 0.1);
        force[i] += pull;
        force[i + 1] -= pull;
    }
}

void padded_offsets(long n, const int32_t *restrict sizes, int32_t *restrict padded,
                    int32_t *restrict offsets) {
    for (long i = 0; i < n; i++) {
        padded[i] = (sizes[i] + 15) & ~15;
        offsets[i + 1] = offsets[i] + padded[i];
    }
}

void drawdown(long n, const double *restrict price, double *restrict loss) {
    double peak = price[0];
    for (long i = 0; i < n; i++) {
        peak = MAX(peak, price[i]);
        loss[i] = (peak - price[i]) / peak;
    }
}

float descend_with_norm(long n, float *restrict weight, float *restrict momentum,
                        const float *restrict gradient) {
    float norm = 0;
    for (long i = 0; i < n; i++) {
        momentum[i] = 0.9f * momentum[i] + gradient[i];
        weight[i] -= 0.01f * momentum[i];
        norm += gradient[i] * gradient[i];
    }
    return norm;
}

void quantise_and_count(long n, const float *restrict x, uint8_t *restrict codes,
                        int32_t *restrict counts) {
    for (long i = 0; i < n; i++) {
        int code = (int)(x[i] * 128 + 127.5f);
        codes[i] = code;
        counts[code]++;
    }
}
