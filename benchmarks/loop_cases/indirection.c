// The loops of indirection.py.

#include "common.h"

void reorder(long n, const double *restrict values, const int64_t *restrict order,
             double *restrict out) {
    for (long i = 0; i < n; i++) out[i] = values[order[i]];
}

void apply_tone_curve(long n, uint8_t *restrict pixels, const uint8_t *restrict curve) {
    for (long i = 0; i < n; i++) pixels[i] = curve[pixels[i]];
}

void invert_permutation(long n, const int32_t *restrict order, int32_t *restrict rank) {
    for (long i = 0; i < n; i++) rank[order[i]] = i;
}

void group_totals(long n, const int32_t *restrict group, const double *restrict value,
                  double *restrict totals, int64_t *restrict counts) {
    for (long i = 0; i < n; i++) {
        totals[group[i]] += value[i];
        counts[group[i]]++;
    }
}

void interpolate_table(long n, const float *restrict table, const float *restrict x,
                       float *restrict out) {
    for (long i = 0; i < n; i++) {
        int cell = (int)x[i];
        float fraction = x[i] - cell;
        out[i] = table[cell] + fraction * (table[cell + 1] - table[cell]);
    }
}

void sum_over_neighbours(long n, const int32_t *restrict start, const int32_t *restrict neighbour,
                         const double *restrict score, double *restrict out) {
    for (long node = 0; node < n; node++)
        for (long edge = start[node]; edge < start[node + 1]; edge++)
            out[node] += score[neighbour[edge]];
}

void relax_edges(long m, long n, const int32_t ends[restrict n][2], const float *restrict length,
                 float *restrict distance) {
    for (long edge = 0; edge < n; edge++) {
        float through = distance[ends[edge][0]] + length[edge];
        if (through < distance[ends[edge][1]]) distance[ends[edge][1]] = through;
    }
}

void deposit_charge(long n, const double *restrict position, double *restrict grid) {
    for (long i = 0; i < n; i++) {
        double x = position[i];
        long cell = (long)x;
        grid[cell] += 1 - (x - cell);
        grid[cell + 1] += x - cell;
    }
}

void pool_embeddings(long m, long n, long k, const float table[restrict m][k],
                     const int64_t *restrict tokens, float *restrict out) {
    for (long i = 0; i < n; i++)
        for (long j = 0; j < k; j++) out[j] += table[tokens[i]][j];
}

void confusion_matrix(long n, const int8_t *restrict actual, const int8_t *restrict predicted,
                      int32_t counts[restrict 20][20]) {
    for (long i = 0; i < n; i++) counts[actual[i]][predicted[i]]++;
}
