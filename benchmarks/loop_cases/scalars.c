// The loops of scalars.py.

#include "common.h"

void delta_encode(long n, int32_t *values) {
    int32_t previous = 0;
    for (long i = 0; i < n; i++) {
        int32_t current = values[i];
        values[i] = current - previous;
        previous = current;
    }
}

void three_tap_filter(long n, const float *restrict x, float *restrict out) {
    float older = 0, old = 0;
    for (long i = 0; i < n; i++) {
        out[i] = 0.25f * older + 0.5f * old + 0.25f * x[i];
        older = old;
        old = x[i];
    }
}

void polygon_cross_terms(long n, const double *restrict x, const double *restrict y,
                         double *restrict out) {
    for (long i = 0, j = n - 1; i < n; j = i++) out[i] = x[j] * y[i] - x[i] * y[j];
}

void plane_rotation(long n, double *restrict x, double *restrict y, double cosine, double sine) {
    for (long i = 0; i < n; i++) {
        double turned = cosine * x[i] + sine * y[i];
        y[i] = cosine * y[i] - sine * x[i];
        x[i] = turned;
    }
}

void upwind_flux(long n, double *restrict density, const double *restrict speed, double ratio) {
    double inflow = 0;
    for (long i = 0; i < n; i++) {
        double outflow = density[i] * speed[i];
        density[i] += ratio * (inflow - outflow);
        inflow = outflow;
    }
}

float last_residual(long n, const float *restrict measured, const float *restrict fitted,
                    float *restrict squares) {
    float residual = 0;
    for (long i = 0; i < n; i++) {
        residual = measured[i] - fitted[i];
        squares[i] = residual * residual;
    }
    return residual;
}

long last_alarm(long n, const float *pressure, float limit) {
    long when = -1;
    for (long i = 0; i < n; i++)
        if (pressure[i] > limit) when = i;
    return when;
}

void forward_fill(long n, const double *restrict price, const bool *restrict is_valid,
                  double *restrict out) {
    double held = 0;
    for (long i = 0; i < n; i++) {
        if (is_valid[i]) held = price[i];
        out[i] = held;
    }
}

long zero_crossings(long n, const float *wave) {
    long count = 0;
    bool was_negative = wave[0] < 0;
    for (long i = 0; i < n; i++) {
        bool is_negative = wave[i] < 0;
        count += is_negative != was_negative;
        was_negative = is_negative;
    }
    return count;
}

void latest_error_code(long n, const int32_t *restrict codes, int32_t *restrict status) {
    for (long i = 0; i < n; i++)
        if (codes[i] >= 500) status[0] = codes[i];
}
