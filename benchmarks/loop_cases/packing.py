"""Compaction and expansion, where a counter moves under a condition."""

import numpy as np

from .inputs import N, case, doubles, flags, integers, singles


@case(lambda n=N: [singles(n), np.zeros(n, np.float32)])
def keep_positive(x, out):
    kept = 0
    for value in x:
        if value > 0:
            out[kept] = value
            kept += 1
    return kept


@case(lambda n=N: [doubles(n), np.zeros(n, np.int64)])
def outlier_positions(score, out):
    found = 0
    for i in range(len(score)):
        if abs(score[i]) > 0.99:
            out[found] = i
            found += 1
    return found


@case(lambda n=N: [np.sort(integers(np.int32, n, n))])
def drop_repeats(keys):
    end = 1
    for i in range(1, len(keys)):
        if keys[i] != keys[end - 1]:
            keys[end] = keys[i]
            end += 1
    return end


@case(lambda n=N: [doubles(n), flags(0.6, n), np.zeros(n)])
def expand_by_mask(packed, is_present, out):
    taken = 0
    for i in range(len(out)):
        if is_present[i]:
            out[i] = packed[taken]
            taken += 1


@case(lambda n=N: [integers(np.int32, 1000, n), np.zeros(n, np.int32), np.zeros(n, np.int32), 400])
def split_by_pivot(keys, below, above, pivot):
    low = high = 0
    for key in keys:
        if key < pivot:
            below[low] = key
            low += 1
        else:
            above[high] = key
            high += 1
    return low
