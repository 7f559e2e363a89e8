"""The CUDA target. Each method imports what it needs, so a cache hit loads no compiler."""

from __future__ import annotations

from time import perf_counter
from typing import TYPE_CHECKING, Any

from kernelctl.errors import ArgumentError, CompileError, TargetUnavailable
from kernelctl.ir.gpu import Capabilities, integer_atomics
from kernelctl.ir.machine import fingerprint
from kernelctl.ir.types import F32, F64, I32, I64, U32, U64
from kernelctl.lazy import lazy_property
from kernelctl.targets.cuda import driver
from kernelctl.targets.gpu.target import Code, GpuTarget

if TYPE_CHECKING:
    from kernelctl.ir.definition import KernelDefinition
    from kernelctl.ir.gpu import Program
    from kernelctl.targets.base import Artefact, Executable
    from kernelctl.targets.cuda.device import CudaDevice

# The compute capabilities that LLVM knows, from the first whose threads progress independently.
# On any other name it would end the process.
GENERATIONS = (70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121)
_WITHOUT_A_DEVICE = 80


class CudaTarget(GpuTarget):
    """`cuda` and `cuda:N` compile for a GPU of this machine, and `cuda:sm_NN` for a generation."""

    stages = ("llvm", "ptx")
    capabilities = Capabilities(
        atomics=integer_atomics(I32, U32, I64, U64) | {("add", F32), ("add", F64)}
    )

    def __init__(self, variant: str | None) -> None:
        self.name = "cuda" if variant is None else f"cuda:{variant}"
        self._named = {f"sm_{generation}": generation for generation in GENERATIONS}.get(
            variant or ""
        )
        numbered = variant is not None and variant.isascii() and variant.isdecimal()
        if not (variant is None or self._named or numbered):
            raise ArgumentError(
                f"unknown target {self.name!r}",
                hint="after 'cuda:' comes a GPU's number, or one of "
                + ", ".join(f"sm_{generation}" for generation in GENERATIONS),
            )
        self.ordinal = int(variant or 0) if numbered else 0

    def __reduce__(self) -> tuple[Any, ...]:
        return CudaTarget, (self.name.partition(":")[2] or None,)

    def _card(self) -> driver.Card | None:
        return None if driver.why_unavailable(self.ordinal) else driver.find_card(self.ordinal)

    @lazy_property
    def generation(self) -> int:
        """A driver compiles the PTX of any generation up to that of its device."""
        if self._named or not (card := self._card()):
            return self._named or _WITHOUT_A_DEVICE
        return max((x for x in GENERATIONS if x <= card.capability), default=GENERATIONS[0])

    @property
    def arch(self) -> str:  # type: ignore[override]
        return f"sm_{self.generation}"

    def identity(self) -> dict[str, str]:
        import llvmlite.binding as llvm

        facts = {"target": self.name, "architecture": self.arch}
        facts["description"] = fingerprint(self.capabilities)
        if not self._named and (card := self._card()):
            # Neither changes the PTX, but registers and tuned settings hold for these alone.
            facts |= {"GPU": card.name, "driver": str(card.driver_version)}
        return facts | {"LLVM": ".".join(map(str, llvm.llvm_version_info))}

    def unavailable(self) -> str | None:
        if not (card := self._card()):
            return driver.why_unavailable(self.ordinal)
        if card.capability < self.generation:
            return f"the {card.name} is sm_{card.capability}, and this needs {self.arch} or later"
        return None

    def device_name(self) -> str:
        return driver.find_card(self.ordinal).name

    def generate(self, program: Program, definition: KernelDefinition) -> Code:
        from kernelctl.targets.cuda import codegen
        from kernelctl.targets.cuda.emitter import emit_module

        marks, debug = [perf_counter()], definition.settings.debug
        text = emit_module(program.functions, self.generation, definition.span, debug)
        marks.append(perf_counter())
        with codegen.optimised(text, self.arch) as module:
            marks.append(perf_counter())
            ptx = codegen.to_ptx(module, self.arch).encode()
        if (size := codegen.parameter_bytes(ptx.decode())) > codegen.MOST_PARAMETER_BYTES:
            raise CompileError(
                f"a launch of this kernel needs {size:,} bytes of parameters, "
                f"and CUDA allows {codegen.MOST_PARAMETER_BYTES:,}",
                definition.span,
                "pass the numbers in an array",
            )
        marks.append(perf_counter())
        resources = {}
        if program.functions and self._describes_the_card():
            device = self.device()
            with device.card:
                resources = device.compile(ptx).resources(program.functions)
            marks.append(perf_counter())
        stages = zip(("emit", "llvm", "codegen", "driver"), marks, marks[1:], strict=False)
        seconds = {name: end - start for name, start, end in stages}
        mailboxes = {x.name: x.mailbox for x in program.functions if x.mailbox is not None}
        return Code("ptx", ptx, {"mailboxes": mailboxes}, resources, seconds)

    def _describes_the_card(self) -> bool:
        """Registers on one generation say nothing about those on another."""
        card = None if self.unavailable() else self._card()
        return card is not None and self._named in (None, card.capability)

    def show(self, program: Program, definition: KernelDefinition, stage: str) -> str:
        from kernelctl.targets.cuda.codegen import optimised, to_ptx
        from kernelctl.targets.cuda.emitter import emit_module

        text = emit_module(program.functions, self.generation, definition.span, stage == "ptx")
        with optimised(text, self.arch) as module:
            return to_ptx(module, self.arch) if stage == "ptx" else str(module)

    def device(self) -> CudaDevice:
        if reason := self.unavailable():
            hint = "compile and inspect work for it here"
            raise TargetUnavailable(f"cannot run code for {self.name}: {reason}", hint=hint)
        from kernelctl.targets.cuda.device import device_for

        return device_for(driver.find_card(self.ordinal))

    def load(self, artefact: Artefact, definition: KernelDefinition) -> Executable:
        device = self.device()
        from kernelctl.targets.cuda.executable import CudaExecutable

        return CudaExecutable(device, artefact, definition)


def create(variant: str | None) -> CudaTarget:
    return CudaTarget(variant)
