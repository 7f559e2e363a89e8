"""Starts the parts of LLVM that are needed, once."""

import os
from functools import cache

import llvmlite.binding as llvm

from kernelctl.targets.cpu.machine import Cpu, host_architecture

# llvmlite makes every call under this lock. A fork waits for it, or the child could inherit it
# held by a thread that it does not have.
LLVM_LOCK = llvm.ffi.lib._lock
os.register_at_fork(
    before=LLVM_LOCK.__enter__,
    after_in_parent=LLVM_LOCK.__exit__,
    after_in_child=LLVM_LOCK.__exit__,
)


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
