"""Numba's side of the C interface: an intrinsic that calls one variant, and tests of its arrays."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable
from numba.np.arrayobj import populate_array

from kernelctl.ir.definition import FAULT_VALUES

_WORD, _HALF = ir.IntType(64), ir.IntType(32)
_POINTER = ir.IntType(8).as_pointer()
_FAULT = ir.LiteralStructType([_HALF, _HALF, *[_WORD] * FAULT_VALUES])
_MANAGE_MEMORY = 2  # its place in the table of numba/core/runtime/nrt_external.h


def caller(address: int, results: Sequence[Any]) -> Any:
    """`call(inputs)` gives the words of the fault record, and then the results.

    Each array result comes with whether the kernel allocated it. If not, it keeps nothing alive.
    """
    shown = [types.Tuple((x, types.boolean)) if isinstance(x, types.Array) else x for x in results]
    returned = types.Tuple([types.UniTuple(types.int64, 2 + FAULT_VALUES), *shown])

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = cgutils.unpack_tuple(builder, arguments[0])
        slots = [_input(context, builder, *x) for x in zip(signature.args[0], values, strict=True)]
        outputs = [
            cgutils.alloca_once(builder, _result_type(context, x), zfill=True) for x in results
        ]
        table = cgutils.alloca_once(builder, _POINTER, size=len(slots) + len(outputs) + 1)
        for number, slot in enumerate([*slots, *outputs]):
            builder.store(builder.bitcast(slot, _POINTER), builder.gep(table, [_HALF(number)]))
        fault = cgutils.alloca_once(builder, _FAULT, zfill=True)
        # An address that is marked as dynamic keeps Numba from caching the caller.
        function = context.add_dynamic_addr(builder, address, info="kernel")
        kind = ir.FunctionType(_HALF, [table.type, fault.type])
        code = builder.call(builder.bitcast(function, kind.as_pointer()), [table, fault])
        words = cgutils.unpack_tuple(builder, builder.load(fault), 2 + FAULT_VALUES)
        words[:2] = (builder.sext(x, _WORD) for x in (code, words[1]))
        found, owners = [context.make_tuple(builder, returned[0], words)], list[Any]()
        for type, pair, output in zip(results, shown, outputs, strict=True):
            if isinstance(type, types.Array):
                array = _adopted(context, builder, type, builder.load(output), owners)
                is_new = cgutils.is_not_null(builder, owners[-1][0])
                found.append(context.make_tuple(builder, pair, [array, is_new]))
            else:
                found.append(context.unpack_value(builder, type, output))
        return context.make_tuple(builder, returned, found)

    return intrinsic(lambda typing, inputs: (returned(inputs), generate))


def _input(context: Any, builder: Any, type: Any, value: Any) -> Any:
    if isinstance(type, types.Array):
        return context.make_array(type)(context, builder, value).data
    return cgutils.alloca_once_value(builder, context.get_value_as_data(builder, type, value))


def _result_type(context: Any, type: Any) -> Any:
    if not isinstance(type, types.Array):
        return context.get_data_type(type)
    return ir.LiteralStructType([_POINTER, _POINTER, *[ir.ArrayType(_WORD, type.ndim)] * 2])


def _adopted(context: Any, builder: Any, type: Any, record: Any, owners: list[Any]) -> Any:
    """An array whose memory Numba frees. `owners` has each block so far, with its MemInfo."""
    data, owner, shape, strides = cgutils.unpack_tuple(builder, record, 4)
    meminfo = cgutils.alloca_once_value(builder, _POINTER(None))
    for earlier, its in owners:
        with builder.if_then(builder.icmp_unsigned("==", owner, earlier)):
            builder.store(its, meminfo)
    context.nrt.incref(builder, types.MemInfoPointer(types.voidptr), builder.load(meminfo))
    is_first = cgutils.is_null(builder, builder.load(meminfo))
    with builder.if_then(builder.and_(is_first, cgutils.is_not_null(builder, owner))):
        release = ir.FunctionType(ir.VoidType(), [_POINTER])
        free = cgutils.get_or_insert_function(builder.module, release, "free")
        kind = ir.FunctionType(_POINTER, [_POINTER, free.type]).as_pointer()
        functions = builder.bitcast(context.nrt.get_nrt_api(builder), kind.as_pointer())
        manage = builder.load(builder.gep(functions, [_HALF(_MANAGE_MEMORY)]))
        builder.store(builder.call(manage, [owner, free]), meminfo)
    owners.append((owner, builder.load(meminfo)))
    array, element = context.make_array(type)(context, builder), context.get_data_type(type.dtype)
    size = context.get_abi_sizeof(element)
    data = builder.bitcast(data, element.as_pointer())
    populate_array(array, data, shape, strides, size, owners[-1][1])
    return array._getvalue()


@intrinsic
def kept_alive_by(typing: Any, view: Any, owner: Any) -> Any:
    """A view that kept nothing alive, as one that holds the array in which it lies."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip((view, owner), arguments, strict=True)
        result, source = (context.make_array(x)(context, builder, value) for x, value in pairs)
        result.meminfo = source.meminfo
        context.nrt.incref(builder, view, result._getvalue())
        return result._getvalue()

    return view(view, owner), generate


@register_jitable
def bounds(array: Any) -> tuple[int, int]:
    """The address of its first byte, and of the one past its last."""
    low = high = types.int64(array.ctypes.data)
    for axis in range(array.ndim):
        reach = (array.shape[axis] - 1) * array.strides[axis]
        low, high = low + min(reach, 0), high + max(reach, 0)
    return (low, high + array.itemsize) if array.size else (low, low)


@register_jitable
def may_overlap(first: Any, second: Any) -> bool:
    (low, high), (other_low, other_high) = bounds(first), bounds(second)
    return max(low, other_low) < min(high, other_high)


@register_jitable
def may_overlap_itself(array: Any) -> bool:
    """False if each axis steps past all that the axes with smaller strides cover."""
    for axis in range(array.ndim):
        step, covered = abs(array.strides[axis]), array.itemsize
        for other in range(array.ndim):
            if other != axis and abs(array.strides[other]) <= step:
                covered += (array.shape[other] - 1) * abs(array.strides[other])
        if array.shape[axis] > 1 and step < covered:
            return True
    return False


@register_jitable
def are_identical(first: Any, second: Any) -> bool:
    is_alike = first.shape == second.shape and first.strides == second.strides
    return is_alike and first.ctypes.data == second.ctypes.data
