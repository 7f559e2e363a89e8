"""Searches in sorted arrays: `np.searchsorted`, and `np.interp`, which builds on it."""

from kernelctl.language import f64, i64, u64
from kernelctl.library.primitives import (
    Value,
    as_array,
    as_number,
    as_operand,
    at,
    each,
    in_rows,
    np,
    refuse,
    require,
)
from kernelctl.library.registry import implements


def _vector(a: Value, role: Value) -> Value:
    a = as_array(a)
    if a.ndim != 1:
        refuse(f"{role} must be a 1-D array, not {a!r}", "index the other axes, or use ravel")
    return a


def _sorts_before(x: Value, y: Value) -> Value:
    """NaN comes last."""
    return x < y or (x.dtype.kind == "f" and y != y and x == x)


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
        is_beyond = _sorts_before(x, key) if side == "left" else not _sorts_before(key, x)
        low += half if is_beyond else i64(0)
        count -= half
    return low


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
    return in_rows(each(_position, (v.astype(np.result_type(a, v)),), a, side, sorter))


def _interpolated(x: Value, xp: Value, fp: Value, left: Value, right: Value) -> Value:
    last = xp.shape[0] - 1
    after = _position(x, xp, "right", None)
    i, j = max(after - 1, i64(0)), min(after, i64(last))
    x0, x1, y0, y1 = f64(at(xp, i)), f64(at(xp, j)), f64(at(fp, i)), f64(at(fp, j))
    slope = (y1 - y0) / (x1 - x0)
    y = slope * (x - x0) + y0
    # An infinite end gives NaN from one side, but may not from the other.
    y = y if y == y else slope * (x - x1) + y1
    y = y0 if x == x0 or i == j or (y != y and y0 == y1) else y
    y = x if x != x and last > 0 else y
    return left if after == 0 else right if after > last and x > x1 else y


@implements("numpy.interp")
def interp(x: Value, xp: Value, fp: Value, left: Value = None, right: Value = None) -> Value:
    x, xp, fp = as_operand(x), _vector(xp, "'xp'"), _vector(fp, "'fp'")
    sizes = xp.shape + fp.shape
    require(sizes[0] == sizes[1], "'xp' has {0} elements, and 'fp' has {1}", *sizes)
    require(sizes[0] != 0, "np.interp has no sample points")
    left = f64(at(fp, 0) if left is None else as_number(left))
    right = f64(at(fp, sizes[0] - 1) if right is None else as_number(right))
    return in_rows(each(_interpolated, (x.astype(f64),), xp, fp, left, right))
