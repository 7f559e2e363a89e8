// The loops of reductions.py.

#include "common.h"

double squared_error(long n, const double *x, const double *y) {
    double total = 0;
    for (long i = 0; i < n; i++) total += (x[i] - y[i]) * (x[i] - y[i]);
    return total;
}

long absolute_differences(long n, const uint8_t *frame, const uint8_t *other) {
    long total = 0;
    for (long i = 0; i < n; i++) total += abs(frame[i] - other[i]);
    return total;
}

long fixed_point_dot(long n, const int16_t *x, const int16_t *y) {
    long total = 0;
    for (long i = 0; i < n; i++) total += x[i] * y[i];
    return total;
}

float value_range(long n, const float *x) {
    float low = x[0], high = x[0];
    for (long i = 0; i < n; i++) {
        if (x[i] < low) low = x[i];
        if (x[i] > high) high = x[i];
    }
    return high - low;
}

long count_lines(long n, const uint8_t *text) {
    long lines = 0;
    for (long i = 0; i < n; i++) lines += text[i] == 10;
    return lines;
}

double mean_of_gains(long n, const double *change) {
    double total = 0;
    long count = 0;
    for (long i = 0; i < n; i++)
        if (change[i] > 0) {
            total += change[i];
            count++;
        }
    return total / count;
}

long parity_word(long n, const int64_t *words) {
    long parity = 0;
    for (long i = 0; i < n; i++) parity ^= words[i];
    return parity;
}

double largest_change(long n, const double *new, const double *old) {
    double change = 0;
    for (long i = 0; i < n; i++) change = MAX(change, fabs(new[i] - old[i]));
    return change;
}

long position_weighted_sum(long n, const uint8_t *data) {
    long plain = 0, weighted = 0;
    for (long i = 0; i < n; i++) {
        plain += data[i];
        weighted += plain;
    }
    return weighted;
}

long revenue_in_period(long n, const int32_t *day, const int32_t *amount, long first, long last) {
    long total = 0;
    for (long i = 0; i < n; i++)
        if (first <= day[i] && day[i] < last) total += amount[i];
    return total;
}
