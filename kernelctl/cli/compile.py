"""`kernelctl compile`."""

import os
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from kernelctl.cli import output
from kernelctl.cli.commands import command, new_app
from kernelctl.cli.options import Operands, Options, parse_choice, split_operands, text_option
from kernelctl.cli.output import Block, Listing, Table, format_duration
from kernelctl.cli.stages import GPU_STAGES, LEXERS
from kernelctl.errors import ArgumentError
from kernelctl.inputs.saving import check_destination, save_bytes

if TYPE_CHECKING:
    from kernelctl.inputs import Request
    from kernelctl.runtime.kernel import Kernel
    from kernelctl.runtime.variant import Variant

app = new_app()

_KINDS = ("ir", "llvm", "asm", "obj", "so", "header", "ptx", "spirv")
_BINARY = ("obj", "so", "spirv")
_EXPORTS = ("obj", "so", "header")  # these hold any number of kernels
_FAMILIES = GPU_STAGES | dict.fromkeys(("asm", *_EXPORTS), "cpu")


@command(
    app,
    "compile",
    examples=[
        "compile kernels/ --require vectorized --require no-checks",
        "compile saxpy --target cpu:aarch64 --emit asm",
        "compile kernels.py --emit so -o libkernels.so",
        "compile untyped.py x='f32[m, n]' tile=16",
    ],
)
def compile_kernels(
    options: Options,
    operands: Operands,
    emit: Annotated[
        str | None,
        text_option("--emit", metavar="|".join(_KINDS), help="Print a stage, or write it to -o."),
    ] = None,
    destination: Annotated[
        str | None, text_option("-o", "--output", metavar="FILE", help="Where --emit writes.")
    ] = None,
    require: Annotated[
        list[str] | None,
        text_option(
            "--require",
            metavar="vectorized|no-checks",
            help="Exit 1 unless it holds. vectorized:LINE asks about one loop.",
        ),
    ] = None,
) -> None:
    """Compile kernels into the cache, assert what the compiler did, or emit code."""
    from kernelctl.cli.requirements import parse_requirement, unmet_requirements
    from kernelctl.cli.selection import compile_each, select_kernels
    from kernelctl.inputs import Request

    if emit is not None and destination in ("-", "/dev/stdout"):
        destination = None
    requirements = [parse_requirement(text) for text in require or ()]
    specs, assignments = split_operands(operands)
    kernels, errors = select_kernels(specs, options)
    _check_emission(emit, destination, kernels, [options.inputs, *assignments.values()])
    request = Request(assignments, options.inputs, options.seed)
    built = compile_each(kernels, request, partial(_compile, exports=emit in _EXPORTS), errors)
    errors += unmet_requirements(built, requirements, complete=not errors)
    data: dict[str, Any] = {"kernels": [_record(compiled) for compiled in built]}
    blocks = _blocks(built, options.no_cache)
    if emit is not None and not errors:
        content = _emitted(built, emit, destination)
        if destination is None:
            data["listing"] = text = content.decode()
            blocks = [Listing(text, "c" if emit == "header" else LEXERS[emit])]
        else:
            save_bytes(destination, content)
            data["saved"] = destination
            blocks.append(f"Wrote {destination} ({output.format_bytes(len(content))}).")
    output.emit(data, blocks, errors)


def _compile(kernel: "Kernel", request: "Request", exports: bool) -> "Variant":
    from kernelctl.inputs import specialise
    from kernelctl.runtime.compilation import compile_kernel
    from kernelctl.runtime.versions import fixed

    chosen = specialise(kernel, request)
    return compile_kernel(fixed(kernel, chosen) if exports else kernel, chosen)


def _check_emission(
    kind: str | None, path: str | None, kernels: Sequence["Kernel"], inputs: list[str | None]
) -> None:
    from kernelctl.runtime.options import resolve_target
    from kernelctl.targets import family_of

    if kind is None:
        if path is not None:
            raise ArgumentError("-o needs --emit", hint=f"the kinds are {', '.join(_KINDS)}")
        return
    parse_choice("--emit", kind, _KINDS)
    target = resolve_target(None).name
    if (family := _FAMILIES.get(kind)) and family_of(target) != family:
        raise ArgumentError(f"--emit {kind} needs --target {family}, but the target is {target}")
    if path is None and kind in _BINARY:
        raise ArgumentError(f"--emit {kind} is binary, so it needs -o PATH")
    if path is not None:
        check_destination(path, [*inputs, *(kernel.source.path for kernel in kernels)])
        if path.lower().endswith((".py", ".toml")):
            raise ArgumentError(f"--emit will not write {path}, a name for a kernel's source")
        # Joined listings are for reading: their labels and symbols collide.
        if len(kernels) > 1 and kind not in (*_EXPORTS, "ir"):
            raise ArgumentError(
                f"a file of {kind} holds one kernel, but there are {len(kernels)}",
                hint=f"name one, as in FILE.py:{kernels[0].name}",
            )


def _emitted(built: Sequence["Variant"], kind: str, path: str | None) -> bytes:
    if kind in _EXPORTS:
        from kernelctl.targets.cpu.export import Exported, export

        kernels = [Exported(x.definition, x.metadata.entrypoint, x.metadata.doc) for x in built]
        library = os.path.basename(path).partition(".")[0] if path else built[0].name
        target: Any = built[0].target
        return export(kernels, target, kind, library)
    if kind in GPU_STAGES:
        return b"\n".join(compiled.module.code for compiled in built)
    return "\n".join(compiled.listing(kind).rstrip("\n") + "\n" for compiled in built).encode()


def _record(compiled: "Variant") -> dict[str, Any]:
    from kernelctl.report.describe import describe

    record = describe(compiled)
    record |= {"cached": compiled.cached, "compile_ms": round(compiled.compile_seconds * 1e3, 3)}
    return record | ({"miss_reason": compiled.miss_reason} if compiled.miss_reason else {})


def _blocks(built: Sequence["Variant"], no_cache: bool) -> list[Block]:
    columns = ("kernel", "id", "threads", "lanes", "checks", "cache", "time")
    rows = [
        (
            compiled.name,
            compiled.id.short,
            "yes" if any(loop.threads for loop in compiled.metadata.loops) else "no",
            max((loop.lanes for loop in compiled.metadata.loops), default=1),
            len(compiled.metadata.checks),
            "off" if no_cache else "hit" if compiled.cached else "miss",
            format_duration(compiled.compile_seconds * 1e9),
        )
        for compiled in built
    ]
    reasons = [f"{x.name} was compiled again: {x.miss_reason}" for x in built if x.miss_reason]
    if not built:
        return []
    title = f"{built[0].metadata.target} ({built[0].metadata.arch})"
    return [Table(title, columns, rows, ("lanes", "checks", "time")), *reasons]
