"""The index of a typed dict, by which a kernel that only reads it searches its columns in place.

It is probed linearly, and its slots are those of library/containers/tables.py. There are two home
slots for each key, and then room for the last run to spill over, so a probe never wraps around.
The hash is `laid_out_tag` of library/containers/keys.py, computed here for all keys at once.
"""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

GOLDEN = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio, which spreads runs of integers evenly
MOST_KEYS = 1 << 30


def has_index(sample: Any) -> bool:
    """Whether keys like this one get an index."""
    if type(sample) is tuple:
        return all(map(has_index, sample))
    return type(sample) in (int, str) or isinstance(sample, np.integer)


def index_of(keys: Sequence[Any], sample: Any) -> np.ndarray:
    """The keys lie in rows from 1, since row 0 has the sample."""
    if not keys:
        return np.zeros(1, np.int64)
    count, ranks = len(keys), np.arange(len(keys))
    tags = (_mixed(_hashes(keys, sample)) >> 33).view(np.int64)
    words = np.sort((tags << 32) | (ranks + 1))
    homes = ((words >> 32) * (2 * count)) >> 31
    slots = np.zeros(3 * count + 1, np.int64)
    slots[np.maximum.accumulate(homes - ranks) + ranks] = words
    return slots


def _mixed(words: np.ndarray) -> np.ndarray:
    return (words ^ (words >> 32)) * np.uint64(GOLDEN)


def _hashes(keys: Sequence[Any], sample: Any) -> np.ndarray:
    if type(sample) is tuple:
        state = np.ones(len(keys), np.uint64)
        for k, item in enumerate(sample):
            state = _mixed(state) + _hashes([*map(itemgetter(k), keys)], item)
        return state
    if type(sample) is not str:
        return np.fromiter(keys, np.result_type(sample), len(keys)).astype(np.uint64)
    codes = np.frombuffer("".join(keys).encode("utf-32-le", "surrogatepass"), np.uint32)
    sizes = np.fromiter(map(len, keys), np.int64, len(keys))
    ends = sizes.cumsum()
    powers = np.full(sizes.max(initial=0), GOLDEN, np.uint64).cumprod()
    sums = np.zeros(len(codes) + 1, np.uint64)
    np.cumsum(codes * powers[ends.repeat(sizes) - np.arange(1, len(sums))], out=sums[1:])
    return sums[ends] - sums[ends - sizes]
