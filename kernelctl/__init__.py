"""Compile, run, inspect and benchmark numeric kernels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kernelctl.frontend.source import import_times
from kernelctl.version import VERSION

if TYPE_CHECKING:
    from kernelctl.cache.entry import CacheEntry
    from kernelctl.errors import (
        ArgumentError,
        CompileError,
        KernelError,
        KernelFault,
        KernelWarning,
        TargetUnavailable,
    )
    from kernelctl.ir.definition import KernelDefinition
    from kernelctl.ir.records import DebugInformation, KernelId, KernelMetadata, KernelPerformance
    from kernelctl.language import (
        Const,
        b8,
        bf16,
        c64,
        c128,
        dims,
        f16,
        f32,
        f64,
        i8,
        i16,
        i32,
        i64,
        prange,
        u8,
        u16,
        u32,
        u64,
    )
    from kernelctl.language.atomics import (
        atomic_add,
        atomic_and,
        atomic_cas,
        atomic_exchange,
        atomic_max,
        atomic_min,
        atomic_or,
        atomic_sub,
        atomic_xor,
    )
    from kernelctl.runtime.compiled import CompiledKernel
    from kernelctl.runtime.kernel import Kernel, kernel
    from kernelctl.runtime.loading import load
    from kernelctl.runtime.ufuncs import guvectorize, stencil, vectorize
    from kernelctl.targets.cpu.stopping import time_limit
    from kernelctl.targets.cpu.threads import set_thread_count, thread_count

__version__ = VERSION
__all__ = [
    "ArgumentError",
    "CacheEntry",
    "CompileError",
    "CompiledKernel",
    "Const",
    "DebugInformation",
    "Kernel",
    "KernelDefinition",
    "KernelError",
    "KernelFault",
    "KernelId",
    "KernelMetadata",
    "KernelPerformance",
    "KernelWarning",
    "TargetUnavailable",
    "atomic_add",
    "atomic_and",
    "atomic_cas",
    "atomic_exchange",
    "atomic_max",
    "atomic_min",
    "atomic_or",
    "atomic_sub",
    "atomic_xor",
    "b8",
    "bf16",
    "c64",
    "c128",
    "dims",
    "f16",
    "f32",
    "f64",
    "guvectorize",
    "i8",
    "i16",
    "i32",
    "i64",
    "kernel",
    "load",
    "prange",
    "set_thread_count",
    "stencil",
    "thread_count",
    "time_limit",
    "u8",
    "u16",
    "u32",
    "u64",
    "vectorize",
]

import_times.watch_imports()

# Each export is imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "cache.entry": "CacheEntry",
    "errors": "ArgumentError CompileError KernelError KernelFault KernelWarning TargetUnavailable",
    "ir.definition": "KernelDefinition",
    "ir.records": "DebugInformation KernelId KernelMetadata KernelPerformance",
    "language": "Const b8 bf16 c64 c128 dims f16 f32 f64 i8 i16 i32 i64 prange u8 u16 u32 u64",
    "language.atomics": " ".join(x for x in __all__ if x.startswith("atomic_")),
    "runtime.compiled": "CompiledKernel",
    "runtime.kernel": "Kernel kernel",
    "runtime.loading": "load",
    "runtime.ufuncs": "guvectorize stencil vectorize",
    "targets.cpu.stopping": "time_limit",
    "targets.cpu.threads": "set_thread_count thread_count",
}


def __getattr__(name: str) -> Any:
    if name == "numba":
        return import_module(f"{__name__}.numba")
    for home, names in _HOMES.items():
        if name in names.split():
            value = globals()[name] = getattr(import_module(f"{__name__}.{home}"), name)
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
