// The loops of products.py.

#include "common.h"

void textbook_product(long m, long k, long n, const double a[restrict m][k],
                      const double b[restrict k][n], double c[restrict m][n]) {
    for (long i = 0; i < m; i++)
        for (long j = 0; j < n; j++) {
            double total = 0;
            for (long p = 0; p < k; p++) total += a[i][p] * b[p][j];
            c[i][j] = total;
        }
}

void few_rows_product(long m, long k, long n, const float batch[restrict m][k],
                      const float weights[restrict k][n], float out[restrict m][n]) {
    for (long i = 0; i < m; i++)
        for (long p = 0; p < k; p++)
            for (long j = 0; j < n; j++) out[i][j] += batch[i][p] * weights[p][j];
}

void compose_transforms(long m, long n, const double first[restrict m][n][n],
                        const double second[restrict m][n][n], double out[restrict m][n][n]) {
    for (long t = 0; t < m; t++)
        for (long i = 0; i < n; i++)
            for (long j = 0; j < n; j++)
                for (long p = 0; p < n; p++) out[t][i][j] += first[t][i][p] * second[t][p][j];
}

void change_of_basis(long n, const double basis[restrict n][n],
                     const double operator[restrict n][n], double half[restrict n][n],
                     double out[restrict n][n], const double *unused) {
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++) {
            half[i][j] = 0;
            for (long p = 0; p < n; p++) half[i][j] += operator[i][p] * basis[p][j];
        }
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++) {
            out[i][j] = 0;
            for (long p = 0; p < n; p++) out[i][j] += basis[p][i] * half[p][j];
        }
}

void causal_mixing(long m, long n, const float weights[restrict m][m],
                   const float values[restrict m][n], float out[restrict m][n]) {
    for (long i = 0; i < m; i++)
        for (long p = 0; p <= i; p++)
            for (long j = 0; j < n; j++) out[i][j] += weights[i][p] * values[p][j];
}

void gram_matrix(long m, long n, const float rows[restrict m][n], float out[restrict m][m]) {
    for (long i = 0; i < m; i++)
        for (long j = i; j < m; j++) {
            float total = 0;
            for (long p = 0; p < n; p++) total += rows[i][p] * rows[j][p];
            out[i][j] = out[j][i] = total;
        }
}

void least_squares_gradient(long m, long n, const double a[restrict m][n], const double *restrict x,
                            const double *restrict target, double *restrict gradient) {
    for (long i = 0; i < m; i++) {
        double error = -target[i];
        for (long j = 0; j < n; j++) error += a[i][j] * x[j];
        for (long j = 0; j < n; j++) gradient[j] += error * a[i][j];
    }
}

void matrix_times_vector(long m, long n, const double a[restrict m][n], const double *restrict x,
                         double *restrict out) {
    for (long i = 0; i < m; i++)
        for (long j = 0; j < n; j++) out[i] += a[i][j] * x[j];
}

void count_two_leg_routes(long n, const int32_t first[restrict n][n],
                          const int32_t second[restrict n][n], int32_t out[restrict n][n]) {
    for (long i = 0; i < n; i++)
        for (long p = 0; p < n; p++) {
            int32_t legs = first[i][p];
            for (long j = 0; j < n; j++) out[i][j] += legs * second[p][j];
        }
}

void tensor_times_factors(long m, long n, long k, const double tensor[restrict m][n][n],
                          const double b[restrict n][k], const double c[restrict n][k],
                          double out[restrict m][k]) {
    for (long i = 0; i < m; i++)
        for (long j = 0; j < n; j++)
            for (long p = 0; p < n; p++)
                for (long r = 0; r < k; r++) out[i][r] += tensor[i][j][p] * b[j][r] * c[p][r];
}
