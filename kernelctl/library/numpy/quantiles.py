"""Medians, percentiles and quantiles, and their forms that ignore NaN."""

from kernelctl.language import b8, f32, f64, i32, i64
from kernelctl.library.long_ordering import select_key, sort_keys
from kernelctl.library.ordering import (
    exact_key,
    fits_network,
    fits_registers,
    from_key,
    keys_in_registers,
    keys_of,
    short_keys,
    with_axes_last,
)
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_axes,
    as_constant,
    as_operand,
    at,
    fold,
    for_each_group,
    is_known,
    np,
    refuse,
    require,
    scratch,
    set_at,
    sorting_network,
    stored,
)
from kernelctl.library.registry import implements

_MOST_SELECTED = 4  # quantiles, beyond which one sort is quicker than a selection for each
_PICKING = ("lower", "higher", "nearest", "inverted_cdf", "closest_observation")
_INTERPOLATING = ("linear", "midpoint", "averaged_inverted_cdf", "interpolated_inverted_cdf")
_PLOTTING = ("hazen", "weibull", "median_unbiased", "normal_unbiased")


def _with_keys(group: Value, out: Value, function: Value, *others: Value) -> None:
    """Call `function(group, out, keys, count, *others)`. `keys` are sorted, or None for a long
    group. `count` is of the elements that are not NaN."""
    if fits_registers(group):
        held = keys_in_registers(group)
        function(group, out, sorting_network(held), _numbers(group, held), *others)
    elif fits_network(group):
        keys = short_keys(group, exact_key)
        function(group, out, keys, _numbers(group, keys), *others)
    else:
        whole = scratch(group)
        count = fold("add", whole == whole, i64(0)) if whole.dtype.kind == "f" else i64(whole.size)
        function(whole, out, None, count, *others)


def _numbers(group: Value, keys: Value) -> Value:
    if group.dtype.kind != "f":
        return i64(group.size)
    infinity = exact_key(group.dtype.type(np.inf))
    kind = np.result_type(infinity, i32).type  # no wider than need be, for the sake of lanes
    count = kind(0)
    for key in keys:
        count = kind(count + kind(key <= infinity))
    return i64(count)


def _ranked(keys: Value, rank: Value) -> Value:
    """An item of sorted keys."""
    if not isinstance(keys, tuple):
        return at(keys, rank)
    found = keys[0]
    for k, key in enumerate(keys):
        found = key if rank >= k else found
    return found


def _pair(group: Value, keys: Value, low: Value, high: Value) -> Value:
    """The elements of two ranks, which differ by one at most."""
    if keys is not None:
        first, second = _ranked(keys, low), _ranked(keys, high)
    else:
        first, second, _, _ = select_key(group, exact_key, low)
        second = first if high == low else second
    return from_key(first, group.dtype), from_key(second, group.dtype)


def _has_value(group: Value, count: Value, skips_nan: Value) -> Value:
    return count != 0 and (skips_nan or group.dtype.kind != "f" or count == group.size)


def _median(group: Value, out: Value, keys: Value, count: Value, skips_nan: Value) -> None:
    middle = out.dtype.type(np.nan)
    if _has_value(group, count, skips_nan):
        # Unless NaNs are skipped the ranks follow from the shape, and so may be constants.
        count = count if skips_nan else i64(group.size)
        keys = keys[: len(keys) // 2 + 1] if isinstance(keys, tuple) else keys
        low, high = _pair(group, keys, (count - 1) >> 1, count >> 1)
        wide = np.result_type(out.dtype, f32)
        mean = (wide.type(low) + wide.type(high)) * 0.5
        middle = out.dtype.type(low) if count & 1 else out.dtype.type(mean)
    set_at(out, 0, middle)


def _reduced(
    function: Value, a: Value, axis: Value, keepdims: Value, dtype: Value, q: Value, *others: Value
) -> Value:
    """`function` fills a vector for each group, as `_with_keys` calls it. `q` is its shape."""
    a = a if a.ndim else np.full(1, a)
    axes = as_axes(axis, a.ndim)
    kept = [k for k in range(a.ndim) if k not in axes]
    if not axes:
        refuse("the tuple of axes is empty", "name an axis, or None for all")
    out = allocate((*(q or (1,)), *[a.shape[k] for k in kept]), dtype)
    arrays = with_axes_last(a, axes), with_axes_last(out, (0,))
    for_each_group(_with_keys, arrays, len(kept), function, *others)
    if keepdims is None or not as_constant(keepdims, "'keepdims'"):
        return out if q else out[0]
    if not (q or kept):
        return out.reshape((1,) * a.ndim)
    return np.expand_dims(out if q else out[0], [k + len(q) for k in axes])


def _float_type(a: Value) -> Value:
    return a.dtype if a.dtype.kind == "f" else np.dtype(f64)


@implements("numpy.median", out=True)
def median(
    a: Value, axis: Value = None, *, overwrite_input: Value = False, keepdims: Value = False
) -> Value:
    a = as_operand(a)
    return _reduced(_median, a, axis, keepdims, _float_type(a), (), False)


@implements("numpy.nanmedian", out=True)
def nanmedian(
    a: Value, axis: Value = None, *, overwrite_input: Value = False, keepdims: Value = False
) -> Value:
    a = as_operand(a)
    return _reduced(_median, a, axis, keepdims, _float_type(a), (), True)


def _position(n: Value, q: Value, method: Value) -> Value:
    """Where a quantile lies among `n` sorted elements, counted from 0. It is rounded as NumPy's."""
    if method in ("linear", "lower", "higher", "nearest", "midpoint"):
        position = q.dtype.type(n - 1) * q
        if method == "midpoint":
            return 0.5 * (np.floor(position) + np.ceil(position))
        if method == "lower" or method == "higher":
            return np.floor(position) if method == "lower" else np.ceil(position)
        return np.rint(position) if method == "nearest" else position
    scaled = q.dtype.type(n) * q
    if method == "averaged_inverted_cdf":
        return scaled - 1
    if method == "inverted_cdf":
        return np.ceil(scaled - 1)
    if method == "closest_observation":
        position = scaled - 1 - 0.5
        below = np.floor(position)
        return below if position == below and i64(below) & 1 else below + 1
    if method == "interpolated_inverted_cdf":
        return scaled - 1
    alpha = 0.5 if method == "hazen" else 0.0 if method == "weibull" else 3 / 8
    alpha = 1 / 3 if method == "median_unbiased" else alpha
    return scaled + (alpha + q * (1 - alpha - alpha)) - 1


def _quantile(
    group: Value, keys: Value, count: Value, q: Value, method: Value, dtype: Value
) -> Value:
    position, last = _position(count, q, method), count - 1
    below = i64(np.floor(position))
    low, high = max(min(below, last), i64(0)), max(min(below + 1, last), i64(0))
    a, b = _pair(group, keys, low, high)
    if method in _PICKING or (method == "linear" and q.dtype.kind != "f"):
        return a
    # At either end NumPy's weight is that from an index of -1 or 0, which an infinity can show.
    weight = position - q.dtype.type(-1 if below >= last else low)
    if method == "averaged_inverted_cdf":
        weight = q.dtype.type(0.5 if weight == 0 else 1)
    elif method == "midpoint":
        weight = q.dtype.type(0 if position == np.floor(position) else 0.5)
    step = dtype.type(group.dtype.type(b - a))  # which wraps, as NumPy's does
    if weight >= 0.5:
        return dtype.type(b) - step * dtype.type(1 - weight)
    return dtype.type(a) + step * dtype.type(weight)


def _quantiles(
    group: Value, out: Value, keys: Value, count: Value, q: Value, method: Value, skips_nan: Value
) -> None:
    is_few = q.ndim == 0 or (is_known(q.shape[0]) and q.shape[0] <= _MOST_SELECTED)
    if keys is None and not is_few:
        keys = keys_of(group, exact_key)
        sort_keys(keys)
    for k in range(out.shape[0]):
        value = out.dtype.type(np.nan if out.dtype.kind == "f" else 0)
        if _has_value(group, count, skips_nan):
            value = _quantile(group, keys, count, at(q, k) if q.ndim else q, method, out.dtype)
        set_at(out, k, value)


def _quantiles_of(
    a: Value, q: Value, axis: Value, method: Value, keepdims: Value, whole: Value, skips_nan: Value
) -> Value:
    """`whole` is the `q` of the greatest element."""
    is_weak = isinstance(q, (int, float)) and not isinstance(q, np.generic)
    a, q = as_operand(a), as_operand(q)
    if not isinstance(method, str) or method not in _PICKING + _INTERPOLATING + _PLOTTING:
        hint = f"write one of these as a literal string: {_INTERPOLATING + _PICKING + _PLOTTING}"
        refuse("this is not a method of finding quantiles", hint)
    if q.ndim > 1:
        refuse(
            f"'q' must be a number or a 1-D array, not {q!r}", "use ravel, and reshape the result"
        )
    if whole != 1:
        q = q / whole
    elif q.dtype.kind != "f" and method != "linear":
        q = q.astype(f64)
    elif q.dtype.kind != "f":
        q = q.astype(i64)
    q = stored(q) if q.ndim else q
    require(np.all((q >= 0) & (q <= 1)), f"'q' must be in the range [0, {whole}]")
    if method in _PICKING or q.dtype.kind != "f":
        dtype = a.dtype
    elif a.dtype == b8:
        refuse("booleans cannot be interpolated", "convert them with astype, or use method='lower'")
    else:
        dtype = _float_type(a) if is_weak else np.result_type(a.dtype, q.dtype)
    if not skips_nan or dtype.kind != "f":
        for k in as_axes(axis, a.ndim):
            require(a.shape[k] != 0, "a quantile of an empty array has no value")
    return _reduced(_quantiles, a, axis, keepdims, dtype, q.shape, q, method, skips_nan)


@implements("numpy.quantile", out=True)
def quantile(
    a: Value,
    q: Value,
    axis: Value = None,
    *,
    overwrite_input: Value = False,
    method: Value = "linear",
    keepdims: Value = False,
) -> Value:
    return _quantiles_of(a, q, axis, method, keepdims, 1, False)


@implements("numpy.percentile", out=True)
def percentile(
    a: Value,
    q: Value,
    axis: Value = None,
    *,
    overwrite_input: Value = False,
    method: Value = "linear",
    keepdims: Value = False,
) -> Value:
    return _quantiles_of(a, q, axis, method, keepdims, 100, False)


@implements("numpy.nanquantile", out=True)
def nanquantile(
    a: Value,
    q: Value,
    axis: Value = None,
    *,
    overwrite_input: Value = False,
    method: Value = "linear",
    keepdims: Value = False,
) -> Value:
    return _quantiles_of(a, q, axis, method, keepdims, 1, True)


@implements("numpy.nanpercentile", out=True)
def nanpercentile(
    a: Value,
    q: Value,
    axis: Value = None,
    *,
    overwrite_input: Value = False,
    method: Value = "linear",
    keepdims: Value = False,
) -> Value:
    return _quantiles_of(a, q, axis, method, keepdims, 100, True)
