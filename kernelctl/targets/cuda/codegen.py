"""LLVM text to PTX."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import llvmlite.binding as llvm

from kernelctl.targets.llvm.tidying import parse, tidy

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
    machine = _target_machine(arch)
    with llvm.create_context() as context, parse(text, machine, context) as module:
        tidy(module, machine)
        yield module


def to_ptx(module: llvm.ModuleRef, arch: str) -> str:
    return _SHORT_SIGN_CHANGE.sub(_IN_32_BITS, _target_machine(arch).emit_assembly(module))
