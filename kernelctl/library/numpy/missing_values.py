"""The reductions that skip NaN, and `np.nan_to_num`."""

from kernelctl.library.numpy.complex_numbers import from_parts
from kernelctl.library.numpy.reductions import fold_from, masked, masked_variance, with_elements
from kernelctl.library.primitives import (
    Value,
    as_array,
    as_constant,
    as_number,
    as_operand,
    each,
    np,
    reduce_axes,
    repeatable,
    require,
    stored,
)
from kernelctl.library.registry import implements


def _or_else(x: Value, other: Value) -> Value:
    return x if x == x else x.dtype.type(other)


def _filled(a: Value, filler: Value) -> Value:
    a = as_operand(a)
    return each(_or_else, (a,), filler) if a.dtype.kind in "fc" else a


@implements("numpy.nansum", out=True)
def nansum(
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    *,
    keepdims: Value = None,
    initial: Value = None,
    where: Value = None,
) -> Value:
    return np.sum(_filled(a, 0), axis, dtype, keepdims=keepdims, initial=initial, where=where)


@implements("numpy.nanprod", out=True)
def nanprod(
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    *,
    keepdims: Value = None,
    initial: Value = None,
    where: Value = None,
) -> Value:
    return np.prod(_filled(a, 1), axis, dtype, keepdims=keepdims, initial=initial, where=where)


@implements("numpy.nancumsum", out=True)
def nancumsum(a: Value, axis: Value = None, dtype: Value = None) -> Value:
    return np.cumsum(_filled(a, 0), axis, dtype)


@implements("numpy.nancumprod", out=True)
def nancumprod(a: Value, axis: Value = None, dtype: Value = None) -> Value:
    return np.cumprod(_filled(a, 1), axis, dtype)


def _present(a: Value, where: Value) -> Value:
    return masked(a == a, where, False) if a.dtype.kind in "fc" else where


@implements("numpy.nanmean", out=True)
def nanmean(
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    *,
    keepdims: Value = None,
    where: Value = None,
) -> Value:
    a = repeatable(as_operand(a))
    return np.mean(a, axis, dtype, keepdims=keepdims, where=_present(a, where))


@implements("numpy.nanvar", out=True)
def nanvar(
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    *,
    ddof: Value = 0,
    keepdims: Value = None,
    where: Value = None,
) -> Value:
    a = repeatable(as_operand(a))
    if a.dtype.kind not in "fc":
        return np.var(a, axis, dtype, ddof=ddof, keepdims=keepdims, where=where)
    return masked_variance(a, axis, dtype, ddof, keepdims, _present(a, where), np.nan)


@implements("numpy.nanstd", out=True)
def nanstd(
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    *,
    ddof: Value = 0,
    keepdims: Value = None,
    where: Value = None,
) -> Value:
    a = as_operand(a)
    if a.dtype.kind == "f" and a.itemsize == 2 and dtype is None:  # its variance would be rounded
        wide = nanvar(a, axis, np.float32, ddof=ddof, keepdims=keepdims, where=where)
        return np.sqrt(wide).astype(a.dtype)
    return np.sqrt(nanvar(a, axis, dtype, ddof=ddof, keepdims=keepdims, where=where))


def _extreme(
    is_least: Value, a: Value, axis: Value, keepdims: Value, initial: Value, where: Value
) -> Value:
    a = as_operand(a)
    if a.dtype.kind not in "fc" or (initial is None and where is not None):
        extreme = np.min if is_least else np.max
        return extreme(a, axis, keepdims=keepdims, initial=initial, where=where)
    if initial is None:
        a = with_elements(a, axis, "the minimum" if is_least else "the maximum")
    a, start = masked(a, where, np.nan), a.dtype.type(np.nan if initial is None else initial)
    return reduce_axes(fold_from, a, axis, keepdims, a.dtype, "fmin" if is_least else "fmax", start)


@implements("numpy.nanmin", out=True)
def nanmin(
    a: Value,
    axis: Value = None,
    *,
    keepdims: Value = None,
    initial: Value = None,
    where: Value = None,
) -> Value:
    return _extreme(True, a, axis, keepdims, initial, where)


@implements("numpy.nanmax", out=True)
def nanmax(
    a: Value,
    axis: Value = None,
    *,
    keepdims: Value = None,
    initial: Value = None,
    where: Value = None,
) -> Value:
    return _extreme(False, a, axis, keepdims, initial, where)


def _searchable(a: Value, axis: Value, filler: Value) -> Value:
    a = repeatable(as_operand(a))
    if a.dtype.kind in "fc":
        require(a.size == 0 or np.all(np.any(a == a, axis)), "a slice holds nothing but NaN")
    return _filled(a, filler)


@implements("numpy.nanargmin", out=True)
def nanargmin(a: Value, axis: Value = None, *, keepdims: Value = None) -> Value:
    return np.argmin(_searchable(a, axis, np.inf), axis, keepdims=keepdims)


@implements("numpy.nanargmax", out=True)
def nanargmax(a: Value, axis: Value = None, *, keepdims: Value = None) -> Value:
    return np.argmax(_searchable(a, axis, -np.inf), axis, keepdims=keepdims)


def _finite(x: Value, nan: Value, highest: Value, lowest: Value) -> Value:
    if x.dtype.kind == "c":
        return from_parts(*[_finite(y, nan, highest, lowest) for y in (x.real, x.imag)])
    return nan if x != x else highest if x == np.inf else lowest if x == -np.inf else x


@implements("numpy.nan_to_num")
def nan_to_num(
    x: Value, copy: Value = True, nan: Value = 0.0, posinf: Value = None, neginf: Value = None
) -> Value:
    x = as_operand(x)
    is_in_place = x.ndim > 0 and not as_constant(copy, "'copy'")
    if x.dtype.kind not in "fc":
        return x if is_in_place or x.ndim == 0 else np.copy(x)
    largest = np.finfo(x.dtype).max
    given = nan, largest if posinf is None else posinf, -largest if neginf is None else neginf
    fillers = [largest.dtype.type(as_number(filler)) for filler in given]
    if not is_in_place:
        return each(_finite, (x,), *fillers)
    x = stored(as_array(x))
    x[...] = each(_finite, (x,), *fillers)
    return x
