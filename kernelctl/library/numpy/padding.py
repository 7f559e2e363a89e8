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

_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


def _pairs(x: Value, rank: Value, name: Value) -> Value:
    """For each axis, the number for its start and that for its end."""
    if not isinstance(x, tuple) and np.ndim(x):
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


@implements("numpy.pad")
def pad(
    array: Value, pad_width: Value, mode: Value = "constant", *, constant_values: Value = None
) -> Value:
    if not isinstance(mode, str) or mode not in _MODES:
        hint = "write 'constant', 'edge', 'reflect', 'symmetric' or 'wrap' as a literal string"
        refuse("np.pad does not have this mode in a kernel", hint)
    if mode != "constant" and constant_values is not None:
        refuse(f"the mode '{mode}' takes no constant_values", "leave them out")
    a = stored(as_array(array))
    widths = [
        [as_extent(as_integer(width, "a width")) for width in pair]
        for pair in _pairs(pad_width, a.ndim, "pad_width")
    ]
    fills = _pairs(0 if constant_values is None else constant_values, a.ndim, "constant_values")
    shape = [as_extent(widths[k][0] + a.shape[k] + widths[k][1]) for k in range(a.ndim)]
    result = region = allocate(shape, a.dtype, (a,), "A")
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
