"""Sums, extremes, statistics and running totals.

Each reduction is a function of one group of elements, which `reduce_axes` applies along the axes.
"""

from kernelctl.language import b8, f64, i64, u64
from kernelctl.library.primitives import (
    Value,
    as_array,
    as_axes,
    as_number,
    as_operand,
    diagonal,
    each,
    fold,
    in_rows,
    indices,
    np,
    reduce_axes,
    refuse,
    repeatable,
    require,
    scan,
)
from kernelctl.library.registry import implements

_NOWHERE = 2**63 - 1


def _total_type(a: Value, dtype: Value) -> Value:
    """The type of a sum or a product: NumPy widens integers."""
    if dtype is not None:
        return np.dtype(dtype)
    return a.dtype if a.dtype.kind == "f" else u64 if a.dtype.kind == "u" else i64


def _float_type(a: Value, dtype: Value) -> Value:
    if dtype is None:
        return a.dtype if a.dtype.kind == "f" else f64
    dtype = np.dtype(dtype)
    if dtype.kind != "f":
        refuse(f"this dtype must be a float, not {dtype}", "leave it out, and cast the result")
    return dtype


def _sum(group: Value, dtype: Value) -> Value:
    """That of floats is an f64, for accuracy."""
    terms = group if group.dtype == dtype else group.astype(dtype)
    if dtype.kind != "f":
        return fold("or" if dtype == b8 else "add", terms)
    return fold("add", terms, f64(0), order="compensated" if dtype == f64 else "any")


@implements("numpy.sum", "numpy.ndarray.sum", out=True)
def sum(a: Value, axis: Value = None, dtype: Value = None, *, keepdims: Value = None) -> Value:
    a = as_operand(a)
    return reduce_axes(_sum, a, axis, keepdims, _total_type(a, dtype))


def _fold(group: Value, dtype: Value, operator: Value) -> Value:
    return fold(operator, group if group.dtype == dtype else group.astype(dtype))


@implements("numpy.prod", "numpy.ndarray.prod", out=True)
def prod(a: Value, axis: Value = None, dtype: Value = None, *, keepdims: Value = None) -> Value:
    a = as_operand(a)
    dtype = _total_type(a, dtype)
    return reduce_axes(_fold, a, axis, keepdims, dtype, "and" if dtype == b8 else "multiply")


@implements("numpy.any", "numpy.ndarray.any", out=True)
def any(a: Value, axis: Value = None, *, keepdims: Value = None) -> Value:
    return reduce_axes(_fold, as_operand(a), axis, keepdims, b8, "or")


@implements("numpy.all", "numpy.ndarray.all", out=True)
def all(a: Value, axis: Value = None, *, keepdims: Value = None) -> Value:
    return reduce_axes(_fold, as_operand(a), axis, keepdims, b8, "and")


@implements("numpy.count_nonzero")
def count_nonzero(a: Value, axis: Value = None, *, keepdims: Value = None) -> Value:
    a = as_operand(a)
    return sum(a if a.dtype == b8 else a.astype(b8), axis, keepdims=keepdims)


@implements("numpy.trace", "numpy.ndarray.trace")
def trace(a: Value) -> Value:
    a = as_array(a)
    if a.ndim != 2:
        refuse("np.trace takes a 2-D array", "index the other axes first")
    return sum(diagonal(a))


def _mean(group: Value, dtype: Value) -> Value:
    return _sum(group, dtype) / f64(group.size)


@implements("numpy.mean", "numpy.ndarray.mean", out=True)
def mean(a: Value, axis: Value = None, dtype: Value = None, *, keepdims: Value = None) -> Value:
    a = as_operand(a)
    return reduce_axes(_mean, a, axis, keepdims, _float_type(a, dtype))


def _variance(group: Value, dtype: Value, ddof: Value) -> Value:
    freedom = max(f64(group.size) - f64(ddof), f64(0))
    deviations = group.astype(dtype) - dtype.type(_mean(group, dtype))
    return _sum(np.square(deviations), dtype) / freedom


@implements("numpy.var", "numpy.ndarray.var", out=True)
def var(
    a: Value, axis: Value = None, dtype: Value = None, *, ddof: Value = 0, keepdims: Value = None
) -> Value:
    a = as_operand(a)
    return reduce_axes(_variance, a, axis, keepdims, _float_type(a, dtype), as_number(ddof))


def _deviation(group: Value, dtype: Value, ddof: Value) -> Value:
    return np.sqrt(_variance(group, dtype, ddof))


@implements("numpy.std", "numpy.ndarray.std", out=True)
def std(
    a: Value, axis: Value = None, dtype: Value = None, *, ddof: Value = 0, keepdims: Value = None
) -> Value:
    a = as_operand(a)
    return reduce_axes(_deviation, a, axis, keepdims, _float_type(a, dtype), as_number(ddof))


def _norm(group: Value, dtype: Value) -> Value:
    return np.sqrt(_sum(np.square(group.astype(dtype)), dtype))


@implements("numpy.linalg.norm")
def norm(x: Value, *, axis: Value = None, keepdims: Value = None) -> Value:
    """The Euclidean norm, which for a matrix is Frobenius's."""
    x = as_operand(x)
    return reduce_axes(_norm, x, axis, keepdims, _float_type(x, None))


def _with_elements(a: Value, axis: Value, name: Value) -> Value:
    a, some = as_operand(a), True
    for k in as_axes(axis, a.ndim):
        some = some and a.shape[k] != 0
    require(some, f"{name} of an empty array has no value")
    return a


@implements("numpy.min", "numpy.amin", "numpy.ndarray.min", out=True)
def amin(a: Value, axis: Value = None, *, keepdims: Value = None) -> Value:
    a = _with_elements(a, axis, "the minimum")
    return reduce_axes(_fold, a, axis, keepdims, a.dtype, "minimum")


@implements("numpy.max", "numpy.amax", "numpy.ndarray.max", out=True)
def amax(a: Value, axis: Value = None, *, keepdims: Value = None) -> Value:
    a = _with_elements(a, axis, "the maximum")
    return reduce_axes(_fold, a, axis, keepdims, a.dtype, "maximum")


def _position_if_best(x: Value, position: Value, best: Value) -> Value:
    is_best = x == best or (x.dtype.kind == "f" and x != x)
    return position if is_best else i64(_NOWHERE)


def _first_extreme(group: Value, dtype: Value, operator: Value) -> Value:
    """Two passes, so that both are vectorised: one finds the value, and one its first position."""
    best, positions = fold(operator, group), i64(0)
    for k, index in enumerate(indices(group.shape)):
        positions = positions * group.shape[k] + index if k else index
    return fold("min", each(_position_if_best, (group, positions), best))


def _arg_extreme(name: Value, operator: Value, a: Value, axis: Value, keepdims: Value) -> Value:
    if isinstance(axis, tuple):
        refuse(f"{name} takes one axis, not a tuple", "merge the axes with reshape")
    a = _with_elements(repeatable(a), axis, name)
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
