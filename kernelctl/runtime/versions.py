"""A kernel's source, and a version of it for each snapshot of its helpers and globals.

A version is a `BaseKernel` whose source is pinned to one snapshot, so it never changes and can keep
its own variants.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from kernelctl.frontend.source.guards import Guards, Values
from kernelctl.frontend.source.snapshot import KernelCode, Snapshot, pinned_state
from kernelctl.frontend.source.sources import known_signature, read_signature
from kernelctl.ir.settings import Settings
from kernelctl.ir.signature import Parameter, Signature, Specialisation
from kernelctl.language.source import KernelSource
from kernelctl.runtime.locking import COMPILER_LOCK

if TYPE_CHECKING:
    import inspect

    from kernelctl.cache.measurements import Tunings
    from kernelctl.ir.definition import KernelDefinition
    from kernelctl.ir.identity import Outline
    from kernelctl.runtime.options import Options
    from kernelctl.runtime.variant import Variant


class Lowered(NamedTuple):
    """What the front end made of one specialisation."""

    definition: KernelDefinition
    dependencies: dict[str, str]
    outline: Outline
    start_ns: int
    duration_ns: int


class Variants(NamedTuple):
    """What this process has made of one version of a kernel."""

    lowered: dict[Any, Lowered]
    compiled: dict[Any, Variant]
    tunings: dict[Any, tuple[Options, Tunings]]
    callables: dict[Variant, Any]  # what `Kernel.compile` gave for each


class BaseKernel:
    """What the compiler needs of a kernel. `Kernel` adds the ways to call it."""

    __wrapped__: Any  # the Python function, where there is one

    def __init__(self, source: KernelSource) -> None:
        self.source = source
        self.variants = Variants({}, {}, {}, {})  # of the version that was last used
        self.versions: dict[Snapshot, BaseKernel] = {}

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def doc(self) -> str:
        return self.source.doc

    @property
    def settings(self) -> Settings:
        return self.source.settings

    @property
    def signature(self) -> Signature:
        if signature := known_signature(self.source):
            return signature
        with COMPILER_LOCK:
            return read_signature(self.source)

    def specialised(self, call: Any) -> Any:
        """A bound call, with those of its strings as constants that this kernel wants so."""
        return call

    @property
    def __signature__(self) -> inspect.Signature:
        import inspect

        if hasattr(self, "__wrapped__"):
            return inspect.signature(self.__wrapped__)
        return inspect.Signature([_python_parameter(p) for p in self.signature.parameters])


class Version(NamedTuple):
    kernel: BaseKernel
    snapshot: Snapshot
    values: Values  # of its guards, just now


def version_of(kernel: BaseKernel, specialisation: Specialisation) -> Version:
    code = kernel.source.code.given(specialisation.hosts)
    if code.pinned:
        return Version(kernel, *pinned_state(kernel.source))
    found = code.held()
    version = kernel.versions.get(found[0]) if found and found[0].suits(specialisation) else None
    if version is None:
        with COMPILER_LOCK:
            found = _settled(kernel, specialisation)
            version = _version_for(kernel, found[0])
    kernel.variants = version.variants
    return Version(version, *found)


def pinned(kernel: BaseKernel, specialisation: Specialisation) -> BaseKernel:
    """Today's version."""
    is_pinned = kernel.source.code.given(specialisation.hosts).pinned
    return kernel if is_pinned else version_of(kernel, specialisation).kernel


def fixed(kernel: BaseKernel, specialisation: Specialisation) -> BaseKernel:
    """A version with today's values, that reads nothing of the program."""
    version, snapshot, _ = version_of(kernel, specialisation)
    if version is kernel or not snapshot.guards.hidden:
        return version
    with COMPILER_LOCK:
        return _pinned_to(kernel, kernel.source.code.given(specialisation.hosts).fixed())


def _settled(kernel: BaseKernel, specialisation: Specialisation) -> tuple[Snapshot, Values]:
    snapshot, values = kernel.source.code.given(specialisation.hosts).today()
    if snapshot.suits(specialisation):
        return snapshot, values
    from kernelctl.frontend.lowering.hiding import snapshot_for

    return snapshot_for(kernel.source, specialisation)


def _version_for(kernel: BaseKernel, snapshot: Snapshot) -> BaseKernel:
    if snapshot not in kernel.versions:
        # The version needs guards only to fetch hidden arguments.
        guards = snapshot.guards if snapshot.guards.hidden else Guards()
        version = _pinned_to(kernel, snapshot.with_guards(guards))
        kept = {x: y for x, y in kernel.versions.items() if kernel.source.code.keeps(x)}
        kernel.versions = {**kept, snapshot: version}
    return kernel.versions[snapshot]


def _pinned_to(kernel: BaseKernel, snapshot: Snapshot) -> BaseKernel:
    version = BaseKernel(replace(kernel.source, code=KernelCode(snapshot)))
    if hasattr(kernel, "__wrapped__"):
        version.__wrapped__ = kernel.__wrapped__
    return version


def _python_parameter(parameter: Parameter) -> inspect.Parameter:
    from inspect import Parameter as Python

    kind: Any = (
        Python.POSITIONAL_ONLY if parameter.positional_only else Python.POSITIONAL_OR_KEYWORD
    )
    return Python(
        parameter.name,
        Python.KEYWORD_ONLY if parameter.keyword_only else kind,
        default=Python.empty if parameter.default is None else parameter.default,
        annotation=Python.empty if parameter.type is None else str(parameter.type),
    )
