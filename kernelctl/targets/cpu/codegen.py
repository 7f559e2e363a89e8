"""LLVM text to object code or assembly."""

import re
from collections.abc import Container, Iterator
from contextlib import contextmanager

import llvmlite.binding as llvm

from kernelctl.errors import InternalError
from kernelctl.targets.cpu.llvm_setup import target_machine
from kernelctl.targets.cpu.machine import Cpu

KERNEL_LEVEL = 3  # of LLVM's code generator
RUNTIME_LEVEL = 0  # every process without a cached kernel waits for the runtime

_HEADING = re.compile(r"^(define .*?)((?: !dbg !\d+)? \{)$", re.MULTILINE)


def _add_passes(passes: llvm.ModulePassManager) -> None:
    """Our IR is already inlined, unrolled and on lanes, so LLVM has only to tidy it."""
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_rotate_pass()
    passes.add_simplify_cfg_pass()


class Unit:
    """One LLVM module on its way to machine code."""

    def __init__(self, context: llvm.ContextRef, text: str, cpu: Cpu, level: int) -> None:
        self._context = context
        self._cpu = cpu
        self._machine = target_machine(cpu, level)
        self._module = self._parse(text)

    def _parse(self, text: str) -> llvm.ModuleRef:
        if self._cpu.tuning:
            text = _HEADING.sub(rf'\1 "tune-cpu"="{self._cpu.tuning}"\2', text)
        heading = (
            f'source_filename = "kernelctl"\ntarget triple = "{self._cpu.triple}"\n'
            f'target datalayout = "{self._machine.target_data}"\n'
        )
        try:
            module = llvm.parse_assembly(heading + text, self._context)
            module.verify()  # the code generator would end the process instead
        except RuntimeError as error:
            raise InternalError(f"invalid LLVM code: {error}") from error
        return module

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
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        # llvmlite leaks 1.5 KiB a builder. One cannot be reused: a run leaves it dangling pointers.
        with options, llvm.create_pass_builder(self._machine, options) as builder:
            passes = llvm.create_new_module_pass_manager()
            _add_passes(passes)
            passes.run(self._module, builder)
            # llvmlite's own `close` leaves the passes allocated.
            llvm.ffi.lib.LLVMPY_DisposeNewModulePassManger(passes)
            passes.detach()

    def text(self) -> str:
        return str(self._module)

    def object_code(self) -> bytes:
        return bytes(self._machine.emit_object(self._module))

    def assembly(self) -> str:
        return str(self._machine.emit_assembly(self._module))

    def close(self) -> None:
        self._module.close()


@contextmanager
def parsed(text: str, cpu: Cpu, level: int = KERNEL_LEVEL) -> Iterator[Unit]:
    """Each unit has its own context, since a context never frees a constant or a type."""
    with llvm.create_context() as context:
        unit = Unit(context, text, cpu, level)
        try:
            yield unit
        finally:
            unit.close()
