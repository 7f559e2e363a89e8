"""What a host program returned, as the caller's kind of values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from kernelctl.ir.signature import ScalarType, ValueType
from kernelctl.targets.gpu.arguments import Arguments, Packed, copying
from kernelctl.targets.gpu.device import DeviceArray
from kernelctl.targets.gpu.host import ArrayResult
from kernelctl.targets.gpu.work import Work


def box_results(results: Sequence[Any], arguments: Arguments, work: Work) -> Any:
    """Arrays stay on the device if the caller passed any that were."""
    info = work.definition.info
    packed = {x.block.address: x for x in arguments.packed.values()}
    copies: dict[int, np.ndarray] = {}

    def box(type: ValueType, value: Any) -> Any:
        dtype = np.dtype(type.element.numpy_name)
        if isinstance(type, ScalarType):
            return value if type.weak else dtype.type(value)
        block = value.block
        if block.address in packed:
            return _within(packed[block.address], value)
        work.finish()
        if arguments.resident:
            address = block.address + value.offset
            result = DeviceArray(address, dtype, value.shape, value.strides, True, block)
            return work.device.export(result, arguments.values)
        if 0 in value.shape:
            return np.empty(value.shape, dtype)
        if block.address not in copies:
            copies[block.address] = np.empty(block.size, np.uint8)
            with copying(False, block.size):
                work.device.download(block.address, copies[block.address])
        return np.ndarray(value.shape, dtype, copies[block.address], value.offset, value.strides)

    boxed = tuple(box(type, value) for type, value in zip(info.results, results, strict=True))
    return boxed if info.returns_tuple else boxed[0] if boxed else None


def _within(packed: Packed, view: ArrayResult) -> np.ndarray:
    """The same view of the caller's own array as `view` is of its packed copy."""
    array = packed.array
    if view.shape == array.shape and (view.offset, view.strides) == (0, packed.packing.strides):
        return array
    if 0 in view.shape:
        return np.empty(view.shape, array.dtype)
    first = packed.packing.host_offset(array, view.offset)
    strides = [
        packed.packing.host_offset(array, view.offset + stride) - first if extent > 1 else 0
        for extent, stride in zip(view.shape, view.strides, strict=True)
    ]
    corner = as_strided(array, (2,), (first,))[1:]
    return as_strided(corner, view.shape, strides)
