"""LLVM text to object code or assembly."""

import re
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager

import llvmlite.binding as llvm

from kernelctl.targets.cpu.llvm_setup import LLVM_LOCK, target_machine
from kernelctl.targets.cpu.machine import Cpu
from kernelctl.targets.llvm.tidying import parse, tidy

KERNEL_LEVEL = 3  # of LLVM's code generator
RUNTIME_LEVEL = 0  # every process without a cached kernel waits for the runtime

_HEADING = re.compile(r"^(define .*?)((?: !dbg !\d+)? \{)$", re.MULTILINE)


class Unit:
    """One LLVM module on its way to machine code."""

    def __init__(self, context: llvm.ContextRef, text: str, cpu: Cpu, level: int) -> None:
        self._context = context
        self._cpu = cpu
        self._machine = target_machine(cpu, level)
        if cpu.tuning:
            text = _HEADING.sub(rf'\1 "tune-cpu"="{cpu.tuning}"\2', text)
        self._module = parse(text, self._machine, context)

    def link(self, text: str) -> None:
        """Add another module, optimised as it would be on its own."""
        other = Unit(self._context, text, self._cpu, KERNEL_LEVEL)
        other.optimise()
        self._module.link_in(other._module)

    def export_only(self, names: Container[str]) -> None:
        """Make other functions private, unless weak, so that two libraries never clash."""
        for function in self._module.functions:
            if function.is_declaration or function.linkage != llvm.Linkage.external:
                continue
            if function.name not in names:
                function.linkage = "internal"

    def optimise(self) -> None:
        tidy(self._module, self._machine)

    def text(self) -> str:
        return str(self._module)

    def object_code(self) -> bytes:
        with _scheduling_once(self._cpu):
            return bytes(self._machine.emit_object(self._module))

    def assembly(self) -> str:
        with _scheduling_once(self._cpu):
            return str(self._machine.emit_assembly(self._module))

    def close(self) -> None:
        self._module.close()


@contextmanager
def _scheduling_once(cpu: Cpu) -> Iterator[None]:
    """For Zen, LLVM would schedule again after register allocation, which the CPU does itself.

    The option holds for the whole process, so it is put back before Numba can call LLVM.
    """
    with LLVM_LOCK, ExitStack() as restore:
        if (cpu.tuning or cpu.model).startswith("znver"):
            restore.callback(llvm.set_option, "kernelctl", "-disable-post-ra=false")
            llvm.set_option("kernelctl", "-disable-post-ra=true")
        yield


@contextmanager
def parsed(text: str, cpu: Cpu, level: int = KERNEL_LEVEL) -> Iterator[Unit]:
    with llvm.create_context() as context:
        unit = Unit(context, text, cpu, level)
        try:
            yield unit
        finally:
            unit.close()
