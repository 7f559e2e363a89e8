"""Calls that repeat an earlier one, on the same device arrays, go straight to its launches.

Binding, choosing a variant and working out a grid take Python longer than a GPU takes for most
kernels. None of it can come out otherwise while the addresses, shapes and scalars are the same.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from kernelctl.ir.signature import ArrayType, Signature
from kernelctl.targets.cuda.arrays import place
from kernelctl.targets.cuda.device import CudaDevice, Session
from kernelctl.targets.gpu.activity import EVENTS
from kernelctl.targets.gpu.arguments import Arguments
from kernelctl.targets.gpu.executable import GpuExecutable
from kernelctl.targets.gpu.pool import Block
from kernelctl.targets.gpu.results import box_results
from kernelctl.targets.gpu.work import Script, Step, Work

_MOST_REPLAYS = 64
_MOST_HELD_BYTES = 1 << 20  # of scratch memory, by each

# Set while a call that has not been seen takes the long way. It keeps the call's replay.
_KEEP: ContextVar[Callable[[_Replay], None] | None] = ContextVar("keep", default=None)


class CudaExecutable(GpuExecutable):
    device: CudaDevice

    def entry(
        self,
        fallback: Callable[..., Any],
        signature: Signature | None = None,
        limits: Mapping[str, tuple[int, int]] | None = None,
    ) -> Callable[..., Any]:
        replays: dict[Hashable, _Replay] = {}

        def call(*args: Any, **kwargs: Any) -> Any:
            exported: list[Any] = []
            described = _describe((*args, *kwargs.values()), exported)
            if described is None or _KEEP.get() or EVENTS.get() is not None:
                return fallback(*args, **kwargs)
            key = described, *kwargs
            if replay := replays.get(key):
                return replay.run()
            if len(replays) >= _MOST_REPLAYS:
                replays.clear()
            token = _KEEP.set(lambda replay: replays.__setitem__(key, replay))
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
            if work.script and work.script.size <= _MOST_HELD_BYTES:
                arguments.values, arguments.resident = (
                    (),
                    {},
                )  # the caller's arrays must not live on
                keep(_Replay(self, session, arguments, work.script, work.has_read))
            work.pool.trim()
            return result


def _describe(values: Sequence[Any], exported: list[Any]) -> tuple[Hashable, ...] | None:
    """All that a call depends on. None unless it has only scalars and arrays on a GPU."""
    described: list[Hashable] = []
    for value in values:
        if isinstance(value, (int, float, np.number, np.bool_)):
            # Equal numbers may differ in type, and zeros in sign.
            described.append((type(value), value or repr(value)))
            continue
        try:
            found = None if isinstance(value, np.ndarray) else place(value)
        except (BufferError, RuntimeError, TypeError, ValueError):
            return None  # binding will say which argument it was
        if found is None:
            return None
        described.append(found[0])
        exported.append(found[1])
    return tuple(described)


class _Replay:
    def __init__(
        self,
        executable: CudaExecutable,
        session: Session,
        arguments: Arguments,
        script: Script,
        has_read: bool,
    ) -> None:
        self._executable, self._session = executable, session
        self._arguments, self._script = arguments, script
        self._reads = tuple(executable.device.small_reads)
        self._needs_host = has_read or bool(executable.definition.info.results)

    def run(self) -> Any:
        executable, arguments = self._executable, self._arguments
        with self._session:
            work = _CatchingUp(executable.device, executable.definition)
            try:
                work.start(self._script)
                executable.device.fetch(self._reads)
                if not self._needs_host:
                    return work.conclude()
            except BaseException:
                work.abandon()
                raise
            with executable.working(work, arguments):
                results = executable.host.run(work, arguments.inputs)
                work.conclude()
                return box_results(results, arguments, work)


class _CatchingUp(Work):
    """Lets the host program run beside launches that were made ahead of it.

    Until it reads from the device it does just what it did before, and every launch of a script
    came before any read.
    """

    def start(self, script: Script) -> None:
        for step in script.steps:
            super().launch(step)
        self._blocks, self._made = iter(script.blocks), iter(script.steps)

    def allocate(self, size: int) -> Block:
        if self.has_read or (block := next(self._blocks, None)) is None:
            return super().allocate(size)
        self.blocks[block.address] = block
        return block

    def launch(self, step: Step) -> None:
        if next(self._made, None) is None:
            super().launch(step)
