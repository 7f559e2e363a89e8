"""Kernels as an object file, a shared library or a header, for programs without Python."""

from collections.abc import Sequence
from typing import NamedTuple

from kernelctl.errors import ArgumentError, CompileError
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.nodes import Call, Parallel, Print
from kernelctl.ir.walk import contains, walk
from kernelctl.passes.outcome import Outcome
from kernelctl.targets.base import Target
from kernelctl.targets.cpu import c_interface
from kernelctl.targets.cpu.c_interface import CInterface, describe_interfaces, write_header
from kernelctl.targets.cpu.codegen import parsed
from kernelctl.targets.cpu.linking import link_shared, require_linker
from kernelctl.targets.cpu.native import capacity, pool, stacks
from kernelctl.targets.cpu.native.stdout import print_through_c
from kernelctl.targets.cpu.native.typed import TypedKernel
from kernelctl.targets.cpu.native.writer import NativeModule, Routine
from kernelctl.targets.cpu.target import CpuTarget
from kernelctl.transforms.foreign import decide_calls_c, refuse_foreign_calls


class Exported(NamedTuple):
    definition: KernelDefinition  # as the front end gives it
    entrypoint: str
    doc: str | None = None


def export(kernels: Sequence[Exported], target: Target, kind: str, library: str) -> bytes:
    """The contents of one "obj", "so" or "header". `library` only titles the header."""
    if not isinstance(target, CpuTarget):
        raise ArgumentError(f"only CPU targets can emit {kind}, and {target.name} is not one")
    interfaces = describe_interfaces([kernel.definition for kernel in kernels])
    if kind == "header":
        pairs = zip(kernels, interfaces, strict=True)
        described = [(kernel.definition, names, kernel.doc or "") for kernel, names in pairs]
        return write_header(described, library, target.arch).encode()
    if kind == "obj":
        return _object_code(kernels, interfaces, target)
    linker = require_linker(target.cpu.architecture)
    return link_shared(linker, _object_code(kernels, interfaces, target))


def _object_code(
    kernels: Sequence[Exported], interfaces: Sequence[CInterface], target: CpuTarget
) -> bytes:
    outcomes = [target.optimise(decide_calls_c(kernel.definition, False)) for kernel in kernels]
    entrypoints = [kernel.entrypoint for kernel in kernels]
    routines = _runtime_for(outcomes)
    for outcome, entrypoint, interface in zip(outcomes, entrypoints, interfaces, strict=True):
        routines += TypedKernel(outcome, entrypoint, interface).routines
    text = NativeModule(target.cpu.architecture, in_python=False).write(routines)
    with parsed(text, target.cpu) as library:
        library.optimise()
        for outcome, entrypoint in zip(outcomes, entrypoints, strict=True):
            library.link(target.emit(outcome, entrypoint))
        symbols = [symbol for interface in interfaces for symbol in interface.symbols]
        library.export_only({*symbols, *entrypoints})
        return library.object_code()


def _runtime_for(outcomes: Sequence[Outcome]) -> list[Routine]:
    statements = [statement for outcome in outcomes for statement in outcome.definition.code]
    for span in (x.span for x in walk(statements) if isinstance(x, Print) and x.tree):
        message = "without Python, a kernel prints only literal text and plain numbers"
        raise CompileError(message, span, "leave out the formats, arrays and run-time strings")
    hint = "call it outside the kernel, and pass in its result"
    refuse_foreign_calls(tuple(statements), "code without Python", hint)
    # Weak, as is the count that it sets, so that one call serves every library of a program.
    setter = capacity.choose_threads.write
    routines = [Routine(setter, c_interface.SET_THREADS, ["i32"], "void", "weak")]
    if contains(statements, Parallel):
        routines += [pool.parallel, capacity.worker_count]
    if contains(statements, Call):
        routines.append(stacks.thread_record)
    return [*routines, print_through_c] if contains(statements, Print) else routines
