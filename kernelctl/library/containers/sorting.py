"""The stable sort behind `list.sort` and `sorted`: a bottom-up merge sort of a column."""

from kernelctl.library.containers.primitives import i64, kind_of, limit
from kernelctl.library.objects import column, resized
from kernelctl.library.primitives import Value


def require_no_nan(x: Value, message: Value) -> None:
    """What Python does with a NaN here depends on the object's identity, or on its algorithm."""
    if isinstance(x, tuple) or kind_of(x) == "tuple":
        for item in x:
            require_no_nan(item, message)
    elif kind_of(x) == "number":
        limit(x == x, message)


def sort_column(items: Value, size: Value, key: Value, reverse: Value) -> Value:
    """A column of at least `size` items that has those of `items` in order. It may be `items`."""
    message = "cannot sort by NaN, which has no order"
    if key is None:
        for k in range(size):
            require_no_nan(items[k], message)
        return _merge_sort(items, size, False, reverse)
    pairs = column(size)
    for k in range(size):
        rank = key(items[k])
        require_no_nan(rank, message)
        pairs[k] = rank, items[k]
    pairs = _merge_sort(pairs, size, True, reverse)
    for k in range(size):
        items[k] = pairs[k][1]
    return items


def _merge_sort(source: Value, size: Value, has_keys: Value, reverse: Value) -> Value:
    """Each pass splits the column evenly into `runs`, and merges them in pairs."""
    target, runs = resized(source, 0, size), i64(1)
    while runs < size:
        runs *= 2
    while runs > 1:
        length, spare, owed, end = size // runs, size & (runs - 1), i64(0), i64(0)
        while end < size:
            start = end
            middle, owed = start + length + i64(owed + spare >= runs), (owed + spare) & (runs - 1)
            end, owed = middle + length + i64(owed + spare >= runs), (owed + spare) & (runs - 1)
            _merge(source, target, (start, middle, end), has_keys, reverse)
        source, target, runs = target, source, runs >> 1
    return source


def _merge(source: Value, target: Value, bounds: Value, has_keys: Value, reverse: Value) -> None:
    """Two runs whose lengths differ by one at most, from both ends at once.

    Neither end can exhaust a run, so the loop has no tests but the comparisons, and those only
    select. The two ends do not wait for each other.
    """
    front, middle, back = bounds
    left, right, last_left, last_right = front, middle, middle - 1, back - 1
    while back - front > 1:
        first, second = source[left], source[right]
        step = i64(_precedes(second, first, has_keys, reverse))
        target[front] = second if step else first
        left, right, front, back = left + 1 - step, right + step, front + 1, back - 1
        first, second = source[last_left], source[last_right]
        step = i64(_precedes(second, first, has_keys, reverse))
        target[back] = first if step else second
        last_left, last_right = last_left - step, last_right - 1 + step
    is_consistent = (left <= last_left + 1) & (right <= last_right + 1)
    limit(is_consistent, "cannot sort items whose comparisons contradict each other")
    if front < back:
        target[front] = source[left if left == last_left else right]


def _precedes(a: Value, b: Value, has_keys: Value, reverse: Value) -> Value:
    if has_keys:
        a, b = a[0], b[0]
    return bool(b < a if reverse else a < b)
