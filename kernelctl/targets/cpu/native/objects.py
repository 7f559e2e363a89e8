"""Python and NumPy objects, as the native entry reads them.

An ndarray is read through the fields that NumPy 2's C interface fixes, which takes a fraction of
the time of asking it for a buffer.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from kernelctl.targets.cpu.native import layouts
from kernelctl.targets.cpu.native.layouts import OBJECT_HEADER, WORD, Record
from kernelctl.targets.cpu.native.watching import host
from kernelctl.targets.cpu.native.writer import (
    Condition,
    Local,
    RecordPointer,
    Word,
    choose,
    counting,
    external,
    from_word,
    give,
    give_if,
    greatest,
    instruction,
    least,
    load,
    routine,
    scratch,
    to_word,
    when,
)

_NDARRAY = Record("data", "rank", "shape", "strides", "base", "dtype", "flags")
C_CONTIGUOUS, _ALIGNED, _WRITEABLE, _WARN_ON_WRITE = 0x1, 0x100, 0x400, 1 << 31
_DTYPE_KIND, _DTYPE_BYTE_ORDER, _DTYPE_ITEMSIZE = (OBJECT_HEADER + at for at in (8, 10, 24))

_MAGNITUDE, _INFINITY = (1 << 63) - 1, 0x7FF << 52
_HEAP_TYPE = 1 << 9  # the flag of every class that Python code defines
_MINUS_ONE = (0x3FF << 52) - (1 << 63)


@contextmanager
def rows(plan: Word, table: str, record: Record) -> Iterator[RecordPointer]:
    """A loop over one table of a PLAN."""
    bounds = RecordPointer(layouts.PLAN, plan).at(table)
    with counting(plan + bounds[0], plan + bounds[1], record.size) as row:
        yield RecordPointer(record, row)


def ndarray(array: Word) -> RecordPointer:
    return RecordPointer(_NDARRAY, array + OBJECT_HEADER)


def tuple_items(items: Word) -> Word:
    return items + layouts.TUPLE_ITEMS


def new_reference(value: Word) -> Word:
    external("Py_IncRef", value)
    return value


def type_of(value: Word) -> Word:
    return load(value + (OBJECT_HEADER - WORD))


def _rank(array: RecordPointer) -> Word:
    return load(array.at("rank"), "i32")


def _itemsize(array: RecordPointer) -> Word:
    return load(array.dtype + _DTYPE_ITEMSIZE)


@routine
def accept_array(row: Word, value: Word) -> None:
    """Gives 1 for an array of just the parameter's dtype, rank and layout."""
    parameter, array, type = RecordPointer(layouts.PARAMETER, row), ndarray(value), type_of(value)
    give_if((type != host().ndarray) & (type != host().memmap))
    dtype, flags, written = array.dtype, array.flags, parameter.written != 0
    give_if(
        (load(dtype + _DTYPE_KIND, "i8") != parameter.dtype_kind)
        | ((parameter.own_type != 0) & (load(dtype + OBJECT_HEADER) != parameter.own_type))
        | (load(dtype + _DTYPE_BYTE_ORDER, "i8") == ord(">"))
        | (_itemsize(array) != parameter.itemsize)
        | (_rank(array) != parameter.rank)
        | (written & ((flags & (_WRITEABLE | _WARN_ON_WRITE)) != _WRITEABLE))
    )
    with when((flags & (C_CONTIGUOUS | _ALIGNED)) == C_CONTIGUOUS | _ALIGNED):
        give(choose(parameter.layout == layouts.CONTIGUOUS, 1, 0))
    give_if(_loose_layout(value) != parameter.layout)
    give_if(~written, 1)
    give(_is_nested(value, 0, 1) | _is_nested(value, _rank(array) - 1, -1))


@routine
def _loose_layout(value: Word) -> None:
    """The layout of an array that is not contiguous. Aligned strides are whole elements."""
    array = ndarray(value)
    give_if((array.flags & _ALIGNED) == 0, layouts.STRIDED)
    for axis, layout in ((_rank(array) - 1, layouts.ROWS), (0, layouts.COLUMNS)):
        give_if((array.shape[axis] == 1) | (array.strides[axis] == _itemsize(array)), layout)
    give(layouts.STRIDED)


@routine
def _is_nested(value: Word, innermost: Word, step: Word) -> None:
    """Gives 1 if each axis steps over all those inside it, so that no two elements overlap."""
    array = ndarray(value)
    span = Local(_itemsize(array))
    with counting(0, _rank(array)) as index:
        axis = innermost + index * step
        extent, stride = array.shape[axis], array.strides[axis]
        distance = greatest(stride, stride * -1)
        give_if((extent > 1) & (distance < span))
        span.set(span + distance * (extent - 1))
    give(1)


@routine
def _ends_before(first: Word, second: Word) -> None:
    """Gives 1 if every byte of one array lies below those of the other."""
    low, high = ndarray(first), ndarray(second)
    gap = Local(high.data - low.data - _itemsize(low))
    with counting(0, _rank(low)) as axis:
        gap.set(gap - greatest((low.shape[axis] - 1) * low.strides[axis], 0))
    with counting(0, _rank(high)) as axis:
        gap.set(gap + least((high.shape[axis] - 1) * high.strides[axis], 0))
    give_if(gap >= 0, 1)


@routine
def _width_within(value: Word, pitch: Word) -> None:
    """The bytes that an array spans in each period of `pitch` bytes, or more than all of them."""
    array = ndarray(value)
    width = Local(_itemsize(array))
    with counting(0, _rank(array)) as axis:
        extent, stride = array.shape[axis], array.strides[axis]
        with when((extent > 1) & (stride // pitch * pitch != stride)):
            give_if(stride < 0, pitch + 1)
            width.set(width + stride * (extent - 1))
    give(width)


@routine
def _interleave(low: Word, high: Word) -> None:
    """Gives 1 if two arrays keep to different parts of some period, as a record's fields do."""
    array, distance = ndarray(low), ndarray(high).data - ndarray(low).data
    with counting(0, _rank(array)) as axis:
        pitch = greatest(array.strides[axis], array.strides[axis] * -1)
        with when(pitch > 0):
            place = distance - distance // pitch * pitch
            is_after = place >= _width_within(low, pitch)
            give_if(is_after & (place + _width_within(high, pitch) <= pitch), 1)


@routine
def overlap(first: Word, second: Word, may_be_identical: Word) -> None:
    """Gives 0 if two arrays are surely disjoint, or are identical and allowed to be."""
    one, other = ndarray(first), ndarray(second)
    ordered = one.data < other.data
    low, high = choose(ordered, first, second), choose(ordered, second, first)
    give_if(_ends_before(low, high) != 0)
    give_if(_interleave(low, high) != 0)
    give_if((may_be_identical == 0) | (one.data != other.data), 1)
    with counting(0, _rank(one)) as axis:
        same = (one.shape[axis] == other.shape[axis]) & (one.strides[axis] == other.strides[axis])
        give_if(~same, 1)


def _is_numpy(type: Word, family: Word) -> Condition:
    is_subtype = external("PyType_IsSubtype", type, family, returns="i32") != 0
    is_numpys_own = (external("PyType_GetFlags", type) & _HEAP_TYPE) == 0
    return is_subtype & is_numpys_own & (type != host().timedelta64)


def _refuse_errors(suspect: Condition) -> None:
    with when(suspect), when(external("PyErr_Occurred") != 0):
        external("PyErr_Clear")
        give()


@routine
def convert_scalar(row: Word, value: Word, place: Word) -> None:
    """Gives 1 if `value` is a number that fits the parameter, having stored it."""
    parameter, type = RecordPointer(layouts.PARAMETER, row), type_of(value)
    with when(parameter.kind == layouts.LARGE_INT):
        give_if(type != host().int)
        place[0] = number = external("PyLong_AsUnsignedLongLong", value)
        _refuse_errors(number == -1)
        give(choose(number < 0, 1, 0))
    with when(type == parameter.own_type):
        place[0] = load(value + OBJECT_HEADER)  # every scalar object has room for a word
        give(1)
    is_float = parameter.kind != layouts.INTEGER
    with when(type != parameter.python_type):
        give_if(parameter.converts == 0)
        with when((type != host().int) & (type != host().bool)):
            is_floating = is_float & _is_numpy(type, host().floating)
            give_if(~is_floating & ~_is_numpy(type, host().integer))
    with when(~is_float):
        overflow = scratch(4)
        place[0] = number = external("PyLong_AsLongLongAndOverflow", value, overflow)
        _refuse_errors(number == -1)
        fits = (number >= parameter.low) & (number <= parameter.high)
        give(choose(fits & (load(overflow, "i32") == 0), 1, 0))
    place[0] = bits = external("PyFloat_AsDouble", value, returns="double")
    _refuse_errors(bits == _MINUS_ONE)
    magnitude = bits & _MAGNITUDE
    give_if((magnitude >= parameter.high) & ((magnitude < _INFINITY) | (type != host().float)))
    with when(parameter.kind == layouts.FLOAT32):
        single = instruction(f"fptrunc double {from_word(bits, 'double')} to float")
        place[0] = to_word(single, "float")
    give(1)
