"""A kernel's code on a device, and the ways to call it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from kernelctl.errors import TargetUnavailable
from kernelctl.frontend.source.guards import Guards
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.serialising import deserialise
from kernelctl.ir.signature import Signature
from kernelctl.targets.base import Artefact
from kernelctl.targets.gpu.activity import EVENTS
from kernelctl.targets.gpu.arguments import Arguments
from kernelctl.targets.gpu.device import Device, Entry
from kernelctl.targets.gpu.host import HostProgram
from kernelctl.targets.gpu.packing import strides_steer
from kernelctl.targets.gpu.results import box_results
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
        classes: Mapping[str, type] | None = None,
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
