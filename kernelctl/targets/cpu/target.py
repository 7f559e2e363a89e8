"""The CPU target. Each method imports what it needs, so a cache hit loads no compiler."""

from __future__ import annotations

from contextlib import nullcontext
from time import perf_counter
from typing import TYPE_CHECKING, Any

import llvmlite.binding as llvm

from kernelctl.errors import TargetUnavailable
from kernelctl.ir.machine import fingerprint
from kernelctl.targets.base import Artefact, Build, Executable, Target, require_stage
from kernelctl.targets.cpu.machine import find_cpu, host_architecture, why_unavailable

if TYPE_CHECKING:
    from kernelctl.ir.definition import KernelDefinition
    from kernelctl.passes.outcome import Outcome


class CpuTarget:
    def __init__(self, variant: str | None) -> None:
        self.cpu = find_cpu(variant)
        self.name = "cpu" if variant is None else f"cpu:{variant}"
        self.arch = self.cpu.name
        self.machine = self.cpu.machine

    def __reduce__(self) -> tuple[Any, ...]:
        return CpuTarget, (self.name.partition(":")[2] or None,)

    def identity(self) -> dict[str, str]:
        return {
            "target": self.name,
            "CPU": f"{self.cpu.architecture} {self.cpu.name}",
            "CPU features": ",".join(sorted(self.cpu.needs)),
            "description": fingerprint(self.machine),
            "LLVM": ".".join(map(str, llvm.llvm_version_info)),
        }

    def unavailable(self) -> str | None:
        return why_unavailable(self.cpu)

    def optimise(self, definition: KernelDefinition, stop_after: str | None = None) -> Outcome:
        from kernelctl.passes.cpu.pipeline import run_passes

        return run_passes(definition, self.machine, stop_after)

    def emit(self, outcome: Outcome, entrypoint: str, line_tables: bool = False) -> str:
        from kernelctl.targets.cpu.emitter import emit_module

        line_tables = line_tables or outcome.definition.settings.debug
        return emit_module(outcome.definition, entrypoint, self.machine, line_tables)

    def build(self, definition: KernelDefinition, entrypoint: str) -> Build:
        from kernelctl.targets.cpu.process import compiling_runtime

        is_host = self.cpu.architecture == host_architecture()
        with compiling_runtime() if is_host else nullcontext():
            started = perf_counter()
            outcome = self.optimise(definition)
            seconds = {"passes": perf_counter() - started}
        build = self.generate(outcome, entrypoint)
        return build._replace(seconds=seconds | build.seconds)

    def generate(self, outcome: Outcome, entrypoint: str) -> Build:
        """The stages that follow the passes."""
        from kernelctl.targets.cpu.codegen import parsed
        from kernelctl.targets.cpu.resources import measure

        marks = [perf_counter()]
        text = self.emit(outcome, entrypoint)
        marks.append(perf_counter())
        with parsed(text, self.cpu) as unit:
            unit.optimise()
            marks.append(perf_counter())
            code = unit.object_code()
        marks.append(perf_counter())
        stages = ("emit", "llvm", "codegen")
        seconds = {stage: marks[index + 1] - marks[index] for index, stage in enumerate(stages)}
        resources = measure(code, entrypoint, self.cpu.architecture)
        if outcome.definition.functions:  # the depth of the calls is not known
            resources.pop("stack_bytes", None)
        artefact = Artefact(entrypoint, "object", code, self._launch(outcome), resources)
        return Build(artefact, outcome, seconds)

    def _launch(self, outcome: Outcome) -> dict[str, Any]:
        from kernelctl.ir.calls import foreign_calls_in
        from kernelctl.ir.nodes import Print
        from kernelctl.ir.walk import contains
        from kernelctl.targets.cpu.process import packed_runtime

        return {
            "identical_pairs": [list(pair) for pair in outcome.identical_pairs],
            "foreign": sorted({x.function for x in foreign_calls_in(outcome.definition.code)}),
            "prints": contains(outcome.definition.code, Print),
            "runtime": packed_runtime() if self.cpu.architecture == host_architecture() else "",
        }

    def listing(self, definition: KernelDefinition, entrypoint: str, stage: str) -> str:
        from kernelctl.ir.printer import format_definition
        from kernelctl.passes.cpu.pipeline import PASS_NAMES
        from kernelctl.targets.cpu.codegen import parsed

        require_stage(self.name, stage, ("llvm", "asm"), PASS_NAMES)
        outcome = self.optimise(definition, stage.partition(":")[2] or None)
        if stage.startswith("ir"):
            return format_definition(outcome.definition)
        with parsed(self.emit(outcome, entrypoint, stage == "asm"), self.cpu) as unit:
            unit.optimise()
            return unit.assembly() if stage == "asm" else unit.text()

    def load(self, artefact: Artefact, definition: KernelDefinition) -> Executable:
        if reason := self.unavailable():
            hint = "compile and inspect work for it here; to run, use the target 'cpu'"
            raise TargetUnavailable(f"cannot run code for {self.name}: {reason}", hint=hint)
        from kernelctl.targets.cpu.executable import CpuExecutable

        return CpuExecutable(artefact, definition)


def create(variant: str | None) -> Target:
    return CpuTarget(variant)
