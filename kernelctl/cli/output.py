"""Results on standard output, and everything else on standard error."""

import io
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from typing import TYPE_CHECKING, Any, TextIO

import typer

from kernelctl.cli.failures import error_record, error_text, exit_code
from kernelctl.cli.rendering import (
    Block,
    Listing,
    Table,
    format_bytes,
    format_duration,
    plain,
    print_blocks,
    to_json,
    to_markdown,
    to_toml,
)
from kernelctl.errors import (
    KernelWarning,
)

if TYPE_CHECKING:
    from rich.console import Console

__all__ = ["Block", "Listing", "Table", "format_bytes", "format_duration", "plain"]

FORMAT_VERSION = 1
FORMATS = ("table", "json", "toml", "markdown")


class _Session:
    format = "table"
    results: TextIO | None = None
    emitted = False  # a second JSON object would spoil the first
    exit_code = 0


_session = _Session()


@contextmanager
def session(format: str) -> Iterator[None]:
    """The span of one command. Warnings become lines on standard error."""
    global _session
    _session = _Session()
    _session.format = format
    with warnings.catch_warnings():
        warnings.simplefilter("default", KernelWarning)
        warnings.showwarning = lambda message, *_, **__: warn(str(message))
        yield


def choose_format(format: str) -> None:
    _session.format = format


@contextmanager
def guard_results() -> Iterator[None]:
    """Keep standard output for results: what a kernel or its file prints goes to standard error."""
    with ExitStack() as stack:
        _session.results = sys.stdout
        stack.callback(setattr, _session, "results", None)
        if _descriptor(sys.stdout) == 1:
            sys.stdout.flush()
            saved = os.dup(1)
            _session.results = open(  # noqa: SIM115 (closed by the stack)
                saved, "w", encoding=sys.stdout.encoding, errors="backslashreplace"
            )
            stack.callback(_restore_descriptor, _session.results)
            os.dup2(2, 1)
        stack.enter_context(redirect_stdout(sys.stderr))
        yield


def _descriptor(stream: TextIO) -> int | None:
    try:
        return stream.fileno()
    except (io.UnsupportedOperation, AttributeError):
        return None


def _restore_descriptor(saved: TextIO) -> None:
    if ctypes := sys.modules.get("ctypes"):
        # Native code may have left text in C's buffer for descriptor 1.
        ctypes.CDLL(None).fflush(None)
    os.dup2(saved.fileno(), 1)
    # Every write was flushed, so a failure here has been reported already.
    with suppress(OSError):
        saved.close()


def results() -> TextIO:
    """The stream for results. While a command runs, `sys.stdout` is standard error."""
    return _session.results or sys.stdout


def write(text: str) -> None:
    """Put text on standard output as it is."""
    results().write(text)
    results().flush()


def console(stream: TextIO | None = None) -> "Console":
    """A Rich console on the results, which reads no markup."""
    from rich.console import Console

    class PipeConsole(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError

    stream = stream or results()
    width = None
    if stream.isatty() and not os.environ.get("COLUMNS"):
        width = os.get_terminal_size(stream.fileno()).columns or None
    return PipeConsole(file=stream, width=width, markup=False, emoji=False, highlight=False)


def emit(
    data: Mapping[str, Any],
    blocks: Iterable[Block] | Callable[[], Iterable[Block]] = (),
    errors: Sequence[BaseException] = (),
) -> None:
    """Print a command's results: `data` as JSON or TOML, or `blocks` as tables or Markdown.

    With `errors`, report each and end the command with the gravest one's exit code.
    """
    gravest = max(errors, key=exit_code, default=None)
    _session.exit_code = 0 if gravest is None else exit_code(gravest)
    _session.emitted = True
    try:
        if _session.format in ("json", "toml"):
            record = {"format": FORMAT_VERSION, **data}
            if gravest is not None:
                record |= {"error": error_record(gravest), "errors": [*map(error_record, errors)]}
            write(to_json(record) if _session.format == "json" else to_toml(record))
        elif shown := list(blocks() if callable(blocks) else blocks):
            if _session.format == "markdown":
                write(to_markdown(shown))
            else:
                print_blocks(console(), shown)
    finally:
        for error in errors:
            _say("error", error_text(error), "1;31")
    if errors:
        raise typer.Exit(_session.exit_code)


def report_failure(error: BaseException) -> None:
    """Report the error that ended a command."""
    if _session.emitted:
        _say("error", error_text(error), "1;31")
    else:
        with suppress(typer.Exit):
            emit({}, (), [error])


def close_quietly() -> int:
    """The reader of standard output has gone. Gives the exit code that the command had earned."""
    if _descriptor(sys.stdout) == 1:
        # Python flushes the stream again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    return _session.exit_code


def _say(label: str, text: str, colour: str) -> None:
    label = f"{label}:"
    if _is_terminal(sys.stderr) and not os.environ.get("NO_COLOR"):
        label = f"\x1b[{colour}m{label}\x1b[0m"
    print(label, plain(text, keep="\n"), file=sys.stderr, flush=True)


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def notice(text: str) -> None:
    _say("note", text, "36")


def warn(text: str) -> None:
    _say("warning", text, "1;33")


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Show progress, on a terminal only.

    Gives `update(description=None, advance=0)`. The display is redrawn only then, so that no
    thread disturbs a measurement.
    """
    if not _is_terminal(sys.stderr):
        yield lambda description=None, advance=0: None
        return
    from rich.progress import BarColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn()
    with Progress(
        *(columns if total else columns[:1]),
        console=console(sys.stderr),
        transient=True,
        auto_refresh=False,
    ) as display:
        task = display.add_task(plain(description), total=total)

        def update(description: str | None = None, advance: float = 0) -> None:
            text = description and plain(description)
            display.update(task, description=text, advance=advance, refresh=True)

        yield update
