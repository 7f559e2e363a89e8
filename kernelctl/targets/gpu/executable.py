"""A kernel's code on a device: the ways to call it, and its results as Python values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from kernelctl.boundary.leaves import Probe
from kernelctl.errors import TargetUnavailable
from kernelctl.frontend.source.guards import Guards
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.dtypes import readable, view_in
from kernelctl.ir.serialising import deserialise
from kernelctl.ir.signature import ScalarType, Signature, ValueType
from kernelctl.targets.base import Artefact
from kernelctl.targets.gpu.activity import EVENTS
from kernelctl.targets.gpu.arguments import Arguments, Packed, copying
from kernelctl.targets.gpu.device import Device, DeviceArray, Entry
from kernelctl.targets.gpu.host import ArrayResult, HostProgram
from kernelctl.targets.gpu.packing import strides_steer
from kernelctl.targets.gpu.work import Script, Work


class GpuExecutable:
    def __init__(self, device: Device, artefact: Artefact, definition: KernelDefinition) -> None:
        self.device, self.definition = device, definition
        plan = artefact.launch
        self._overwritten = frozenset(plan["overwritten"])
        self._strides_steer = strides_steer(definition)
        self.entries = [Entry(*entry) for entry in plan["entries"]]
        with device.session(()):
            functions = device.load(artefact, self.entries) if self.entries else ()
        host = deserialise(plan["host"], [definition.span] * plan["spans"])
        self.host = HostProgram(host, self.entries, functions, plan["groups"])

    def bind(self, values: Sequence[Any], sizes: Mapping[str, int]) -> Arguments:
        info = self.definition.info
        return Arguments(self.device, info, values, sizes, self._overwritten, self._strides_steer)

    @contextmanager
    def working(self, work: Work, arguments: Arguments) -> Iterator[None]:
        work.blocks.update(arguments.blocks())
        try:
            with np.errstate(all="ignore"):
                yield
        except BaseException:
            work.abandon()
            raise

    def launch(self, values: Sequence[Any], sizes: Mapping[str, int]) -> Any:
        with self.device.session(values):
            work = Work(self.device, self.definition, EVENTS.get())
            result = self._call(work, self.bind(values, sizes))
            work.pool.trim()
            return result

    def _call(self, work: Work, arguments: Arguments) -> Any:
        with self.working(work, arguments):
            arguments.upload()
            results = self.host.run(work, arguments.inputs)
            if arguments.are_written:
                work.finish()
                arguments.download()
            work.conclude()
            return box_results(results, arguments, work)

    def prepare(self, values: Sequence[Any], sizes: Mapping[str, int]) -> PreparedCall:
        return PreparedCall(self, values, sizes)

    def entry(
        self,
        fallback: Callable[..., Any],
        signature: Signature | None = None,
        limits: Mapping[str, tuple[int, int]] | None = None,
        guards: Guards | None = None,
        probes: Mapping[str, Probe] | None = None,
    ) -> Callable[..., Any]:
        return fallback

    def function_pointer(self) -> int:
        raise TargetUnavailable(
            "a kernel for a GPU has no C function", hint="compile it for the target 'cpu'"
        )


class PreparedCall:
    """The arrays stay on the device. Those that the kernel writes are copied around each `run`."""

    def __init__(
        self, executable: GpuExecutable, values: Sequence[Any], sizes: Mapping[str, int]
    ) -> None:
        self._executable = executable
        self._script: Script | None = None
        with executable.device.session(values):
            self._arguments = executable.bind(values, sizes)
            self._arguments.upload()

    def run(self, repeats: int) -> int:
        """The time is the device's own, and leaves out the copies."""
        executable, arguments = self._executable, self._arguments
        if not repeats:
            return 0
        with executable.device.session(arguments.values):
            work = Work(executable.device, executable.definition)
            with executable.working(work, arguments):
                arguments.upload(again=True)
                duration = work.time(lambda: self._repeat(work, repeats))
                work.finish()
                arguments.download()
        return duration

    def _repeat(self, work: Work, repeats: int) -> None:
        for _ in range(repeats):
            if self._script:
                for step in self._script.steps:
                    work.launch(step)
            else:
                work.script, work.has_read = Script(), False
                self._executable.host.run(work, self._arguments.inputs)
                self._script, work.script = work.script, None


def box_results(results: Sequence[Any], arguments: Arguments, work: Work) -> Any:
    """Arrays stay on the device if the caller passed any that were."""
    info = work.definition.info
    packed = {x.block.address: x for x in arguments.packed.values()}
    copies: dict[int, np.ndarray] = {}

    def box(type: ValueType, value: Any) -> Any:
        dtype = type.element.dtype
        if isinstance(type, ScalarType) or not arguments.resident:
            dtype = readable(dtype)
        if isinstance(type, ScalarType):
            return value if type.weak else dtype.type(value)
        block = value.block
        if block.address in packed:
            return _within(packed[block.address], value, dtype)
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


def _within(packed: Packed, view: ArrayResult, dtype: np.dtype) -> np.ndarray:
    """The same view of the caller's own array as `view` is of its packed copy."""
    array = packed.array
    is_whole = (view.shape, view.offset, view.strides) == (array.shape, 0, packed.packing.strides)
    if is_whole and dtype == array.dtype:
        return array
    if 0 in view.shape:
        return np.empty(view.shape, dtype)
    first = packed.packing.host_offset(array, view.offset)
    strides = [
        packed.packing.host_offset(array, view.offset + stride) - first if extent > 1 else 0
        for extent, stride in zip(view.shape, view.strides, strict=True)
    ]
    return view_in(array, dtype, first, view.shape, strides)
