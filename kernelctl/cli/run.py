"""`kernelctl run`."""

from typing import Annotated

import typer

from kernelctl.cli import output
from kernelctl.cli.commands import command, new_app
from kernelctl.cli.options import (
    Operands,
    Options,
    parse_amount,
    parse_fraction,
    split_operands,
    text_option,
)
from kernelctl.errors import ArgumentError, KernelError

app = new_app()


@command(
    app,
    "run",
    examples=[
        "run saxpy n=8",
        "run saxpy a=2 x=x.npy y='uniform(0, 1)' -o out.npz",
        "run kernels.py:blur image=table.csv --expect blurred.npz",
        "run kernels/ --check",
    ],
)
def run(
    options: Options,
    operands: Operands,
    destination: Annotated[
        str | None,
        text_option("-o", "--output", metavar="FILE", help="Save the outputs: .npz or .npy."),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Compare with plain Python, and look for races.")
    ] = False,
    expect: Annotated[
        str | None, text_option("--expect", metavar="FILE", help="Compare with saved outputs.")
    ] = None,
    rtol: Annotated[
        str | None,
        text_option("--rtol", metavar="R", help="Relative tolerance (f32: 1e-4, f64: 1e-10)."),
    ] = None,
    atol: Annotated[
        str | None,
        text_option("--atol", metavar="A", help="Absolute tolerance (0, or a rounding bound)."),
    ] = None,
    max_mismatch: Annotated[
        str | None,
        text_option("--max-mismatch", metavar="SHARE", help="How much may differ, such as 0.1%."),
    ] = None,
) -> None:
    """Run a kernel on files, lists or generated inputs, and check or save its outputs."""
    from kernelctl.checking.comparison import Tolerance
    from kernelctl.cli.run_tables import run_blocks
    from kernelctl.cli.running import Job, run_kernel
    from kernelctl.cli.selection import runnable_target, select_kernels
    from kernelctl.inputs import Request, share_request

    tolerance = Tolerance(
        None if rtol is None else parse_amount("--rtol", rtol),
        None if atol is None else parse_amount("--atol", atol),
        0.0 if max_mismatch is None else _parse_share(max_mismatch),
    )
    if tolerance != Tolerance() and not check and expect is None:
        raise ArgumentError("--rtol, --atol and --max-mismatch need --check or --expect")
    specs, assignments = split_operands(operands)
    runnable_target()
    kernels, errors = select_kernels(specs, options)
    several = len(kernels) + len(errors) > 1
    if several and (not check or destination is not None or expect is not None):
        raise errors[0] if errors else _too_many([kernel.name for kernel in kernels], check)
    job = Job(options, destination, check, expect, tolerance, several, set())
    requests = share_request(kernels, Request(assignments, options.inputs, options.seed))
    records = []
    for kernel, request in zip(kernels, requests, strict=True):
        try:
            record, failures = run_kernel(kernel, request, job)
        except KernelError as error:
            if several and kernel.name not in error.message:
                error.message = f"{kernel.name}: {error.message}"
            errors.append(error)
        else:
            records.append(record)
            errors += failures
    data = {} if several or not records else dict(records[0])
    if check:
        data["kernels"] = records
    output.emit(data, lambda: run_blocks(records, several), errors)


def _parse_share(text: str) -> float:
    share = parse_fraction("--max-mismatch", text)
    if share > 1:
        raise ArgumentError(f"--max-mismatch is a share such as 0.1%, so it cannot be {text}")
    return share


def _too_many(names: list[str], check: bool) -> ArgumentError:
    subject = "-o and --expect take" if check else "without --check, run takes"
    return ArgumentError(
        f"{subject} one kernel, but there are {len(names)}: {', '.join(names)}",
        hint=f"name one file, or one kernel as in FILE.py:{names[0]}",
    )
