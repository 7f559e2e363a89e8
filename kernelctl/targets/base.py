"""What every target offers to the rest of the compiler."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from kernelctl.boundary.leaves import Probe
from kernelctl.errors import ArgumentError, suggest
from kernelctl.ir.signature import MAX_DIMENSION, Layout

if TYPE_CHECKING:
    from kernelctl.frontend.source.guards import Guards
    from kernelctl.ir.definition import Argument, KernelDefinition, KernelInfo
    from kernelctl.ir.signature import Signature
    from kernelctl.passes.outcome import Outcome


class Artefact(NamedTuple):
    """Compiled code, with all that loading needs beyond the kernel's definition."""

    entrypoint: str
    kind: str  # "object" on the CPU
    code: bytes
    launch: dict[str, Any]  # the target's own; survives JSON
    resources: dict[str, int]  # on the CPU, "code_bytes" and "stack_bytes"


class Build(NamedTuple):
    artefact: Artefact
    outcome: Outcome
    seconds: dict[str, float]  # by stage, in order


class Prepared(Protocol):
    """A call whose arguments are already packed."""

    def run(self, repeats: int) -> int:
        """Make the call `repeats` times, and give the nanoseconds that all of them took."""


class Executable(Protocol):
    """Loaded code, which is freed with the last reference to this or to anything it gave out.

    `values` are arrays and scalars that fit `info.arguments`, in that order. `sizes` has every
    dimension, though those of unnamed extents may be left out.
    """

    def launch(self, values: Sequence[Any], sizes: Mapping[str, int]) -> Any:
        """Run the kernel and give its result, or raise KernelFault."""

    def prepare(self, values: Sequence[Any], sizes: Mapping[str, int]) -> Prepared: ...

    def entry(
        self,
        fallback: Callable[..., Any],
        signature: Signature | None = None,
        limits: Mapping[str, tuple[int, int]] | None = None,
        guards: Guards | None = None,
        probes: Mapping[str, Probe] | None = None,
    ) -> Callable[..., Any]:
        """The fastest way to call from Python. What it does not accept goes to `fallback`.

        With a `signature` it takes the kernel's parameters as written, `Const` ones and defaults
        included. Without, it takes `info.arguments`. `limits` are inclusive bounds on the
        dimensions that it accepts. It accepts a call only while `guards` hold, and takes the
        hidden arguments from them. `probes` tell how to know each structured argument. Unlike
        `launch`, it builds the result that `info.returned` describes.
        """

    def function_pointer(self) -> int:
        """The address of `int32_t f(void **args, kc_fault *fault)`."""


class Target(Protocol):
    name: str  # as the user spells it, such as "cpu:x86-64-v3"
    arch: str  # what the code is for, such as "znver3"

    def identity(self) -> dict[str, str]:
        """Everything about the target that can change the code."""

    def unavailable(self) -> str | None:
        """Why the target's code cannot run on this machine, or None when it can."""

    def build(self, definition: KernelDefinition, entrypoint: str) -> Build: ...

    def listing(self, definition: KernelDefinition, entrypoint: str, stage: str) -> str:
        """The text of one stage: "ir", "ir:PASS", "llvm", or "asm" with `.loc` lines."""

    def load(self, artefact: Artefact, definition: KernelDefinition) -> Executable:
        """Runs no pass and no code generation. Raises TargetUnavailable if it cannot run here."""


def require_stage(target: str, stage: str, own: Sequence[str], passes: Sequence[str]) -> None:
    """For `Target.listing`. Every target shows its IR, and the IR after each of its passes."""
    stages = ["ir", *own, *(f"ir:{name}" for name in passes)]
    if stage not in stages:
        hint = suggest(stage, stages) or f"its stages are {', '.join(stages)}"
        raise ArgumentError(f"the target {target} has no stage {stage!r}", hint=hint)


def stride_unit(argument: Argument) -> int:
    """The bytes in one unit of the strides that a kernel takes for an array."""
    return 1 if argument.layout is Layout.STRIDED else argument.type.element.size


def geometry(
    info: KernelInfo,
    shapes: Mapping[str, Sequence[int]],
    strides: Mapping[str, Sequence[int]],
    sizes: Mapping[str, int],
) -> dict[str, int]:
    """The dimensions and strides of `info.inputs`, in order, from those of each array in bytes."""
    found = {}
    for dimension in info.dimensions:
        name, unnamed, axis = dimension.name.partition(".shape")
        size = int(shapes[name][int(axis)] if unnamed else sizes[name])
        if not 0 <= size <= MAX_DIMENSION:
            limits = f"from 0 to {MAX_DIMENSION}"
            raise ArgumentError(f"dimension {dimension.name} must be {limits}, not {size}")
        found[dimension.name] = size
    units = {x.name: stride_unit(x) for x in info.arguments} if info.strides else {}
    return found | {x.name: strides[name][axis] // units[name] for x, name, axis in info.strides}
