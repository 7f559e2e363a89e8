"""`heapq` and `bisect`. A heap's list has the order that CPython gives it."""

from kernelctl.library.containers.lists import make_sorted
from kernelctl.library.containers.primitives import i64, kind_of
from kernelctl.library.objects import admit
from kernelctl.library.primitives import Value, as_integer, refuse, require


def _column_of(heap: Value) -> Value:
    if kind_of(heap) != "list":
        refuse(f"a heap is a list, not {heap!r}", "convert it with list()")
    return heap.items


def _rise(items: Value, top: Value, at: Value, x: Value) -> None:
    """Put `x` in the hole at `at`, or above it as far as `top`."""
    while at > top:
        parent = (at - 1) >> 1
        above = items[parent]
        if not x < above:
            break
        items[at] = above
        at = parent
    items[at] = x


def _sink(items: Value, size: Value, top: Value, x: Value) -> None:
    """Put `x` in the hole at `top` or below it. The hole first moves down to a leaf."""
    at, child = top, 2 * top + 1
    while child < size:
        if child + 1 < size:
            child += i64(not items[child] < items[child + 1])
        items[at] = items[child]
        at, child = child, 2 * child + 1
    _rise(items, top, at, x)


def heappush(heap: Value, item: Value, /) -> None:
    _column_of(heap)
    at = heap.size
    heap.append(item)
    _rise(heap.items, i64(0), at, heap.items[at])


def heappop(heap: Value, /) -> Value:
    items = _column_of(heap)
    if heap.size == 0:
        raise IndexError("pop from an empty heap")
    least, last = items[0], heap.pop()
    if heap.size != 0:
        _sink(items, heap.size, i64(0), last)
    return least


def heapreplace(heap: Value, item: Value, /) -> Value:
    items = _column_of(heap)
    least = heap[0]
    heap[0] = item
    _sink(items, heap.size, i64(0), items[0])
    return least


def heappushpop(heap: Value, item: Value, /) -> Value:
    admit(_column_of(heap), item)
    return heapreplace(heap, item) if heap.size != 0 and heap.items[0] < item else item


def heapify(heap: Value, /) -> None:
    items, top = _column_of(heap), heap.size >> 1
    while top > 0:
        top -= 1
        _sink(items, heap.size, top, items[top])


def _first(n: Value, iterable: Value, key: Value, reverse: Value) -> Value:
    result = make_sorted(iterable, key=key, reverse=reverse)
    result._truncate(min(max(i64(as_integer(n, "the count")), i64(0)), result.size))
    return result


def nsmallest(n: Value, iterable: Value, key: Value = None) -> Value:
    return _first(n, iterable, key, False)


def nlargest(n: Value, iterable: Value, key: Value = None) -> Value:
    return _first(n, iterable, key, True)


def _bisect(a: Value, x: Value, lo: Value, hi: Value, key: Value, to_right: Value) -> Value:
    low = i64(as_integer(lo, "lo"))
    high = i64(len(a) if hi is None or hi == -1 else as_integer(hi, "hi"))
    require(low >= 0, "lo must be non-negative")
    while low < high:
        middle = low + ((high - low) >> 1)
        item = a[middle] if key is None else key(a[middle])
        if (not x < item) if to_right else item < x:
            low = middle + 1
        else:
            high = middle
    return int(low)


def bisect_left(a: Value, x: Value, lo: Value = 0, hi: Value = None, *, key: Value = None) -> Value:
    return _bisect(a, x, lo, hi, key, False)


def bisect_right(
    a: Value, x: Value, lo: Value = 0, hi: Value = None, *, key: Value = None
) -> Value:
    return _bisect(a, x, lo, hi, key, True)


def insort_left(a: Value, x: Value, lo: Value = 0, hi: Value = None, *, key: Value = None) -> None:
    a.insert(_bisect(a, x if key is None else key(x), lo, hi, key, False), x)


def insort_right(a: Value, x: Value, lo: Value = 0, hi: Value = None, *, key: Value = None) -> None:
    a.insert(_bisect(a, x if key is None else key(x), lo, hi, key, True), x)
