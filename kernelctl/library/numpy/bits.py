"""Counting the bits of integers, and packing booleans into bytes."""

from kernelctl.language import u8
from kernelctl.library.methods import bit_count
from kernelctl.library.numpy.axes import along, replaced, with_axis
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_extent,
    as_integer,
    as_operand,
    at,
    each,
    in_rows,
    indices,
    np,
    place,
    refuse,
    require,
    sliced,
    stored,
)
from kernelctl.library.registry import implements


def _ones(x: Value) -> Value:
    return u8(x if x.dtype.kind == "b" else bit_count(x))


@implements("numpy.bitwise_count", out=True)
def bitwise_count(x: Value, /) -> Value:
    x = as_operand(x)
    if x.dtype.kind not in "biu":
        refuse(f"cannot count the bits of {x!r}", "view it as integers")
    return each(_ones, (x,))


def _shift(position: Value, bitorder: Value) -> Value:
    if not isinstance(bitorder, str) or bitorder not in ("big", "little"):
        refuse("the order of bits must be 'big' or 'little'", "write it as a literal string")
    return u8(7 - position if bitorder == "big" else position)


def _byte(*values: Value) -> Value:
    """The elements that it has of the eight from `start` on."""
    index, (a, axis, start, count, bitorder) = values[:-5], values[-5:]
    byte = u8(0)
    for k in (0, 1, 2, 3, 4, 5, 6, 7):
        if k < count:
            element = at(a, *replaced(index, axis, 8 * (start + index[axis]) + k))
            byte = byte | (u8(element != 0) << _shift(k, bitorder))
    return byte


@implements("numpy.packbits")
def packbits(a: Value, /, axis: Value = None, bitorder: Value = "big") -> Value:
    a, axis = with_axis(a, axis)
    if a.dtype.kind not in "biu":
        refuse(f"np.packbits takes booleans or integers, not {a!r}", "compare it with 0")
    whole, rest = as_extent(a.shape[axis] // 8), a.shape[axis] % 8
    result = allocate(replaced(a.shape, axis, as_extent(whole + min(rest, 1))), u8, (a,), "A")
    for start, extent, count in (0, whole, 8), (whole, as_extent(min(rest, 1)), rest):
        grid = indices(replaced(a.shape, axis, extent))
        place(result, each(_byte, grid, a, axis, start, count, bitorder), axis, start)
    return result


def _bit(byte: Value, position: Value, bitorder: Value) -> Value:
    return (byte >> _shift(position, bitorder)) & u8(1)


@implements("numpy.unpackbits")
def unpackbits(
    a: Value, /, axis: Value = None, count: Value = None, bitorder: Value = "big"
) -> Value:
    a, axis = with_axis(a, axis)
    if a.dtype != u8:
        refuse(f"np.unpackbits takes bytes, not {a!r}", "convert them with astype(np.uint8)")
    positions, held = along(indices((8,))[0], axis + 1, a.ndim + 1), as_extent(8 * a.shape[axis])
    bits = stored(in_rows(each(_bit, (np.expand_dims(a, axis + 1), positions), bitorder)))
    bits = bits.reshape(replaced(a.shape, axis, held))
    if count is None and a.ndim == 1:
        return bits
    count = held if count is None else as_integer(count, "'count'")
    require(count >= -held, "cannot leave out {0} of {1} bits", -count, held)
    extent = as_extent(held + count if count < 0 else count)
    result = allocate(replaced(a.shape, axis, extent), u8, (a,), "A")
    place(result, sliced(bits, axis, 0, extent), axis, 0)
    sliced(result, axis, held, None)[...] = 0
    return result
