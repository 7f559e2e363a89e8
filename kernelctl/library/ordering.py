"""The algorithms behind NumPy's sorts and order statistics.

They work on keys: integers that are ordered as the elements are, with NaN last. Long arrays are
split by the leading bits of their keys' range, which takes linear time on any input and has no
branch to mispredict. A short group goes through a sorting network instead, so that the loop around
it can have lanes. The network is in registers if the group's size has a small constant bound.
"""

from kernelctl.language import f32, i8, i16, i32, i64, u8, u64
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_axes,
    at,
    bit_cast,
    copy_flat,
    each,
    flat,
    fold,
    greatest_extents,
    in_rows,
    is_in_loop,
    np,
    refuse,
    set_at,
    stored,
    window,
)

_MOST_IN_REGISTERS = 32  # a network of 191 comparisons; a longer one is slow to compile
_MOST_IN_NETWORK = 256  # up to here, even one without lanes is as quick as the radix sort
_MOST_INSERTED = 32  # a bucket of this many keys is left to the insertion sort
_LEAST_RUN = 8  # the mean count of a key, from which writing keys anew beats moving them
_SORT_BITS = 14  # of a digit; with more buckets, the lines being filled outgrow the cache
_SELECT_BITS = 13


def with_axes_last(a: Value, axes: Value) -> Value:
    """The array as `for_each_group` takes it."""
    order = (*[k for k in range(a.ndim) if k not in axes], *axes)
    return a if order == as_axes(None, a.ndim) else np.transpose(a, order)


# Keys


def key_type(dtype: Value) -> Value:
    if dtype.kind == "c":
        refuse("this takes real numbers, not complex ones", "take z.real, z.imag or abs(z)")
    if dtype.kind != "f":
        return np.dtype(u8) if dtype.kind == "b" else dtype
    size = dtype.itemsize
    return np.dtype(i64 if size == 8 else i32 if size == 4 else i16 if size == 2 else i8)


def _infinity(dtype: Value) -> Value:
    return bit_cast(dtype.type(np.inf), key_type(dtype))


def _greatest(kind: Value) -> Value:
    return kind.type(np.iinfo(kind).max)


def _nan_count(dtype: Value) -> Value:
    """Of one sign."""
    return _greatest(key_type(dtype)) - _infinity(dtype)


def _mirrored(bits: Value) -> Value:
    """Between sign and magnitude, and two's complement, in either direction."""
    return bits ^ ((bits >> (8 * bits.itemsize - 1)) & _greatest(bits.dtype))


def exact_key(x: Value) -> Value:
    """A key that `from_key` undoes. So -0.0 precedes 0.0, and NaNs are ordered by their bits."""
    kind = key_type(x.dtype)
    if x.dtype.kind != "f":
        return kind.type(x)
    # The negative NaNs would come first, and wrap round to the end.
    return kind.type(_mirrored(bit_cast(x, kind)) - _nan_count(x.dtype))


def from_key(key: Value, dtype: Value) -> Value:
    if dtype.kind != "f":
        return dtype.type(key)
    return bit_cast(_mirrored(key.dtype.type(key + _nan_count(dtype))), dtype)


def tying_key(x: Value) -> Value:
    """A key that is the same for both zeros, and for every NaN."""
    kind = key_type(x.dtype)
    if x.dtype.kind != "f":
        return kind.type(x)
    bits, infinity = bit_cast(x, kind), _infinity(x.dtype)
    magnitude = bits & _greatest(kind)
    signed = -magnitude if bits < 0 else magnitude
    return kind.type(infinity + 1 if magnitude > infinity else signed)


def keys_of(group: Value, key: Value) -> Value:
    """A new vector with the key of each element."""
    return flat(stored(in_rows(each(key, (group,)))))


# Groups in registers


def fits_registers(group: Value) -> Value:
    most = greatest_extents(group.shape)
    return most is not None and 0 < _product(most) <= _MOST_IN_REGISTERS


def _product(numbers: Value) -> Value:
    return numbers[0] * _product(numbers[1:]) if numbers else 1


def _key_or_greatest(group: Value, most: Value, position: Value) -> Value:
    index = [position // _product(most[k + 1 :]) % most[k] for k in range(group.ndim)]
    is_inside = True
    for k, extent in enumerate(group.shape):
        is_inside = is_inside & (index[k] < extent)
    return exact_key(at(group, *index)) if is_inside else _greatest(key_type(group.dtype))


def keys_in_registers(group: Value) -> Value:
    """The exact keys as a tuple. A group that is smaller than its bound is padded."""
    group, most = stored(group), greatest_extents(group.shape)
    return [_key_or_greatest(group, most, k) for k in range(_product(most))]


# Short groups


def fits_network(group: Value) -> Value:
    """A single group that may be long is not worth the time to compile both ways."""
    most = greatest_extents(group.shape)
    if most is not None and _product(most) <= _MOST_IN_NETWORK:
        return True
    return is_in_loop() and i64(group.size) <= _MOST_IN_NETWORK


def short_vector(group: Value, dtype: Value) -> Value:
    """A new vector as long as a group that fits a network, in memory of a constant size."""
    most = greatest_extents(group.shape)
    room = _MOST_IN_NETWORK if most is None else min(max(_product(most), 1), _MOST_IN_NETWORK)
    return window(allocate((room,), dtype), 0, 0, min(i64(group.size), i64(room)))


def short_keys(group: Value, key: Value, order: Value = None) -> Value:
    """The sorted keys of a group that fits a network. `order` moves with them, and breaks ties.

    This is Batcher's merge exchange, whose steps depend on the size alone.
    """
    keys = short_vector(group, key_type(group.dtype))
    copy_flat(keys, each(key, (group,)))
    size = i64(keys.shape[0])
    levels = min(_bit_length(max(size - 1, i64(1))), i64(8))
    for level in range(levels):
        bit = i64(1) << (levels - 1 - level)
        for step in range(level + 1):
            side = bit if step else i64(0)
            distance = (i64(1) << (levels - step)) - bit if step else bit
            reach = max(size - distance - side, i64(0))
            pairs = ((reach >> 1) & -bit) + min(reach & (2 * bit - 1), bit)
            for k in range(min(pairs, i64(_MOST_IN_NETWORK))):
                i = side + k + (k & -bit)
                _order_pair(keys, order, i, i + distance)
    return keys


def _order_pair(keys: Value, order: Value, i: Value, j: Value) -> None:
    x, y = at(keys, i), at(keys, j)
    set_at(keys, i, min(x, y))
    set_at(keys, j, max(x, y))
    if order is not None:
        first, second = at(order, i), at(order, j)
        falls = (y < x) | ((y == x) & (second < first))
        set_at(order, i, second if falls else first)
        set_at(order, j, first if falls else second)


# Radix sort and selection


def _bit_length(x: Value) -> Value:
    """Of a positive integer. It may be one too many, as the conversion rounds."""
    return i64(bit_cast(f32(x), i32) >> 23) - 126


def _digits(keys: Value, most_bits: Value) -> Value:
    """The least key, a shift that leaves about as many digits as keys, and the last digit."""
    low = fold("min", keys, order="serial")
    span = u64(fold("max", keys, order="serial")) - u64(low)
    bits = min(_bit_length(i64(keys.shape[0]) | 7), i64(most_bits))
    shift = u64(max(_bit_length(span | 1) - bits, i64(0)) & 63)
    return low, shift, i64(span >> shift)


def _digit(key: Value, low: Value, shift: Value) -> Value:
    return i64((u64(key) - u64(low)) >> shift)


def _new_counts(size: Value, most_bits: Value) -> Value:
    return allocate((min(4 * size + 8, 1 << most_bits),), i64)


def _count(keys: Value, counts: Value, low: Value, shift: Value, last: Value) -> None:
    for digit in range(last + 1):
        set_at(counts, digit, 0)
    for i in range(keys.shape[0]):
        digit = _digit(at(keys, i), low, shift)
        set_at(counts, digit, at(counts, digit) + 1)


def radix_sort(keys: Value, order: Value, spare: Value, spare_order: Value) -> None:
    """A stable sort in place, which moves the elements of `order` along with the keys.

    Each long bucket is split by its own range, until only short or constant ones are left. One
    insertion sort then finishes them all. The spare vectors are as long, and are overwritten.
    """
    size, unsorted = keys.shape[0], i64(1)
    while unsorted < size and at(keys, unsorted - 1) <= at(keys, unsorted):
        unsorted += 1
    if unsorted < size and size > _MOST_INSERTED:
        _split_buckets(keys, order, spare, spare_order)
        unsorted = i64(1)
    for i in range(unsorted, size):
        key = at(keys, i)
        if key < at(keys, i - 1):
            hole, item = i64(i), None if order is None else at(order, i)
            while True:
                set_at(keys, hole, at(keys, hole - 1))
                if order is not None:
                    set_at(order, hole, at(order, hole - 1))
                hole -= 1
                if hole == 0 or at(keys, hole - 1) <= key:
                    break
            set_at(keys, hole, key)
            if order is not None:
                set_at(order, hole, item)


def _split_buckets(keys: Value, order: Value, spare: Value, spare_order: Value) -> None:
    size = keys.shape[0]
    counts = _new_counts(size, _SORT_BITS)
    waiting, depth = allocate((size,), i64), i64(2)  # the start and length of each long bucket
    set_at(waiting, 0, 0)
    set_at(waiting, 1, size)
    while depth > 0:
        depth -= 2
        start, length = at(waiting, depth), at(waiting, depth + 1)
        bucket = window(keys, 0, start, length)
        low, shift, last = _digits(bucket, _SORT_BITS)
        if last > 0:
            _count(bucket, counts, low, shift, last)
            if order is None and shift == 0 and last * _LEAST_RUN < length:
                _fill_runs(bucket, counts, low, last)
                continue
            place = i64(0)
            for digit in range(last + 1):
                count = at(counts, digit)
                set_at(counts, digit, place)
                if count > _MOST_INSERTED:
                    set_at(waiting, depth, start + place)
                    set_at(waiting, depth + 1, count)
                    depth += 2 if shift else 0
                place += count
            for i in range(length):
                key = at(bucket, i)
                digit = _digit(key, low, shift)
                place = at(counts, digit)
                set_at(counts, digit, place + 1)
                set_at(spare, place, key)
                if order is not None:
                    set_at(spare_order, place, at(order, start + i))
            _bubble(spare, spare_order, keys, order, start, length)


def _fill_runs(keys: Value, counts: Value, low: Value, last: Value) -> None:
    start = i64(0)
    for digit in range(last + 1):
        count = at(counts, digit)
        for i in range(count):
            set_at(keys, start + i, low + keys.dtype.type(digit))
        start += count


def _bubble(
    source: Value, items: Value, keys: Value, order: Value, start: Value, length: Value
) -> None:
    """Copy a bucket back through two passes of bubble sort, which do with selects most of what
    the insertion sort would do with mispredicted branches."""
    first, second = _exchanged(_entry(source, items, 0), _entry(source, items, 1))
    for i in range(length - 2):
        lesser, second = _exchanged(second, _entry(source, items, i64(i) + 2))
        least, first = _exchanged(first, lesser)
        _set_entry(keys, order, start + i, least)
    _set_entry(keys, order, start + length - 2, first)
    _set_entry(keys, order, start + length - 1, second)


def _entry(keys: Value, order: Value, i: Value) -> Value:
    return (at(keys, i),) if order is None else (at(keys, i), at(order, i))


def _set_entry(keys: Value, order: Value, i: Value, entry: Value) -> None:
    set_at(keys, i, entry[0])
    if order is not None:
        set_at(order, i, entry[1])


def _exchanged(earlier: Value, later: Value) -> Value:
    low, high = min(earlier[0], later[0]), max(earlier[0], later[0])
    if len(earlier) == 1:
        return (low,), (high,)
    change = (earlier[1] ^ later[1]) & -i64(later[0] < earlier[0])
    return (low, earlier[1] ^ change), (high, later[1] ^ change)


def _if_later(key: Value, low: Value, shift: Value, digit: Value) -> Value:
    return key if _digit(key, low, shift) > digit else _greatest(key.dtype)


def radix_select(keys: Value, rank: Value, found: Value) -> None:
    """Store in `found` the key of a rank, the next, and how many are less than it and equal to it.

    Each pass keeps only the bucket of that rank, so `keys` is overwritten.
    """
    counts, length = _new_counts(keys.shape[0], _SELECT_BITS), i64(keys.shape[0])
    fewer, above = i64(0), _greatest(keys.dtype)
    while True:
        bucket = window(keys, 0, 0, length)
        low, shift, last = _digits(bucket, _SELECT_BITS)
        if last == 0:
            break
        _count(bucket, counts, low, shift, last)
        wanted = i64(0)
        while fewer + at(counts, wanted) <= rank:
            fewer += at(counts, wanted)
            wanted += 1
        if rank + 1 == fewer + at(counts, wanted) and wanted < last:
            above = fold("min", each(_if_later, (bucket,), low, shift, wanted), order="serial")
        kept = i64(0)
        for i in range(length):
            key = at(keys, i)
            set_at(keys, kept, key)
            kept += i64(_digit(key, low, shift) == wanted)
        length = kept
    key = at(keys, 0)
    for k, x in enumerate((key, key if rank + 1 < fewer + length else above, fewer, length)):
        set_at(found, k, i64(x))
