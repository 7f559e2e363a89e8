"""Functions that call one of the user's: on slices, on a grid of indices, or where a mask holds."""

from kernelctl.language import b8, f64
from kernelctl.library.numpy.axes import as_shape
from kernelctl.library.numpy.grids import in_row_order
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_array,
    as_axes,
    as_axis,
    as_operand,
    indices,
    np,
    refuse,
    require,
    stored,
)
from kernelctl.library.registry import implements


@implements("numpy.apply_along_axis")
def apply_along_axis(
    func1d: Value, axis: Value, arr: Value, *args: Value, **kwargs: Value
) -> Value:
    """The calls run in order, and the first gives the result its dtype and shape."""
    a = as_array(arr)
    axis = as_axis(axis, a.ndim)
    lines, origin = np.moveaxis(a, axis, -1), (0,) * (a.ndim - 1)
    if a.ndim == 1:
        return np.array(func1d(lines, *args, **kwargs))
    require(min(lines.shape[:-1]) != 0, "np.apply_along_axis has no slice to apply a function to")
    first = as_operand(func1d(lines[origin], *args, **kwargs))
    result = allocate(lines.shape[:-1] + first.shape, first.dtype)
    result[origin] = first
    for index in in_row_order(lines.shape[:-1]):
        if index != origin:
            result[index] = as_operand(func1d(lines[index], *args, **kwargs))
    axes = as_axes(None, result.ndim)
    return np.transpose(result, axes[:axis] + axes[len(origin) :] + axes[axis : len(origin)])


@implements("numpy.fromfunction")
def fromfunction(function: Value, shape: Value, *, dtype: Value = f64, **kwargs: Value) -> Value:
    return function(*[stored(index.astype(dtype)) for index in indices(as_shape(shape))], **kwargs)


@implements("numpy.piecewise")
def piecewise(x: Value, condlist: Value, funclist: Value, *args: Value, **kw: Value) -> Value:
    x = stored(as_array(x))
    listed = condlist if isinstance(condlist, tuple) else (as_array(condlist),)
    masks: Value = [stored(as_array(mask).astype(b8)) for mask in listed]
    if not isinstance(funclist, tuple) or len(funclist) - len(masks) not in (0, 1):
        hint = "write out one for each condition, and at most one more for the rest"
        refuse(f"the functions of np.piecewise cannot be {funclist!r}", hint)
    if len(funclist) > len(masks):
        covered = masks[0]
        for mask in masks[1:]:
            covered = covered | mask
        masks = (*masks, stored(~covered))
    result = np.zeros_like(x)
    for mask, piece in [(masks[k], funclist[k]) for k in range(len(masks))]:
        if isinstance(piece, (int, float, complex, np.generic, np.ndarray)):
            result[mask] = piece
        elif len(chosen := stored(x[mask])):
            result[mask] = piece(chosen, *args, **kw)
    return result
