"""The part of a GPU target that is the same for every back end."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from kernelctl.ir.definition import KernelDefinition
    from kernelctl.ir.gpu import Capabilities, Program
    from kernelctl.targets.gpu.device import Device


class Code(NamedTuple):
    """A back end's translation of all the device functions of a kernel."""

    kind: str  # "ptx" or "spirv"
    data: bytes
    launch: dict[str, Any]  # the back end's own entries of `Artefact.launch`; survives JSON
    resources: dict[str, int]  # "workgroup" and "shared_bytes" are added to these
    seconds: dict[str, float]  # by stage, in order


class GpuTarget(ABC):
    """Gives `build`, `listing` and `load` of `Target`, and `program` for tests."""

    name: str
    arch: str
    capabilities: Capabilities
    stages: tuple[str, ...]  # what `show` takes

    @abstractmethod
    def identity(self) -> dict[str, str]: ...

    @abstractmethod
    def unavailable(self) -> str | None: ...

    @abstractmethod
    def generate(self, program: Program, definition: KernelDefinition) -> Code:
        """Translate `program.functions`."""

    @abstractmethod
    def show(self, program: Program, definition: KernelDefinition, stage: str) -> str:
        """The text of one of `stages`."""

    @abstractmethod
    def device(self) -> Device:
        """The same object each time. Raises TargetUnavailable."""
