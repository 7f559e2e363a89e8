"""LLVM text to PTX."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import llvmlite.binding as llvm

from kernelctl.targets.llvm.tidying import parse, tidy

TRIPLE = "nvptx64-nvidia-cuda"

# Instructions that NVIDIA's compiler (13.0) gets wrong, each with what takes its place. LLVM makes
# them from many forms of code, so they are replaced in its output, in this order.
_REPLACEMENTS = {
    # It takes these never to overflow, so that -32768 widens to +32768 after one.
    r"(neg|abs)\.s16": r"{ .reg .b32 %t; cvt.s32.s16 %t, \3; \1.s32 %t, %t; cvt.u16.u32 \2, %t; }",
    # From sm_90 it drops a negation as it joins two `min`s or `max`es.
    r"neg\.s(32|64)": r"not.b\1 \2, \3; add.s\1 \2, \2, 1;",
    # It takes these to exceed any negative number, even for the least i64 and for NaN.
    r"abs\.s64": r"{ .reg .b64 %t; shr.s64 %t, \2, 63; xor.b64 \1, \2, %t; sub.s64 \1, \1, %t; }",
    r"abs\.f32": r"and.b32 \1, \2, 0x7FFFFFFF;",
}
# It also turns a choice between 1.0 and -0.0 into a conversion, which gives 0.0.
_CHOICE_OF_NEGATIVE_ZERO = re.compile(r"\bselp\.f32(?=[^;]*0f80000000)")

# The room for an entry's parameters, before PTX 8.1 and from it.
_PLAIN_PARAMETER_BYTES, MOST_PARAMETER_BYTES = 4352, 32764
_VERSION_BEFORE_8_1 = re.compile(r"^\.version ([1-7]\.\d+|8\.0)$", re.MULTILINE)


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
    text = _target_machine(arch).emit_assembly(module)
    for instruction, replacement in _REPLACEMENTS.items():
        text = re.sub(rf"\b{instruction}\s+(%\w+), (%\w+);", replacement, text)
    # LLVM names the oldest version that has the architecture, which the most drivers accept.
    if parameter_bytes(text) > _PLAIN_PARAMETER_BYTES:
        text = _VERSION_BEFORE_8_1.sub(".version 8.1", text)
    return _CHOICE_OF_NEGATIVE_ZERO.sub("selp.b32", text)


def parameter_bytes(ptx: str) -> int:
    """The most that any entry takes, with each parameter aligned to its size."""
    most = 0
    for parameters in re.findall(r"\.entry [^(]+\(([^)]*)\)", ptx):
        end = 0
        for bits in re.findall(r"\.param \.[a-z](\d+)", parameters):
            size = int(bits) // 8
            end += -end % size + size
        most = max(most, end)
    return most
