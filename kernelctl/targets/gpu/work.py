"""The device work of one call: its launches, its reads and writes, and how it is stopped."""

from __future__ import annotations

import struct
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn
from weakref import WeakValueDictionary

import numpy as np

from kernelctl.errors import KernelFault
from kernelctl.ir.definition import FAULT_VALUES, KernelDefinition
from kernelctl.ir.gpu import GRID_SITE, MOST_ITERATIONS, STOPPED
from kernelctl.targets.cpu.stopping import DEADLINE
from kernelctl.targets.gpu.activity import Event, Launched
from kernelctl.targets.gpu.device import Device, Entry
from kernelctl.targets.gpu.pool import Block, pool_for

_RECORD = struct.Struct(f"<II{FAULT_VALUES}q")
_PATIENCE = 0.02  # seconds between looks at the time limit
_MOST_QUEUED = 256  # launches, so that a host loop never runs far past a fault or a time limit
_SMALL_BLOCK = 512  # bytes; one read brings all of it
_MOST_STEPS, _MOST_KEPT_BYTES = 1024, 256 << 20


class Step(NamedTuple):
    """One launch, ready to be made again."""

    entry: Entry
    function: Any
    groups: int
    parameters: bytes
    can_fault: bool


class Script:
    """The launches of a call that no value from the device steered, with the memory they use."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.blocks: list[Block] = []
        self.size = 0


class Work:
    """Lives inside the device's session."""

    def __init__(
        self,
        device: Device,
        definition: KernelDefinition,
        events: list[Event] | None = None,
        script: Script | None = None,
    ) -> None:
        """`script` is filled in, and becomes None here if the call cannot be repeated from it."""
        self.device, self.definition, self.pool = device, definition, pool_for(device)
        self.events, self.script = events, script
        self.has_read = False
        self.blocks: WeakValueDictionary[int, Block] = WeakValueDictionary()
        self._deadline = DEADLINE.get(None)
        self._queued = 0
        self._can_fault = False
        self._copies: dict[int, np.ndarray] = {}

    def allocate(self, size: int) -> Block:
        block = self.pool.take(size)
        self.blocks[block.address] = block
        self._copies.pop(block.address, None)
        if self.script:
            self.script.blocks.append(block)
            self.script.size += size
            if self.script.size > _MOST_KEPT_BYTES or len(self.script.blocks) > _MOST_STEPS:
                self._drop_script()
        return block

    def decide(self) -> None:
        """The host is about to choose a path, which may depend on anything that it has read."""
        if self.has_read:
            self._drop_script()

    def await_assertions(self) -> None:
        """Without range checks, an earlier launch's `assert` may be all that guards the next."""
        if self._can_fault and not self.definition.settings.checked:
            self._drop_script()
            self.finish()

    def _drop_script(self) -> None:
        if self.script:
            self.script.blocks.clear()
        self.script = None

    def launch(self, step: Step) -> None:
        _, function, groups, parameters, can_fault = step
        self._copies.clear()
        self._can_fault |= can_fault
        self._queued += 1
        if self.events is None:
            self.device.launch(function, groups, parameters)
        else:
            self._launch_timed(step, self.events)
        if self.script:
            self.script.steps.append(step)
            if self.has_read or len(self.script.steps) > _MOST_STEPS:
                self._drop_script()
        if self._queued >= _MOST_QUEUED:
            self.finish()

    def _launch_timed(self, step: Step, events: list[Event]) -> None:
        start = time.perf_counter_ns()
        duration = self.time(
            lambda: self.device.launch(step.function, step.groups, step.parameters)
        )
        events.append(Launched(step.entry.name, step.groups, step.entry.workgroup, start, duration))

    def read(self, block: Block, offset: int, size: int) -> bytes:
        self.has_read = True
        if block.address not in self._copies:
            self.finish()
            small = 0 < block.size <= _SMALL_BLOCK
            data = np.empty(block.size if small else size, np.uint8)
            self.device.download(block.address + (0 if small else offset), data)
            if not small:
                return data.tobytes()
            self._copies[block.address] = data
        return self._copies[block.address][offset : offset + size].tobytes()

    def write(self, block: Block, offset: int, data: bytes) -> None:
        self._drop_script()
        self._copies.clear()
        self.finish()
        self.device.upload(block.address + offset, np.frombuffer(data, np.uint8))

    def time(self, queue: Callable[[], None]) -> int:
        """The device's nanoseconds for what `queue` launches, within the time limit."""
        return self.device.time(queue, self._wait)

    def conclude(self) -> None:
        """Wait only if a launch could fault, or there is a time limit to keep."""
        if self._can_fault or self._deadline:
            self.finish()

    def finish(self) -> None:
        """Wait for the launches so far, and raise their fault if they have one."""
        if self._queued:
            self._wait()
        if self._can_fault:
            self._can_fault = False
            data = np.empty(_RECORD.size, np.uint8)
            self.device.download(self.pool.record.address, data)
            code, site, *values = _RECORD.unpack(data.tobytes())
            if code:
                self.pool.clear_record()
                self.fault(site, values)
        self.poll()

    def _wait(self) -> None:
        while not self.device.wait(_PATIENCE):
            self.poll()
        self._queued = 0

    def poll(self) -> None:
        if self._deadline and time.monotonic_ns() >= self._deadline:
            name, limit = self.definition.info.name, self._deadline.seconds
            message = f"kernel {name!r} ran past its time limit of {limit:g} s"
            raise KernelFault(message, self.definition.span)

    def abandon(self) -> None:
        """After any exception: stop what is running, and leave the record clear."""
        if self._can_fault:
            try:
                self.device.interrupt(self.pool.record.address, STOPPED)
                while not self.device.wait(_PATIENCE):
                    self.device.interrupt(self.pool.record.address, STOPPED)
            finally:
                self._can_fault = False
                self.pool.clear_record()

    def fault(self, number: int, values: Sequence[int]) -> NoReturn:
        """A fault of an earlier launch comes first."""
        self.finish()
        if number == GRID_SITE:
            message = f"a nest of pranges has over {MOST_ITERATIONS:.0e} iterations"
            raise KernelFault(message, self.definition.span)
        raise self.definition.sites[number].fault(values)
