"""The CPUs that code can be compiled for.

LLVM ends the process on a name that it does not know, so only names from these tables reach it.
A named CPU gets the instructions of its level and is tuned for by name. That way, what its code
needs of the host is known exactly.
"""

from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

from kernelctl.errors import ArgumentError, TargetUnavailable, suggest
from kernelctl.ir.machine import Machine

_V1 = ("cmov", "cx8", "fxsr", "mmx", "sse", "sse2")
_V2 = (*_V1, "cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3")
_V3 = (*_V2, "avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")
_V4 = (*_V3, "avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl")
LEVELS = {"x86-64": _V1, "x86-64-v2": _V2, "x86-64-v3": _V3, "x86-64-v4": _V4, "aarch64": ()}

_NAMED = {
    "x86-64-v2": "nehalem westmere sandybridge ivybridge silvermont goldmont tremont",
    "x86-64-v3": "haswell broadwell skylake alderlake raptorlake meteorlake arrowlake "
    "sierraforest znver1 znver2 znver3",
    "x86-64-v4": "skylake-avx512 cascadelake cooperlake icelake-client icelake-server tigerlake "
    "rocketlake sapphirerapids emeraldrapids graniterapids znver4 znver5",
    "aarch64": "cortex-a53 cortex-a55 cortex-a72 cortex-a76 cortex-a78 neoverse-n1 neoverse-n2 "
    "neoverse-v1 neoverse-v2 ampere1 apple-m1 apple-m2 apple-m3 apple-m4",
}
CPU_NAMES = {name: level for level, names in _NAMED.items() for name in names.split()}


class ThreadCosts(NamedTuple):
    """What threads cost. One pool serves every kernel of a process, whatever its `Machine`."""

    cycles_per_thread: int = 12_288  # a spinning worker repays its cost on about this much work
    cycles_to_wake: int = 1 << 17  # and a sleeping one on this much
    spin_nanoseconds: int = 500_000  # how long a worker looks for the next job before it sleeps
    patience_nanoseconds: int = 200_000  # and the caller for the last worker
    smallest_chunk_cycles: int = 4096  # of the work that a thread takes at once
    largest_chunk_cycles: int = 1 << 25  # the stop flag is polled between chunks
    chunks_in_a_share: int = 16  # at least, since a few iterations may hold most of the work


THREAD_COSTS = ThreadCosts()


class Cpu(NamedTuple):
    name: str
    architecture: str  # "x86_64" or "aarch64"
    model: str  # the CPU whose instructions LLVM may use
    features: str  # LLVM's additions to and removals from those
    tuning: str  # the CPU to schedule for, if not the model
    needs: frozenset[str]  # what a host must have to run the code

    @property
    def triple(self) -> str:
        return f"{self.architecture}-unknown-linux-gnu"

    @property
    def machine(self) -> Machine:
        halves = self.architecture == "aarch64" or "f16c" in self.needs
        return self._vector_unit()._replace(half_conversions=halves)

    def _vector_unit(self) -> Machine:
        if self.architecture == "aarch64":
            return Machine(128, 32, True, True, None, False, 8, "aarch64")
        if self.needs.issuperset(_V4):
            # Zen 5 forwards a store to the next load at once, and is slower with more rows.
            rows = 2 if self.name == "znver5" else 4
            return Machine(512, 32, True, True, 8, True, update_rows=rows)
        if self.needs.issuperset(["avx2", "fma"]):
            return Machine(256, 16, True, True, 32)
        return Machine(rounding="sse4.1" in self.needs)


def find_cpu(name: str | None) -> Cpu:
    """A level, a named CPU, or for None, this machine's own."""
    if name is None:
        return host_cpu()
    level = CPU_NAMES.get(name, name)
    if level not in LEVELS:
        hint = suggest(name, [*LEVELS, *CPU_NAMES]) or f"the generic ones are {', '.join(LEVELS)}"
        raise ArgumentError(f"unknown CPU {name!r}", hint=hint)
    architecture, model = ("aarch64", "generic") if level == "aarch64" else ("x86_64", level)
    tuning = name if name != level else ""
    return Cpu(name, architecture, model, "", tuning, frozenset(LEVELS[level]))


@cache
def host_architecture() -> str | None:
    """None on a system that the native runtime is not written for."""
    triple = llvm.get_process_triple()
    architecture = triple.partition("-")[0]
    return architecture if architecture in ("x86_64", "aarch64") and "linux" in triple else None


def _unsupported_host() -> str:
    return f"kernels run on x86-64 and aarch64 Linux, and this is {llvm.get_process_triple()}"


@cache
def host_cpu() -> Cpu:
    architecture = host_architecture()
    if architecture is None:
        hint = "compile and inspect work here with a target such as cpu:x86-64-v3"
        raise TargetUnavailable(_unsupported_host(), hint=hint)
    name, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features()
    present = frozenset(feature for feature, enabled in features.items() if enabled)
    return Cpu(name, architecture, name, features.flatten(), "", present)


def baseline_cpu(architecture: str) -> Cpu:
    return find_cpu("x86-64" if architecture == "x86_64" else architecture)


def why_unavailable(cpu: Cpu) -> str | None:
    """Why code for `cpu` cannot run here, or None when it can."""
    if host_architecture() is None:
        return _unsupported_host()
    host = host_cpu()
    if cpu.architecture != host.architecture:
        return f"this machine is {host.architecture}, not {cpu.architecture}"
    missing = sorted(cpu.needs - host.needs)
    return f"this CPU ({host.name}) lacks {', '.join(missing)}" if missing else None
