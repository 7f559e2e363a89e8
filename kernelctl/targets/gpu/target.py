"""The part of a GPU target that is the same for every back end."""

from __future__ import annotations

from abc import ABC, abstractmethod
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

from kernelctl.errors import ArgumentError, Span
from kernelctl.targets.base import Artefact, Build, Executable, require_stage

if TYPE_CHECKING:
    from kernelctl.ir.definition import KernelDefinition
    from kernelctl.ir.gpu import Capabilities, Program
    from kernelctl.passes.gpu.pipeline import Mapped
    from kernelctl.targets.gpu.device import Device


class Code(NamedTuple):
    """A back end's translation of all the device functions of a kernel."""

    kind: str  # "ptx" or "spirv"
    data: bytes
    launch: dict[str, Any]  # the back end's own entries of `Artefact.launch`; survives JSON
    resources: dict[str, int]  # "workgroup" and "shared_bytes" are added to these
    seconds: dict[str, float]  # by stage, in order


class GpuTarget(ABC):
    """Each method imports what it needs, so a cache hit loads no compiler."""

    name: str
    arch: str
    capabilities: Capabilities
    stages: tuple[str, ...]  # what `show` takes

    @abstractmethod
    def identity(self) -> dict[str, str]: ...

    @abstractmethod
    def unavailable(self) -> str | None: ...

    @abstractmethod
    def device_name(self) -> str:
        """Of the device that an available target runs on."""

    @abstractmethod
    def generate(self, program: Program, definition: KernelDefinition) -> Code:
        """Translate `program.functions`."""

    @abstractmethod
    def show(self, program: Program, definition: KernelDefinition, stage: str) -> str:
        """The text of one of `stages`."""

    @abstractmethod
    def device(self) -> Device:
        """The same object each time. Raises TargetUnavailable."""

    def _map(self, definition: KernelDefinition, stop_after: str | None = None) -> Mapped:
        from kernelctl.passes.gpu.pipeline import map_kernel

        if definition.info.specialisation.serial:
            raise ArgumentError(
                f"on a GPU, an array that {definition.info.name} writes must not overlap itself "
                "or another argument",
                hint="pass a copy",
            )
        return map_kernel(definition, self.capabilities, stop_after)

    def program(self, definition: KernelDefinition, entrypoint: str) -> Program:
        return self._map(definition).program(entrypoint)

    def build(self, definition: KernelDefinition, entrypoint: str) -> Build:
        from kernelctl.ir.serialising import serialise
        from kernelctl.ir.types import struct_code

        started = perf_counter()
        mapped = self._map(definition)
        program = mapped.program(entrypoint)
        seconds = {"passes": perf_counter() - started}
        code = self.generate(program, definition)
        spans: list[Span] = []
        entries = [
            [
                x.name,
                x.workgroup,
                x.shared_bytes,
                "<" + "".join(struct_code(p.type) for p in x.parameters),
            ]
            for x in program.functions
        ]
        launch = {
            **code.launch,
            "entries": entries,
            "host": serialise(program.host, spans),
            "spans": len(spans),
            "groups": self.capabilities.groups,
            "overwritten": sorted(mapped.decisions.overwritten),
        }
        resources = dict(code.resources)
        for main in program.functions[:1]:
            resources = {
                "workgroup": main.workgroup,
                "shared_bytes": main.shared_bytes,
                **resources,
            }
        artefact = Artefact(entrypoint, code.kind, code.data, launch, resources)
        return Build(artefact, mapped.outcome, seconds | code.seconds)

    def listing(self, definition: KernelDefinition, entrypoint: str, stage: str) -> str:
        from kernelctl.ir.printer import format_definition, format_program
        from kernelctl.passes.gpu.pipeline import PASS_NAMES

        require_stage(self.name, stage, self.stages, PASS_NAMES)
        if stage.startswith("ir:"):
            return format_definition(self._map(definition, stage[3:]).outcome.definition)
        program = self.program(definition, entrypoint)
        if stage == "ir":
            return format_program(program, definition)
        return self.show(program, definition, stage)

    def load(self, artefact: Artefact, definition: KernelDefinition) -> Executable:
        from kernelctl.targets.gpu.executable import GpuExecutable

        return GpuExecutable(self.device(), artefact, definition)
