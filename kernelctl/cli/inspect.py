"""`kernelctl inspect`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kernelctl.cli import output
from kernelctl.cli.commands import command, new_app
from kernelctl.cli.inspection import inspect_kernel
from kernelctl.cli.options import RUN_OPTIONS, Options, split_operands
from kernelctl.cli.output import Block, Listing
from kernelctl.cli.stages import ShowOption, early_listing, parse_stage
from kernelctl.errors import ArgumentError, KernelError

if TYPE_CHECKING:
    from kernelctl.inputs import Request
    from kernelctl.runtime.kernel import Kernel

app = new_app()

Inspected = tuple[Mapping[str, Any], Sequence[Block]]

_SOURCE_SUFFIXES = (".py", ".toml")
_BINARY_SUFFIXES = (".o", ".a", ".so", ".cubin", ".ptx", ".spv")


@command(
    app,
    "inspect",
    shared=RUN_OPTIONS,
    examples=[
        "inspect jacobi",
        "inspect matmul m=512 n=512 k=512 --json",
        "inspect gelu --target cpu:aarch64 --show asm",
        "inspect kernels.cubin",
    ],
)
def inspect(
    options: Options,
    operands: Annotated[
        list[str],
        typer.Argument(
            metavar="KERNEL|FILE [NAME=VALUE]...",
            help="Kernels, then sizes; or one ELF, cubin, PTX, SPIR-V or trace file.",
            show_default=False,
        ),
    ],
    show: ShowOption = None,
) -> None:
    """Explain what became of each loop, or list the kernels of another compiler's file."""
    specs, assignments = split_operands(operands)
    files = [path for path in map(Path, specs) if _is_compiled_file(path)]
    if not files:
        _inspect_kernels(specs, assignments, options, parse_stage(show))
    elif len(operands) > 1 or show or options.settings or options.target or options.inputs:
        raise ArgumentError(
            f"{files[0]} is not a kernel's source, so it is inspected alone",
            hint="leave out other files, NAME=VALUE, --show, --set, --target and --inputs",
        )
    else:
        output.emit(*_READERS.get(files[0].suffix.lower(), _inspect_binary)(files[0]))


def _is_compiled_file(path: Path) -> bool:
    """A missing one counts too, so that its error is about a file and not about kernels."""
    suffix = path.suffix.lower()
    return suffix not in _SOURCE_SUFFIXES and (
        path.is_file() or (suffix in (*_BINARY_SUFFIXES, *_READERS) and not path.exists())
    )


def _inspect_binary(path: Path) -> Inspected:
    from kernelctl.cli.foreign import foreign_blocks
    from kernelctl.report.foreign import read_foreign

    kind, found = read_foreign(path)
    kernels = [kernel.describe() for kernel in found]
    return {"file": path, "kind": kind, "kernels": kernels}, foreign_blocks(
        str(path), kind, kernels
    )


def _inspect_trace(path: Path) -> Inspected:
    from kernelctl.cli.traces import inspect_trace

    return inspect_trace(path)


# Files that are known by their suffix. The rest are known by their first bytes.
_READERS: dict[str, Callable[[Path], Inspected]] = dict.fromkeys(
    (".pftrace", ".perfetto-trace", ".perfetto"), _inspect_trace
)


def _inspect_kernels(
    specs: list[str], assignments: dict[str, str], options: Options, stage: str | None
) -> None:
    from kernelctl.cli.selection import compile_each, select_kernels
    from kernelctl.inputs import Request

    kernels, errors = select_kernels(specs, options)
    request = Request(assignments, options.inputs, options.seed)
    inspected = compile_each(kernels, request, partial(_inspect_one, stage=stage), errors)
    blocks: list[Block] = []
    for description, page in inspected:
        if stage and len(kernels) > 1:  # a page has a title of its own, and a listing has none
            blocks.append(Listing(f"==> {output.plain(description['name'])} <=="))
        blocks += page
    output.emit({"kernels": [description for description, _ in inspected]}, blocks, errors)


def _inspect_one(kernel: "Kernel", request: "Request", stage: str | None) -> Inspected:
    from kernelctl.inputs import plan_inputs, specialise
    from kernelctl.runtime.compilation import compile_kernel
    from kernelctl.runtime.small_sizes import with_small_sizes

    specialisation, sizes, scalars = specialise(kernel, request), None, None
    try:
        plan = plan_inputs(kernel, request)
        specialisation = specialisation._replace(layouts=plan.specialisation.layouts)
        sizes, scalars = plan.sizes, plan.scalars | plan.inner_scalars
    except ArgumentError as error:
        # Enough was given to compile, though not to make a call.
        output.warn(f"{kernel.name}: operations and bytes are not counted: {error.message}")
    try:
        specialisation = with_small_sizes(kernel, specialisation, sizes or {})
        compiled = compile_kernel(kernel, specialisation, sizes=sizes)
    except Exception as error:
        if not (stage and stage.startswith("ir")):
            raise
        # What stops the compile may come after the stage. If not, the listing raises it again.
        listing = early_listing(kernel, specialisation, stage)
        cause = error.message if isinstance(error, KernelError) else repr(error)
        output.warn(f"{kernel.name} does not compile past this stage: {cause}")
        return {"name": kernel.name, "stage": stage, "listing": listing.text}, [listing]
    return inspect_kernel(compiled, stage, sizes, scalars)
