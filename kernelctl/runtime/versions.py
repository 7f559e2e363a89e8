"""A kernel as it is today: a version of it for each snapshot of its helpers and globals.

A version is a `Kernel` whose source is pinned, so it keeps its own variants and never changes.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from kernelctl.errors import ArgumentError
from kernelctl.frontend.source.guards import Guards, Values
from kernelctl.frontend.source.kernel_code import KernelCode
from kernelctl.frontend.source.snapshot import Snapshot
from kernelctl.ir.signature import Specialisation
from kernelctl.runtime.locking import COMPILER_LOCK

if TYPE_CHECKING:
    from kernelctl.runtime.kernel import Kernel


class Version(NamedTuple):
    kernel: Kernel
    snapshot: Snapshot
    values: Values  # of its guards, just now


def version_of(kernel: Kernel, specialisation: Specialisation) -> Version:
    code = kernel.source.code
    found = code.held()
    if code.pinned:
        if found is None:
            raise ArgumentError(f"what {kernel.name} reads has changed since it was compiled")
        return Version(kernel, *found)
    version = kernel.versions.get(found[0]) if found and found[0].suits(specialisation) else None
    if version is None:
        with COMPILER_LOCK:
            found = _settled(kernel, specialisation)
            version = _version_for(kernel, found[0])
    kernel.variants = version.variants
    return Version(version, *found)


def pinned(kernel: Kernel, specialisation: Specialisation) -> Kernel:
    """Today's version."""
    return kernel if kernel.source.code.pinned else version_of(kernel, specialisation).kernel


def fixed(kernel: Kernel, specialisation: Specialisation) -> Kernel:
    """A version with today's values, that reads nothing of the program."""
    version, snapshot, _ = version_of(kernel, specialisation)
    if version is kernel or not snapshot.guards.hidden:
        return version
    with COMPILER_LOCK:
        return _pinned_to(kernel, kernel.source.code.fixed())


def _settled(kernel: Kernel, specialisation: Specialisation) -> tuple[Snapshot, Values]:
    snapshot, values = kernel.source.code.today()
    if snapshot.suits(specialisation):
        return snapshot, values
    from kernelctl.frontend.lowering.hiding import snapshot_for

    return snapshot_for(kernel.source, specialisation)


def _version_for(kernel: Kernel, snapshot: Snapshot) -> Kernel:
    if snapshot not in kernel.versions:
        # The version needs guards only to fetch hidden arguments.
        guards = snapshot.guards if snapshot.guards.hidden else Guards()
        version = _pinned_to(kernel, Snapshot(snapshot.function, guards))
        kept = {x: y for x, y in kernel.versions.items() if x in kernel.source.code.recent}
        kernel.versions = {**kept, snapshot: version}
    return kernel.versions[snapshot]


def _pinned_to(kernel: Kernel, snapshot: Snapshot) -> Kernel:
    source = replace(kernel.source, code=KernelCode(snapshot))
    return type(kernel)(source, kernel if hasattr(kernel, "__wrapped__") else None)
