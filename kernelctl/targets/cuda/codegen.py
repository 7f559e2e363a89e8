"""LLVM text to PTX."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import llvmlite.binding as llvm

from kernelctl.errors import InternalError

TRIPLE = "nvptx64-nvidia-cuda"

# NVIDIA's compiler (13.0) takes these never to overflow, so that -32768 widens to +32768 after one.
# LLVM makes them from many forms of code, so they are replaced in its output.
_SHORT_SIGN_CHANGE = re.compile(r"\b(neg|abs)\.s16\s+(%\w+), (%\w+);")
_IN_32_BITS = r"{ .reg .b32 %t; cvt.s32.s16 %t, \3; \1.s32 %t, %t; cvt.u16.u32 \2, %t; }"


@cache
def _target_machine(arch: str) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(TRIPLE).create_target_machine(arch, opt=2)


@contextmanager
def optimised(text: str, arch: str) -> Iterator[llvm.ModuleRef]:
    """Each module has its own context, since a context never frees a constant or a type."""
    machine = _target_machine(arch)
    heading = (
        f'source_filename = "kernelctl"\ntarget triple = "{TRIPLE}"\n'
        f'target datalayout = "{machine.target_data}"\n'
    )
    with llvm.create_context() as context:
        try:
            module = llvm.parse_assembly(heading + text, context)
            module.verify()  # the code generator would end the process instead
        except RuntimeError as error:
            raise InternalError(f"invalid LLVM code: {error}") from error
        with module:
            _tidy(module, machine)
            yield module


def to_ptx(module: llvm.ModuleRef, arch: str) -> str:
    return _SHORT_SIGN_CHANGE.sub(_IN_32_BITS, _target_machine(arch).emit_assembly(module))


def _tidy(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> None:
    """The driver's compiler unrolls and schedules, so LLVM has little to do."""
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    with options, llvm.create_pass_builder(machine, options) as builder:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_loop_rotate_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)
        # llvmlite's own `close` leaves the passes allocated.
        llvm.ffi.lib.LLVMPY_DisposeNewModulePassManger(passes)
        passes.detach()
