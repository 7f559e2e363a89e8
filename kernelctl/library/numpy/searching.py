"""Searches in sorted arrays: `np.searchsorted`, and what builds on it."""

from kernelctl.language import f64, i64, prange, u64
from kernelctl.library.numpy.complex_numbers import from_parts
from kernelctl.library.ordering import fits_registers
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_array,
    as_constant,
    as_number,
    as_operand,
    at,
    each,
    flat,
    fold,
    in_rows,
    is_in_loop,
    is_lazy,
    np,
    refuse,
    require,
    set_at,
    stored,
    window,
)
from kernelctl.library.registry import implements

_BLOCK = 256  # keys that are searched for together


def _vector(a: Value, role: Value) -> Value:
    a = as_array(a)
    if a.ndim != 1:
        refuse(f"{role} must be a 1-D array, not {a!r}", "index the other axes, or use ravel")
    return a


def _sorts_before(x: Value, y: Value) -> Value:
    """NaN comes last."""
    if x.dtype.kind == "c":
        first, second = [2 * int(z.real != z.real) + int(z.imag != z.imag) for z in (x, y)]
        by_parts = _sorts_before(x.real, y.real) or (
            not _sorts_before(y.real, x.real) and _sorts_before(x.imag, y.imag)
        )
        return first < second or (first == second and by_parts)
    return x < y or (x.dtype.kind == "f" and y != y and x == x)


def _is_beyond(key: Value, x: Value, side: Value) -> Value:
    return _sorts_before(x, key) if side == "left" else not _sorts_before(key, x)


def _position(key: Value, a: Value, side: Value, sorter: Value) -> Value:
    """Binary search. Every key takes the same number of steps, so the lanes stay together."""
    low, count = i64(0), i64(a.shape[0] + 1)
    while count > 1:
        half = count >> 1
        probe = low + half - 1
        if sorter is not None:
            probe = i64(at(sorter, probe))
            require(0 <= probe < a.shape[0], "the sorter's index {0} is out of range", probe)
        x = key.dtype.type(at(a, probe))
        low += half if _is_beyond(key, x, side) else i64(0)
        count -= half
    return low


def _positions(keys: Value, a: Value, side: Value) -> Value:
    """Searches for a block of keys take each step together, so that their loads overlap.

    They start from the part of `a` between the block's extremes, which is short if keys are sorted.
    """
    size = keys.shape[0]
    result = allocate((size,), i64)
    for number in prange((size + _BLOCK - 1) // _BLOCK):
        start = number * _BLOCK
        length = min(size - start, _BLOCK)
        block, out = window(keys, 0, start, length), window(result, 0, start, length)
        first = _position(fold("min", block), a, side, None)
        count = _position(fold("maximum", block), a, side, None) - first + 1
        for i in range(length):
            set_at(out, i, first)
        while count > 1:
            half = count >> 1
            for i in range(length):
                low = at(out, i)
                x = keys.dtype.type(at(a, low + half - 1))
                set_at(out, i, low + (half & -i64(_is_beyond(at(block, i), x, side))))
            count -= half
    return result


@implements("numpy.searchsorted", "numpy.ndarray.searchsorted")
def searchsorted(a: Value, v: Value, side: Value = "left", sorter: Value = None) -> Value:
    a, v = _vector(a, "the array to search"), as_operand(v)
    if not isinstance(side, str) or side not in ("left", "right"):
        refuse("the side must be 'left' or 'right'", "write it as a literal string")
    if sorter is not None:
        sorter = _vector(sorter, "the sorter")
        if sorter.dtype.kind not in "iu" or sorter.dtype == u64:
            refuse(f"the sorter cannot hold {sorter.dtype}", "convert it with astype(np.int64)")
        sizes = sorter.shape + a.shape
        require(sizes[0] == sizes[1], "the sorter has {0} elements, and the array {1}", *sizes)
    common = np.result_type(a, v)
    is_long = v.ndim and not (fits_registers(a) or fits_registers(v))
    if sorter is None and is_long and common.kind != "c":
        keys = flat(v if v.dtype == common else v.astype(common))
        return _positions(keys, stored(a), side).reshape(v.shape)
    return in_rows(each(_position, (v.astype(common),), a, side, sorter))


@implements("numpy.digitize")
def digitize(x: Value, bins: Value, right: Value = False) -> Value:
    x, bins = as_operand(x), stored(_vector(bins, "'bins'"))
    if x.dtype.kind == "c":
        refuse("np.digitize takes real numbers, not complex ones", "take z.real, z.imag or abs(z)")
    side, size = "left" if as_constant(right, "'right'") else "right", bins.shape[0]
    falls, is_decided, is_monotonic = False, False, True
    for i in range(1, size):
        before, edge = f64(at(bins, i - 1)), f64(at(bins, i))
        if is_decided:
            is_monotonic = is_monotonic and not (before < edge if falls else before > edge)
        elif before != edge:
            falls, is_decided = not before < edge, True
    require(is_monotonic, "the bins must be monotonically increasing or decreasing")
    rising = allocate(bins.shape, bins.dtype)
    for i in range(size):
        set_at(rising, i, at(bins, size - 1 - i if falls else i))
    return each(_from_either_end, (searchsorted(rising, x, side),), i64(size), falls)


def _from_either_end(position: Value, size: Value, falls: Value) -> Value:
    return size - position if falls else position


def _interpolated(
    x: Value, after: Value, is_found: Value, xp: Value, fp: Value, left: Value, right: Value
) -> Value:
    last = xp.shape[0] - 1
    after = after if is_found else _position(x, xp, "right", None)
    i, j = max(after - 1, i64(0)), min(after, i64(last))
    x0, x1, y0, y1 = f64(at(xp, i)), f64(at(xp, j)), f64(at(fp, i)), f64(at(fp, j))
    slope = (y1 - y0) / (x1 - x0)
    y = slope * (x - x0) + y0
    # An infinite end gives NaN from one side, but may not from the other.
    y = y if y == y else slope * (x - x1) + y1
    y = y0 if x == x0 or i == j or (y != y and y0 == y1) else y
    y = x if x != x and last > 0 else y
    return left if after == 0 else right if after > last and x > x1 else y


def _one_period(xp: Value, fp: Value, period: Value) -> Value:
    """The samples in order of phase, with one more from the period on either side."""
    phases = xp.astype(f64) % period
    order = np.argsort(phases, kind="stable")
    around = np.concatenate((order[-1:], order, order[:1]))
    phases = phases[around]
    phases[0] -= period
    phases[-1] += period
    return phases, fp[around]


@implements("numpy.interp")
def interp(
    x: Value, xp: Value, fp: Value, left: Value = None, right: Value = None, period: Value = None
) -> Value:
    x, xp, fp = as_operand(x), _vector(xp, "'xp'"), _vector(fp, "'fp'")
    if fp.dtype.kind == "c":
        real = interp(x, xp, *[None if y is None else y.real for y in (fp, left, right)], period)
        imag = interp(x, xp, *[None if y is None else y.imag for y in (fp, left, right)], period)
        return in_rows(each(from_parts, (real, imag)))
    sizes = xp.shape + fp.shape
    require(sizes[0] == sizes[1], "'xp' has {0} elements, and 'fp' has {1}", *sizes)
    require(sizes[0] != 0, "np.interp has no sample points")
    if period is not None:
        period = abs(f64(as_number(period)))
        require(period != 0, "the period of np.interp is zero")
        return interp(x.astype(f64) % period, *_one_period(xp, fp, period))
    left = f64(at(fp, 0) if left is None else as_number(left))
    right = f64(at(fp, sizes[0] - 1) if right is None else as_number(right))
    # An expression fuses with its search. Searching in blocks is quicker, but stores the positions.
    is_found = not (is_lazy(x) or is_in_loop())
    after = searchsorted(xp, x.astype(f64), "right") if is_found else 0
    return in_rows(each(_interpolated, (x.astype(f64), after), is_found, xp, fp, left, right))
