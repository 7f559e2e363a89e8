"""A call's arguments on the device: host arrays packed and copied, and others used in place."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelctl.errors import ArgumentError
from kernelctl.ir.definition import Argument, KernelInfo
from kernelctl.ir.nodes import Array
from kernelctl.ir.signature import Layout
from kernelctl.ir.types import fitted
from kernelctl.targets.base import geometry
from kernelctl.targets.gpu.activity import EVENTS, Copied
from kernelctl.targets.gpu.device import Device, DeviceArray
from kernelctl.targets.gpu.packing import Packing, like_the_host, without_gaps
from kernelctl.targets.gpu.pool import Block, pool_for


@contextmanager
def copying(to_device: bool, size: int) -> Iterator[None]:
    start = time.perf_counter_ns()
    yield
    if (events := EVENTS.get()) is not None:
        events.append(Copied(to_device, size, start, time.perf_counter_ns() - start))


@dataclass
class Packed:
    """A host array's copy on the device."""

    array: np.ndarray
    memory: Block
    packing: Packing
    needed: bool = False  # the kernel may read an element, or leave one as it is
    written: bool = False

    def __post_init__(self) -> None:
        start = self.packing.start
        self.block = Block(self.memory.address + start, 0) if start else self.memory

    def upload(self, device: Device) -> None:
        with copying(True, self.packing.size):
            if (data := self.packing.own_bytes(self.array)) is None:
                data = np.empty(self.packing.size, np.uint8)
                self.packing.view(self.array, data)[...] = self.array
            device.upload(self.memory.address, data)

    def download(self, device: Device) -> None:
        with copying(False, self.packing.size):
            own = self.packing.own_bytes(self.array)
            data = np.empty(self.packing.size, np.uint8) if own is None else own
            device.download(self.memory.address, data)
            if own is None:
                self.array[...] = self.packing.view(self.array, data)


class Arguments:
    """Made inside the device's session. `inputs` has the value of each of `info.inputs`."""

    def __init__(
        self,
        device: Device,
        info: KernelInfo,
        values: Sequence[Any],
        sizes: Mapping[str, int],
        overwritten: Collection[str],
        strides_steer: bool,
    ) -> None:
        self._device, self._overwritten, self._steers = device, overwritten, strides_steer
        self.values = values
        self.inputs: dict[str, Any] = {}
        self.packed: dict[object, Packed] = {}
        self.resident: dict[int, list[DeviceArray]] = {}  # by address
        strides, shapes = {}, {}
        for argument, value in zip(info.arguments, values, strict=True):
            if not isinstance(argument.value, Array) and argument.type.element.is_complex:
                held = np.array([value], argument.type.element.numpy_name)  # it goes by address
                self.inputs[argument.value.name] = self._pack(argument, held)[0]
                continue
            if not isinstance(argument.value, Array):
                self.inputs[argument.value.name] = fitted(value, argument.type.element)
                continue
            place = self._use if isinstance(value, DeviceArray) else self._pack
            self.inputs[argument.value.base.name], steps = place(argument, value)
            shapes[argument.name], strides[argument.name] = value.shape, steps
        self.inputs |= geometry(info, shapes, strides, sizes)

    def _use(self, argument: Argument, array: DeviceArray) -> tuple[Block, Sequence[int]]:
        steps = [
            step for step, extent in zip(array.strides, array.shape, strict=True) if extent > 1
        ]
        if any(distance % array.dtype.itemsize for distance in (array.address, *steps)):
            raise ArgumentError(
                f"argument {argument.name!r} is on the GPU, where its elements must be aligned",
                hint="pass a copy",
            )
        self.resident.setdefault(array.address, []).append(array)
        return Block(array.address, 0), array.strides

    def _pack(self, argument: Argument, array: np.ndarray) -> tuple[Block, Sequence[int]]:
        if self._steers and argument.layout is not Layout.CONTIGUOUS:
            packing = like_the_host(array)
        else:
            packing = without_gaps(array, by_columns=argument.layout is Layout.COLUMNS)
        used = argument.access != "unused"
        # Arguments that are the very same array share one copy.
        steps = tuple(x for x, extent in zip(array.strides, array.shape, strict=True) if extent > 1)
        key = (array.ctypes.data, array.dtype, array.shape, steps) if used else argument.name
        if key not in self.packed:
            try:
                block = pool_for(self._device).take(packing.size if used else 0)
            except MemoryError as error:
                raise ArgumentError(
                    f"argument {argument.name!r} needs {packing.size:,} bytes on the GPU, "
                    f"and {str(error) or 'it has no room for them'}",
                    hint="use smaller arrays, or free some of the GPU's memory",
                ) from None
            self.packed[key] = Packed(array, block, packing)
        packed = self.packed[key]
        if used and array.size:
            packed.needed |= argument.name not in self._overwritten
            if "write" in argument.access:
                packed.array, packed.written = array, True  # its twin may be read-only
        return packed.block, packed.packing.strides

    def blocks(self) -> dict[int, Block]:
        return {x.address: x for x in self.inputs.values() if isinstance(x, Block)}

    def upload(self, again: bool = False) -> None:
        """With `again`, only what the kernel has changed since."""
        for packed in self.packed.values():
            if packed.needed and (packed.written or not again):
                packed.upload(self._device)

    @property
    def are_written(self) -> bool:
        return any(packed.written for packed in self.packed.values())

    def download(self) -> None:
        for packed in self.packed.values():
            if packed.written:
                packed.download(self._device)
