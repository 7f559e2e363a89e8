"""`kernelctl demangle`."""

import os
import sys
from typing import Annotated

import typer

from kernelctl.cli import output
from kernelctl.cli.commands import command, new_app
from kernelctl.cli.options import FORMAT_OPTIONS, Options

app = new_app()


@command(
    app,
    "demangle",
    shared=FORMAT_OPTIONS,
    examples=["demangle _Z5saxpyfPKfPf", "demangle '?scale@@YAXPEAMH@Z'", "demangle < perf.txt"],
)
def demangle(
    options: Options,
    symbols: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SYMBOL]...", help="With none, filter standard input."),
    ] = None,
) -> None:
    """Make Itanium, Rust and MSVC symbols readable, and leave other text alone."""
    from kernelctl.report import demangling

    if not symbols and options.format == "table":
        _filter()
        return
    words = symbols or os.fsdecode(sys.stdin.buffer.read()).split()
    pairs = [(word, demangling.demangle(word)) for word in words]
    if options.format == "table":
        output.write("".join(f"{output.plain(name)}\n" for _, name in pairs))
    else:
        records = [{"symbol": word, "demangled_name": name} for word, name in pairs]
        output.emit({"symbols": records}, [output.Table("", ["Symbol", "Name"], pairs)])


def _filter() -> None:
    from kernelctl.report.demangling import demangle_text

    results = output.results().buffer
    for line in sys.stdin.buffer:
        results.write(demangle_text(line))
        results.flush()  # the writer may be waiting for this line's answer
