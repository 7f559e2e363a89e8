"""A kernel compiled for this CPU with no optimising pass, to run in source order with checks on."""

import time
from collections.abc import Callable
from typing import Any

from kernelctl.errors import KernelError, KernelFault
from kernelctl.inputs import Plan
from kernelctl.inputs.outputs import Outputs, outputs_of
from kernelctl.ir.definition import KernelDefinition
from kernelctl.runtime.binding import bind, specialisation_key
from kernelctl.runtime.compilation import define, for_target
from kernelctl.runtime.dispatch import version_for
from kernelctl.runtime.generators import holding_locks, locks_for
from kernelctl.runtime.kernel import Kernel
from kernelctl.runtime.locking import COMPILER_LOCK
from kernelctl.targets.base import Executable
from kernelctl.targets.cpu.stopping import time_limit

Rewrite = Callable[[KernelDefinition], KernelDefinition]


class OutOfTime(KernelError):
    """The unoptimised build did not finish in the time that it was given."""


class Unoptimised:
    """Builds each form of the kernel when it is first run. None of them enters the cache."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel if kernel.settings.checked else kernel.with_settings(checked=True)
        self._wraps = not kernel.settings.checked
        self._builds: dict[Any, tuple[KernelDefinition, Executable]] = {}
        self.seconds = 0.0  # that the latest run took, apart from building and making inputs

    def run(
        self, plan: Plan, seconds: float | None, rewrite: Rewrite | None = None, *extra: Any
    ) -> Outputs:
        """`extra` holds the values of the arguments that `rewrite` adds."""
        return self._run(plan, seconds, self._wraps, rewrite, extra)

    def overflow(self, plan: Plan, seconds: float | None) -> KernelFault | None:
        """Where a kernel with `checked=False` first wraps or saturates, if it does."""
        try:
            if self._wraps:
                self._run(plan, seconds, False, None, ())
        except KernelFault as fault:
            return fault if isinstance(fault, OverflowError | ValueError) else None
        return None

    def _run(
        self,
        plan: Plan,
        seconds: float | None,
        wraps: bool,
        rewrite: Rewrite | None,
        extra: tuple[Any, ...],
    ) -> Outputs:
        from kernelctl.passes.checking.serial import wrapping

        inputs = plan.build()
        call = bind(self._kernel, inputs.args, inputs.kwargs)
        version = version_for(self._kernel, call).kernel
        key = version, specialisation_key(call.specialisation), wraps, rewrite
        if key not in self._builds:
            definition = define(version, for_target(version, call.specialisation))
            definition = wrapping(definition) if wraps else definition
            self._builds[key] = definition, _build(rewrite(definition) if rewrite else definition)
        definition, executable = self._builds[key]
        values = [call.values[argument.name] for argument in definition.info.arguments]
        started = time.monotonic()
        try:
            with time_limit(seconds):
                launch = holding_locks(executable.launch, locks_for(definition), call)
                result = launch([*values, *extra], call.sizes)
                return outputs_of(inputs, call.finish(definition.info, result))
        except KernelFault:
            if seconds is None or time.monotonic() - started < seconds:
                raise
            raise OutOfTime(f"the unoptimised build ran for more than {seconds:g} s") from None
        finally:
            self.seconds = time.monotonic() - started


def with_line(fault: KernelFault) -> str:
    return f"on line {fault.span.line}, {fault.message}" if fault.span else fault.message


def _build(definition: KernelDefinition) -> Executable:
    from kernelctl.passes.checking.serial import SERIAL_PASSES, in_source_order
    from kernelctl.passes.cpu.pipeline import run_passes
    from kernelctl.targets.cpu.target import CpuTarget

    target, serial = CpuTarget(None), in_source_order(definition)
    with COMPILER_LOCK:
        outcome = run_passes(serial, target.machine, passes=SERIAL_PASSES)
        return target.load(target.generate(outcome, "unoptimised").artefact, serial)
