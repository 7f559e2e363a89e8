// The loops of solvers.py.

#include "common.h"

void cholesky_by_columns(long n, const double a[restrict n][n], double low[restrict n][n]) {
    for (long j = 0; j < n; j++)
        for (long i = j; i < n; i++) {
            double rest = a[i][j];
            for (long p = 0; p < j; p++) rest -= low[i][p] * low[j][p];
            low[i][j] = i == j ? sqrt(rest) : rest / low[j][j];
        }
}

void gaussian_elimination(long n, double a[n][n]) {
    for (long pivot = 0; pivot < n - 1; pivot++)
        for (long i = pivot + 1; i < n; i++) {
            double factor = a[i][pivot] /= a[pivot][pivot];
            for (long j = pivot + 1; j < n; j++) a[i][j] -= factor * a[pivot][j];
        }
}

void back_substitution(long n, const double upper[restrict n][n], double *restrict x) {
    for (long i = n - 1; i >= 0; i--) {
        double rest = x[i];
        for (long j = i + 1; j < n; j++) rest -= upper[i][j] * x[j];
        x[i] = rest / upper[i][i];
    }
}

void solve_many_sides(long m, long n, const double lower[restrict m][m],
                      double sides[restrict m][n]) {
    for (long column = 0; column < n; column++)
        for (long i = 0; i < m; i++) {
            double rest = sides[i][column];
            for (long p = 0; p < i; p++) rest -= lower[i][p] * sides[p][column];
            sides[i][column] = rest / lower[i][i];
        }
}

void orthonormalise_rows(long m, long n, double v[m][n]) {
    for (long i = 0; i < m; i++) {
        for (long earlier = 0; earlier < i; earlier++) {
            double overlap = 0;
            for (long p = 0; p < n; p++) overlap += v[i][p] * v[earlier][p];
            for (long p = 0; p < n; p++) v[i][p] -= overlap * v[earlier][p];
        }
        double square = 0;
        for (long p = 0; p < n; p++) square += v[i][p] * v[i][p];
        double norm = sqrt(square);
        for (long p = 0; p < n; p++) v[i][p] /= norm;
    }
}
