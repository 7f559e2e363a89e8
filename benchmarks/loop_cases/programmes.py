"""Dynamic programmes."""

import math

import numpy as np

from .inputs import case, doubles, integers, singles


@case(
    lambda n=700: [
        integers(np.uint8, 4, n),
        integers(np.uint8, 4, n),
        np.zeros((n + 1, n + 1), np.int32),
    ]
)
def edit_table(a, b, cost):
    for i in range(len(a) + 1):
        cost[i, 0] = i
    for j in range(len(b) + 1):
        cost[0, j] = j
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            change = cost[i - 1, j - 1] + (a[i - 1] != b[j - 1])
            cost[i, j] = min(change, cost[i - 1, j] + 1, cost[i, j - 1] + 1)


@case(lambda n=170: [singles(n, n, low=1, high=99)])
def all_shortest_paths(distance):
    n = len(distance)
    for via in range(n):
        for i in range(n):
            for j in range(n):
                distance[i, j] = min(distance[i, j], distance[i, via] + distance[via, j])


@case(lambda m=200, n=8000: [integers(np.int64, 99, m, low=1), doubles(m, low=0), np.zeros(n)])
def knapsack(weight, worth, best):
    for item in range(len(weight)):
        for room in range(len(best) - 1, weight[item] - 1, -1):
            best[room] = max(best[room], best[room - weight[item]] + worth[item])


@case(lambda n=240: [doubles(n, low=1, high=9), np.zeros((n, n))])
def cheapest_triangulation(corner, cost):
    n = len(corner)
    for i in range(n - 3, -1, -1):
        for j in range(i + 2, n):
            best = math.inf
            for apex in range(i + 1, j):
                triangle = corner[i] * corner[apex] * corner[j]
                best = min(best, cost[i, apex] + cost[apex, j] + triangle)
            cost[i, j] = best


@case(lambda m=500, n=48: [doubles(n, n), doubles(m, n), np.zeros((m, n), np.int32)])
def viterbi(transition, score, came_from):
    steps, states = score.shape
    for t in range(1, steps):
        for state in range(states):
            best, origin = -math.inf, 0
            for before in range(states):
                candidate = score[t - 1, before] + transition[before, state]
                if candidate > best:
                    best, origin = candidate, before
            score[t, state] += best
            came_from[t, state] = origin
