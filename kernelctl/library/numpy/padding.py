"""`np.pad`: one copy for the middle, and a loop nest for each side of each axis."""

from kernelctl.language import i64
from kernelctl.library.numpy.axes import as_items, replaced
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_array,
    as_axes,
    as_extent,
    as_integer,
    as_operand,
    at,
    each,
    indices,
    np,
    place,
    refuse,
    require,
    stored,
    window,
)
from kernelctl.library.registry import implements

_COPYING = ("constant", "empty", "edge", "reflect", "symmetric", "wrap")
_COMPUTING = ("linear_ramp", "minimum", "maximum", "mean", "median")


def _pairs(x: Value, rank: Value, name: Value) -> Value:
    """For each axis, the number for its start and that for its end."""
    if x is not None and not isinstance(x, tuple) and np.ndim(x):
        table = np.broadcast_to(x, (rank, 2))
        return [(at(table, k, 0), at(table, k, 1)) for k in range(rank)]
    rows = [as_items(row) for row in x] if _is_nested(x) else (as_items(x),)
    if len(rows) not in (1, rank) or [row for row in rows if len(row) not in (1, 2)]:
        hint = "give a number, a pair, or a pair for each axis"
        refuse(f"{name} does not fit a {rank}-D array", hint)
    return [(row[0], row[-1]) for row in rows] * (rank // len(rows))


def _is_nested(x: Value) -> Value:
    return isinstance(x, tuple) and len(x) > 0 and isinstance(x[0], tuple)


def _source(index: Value, extent: Value, mode: Value) -> Value:
    """The index that one before or after an axis stands for."""
    last = max(i64(extent) - 1, i64(0))
    if mode == "edge":
        return min(max(index, i64(0)), last)
    if mode == "wrap":
        return index % (last + 1)
    period = max(2 * last, i64(1)) if mode == "reflect" else 2 * last + 2
    phase = index % period
    return min(phase, period - phase if mode == "reflect" else period - 1 - phase)


def _border(*values: Value) -> Value:
    """The element at an index that counts from `starts`, on the axes that those are given for."""
    index, (a, starts, mode) = values[:-3], values[-3:]
    folded = [_source(index[k] + starts[k], a.shape[k], mode) for k in range(len(starts))]
    return at(a, *folded, *index[len(starts) :])


def _statistic(mode: Value, values: Value, axis: Value) -> Value:
    if mode in ("minimum", "maximum"):
        return (np.min if mode == "minimum" else np.max)(values, axis, keepdims=True)
    middle = (np.mean if mode == "mean" else np.median)(values, axis, keepdims=True)
    return np.round(middle) if values.dtype.kind in "iu" else middle


def _extend(rows: Value, start: Value, extent: Value, mode: Value, option: Value) -> None:
    """Fill the rows before `start` from the `extent` that follow. The other end is its mirror."""
    if mode == "linear_ramp":
        rows[:start] = np.linspace(option, rows[start], start, False, dtype=rows.dtype)
    elif mode in ("reflect", "symmetric"):  # of the odd type, which turns about a point
        skip = min(extent - 1, int(mode == "reflect"))
        for k in range(start):
            laps, step = divmod(k, extent - skip)
            edge = start - laps * (extent - skip)
            rows[start - 1 - k] = 2 * rows[edge] - rows[edge + skip + step]
    else:
        count = extent if option is None else min(as_extent(option), extent)
        rows[:start] = _statistic(mode, window(rows, 0, start, count), 0)


def _compute_borders(
    result: Value, shape: Value, widths: Value, mode: Value, options: Value
) -> None:
    """Axis by axis, each from the borders that the earlier ones have been given."""
    for k in as_axes(None, len(shape)):
        region = result
        for later in as_axes(None, len(shape))[k + 1 :]:
            region = window(region, later, widths[later][0], shape[later])
        rows = np.moveaxis(region, k, 0)
        (before, after), extent = widths[k], shape[k]
        if before or after:
            require(extent != 0, f"cannot extend the empty axis {k} in the mode '{mode}'")
            if mode in _COMPUTING[1:] and options[k][0] is None and options[k][1] is None:
                rows[:before] = rows[before + extent :] = stored(
                    _statistic(mode, window(rows, 0, before, extent), 0)
                )
            else:
                _extend(rows, before, extent, mode, options[k][0])
                _extend(rows[::-1], after, extent, mode, options[k][1])


@implements("numpy.pad")
def pad(
    array: Value,
    pad_width: Value,
    mode: Value = "constant",
    *,
    constant_values: Value = None,
    end_values: Value = None,
    stat_length: Value = None,
    reflect_type: Value = None,
) -> Value:
    if not isinstance(mode, str) or mode not in _COPYING + _COMPUTING:
        refuse("np.pad does not have this mode in a kernel", "name one of NumPy's by a literal")
    for name, value, modes in (
        ("constant_values", constant_values, ("constant",)),
        ("end_values", end_values, ("linear_ramp",)),
        ("stat_length", stat_length, _COMPUTING[1:]),
        ("reflect_type", reflect_type, ("reflect", "symmetric")),
    ):
        if value is not None and mode not in modes:
            refuse(f"the mode '{mode}' takes no {name}", "leave it out")
    if mode == "empty":
        return pad(array, pad_width)
    a = stored(as_array(array))
    widths = [
        [as_extent(as_integer(width, "a width")) for width in pair]
        for pair in _pairs(pad_width, a.ndim, "pad_width")
    ]
    fills = _pairs(0 if constant_values is None else constant_values, a.ndim, "constant_values")
    shape = [as_extent(widths[k][0] + a.shape[k] + widths[k][1]) for k in range(a.ndim)]
    result = region = allocate(shape, a.dtype, (a,), "A")
    if mode in _COMPUTING or (reflect_type is not None and reflect_type == "odd"):
        for k in as_axes(None, a.ndim):
            region = window(region, k, widths[k][0], a.shape[k])
        place(region, a, 0, 0)
        option = stat_length if mode != "linear_ramp" else 0 if end_values is None else end_values
        _compute_borders(result, a.shape, widths, mode, _pairs(option, a.ndim, "the option"))
        return result
    # The borders of a later axis take the corners.
    for k in as_axes(None, a.ndim)[::-1]:
        (before, after), extent = widths[k], a.shape[k]
        if mode != "constant":
            message = f"cannot extend the empty axis {k} in the mode '{mode}'"
            require(extent != 0 or before + after == 0, message)
        for side, start, count in (0, 0, before), (1, before + extent, after):
            if mode == "constant":
                window(region, k, start, count)[...] = as_operand(fills[k][side])
            else:
                starts = (*[-widths[j][0] for j in range(k)], start - before)
                grid = indices(replaced(region.shape, k, count))
                place(region, each(_border, grid, a, starts, mode), k, start)
        region = window(region, k, before, extent)
    place(region, a, 0, 0)
    return result
