"""Starts the parts of LLVM that are needed, once."""

from functools import cache

import llvmlite.binding as llvm

from kernelctl.targets.cpu.machine import Cpu, host_architecture

LLVM_LOCK = llvm.ffi.lib._lock  # llvmlite makes every call under it


@cache
def target_machine(cpu: Cpu, level: int) -> llvm.TargetMachine:
    """Its objects are position-independent, so they suit both the JIT and a shared library."""
    if cpu.architecture == host_architecture():
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
    else:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(cpu.triple).create_target_machine(
        cpu.model, cpu.features, opt=level, reloc="pic", codemodel="small"
    )
