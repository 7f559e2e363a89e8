"""Calls on the same device arrays as an earlier one skip most of its work.

Binding and choosing a variant take Python longer than a GPU takes for many kernels, and cannot come
out otherwise for the same addresses and shapes. With the same scalars too, nor can the launches.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from kernelctl.boundary.leaves import Probe, build_result, flatten
from kernelctl.errors import ArgumentError
from kernelctl.frontend.source.guards import Guards
from kernelctl.ir.build import constant
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.nodes import Variable
from kernelctl.ir.signature import ArrayType, ConstType, ScalarType, Signature, Structure
from kernelctl.ir.types import NUMPY_TYPES, Type, limits
from kernelctl.targets.base import Artefact
from kernelctl.targets.cpu.stopping import DEADLINE
from kernelctl.targets.cuda.arrays import fingerprint
from kernelctl.targets.cuda.device import SLOT_BYTES, CudaDevice, Place, Session
from kernelctl.targets.gpu.activity import EVENTS
from kernelctl.targets.gpu.arguments import Arguments
from kernelctl.targets.gpu.executable import GpuExecutable
from kernelctl.targets.gpu.pool import Block
from kernelctl.targets.gpu.work import Script, Step, Work
from kernelctl.targets.tensors import note_writes

_MOST_REPLAYS = 64
_MOST_HELD_BYTES = 1 << 20  # of scratch memory, by each
_NUMBERS = frozenset([bool, int, float, *(x.dtype.type for x in NUMPY_TYPES if not x.is_complex)])

# Set while a call that has not been seen takes the long way, to be given that call's replay.
_KEEP: ContextVar[Callable[[_Replay], None] | None] = ContextVar("keep", default=None)


class CudaExecutable(GpuExecutable):
    device: CudaDevice

    def __init__(
        self, device: CudaDevice, artefact: Artefact, definition: KernelDefinition
    ) -> None:
        super().__init__(device, artefact, definition)
        # The position of that parameter, in each function that has one.
        self.mailboxes: dict[str, int] = artefact.launch["mailboxes"]

    def entry(
        self,
        fallback: Callable[..., Any],
        signature: Signature | None = None,
        limits: Mapping[str, tuple[int, int]] | None = None,
        guards: Guards | None = None,
        probes: Mapping[str, Probe] | None = None,
    ) -> Callable[..., Any]:
        parameters = signature.parameters if signature else self.definition.info.arguments
        names = [parameter.name for parameter in parameters]
        constants = {x.name for x in parameters if isinstance(x.type, ConstType)}
        used = {argument.name for argument in self.definition.info.arguments}
        hidden = [x for x in guards.hidden if x.name in used] if guards else []
        known: dict[Hashable, tuple[_Replay, str]] = {}

        def call(*args: Any, **kwargs: Any) -> Any:
            given = *zip(names, args, strict=False), *kwargs.items()
            structures: list[Structure] = []
            if signature and probes:
                try:
                    leaves, structures, *_ = flatten(signature.parameters, dict(given))
                except ArgumentError:
                    return fallback(*args, **kwargs)
                given = tuple(leaves.items())
            if guards and guards.all:
                if (values := guards.read()) is None:
                    return fallback(*args, **kwargs)
                given += tuple((x.name, x.argument(values[x.guard])) for x in hidden)
            scalars: dict[str, Any] = {}
            exported: list[Any] = []  # until the call ends
            described = _describe(given, constants, scalars, exported)
            if described is None or _KEEP.get() or EVENTS.get() is not None:
                return fallback(*args, **kwargs)
            # Scalars compare as text, in which the two zeros differ and NaN equals itself.
            key, spelt = (described, *structures, len(args), *kwargs), repr(scalars)
            if found := known.get(key):
                replay, first_spelt = found
                note_writes(value for name, value in given if name in replay.written)
                if replay.script and spelt == first_spelt:
                    return replay.repeat(replay.script)
                if (inputs := replay.inputs_with(scalars)) is not None:
                    return replay.run(inputs)
            if len(known) >= _MOST_REPLAYS:
                known.clear()
            token = _KEEP.set(lambda replay: known.__setitem__(key, (replay, spelt)))
            try:
                return fallback(*args, **kwargs)
            finally:
                _KEEP.reset(token)

        return call

    def launch(self, values: Sequence[Any], sizes: Mapping[str, int]) -> Any:
        keep = _KEEP.get()
        if not keep or any(isinstance(x, ArrayType) for x in self.definition.info.results):
            return super().launch(values, sizes)
        with (session := self.device.session(values)):
            work = Work(self.device, self.definition, script=Script())
            arguments = self.bind(values, sizes)
            result = self._call(work, arguments)
            arguments.values, arguments.resident = (), {}  # the caller's arrays must not live on
            keep(_Replay(self, session, arguments, work))
            work.pool.trim()
            return result


def _describe(
    given: Iterable[tuple[str, Any]],
    constants: Collection[str],
    scalars: dict[str, Any],
    exported: list[Any],
) -> tuple[Hashable, ...] | None:
    """All that binding depends on. None unless a call has only scalars and arrays on a GPU."""
    described: list[Any] = []
    for name, value in given:
        if type(value) in _NUMBERS:
            if isinstance(value, int) and value.bit_length() > 64:
                return None  # it may be too long even to spell
            scalars[name] = value.item() if isinstance(value, np.generic) else value
            is_large = type(value) is int and value >> 63 == 1  # which has a variant of its own
            described.append(repr(value) if name in constants else (type(value), is_large))
            continue
        try:
            found = fingerprint(value, exported)
        except (BufferError, RuntimeError, TypeError, ValueError):
            return None  # binding will say which argument it was
        if found is None:
            return None
        described.append(found)
    return tuple(described)


def _plainly_fits(value: float, type: Type) -> bool:
    """Whatever does not is left for binding to judge."""
    low, high = (-type.format.largest, type.format.largest) if type.is_float else limits(type)
    return low <= value <= high


def _box_for(result: ScalarType) -> Callable[[Any], Any]:
    return (lambda value: value) if result.weak else result.element.dtype.type


class _Replay:
    """Made in the session of a call that has just run."""

    def __init__(
        self, executable: CudaExecutable, session: Session, arguments: Arguments, work: Work
    ) -> None:
        info = executable.definition.info
        self._executable, self._session, self._arguments = executable, session, arguments
        self._scalars = {x.name: x.value for x in info.arguments if isinstance(x.value, Variable)}
        self.written = {x.name for x in info.arguments if "write" in x.access}
        self._boxes = [_box_for(x) for x in info.results if isinstance(x, ScalarType)]
        self._reads = list(executable.device.small_reads)
        self.script = work.script if work.script and work.script.size <= _MOST_HELD_BYTES else None
        can_fault = self.script and any(step.can_fault for step in self.script.steps)
        self._only_launches = not (can_fault or work.has_read or info.results)
        self._mailed: Place | None = None
        if self.script and self.script.steps:
            self.script.steps[-1] = self._with_pinned_mailbox(self.script)

    def _with_pinned_mailbox(self, script: Script) -> Step:
        """The last step. Results that go straight to host memory need no copy after it."""
        step = script.steps[-1]
        if (position := self._executable.mailboxes.get(step.entry.name)) is None:
            return step
        values = list(struct.unpack(step.entry.layout, step.parameters))
        (block,) = (x for x in script.blocks if x.address == values[position])
        if (block.address, block.size) not in self._reads:
            return step
        self._mailed = block.address, block.size
        values[position] = self._executable.device.mailbox
        self._reads.remove(self._mailed)
        return step._replace(parameters=struct.pack(step.entry.layout, *values))

    def inputs_with(self, scalars: Mapping[str, Any]) -> dict[str, Any] | None:
        inputs = dict(self._arguments.inputs)
        for name, value in scalars.items():
            if variable := self._scalars.get(name):
                if not _plainly_fits(value, variable.type):
                    return None
                inputs[variable.name] = constant(variable.type, value).value
        return inputs

    def run(self, inputs: dict[str, Any]) -> Any:
        with self._session:
            work = Work(self._executable.device, self._executable.definition)
            with self._executable.working(work, self._arguments):
                result = self._finish(work, inputs)
            work.pool.trim()
            return result

    def repeat(self, script: Script) -> Any:
        executable, device = self._executable, self._executable.device
        with self._session:
            for _, function, groups, parameters, _ in script.steps:
                device.launch(function, groups, parameters)
            is_silent = self._only_launches and not executable.definition.info.returned
            if is_silent and DEADLINE.get(None) is None:
                return None
            work = _CatchingUp(executable, script)
            with executable.working(work, self._arguments):
                device.fetch(self._reads, self._mailed)
                return self._finish(work, self._arguments.inputs)

    def _finish(self, work: Work, inputs: dict[str, Any]) -> Any:
        results = self._executable.host.run(work, inputs)
        work.conclude()
        if (info := work.definition.info).returns_tuple:
            boxed = tuple(box(value) for box, value in zip(self._boxes, results, strict=True))
            return build_result(info.returned, boxed) if info.returned else boxed
        return self._boxes[0](results[0]) if results else None


class _CatchingUp(Work):
    """Lets the host program run while the GPU is busy with launches that were made ahead of it.

    Until it reads from the device it does just what it did before, and every launch of a script
    came before any read.
    """

    device: CudaDevice

    def __init__(self, executable: CudaExecutable, script: Script) -> None:
        super().__init__(executable.device, executable.definition)
        self._queued = len(script.steps)
        self._can_fault = any(step.can_fault for step in script.steps)
        self._blocks, self._made = iter(script.blocks), iter(script.steps)

    def allocate(self, size: int) -> Block:
        if self.has_read or (block := next(self._blocks, None)) is None:
            return super().allocate(size)
        self.blocks[block.address] = block
        return block

    def read(self, block: Block, offset: int, size: int) -> bytes:
        if self._can_fault or self._deadline or not 0 < block.size <= SLOT_BYTES:
            return super().read(block, offset, size)
        # There is nothing to watch for meanwhile, and the driver's own wait ends soonest.
        self.has_read, self._queued = True, 0
        return self.device.read((block.address, block.size))[offset : offset + size]

    def launch(self, step: Step) -> None:
        if next(self._made, None) is None:
            super().launch(step)
