"""Sums, extremes, statistics and running totals.

Each reduction is a function of one group of elements, which `reduce_axes` applies along the axes.
"""

from kernelctl.language import b8, f32, f64, i64, u64
from kernelctl.library.numpy.complex_numbers import squared_size
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_array,
    as_axes,
    as_element,
    as_number,
    as_operand,
    at,
    each,
    fold,
    for_each_index,
    in_rows,
    indices,
    is_in_loop,
    is_lazy,
    np,
    reduce_axes,
    refuse,
    repeatable,
    require,
    require_same,
    scan,
    set_at,
    window,
)
from kernelctl.library.registry import implements

_NOWHERE = 2**63 - 1
_BLOCK = 4096


def _total_type(a: Value, dtype: Value) -> Value:
    """The type of a sum or a product: NumPy widens integers."""
    if dtype is not None:
        return np.dtype(dtype)
    return a.dtype if a.dtype.kind in "fc" else u64 if a.dtype.kind == "u" else i64


def _float_type(a: Value, dtype: Value) -> Value:
    if dtype is None:
        return a.dtype if a.dtype.kind in "fc" else f64
    dtype = np.dtype(dtype)
    if dtype.kind not in "fc":
        refuse(f"this dtype must be a float, not {dtype}", "leave it out, and cast the result")
    return dtype


def _sum(group: Value, dtype: Value) -> Value:
    """That of floats is an f64, for accuracy, and that of complex numbers a c128."""
    terms = group if group.dtype == dtype else group.astype(dtype)
    if dtype.kind not in "fc":
        return fold("or" if dtype == b8 else "add", terms)
    wide = _widest(dtype)
    return fold("add", terms, wide.type(0), order="compensated" if dtype == wide else "any")


def _widest(dtype: Value) -> Value:
    return np.result_type(dtype, f64)


def _real_type(dtype: Value) -> Value:
    return dtype.type(0).real.dtype


def _chosen(x: Value, is_chosen: Value, filler: Value) -> Value:
    return x if is_chosen else x.dtype.type(filler)


def masked(a: Value, where: Value, filler: Value) -> Value:
    """The array with `filler` for each element that `where=` leaves out."""
    if where is None:
        return a
    where = as_operand(where)
    if where.dtype != b8 or where.ndim > a.ndim:
        refuse(f"'where' must be a mask for {a!r}, not {where!r}", "compare it, as in w != 0")
    result = each(_chosen, (a, where), filler)
    message = "'where' would broadcast the shape {} to {}"
    require_same(a.shape, result.shape, as_axes(None, a.ndim), message)
    return result


@implements("numpy.sum", "numpy.ndarray.sum", out=True)
def sum(
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    *,
    keepdims: Value = None,
    initial: Value = None,
    where: Value = None,
) -> Value:
    a = masked(as_operand(a), where, 0)
    total = reduce_axes(_sum, a, axis, keepdims, _total_type(a, dtype))
    return total if initial is None else np.add(total, as_element(initial, total.dtype))


def _fold(group: Value, dtype: Value, operator: Value) -> Value:
    return fold(operator, group if group.dtype == dtype else group.astype(dtype))


@implements("numpy.prod", "numpy.ndarray.prod", out=True)
def prod(
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    *,
    keepdims: Value = None,
    initial: Value = None,
    where: Value = None,
) -> Value:
    a = masked(as_operand(a), where, 1)
    dtype = _total_type(a, dtype)
    total = reduce_axes(_fold, a, axis, keepdims, dtype, "and" if dtype == b8 else "multiply")
    return total if initial is None else np.multiply(total, as_element(initial, dtype))


@implements("numpy.any", "numpy.ndarray.any", out=True)
def any(a: Value, axis: Value = None, *, keepdims: Value = None, where: Value = None) -> Value:
    return reduce_axes(_fold, masked(as_operand(a), where, 0), axis, keepdims, b8, "or")


@implements("numpy.all", "numpy.ndarray.all", out=True)
def all(a: Value, axis: Value = None, *, keepdims: Value = None, where: Value = None) -> Value:
    return reduce_axes(_fold, masked(as_operand(a), where, 1), axis, keepdims, b8, "and")


@implements("numpy.count_nonzero")
def count_nonzero(a: Value, axis: Value = None, *, keepdims: Value = None) -> Value:
    a = as_operand(a)
    return sum(a if a.dtype == b8 else a.astype(b8), axis, keepdims=keepdims)


@implements("numpy.trace", "numpy.ndarray.trace", out=True)
def trace(
    a: Value, offset: Value = 0, axis1: Value = 0, axis2: Value = 1, dtype: Value = None
) -> Value:
    return sum(np.diagonal(a, offset, axis1, axis2), -1, dtype)


def _mean(group: Value, dtype: Value) -> Value:
    return _sum(group, dtype) / f64(group.size)


def _wide_sum(group: Value, wide: Value, dtype: Value) -> Value:
    return _sum(group, dtype)


def _masked_sum(a: Value, axis: Value, dtype: Value, keepdims: Value, where: Value) -> Value:
    """In the widest type, to be divided."""
    return reduce_axes(_wide_sum, masked(a, where, 0), axis, keepdims, _widest(dtype), dtype)


def _counted(x: Value, is_chosen: Value) -> Value:
    return is_chosen


def _masked_count(a: Value, axis: Value, keepdims: Value, where: Value) -> Value:
    return sum(each(_counted, (a, as_operand(where))), axis, keepdims=keepdims)


def _masked_mean(a: Value, axis: Value, dtype: Value, keepdims: Value, where: Value) -> Value:
    total = _masked_sum(a, axis, dtype, keepdims, where)
    return (total / _masked_count(a, axis, keepdims, where)).astype(dtype)


@implements("numpy.mean", "numpy.ndarray.mean", out=True)
def mean(
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    *,
    keepdims: Value = None,
    where: Value = None,
) -> Value:
    a = as_operand(a)
    if where is not None:
        return _masked_mean(a, axis, _float_type(a, dtype), keepdims, where)
    return reduce_axes(_mean, a, axis, keepdims, _float_type(a, dtype))


def _for_deviations(dtype: Value) -> Value:
    """In 16 bits a mean would be too coarse, and a square could overflow."""
    return np.dtype(f32 if dtype.itemsize == 2 else dtype)


def _variance(group: Value, real: Value, dtype: Value, ddof: Value) -> Value:
    real, dtype = _for_deviations(real), _for_deviations(dtype)
    freedom = max(f64(group.size) - f64(ddof), f64(0))
    deviations = group.astype(dtype) - dtype.type(_mean(group, dtype))
    return _sum(squared_size(deviations), real) / freedom


def _spread_types(a: Value, dtype: Value) -> Value:
    """Those of the deviations, and of the result."""
    if dtype is not None and "c" in (a.dtype.kind, np.dtype(dtype).kind):
        refuse("a variance of complex numbers takes no dtype", "leave it out, and cast the array")
    dtype = np.dtype(_float_type(a, dtype))
    return dtype, _real_type(dtype)


def masked_variance(
    a: Value,
    axis: Value,
    dtype: Value,
    ddof: Value,
    keepdims: Value,
    where: Value,
    no_freedom: Value,
    is_root: Value = False,
    mean: Value = None,
) -> Value:
    """`no_freedom` is the divisor where `ddof` leaves no degree of freedom."""
    dtype, real = _spread_types(a, dtype)
    dtype, working = _for_deviations(dtype), _for_deviations(real)
    if mean is not None and a.dtype.kind in "fc" and np.result_type(a, mean) != a.dtype:
        refuse(f"the mean is wider than {a!r}", "convert one of them with astype")
    centre = _masked_mean(a, axis, dtype, True, where) if mean is None else as_operand(mean)
    deviations = a.astype(dtype) - centre.astype(dtype)
    total = _masked_sum(squared_size(deviations), axis, working, keepdims, where)
    freedom = _masked_count(a, axis, keepdims, where) - f64(as_number(ddof))
    variance = total / each(_positive, (freedom,), no_freedom)
    return (np.sqrt(variance.astype(working)) if is_root else variance).astype(real)


def _positive(x: Value, otherwise: Value) -> Value:
    return x if x > 0 else f64(otherwise)


def _lost_freedom(ddof: Value, correction: Value) -> Value:
    require(correction is None or ddof == 0, "give 'ddof' or 'correction', not both")
    return ddof if correction is None else correction


@implements("numpy.var", "numpy.ndarray.var", out=True)
def var(
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    *,
    ddof: Value = 0,
    keepdims: Value = None,
    where: Value = None,
    mean: Value = None,
    correction: Value = None,
) -> Value:
    a, ddof = as_operand(a), _lost_freedom(ddof, correction)
    if where is not None or mean is not None:
        where = True if where is None else where
        return masked_variance(a, axis, dtype, ddof, keepdims, where, 0, mean=mean)
    dtype, real = _spread_types(a, dtype)
    return reduce_axes(_variance, a, axis, keepdims, real, dtype, as_number(ddof))


def _deviation(group: Value, real: Value, dtype: Value, ddof: Value) -> Value:
    return np.sqrt(_variance(group, real, dtype, ddof))


@implements("numpy.std", "numpy.ndarray.std", out=True)
def std(
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    *,
    ddof: Value = 0,
    keepdims: Value = None,
    where: Value = None,
    mean: Value = None,
    correction: Value = None,
) -> Value:
    a, ddof = as_operand(a), _lost_freedom(ddof, correction)
    if where is not None or mean is not None:
        where = True if where is None else where
        return masked_variance(a, axis, dtype, ddof, keepdims, where, 0, True, mean)
    dtype, real = _spread_types(a, dtype)
    return reduce_axes(_deviation, a, axis, keepdims, real, dtype, as_number(ddof))


def with_elements(a: Value, axis: Value, name: Value) -> Value:
    a, some = as_operand(a), True
    for k in as_axes(axis, a.ndim):
        some = some and a.shape[k] != 0
    require(some, f"{name} of an empty array has no value")
    return a


def _extreme(
    operator: Value, a: Value, axis: Value, keepdims: Value, initial: Value, where: Value
) -> Value:
    if initial is None:
        if where is not None:
            refuse(f"a {operator} with 'where' needs 'initial'", "give the result for no element")
        a = with_elements(a, axis, f"the {operator}")
        return reduce_axes(_fold, a, axis, keepdims, a.dtype, operator)
    a = as_operand(a)
    start = as_element(initial, a.dtype)
    return reduce_axes(fold_from, masked(a, where, start), axis, keepdims, a.dtype, operator, start)


def fold_from(group: Value, dtype: Value, operator: Value, start: Value) -> Value:
    return fold(operator, group, start)


@implements("numpy.min", "numpy.amin", "numpy.ndarray.min", out=True)
def amin(
    a: Value,
    axis: Value = None,
    *,
    keepdims: Value = None,
    initial: Value = None,
    where: Value = None,
) -> Value:
    return _extreme("minimum", a, axis, keepdims, initial, where)


@implements("numpy.max", "numpy.amax", "numpy.ndarray.max", out=True)
def amax(
    a: Value,
    axis: Value = None,
    *,
    keepdims: Value = None,
    initial: Value = None,
    where: Value = None,
) -> Value:
    return _extreme("maximum", a, axis, keepdims, initial, where)


def _position_if_best(x: Value, position: Value, best: Value) -> Value:
    is_best = x == best or (x.dtype.kind in "fc" and x != x)
    return position if is_best else i64(_NOWHERE)


def _first_extreme(group: Value, dtype: Value, operator: Value) -> Value:
    """Two passes, so that both are vectorised: one finds the value, and one its first position."""
    is_flag, positions = group.dtype.kind == "b", i64(0)
    best = b8(operator == "maximum") if is_flag else fold(operator, group)
    for k, index in enumerate(indices(group.shape)):
        positions = positions * group.shape[k] + index if k else index
    found = fold("min", each(_position_if_best, (group, positions), best))
    return i64(0) if is_flag and found == _NOWHERE else found


def _block(a: Value, number: Value, size: Value) -> Value:
    return window(a, 0, number * size, min(len(a) - number * size, size))


def _block_extreme(number: Value, a: Value, size: Value, operator: Value, extremes: Value) -> None:
    set_at(extremes, number, fold(operator, _block(a, number, size)))


def _first_extreme_by_blocks(a: Value, operator: Value) -> Value:
    """Reads a long vector once: only the first block that has the extreme is searched for it."""
    size = (len(a) // _BLOCK**2 + 1) * _BLOCK  # so that there are at most _BLOCK of them
    extremes = allocate(((len(a) + size - 1) // size,), a.dtype)
    for_each_index(_block_extreme, extremes.shape, a, size, operator, extremes)
    number = _first_extreme(extremes, i64, operator)
    block = _block(a, number, size)
    found = each(_position_if_best, (block, indices(block.shape)[0]), at(extremes, number))
    return fold("min", found) + number * size


def _arg_extreme(name: Value, operator: Value, a: Value, axis: Value, keepdims: Value) -> Value:
    if isinstance(axis, tuple):
        refuse(f"{name} takes one axis, not a tuple", "merge the axes with reshape")
    a = with_elements(repeatable(a), axis, name)
    if a.ndim == 1 and not (keepdims or is_in_loop() or is_lazy(a) or a.dtype.kind in "bc"):
        as_axes(axis, 1)
        return _first_extreme_by_blocks(a, operator)
    return in_rows(reduce_axes(_first_extreme, a, axis, keepdims, i64, operator))


@implements("numpy.argmin", "numpy.ndarray.argmin", out=True)
def argmin(a: Value, axis: Value = None, *, keepdims: Value = None) -> Value:
    return _arg_extreme("argmin", "minimum", a, axis, keepdims)


@implements("numpy.argmax", "numpy.ndarray.argmax", out=True)
def argmax(a: Value, axis: Value = None, *, keepdims: Value = None) -> Value:
    return _arg_extreme("argmax", "maximum", a, axis, keepdims)


@implements("numpy.cumsum", "numpy.ndarray.cumsum", out=True)
def cumsum(a: Value, axis: Value = None, dtype: Value = None) -> Value:
    a = as_array(a)
    dtype = _total_type(a, dtype)
    return scan("or" if dtype == b8 else "add", a, axis, dtype)


@implements("numpy.cumprod", "numpy.ndarray.cumprod", out=True)
def cumprod(a: Value, axis: Value = None, dtype: Value = None) -> Value:
    a = as_array(a)
    dtype = _total_type(a, dtype)
    return scan("and" if dtype == b8 else "multiply", a, axis, dtype)
