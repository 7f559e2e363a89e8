"""Gathers and scatters, whose indices come from data."""

import numpy as np

from .inputs import N, case, doubles, integers, permutation, ragged, singles


@case(lambda n=N: [doubles(n), permutation(n), np.zeros(n)])
def reorder(values, order, out):
    for i in range(len(order)):
        out[i] = values[order[i]]


@case(lambda n=N: [integers(np.uint8, 256, n), integers(np.uint8, 256, 256)])
def apply_tone_curve(pixels, curve):
    for i in range(len(pixels)):
        pixels[i] = curve[pixels[i]]


@case(lambda n=N: [permutation(n).astype(np.int32), np.zeros(n, np.int32)])
def invert_permutation(order, rank):
    for i in range(len(order)):
        rank[order[i]] = i


@case(lambda n=N: [integers(np.int32, 500, n), doubles(n), np.zeros(500), np.zeros(500, np.int64)])
def group_totals(group, value, totals, counts):
    for i in range(len(group)):
        totals[group[i]] += value[i]
        counts[group[i]] += 1


@case(lambda n=N: [singles(1025), singles(n, low=0, high=1023), np.zeros(n, np.float32)])
def interpolate_table(table, x, out):
    for i in range(len(x)):
        cell = int(x[i])
        fraction = x[i] - cell
        out[i] = table[cell] + fraction * (table[cell + 1] - table[cell])


@case(lambda n=40_000: [*ragged(n, 16), doubles(n), np.zeros(n)])
def sum_over_neighbours(start, neighbour, score, out):
    for node in range(len(out)):
        for edge in range(start[node], start[node + 1]):
            out[node] += score[neighbour[edge]]


@case(
    lambda m=5000, n=N: [integers(np.int32, m, n, 2), singles(n, low=0), singles(m, low=0, high=9)]
)
def relax_edges(ends, length, distance):
    for edge in range(len(ends)):
        through = distance[ends[edge, 0]] + length[edge]
        if through < distance[ends[edge, 1]]:
            distance[ends[edge, 1]] = through


@case(lambda n=N: [doubles(n, low=0, high=1000), np.zeros(1002)])
def deposit_charge(position, grid):
    for x in position:
        cell = int(x)
        grid[cell] += 1 - (x - cell)
        grid[cell + 1] += x - cell


@case(
    lambda m=2000, n=5000, k=48: [singles(m, k), integers(np.int64, m, n), np.zeros(k, np.float32)]
)
def pool_embeddings(table, tokens, out):
    for token in tokens:
        for j in range(table.shape[1]):
            out[j] += table[token, j]


@case(
    lambda n=N: [integers(np.int8, 20, n), integers(np.int8, 20, n), np.zeros((20, 20), np.int32)]
)
def confusion_matrix(actual, predicted, counts):
    for i in range(len(actual)):
        counts[actual[i], predicted[i]] += 1
