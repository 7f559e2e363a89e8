// The loops of stencils.py.

#include "common.h"

static void diffuse_once(long n, const double now[restrict n][n], double after[restrict n][n]) {
    for (long i = 1; i < n - 1; i++)
        for (long j = 1; j < n - 1; j++) {
            double around = now[i - 1][j] + now[i + 1][j] + now[i][j - 1] + now[i][j + 1];
            after[i][j] = 0.6 * now[i][j] + 0.1 * around;
        }
}

void diffuse_plate(long n, double now[n][n], double after[n][n], long steps) {
    for (long t = 0; t < steps; t++) diffuse_once(n, t % 2 ? after : now, t % 2 ? now : after);
}

void gauss_seidel(long n, double u[restrict n][n], const double source[restrict n][n],
                  long sweeps) {
    for (long t = 0; t < sweeps; t++)
        for (long i = 1; i < n - 1; i++)
            for (long j = 1; j < n - 1; j++) {
                double around = u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1];
                u[i][j] = 0.25 * (around - source[i][j]);
            }
}

void sound_in_a_room(long n, float p[restrict n][n][n], float v[restrict n][n][n], long steps) {
    for (long t = 0; t < steps; t++) {
        for (long z = 1; z < n - 1; z++)
            for (long y = 1; y < n - 1; y++)
                for (long x = 1; x < n - 1; x++) {
                    float near = p[z][y][x - 1] + p[z][y][x + 1] + p[z][y - 1][x] + p[z][y + 1][x];
                    v[z][y][x] += 0.1f * (near + p[z - 1][y][x] + p[z + 1][y][x] - 6 * p[z][y][x]);
                }
        for (long z = 1; z < n - 1; z++)
            for (long y = 1; y < n - 1; y++)
                for (long x = 1; x < n - 1; x++) p[z][y][x] += v[z][y][x];
    }
}

void correlate_image(long n, long k, const float image[restrict][n + k - 1],
                     const float mask[restrict k][k], float out[restrict n][n]) {
    for (long y = 0; y < n; y++)
        for (long x = 0; x < n; x++) {
            float total = 0;
            for (long dy = 0; dy < k; dy++)
                for (long dx = 0; dx < k; dx++) total += image[y + dy][x + dx] * mask[dy][dx];
            out[y][x] = total;
        }
}

void red_black_relaxation(long n, double u[n][n], long sweeps) {
    for (long colour = 0; colour < 2 * sweeps; colour++)
        for (long i = 1; i < n - 1; i++)
            for (long j = 1 + (i + colour) % 2; j < n - 1; j += 2)
                u[i][j] = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
}
