"""`kernelctl bench`."""

from typing import Annotated

import typer

from kernelctl.cli.commands import command, new_app
from kernelctl.cli.options import (
    Operands,
    Options,
    parse_amount,
    parse_choice,
    parse_fraction,
    split_operands,
    text_option,
)
from kernelctl.errors import ArgumentError

app = new_app()

_LIMITS = ("kept", "fresh", "none")
# An unclear comparison needs longer, and a clear one stops early anyway.
_SECONDS_ALONE, _SECONDS_COMPARING = 1.0, 5.0


@command(
    app,
    "bench",
    examples=[
        "bench saxpy dot",
        "bench gelu n=1e3,1e5,1e7 --plot gelu.svg",
        "bench kernels/ --against git:main --max-slowdown 10%",
        "bench softmax --against py:numpy_version.py:softmax",
        "bench kernels/ --save baseline.toml",
    ],
)
def bench(
    options: Options,
    operands: Operands,
    against: Annotated[
        str | None,
        text_option(
            "--against",
            metavar="REF",
            help="Compare with another KERNEL, git:REVISION or py:FILE.py:FUNCTION.",
        ),
    ] = None,
    save: Annotated[
        str | None, text_option("--save", metavar="FILE", help="Write the times as a baseline.")
    ] = None,
    baseline: Annotated[
        str | None, text_option("--baseline", metavar="FILE", help="Compare with saved times.")
    ] = None,
    max_slowdown: Annotated[
        str | None,
        text_option(
            "--max-slowdown",
            metavar="PERCENT",
            help="Exit 1 if a kernel is surely slower by more than this, such as 10%.",
        ),
    ] = None,
    fail_inconclusive: Annotated[
        bool, typer.Option("--fail-inconclusive", help="Exit 1 if a comparison stays unclear.")
    ] = False,
    budget: Annotated[
        str | None,
        text_option(
            "--budget",
            metavar="SECONDS",
            help="The longest to sample one result (default: 1, or 5 when comparing).",
        ),
    ] = None,
    plot: Annotated[
        str | None,
        text_option(
            "--plot", metavar="FILE", help="Draw the roofline or the sweep: .svg, .png or .pdf."
        ),
    ] = None,
    counters: Annotated[
        bool, typer.Option("--counters", help="Count cycles, instructions and misses.")
    ] = False,
    limits: Annotated[
        str | None,
        text_option(
            "--limits",
            metavar="|".join(_LIMITS),
            help="The machine's limits: measured once and kept (default), measured again, or none.",
        ),
    ] = None,
) -> None:
    """Time kernels, set them against the machine's limits, and compare them with older ones."""
    from kernelctl.cli.benchmarking import Job, run_job

    comparing = against is not None or baseline is not None
    if against is not None and baseline is not None:
        raise ArgumentError("--against and --baseline cannot be used together")
    if not comparing and (max_slowdown is not None or fail_inconclusive):
        flag = "--fail-inconclusive" if max_slowdown is None else "--max-slowdown"
        raise ArgumentError(f"{flag} needs --against or --baseline to compare with")
    seconds = _SECONDS_COMPARING if comparing else _SECONDS_ALONE
    specs, assignments = split_operands(operands)
    job = Job(
        specs=specs,
        assignments=assignments,
        against=against,
        baseline=baseline,
        save=save,
        plot=plot,
        limit=None if max_slowdown is None else _parse_slowdown(max_slowdown),
        fail_inconclusive=fail_inconclusive,
        seconds=seconds if budget is None else parse_amount("--budget", budget, positive=True),
        counters=counters,
        limits=parse_choice("--limits", "kept" if limits is None else limits, _LIMITS),
    )
    run_job(job, options)


def _parse_slowdown(text: str) -> float:
    limit = parse_fraction("--max-slowdown", text)
    # As a fraction, a bare 10 would allow 1000%, and the gate would never close.
    if limit >= 1 and not text.endswith("%"):
        raise ArgumentError(f"--max-slowdown {text} is ambiguous", hint=f"write {text}%")
    return limit
