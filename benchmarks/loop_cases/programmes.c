// The loops of programmes.py.

#include "common.h"

void edit_table(long n, const uint8_t *restrict a, const uint8_t *restrict b,
                int32_t cost[restrict n + 1][n + 1]) {
    for (long i = 0; i <= n; i++) cost[i][0] = cost[0][i] = i;
    for (long i = 1; i <= n; i++)
        for (long j = 1; j <= n; j++) {
            int32_t change = cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]);
            cost[i][j] = MIN(MIN(change, cost[i - 1][j] + 1), cost[i][j - 1] + 1);
        }
}

void all_shortest_paths(long n, float distance[n][n]) {
    for (long via = 0; via < n; via++)
        for (long i = 0; i < n; i++) {
            float first_leg = distance[i][via];
            for (long j = 0; j < n; j++)
                distance[i][j] = MIN(distance[i][j], first_leg + distance[via][j]);
        }
}

void knapsack(long m, long n, const int64_t *restrict weight, const double *restrict worth,
              double *restrict best) {
    for (long item = 0; item < m; item++)
        for (long room = n - 1; room >= weight[item]; room--)
            best[room] = MAX(best[room], best[room - weight[item]] + worth[item]);
}

void cheapest_triangulation(long n, const double *restrict corner, double cost[restrict n][n]) {
    for (long i = n - 3; i >= 0; i--)
        for (long j = i + 2; j < n; j++) {
            double best = INFINITY;
            for (long apex = i + 1; apex < j; apex++) {
                double triangle = corner[i] * corner[apex] * corner[j];
                best = MIN(best, cost[i][apex] + cost[apex][j] + triangle);
            }
            cost[i][j] = best;
        }
}

void viterbi(long m, long n, const double transition[restrict n][n], double score[restrict m][n],
             int32_t came_from[restrict m][n]) {
    for (long t = 1; t < m; t++)
        for (long state = 0; state < n; state++) {
            double best = -INFINITY;
            long origin = 0;
            for (long before = 0; before < n; before++) {
                double candidate = score[t - 1][before] + transition[before][state];
                if (candidate > best) best = candidate, origin = before;
            }
            score[t][state] += best;
            came_from[t][state] = origin;
        }
}
