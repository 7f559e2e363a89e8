"""Sorting and selection in one long vector, on all threads. No result depends on their number.

To sort, each thread sorts a run, and the runs are merged. Every pass gives each thread an equal
part of the output, whose sources a binary search finds (the merge path). To select, a sample
brackets the rank, as in Floyd and Rivest's method, and only the keys in the bracket are searched.
"""

from kernelctl.language import f64, i64
from kernelctl.library.ordering import (
    exact_key,
    from_key,
    key_type,
    keys_of,
    radix_select,
    radix_sort,
)
from kernelctl.library.primitives import (
    Value,
    allocate,
    at,
    flat,
    for_each_index,
    is_known,
    np,
    place,
    set_at,
    shared,
    thread_count,
    window,
)

_LEAST_PARALLEL = 1 << 15  # keys, below which merging costs a CPU more than its threads save
_MOST_PARTS = 1 << 10  # of a selection. Only a GPU has more threads, and one alone is always slow
_LEAST_RUN = 16
_BLOCK = 128  # elements that a selection skips together
_SAMPLE_BITS = 6  # one key in 64 is sampled
_LEAST_SAMPLE = 256
_MARGIN = 4.0  # standard deviations of a rank in the sample


def sort_keys(keys: Value, order: Value = None) -> None:
    """A stable sort in place, which moves the elements of `order` along with the keys."""
    spare = allocate(keys.shape, keys.dtype)
    spare_order = None if order is None else allocate(keys.shape, i64)
    shared(radix_sort if is_known(thread_count()) else _merge_sort, keys, order, spare, spare_order)


def _runs(size: Value, threads: Value) -> Value:
    """Their length and number."""
    threads = threads if (size >= _LEAST_PARALLEL) | (threads >= _MOST_PARTS) else i64(1)
    run = max((size + threads - 1) // threads, i64(_LEAST_RUN))
    return run, (size + run - 1) // run


def _merge_sort(keys: Value, order: Value, spare: Value, spare_order: Value) -> None:
    size, arrays = i64(keys.shape[0]), (keys, order, spare, spare_order)
    run, count = _runs(size, i64(thread_count()))
    for_each_index(_sort_run, (count,), run, *arrays)
    width = run
    while width < size:
        for_each_index(_on_one_lane, (count,), _merge_part, run, width, *arrays)
        place(keys, window(spare, 0, 0, keys.shape[0]), 0, 0)
        if order is not None:
            place(order, window(spare_order, 0, 0, order.shape[0]), 0, 0)
        width *= 2


def _sort_run(number: Value, run: Value, *arrays: Value) -> None:
    start = number * run
    length = min(run, arrays[0].shape[0] - start)
    shared(radix_sort, *[None if x is None else window(x, 0, start, length) for x in arrays])


def _on_one_lane(number: Value, function: Value, *arguments: Value) -> None:
    """There are only as many parts as threads, so lanes would take several from them."""
    shared(function, number, *arguments)


def _merge_part(number: Value, run: Value, width: Value, *arrays: Value) -> None:
    """Write `run` keys of what a pair of sorted runs, each `width` long, merge into.

    Each step waits for the loads of the last, so the two halves of the part take turns.
    """
    size, first = i64(arrays[0].shape[0]), number * run
    start = first - first % max(2 * width, i64(1))
    middle, stop = min(start + width, size), min(start + 2 * width, size)
    length = min(run, stop - first)
    second = first + (length >> 1)
    early, late = [_merge_path(arrays[0], start, middle, stop, x) for x in (first, second)]
    for k in range(length - (length >> 1)):
        early = _merge_step(early, first + k, middle, stop, *arrays)
        late = _merge_step(late, second + k, middle, stop, *arrays)


def _merge_path(keys: Value, start: Value, middle: Value, stop: Value, position: Value) -> Value:
    """Where a merge has got to in its left run when it writes `position`."""
    ends = position + middle  # the sum of its places in both runs
    left, most = max(start, ends - stop), min(position, middle)
    while left < most:
        probe = (left + most) >> 1
        is_before = at(keys, probe) <= at(keys, ends - probe - 1)
        left, most = (probe + 1, most) if is_before else (left, probe)
    return left


def _merge_step(left: Value, position: Value, middle: Value, stop: Value, *arrays: Value) -> Value:
    keys, order, merged, merged_order = arrays
    right = position + middle - left
    x, y = at(keys, left), at(keys, min(right, stop - 1))
    takes_right = i64((right < stop) & ((left >= middle) | (y < x)))
    source = left + ((right - left) & -takes_right)
    set_at(merged, position, at(keys, source))
    if order is not None:
        set_at(merged_order, position, at(order, source))
    return left + 1 - takes_right


def select_key(group: Value, key: Value, rank: Value) -> Value:
    """The key that sorting would put at `rank`, the one after it, and how many are less than it
    and equal to it."""
    found, kind = allocate((4,), i64), key_type(group.dtype).type
    if is_known(thread_count()):
        shared(radix_select, keys_of(group, key), i64(rank), found)
    else:
        shared(_select_by_sample, group if group.ndim == 1 else flat(group), key, i64(rank), found)
    return kind(at(found, 0)), kind(at(found, 1)), at(found, 2), at(found, 3)


def _scattered(k: Value) -> Value:
    """A place in the stretch `k`, which no period of the data can follow."""
    return (i64(k) << _SAMPLE_BITS) + (i64(k) * 0x9E3779B1 >> 20) % (1 << _SAMPLE_BITS)


def _extremes(dtype: Value) -> Value:
    if dtype.kind in "fb":
        ends = (-np.inf, np.inf) if dtype.kind == "f" else (False, True)
    else:
        ends = np.iinfo(dtype).min, np.iinfo(dtype).max
    return dtype.type(ends[0]), dtype.type(ends[1])


def _bracket(vector: Value, rank: Value, found: Value) -> Value:
    """Two numbers, between which the element of that rank almost surely lies."""
    size, kind = i64(vector.shape[0]), key_type(vector.dtype)
    count, share = size >> _SAMPLE_BITS, f64(rank) / f64(size)
    margin = _MARGIN * (np.sqrt(f64(count) * share * (1 - share)) + 2)
    low, high = _, greatest = _extremes(vector.dtype)
    for side in range(2 if count >= _LEAST_SAMPLE else 0):
        edge = i64(share * f64(count) + (margin if side else -margin))
        if 0 <= edge < count:
            sample = allocate((count,), kind)
            for k in range(count):
                set_at(sample, k, exact_key(at(vector, _scattered(k))))
            shared(radix_select, sample, edge, found)
            bound = from_key(min(kind.type(at(found, 0)), exact_key(greatest)), vector.dtype)
            low, high = (low, bound) if side else (bound, high)
    return low, low if high < low else high  # as it might, if another thread changes the vector


def _select_by_sample(vector: Value, key: Value, rank: Value, found: Value) -> None:
    size, (low, high) = i64(vector.shape[0]), _bracket(vector, rank, found)
    run, parts = _runs(size, min(i64(thread_count()), i64(_MOST_PARTS)))
    near, counts = allocate((size,), vector.dtype), allocate((parts, 2), i64)
    keys, extremes = allocate((size,), key_type(vector.dtype)), _extremes(vector.dtype)
    while True:
        for_each_index(_on_one_lane, (parts,), _sift, vector, near, counts, run, low, high)
        fewer, kept = i64(0), i64(0)
        for part in range(parts):
            fewer += at(counts, part, 0)
            for k in range(at(counts, part, 1)):
                x = at(near, part * run + k)
                set_at(keys, kept, key(x))
                kept += i64((x == x) | (high == extremes[1]))
        if fewer <= rank and min(rank + 2, size) <= fewer + kept:
            shared(radix_select, window(keys, 0, 0, kept), rank - fewer, found)
            set_at(found, 2, at(found, 2) + fewer)
            return
        low, high = extremes  # the bracket missed


def _sift(
    part: Value, vector: Value, near: Value, counts: Value, run: Value, low: Value, high: Value
) -> None:
    """Count the elements of a run that lie below the bracket, and keep NaN and those inside it."""
    start, fewer, kept, is_sparse = part * run, i64(0), i64(0), True
    length = min(run, vector.shape[0] - start)
    for number in range((length + _BLOCK - 1) // _BLOCK):
        done, before = number * _BLOCK, kept
        block = window(vector, 0, start + done, min(length - done, i64(_BLOCK)))
        if is_sparse:  # this loop has lanes, and may spare the next
            below = above = i64(0)
            for x in block:
                below, above = below + i64(x < low), above + i64(x > high)
            if below + above == block.shape[0]:
                fewer += below
                continue
        for x in block:
            set_at(near, start + kept, x)
            fewer += i64(x < low)
            kept += 1 - i64(x < low) - i64(x > high)
        is_sparse = bool(kept - before < 2)
    set_at(counts, (part, 0), fewer)
    set_at(counts, (part, 1), kept)
