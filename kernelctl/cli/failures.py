"""Each error's kind, exit code and text."""

import os
from typing import Any

import typer

from kernelctl.errors import (
    ArgumentError,
    CompileError,
    KernelError,
    KernelFault,
    TargetUnavailable,
)

BUG = 70
# Click's UsageError, which Typer does not export under its own name.
UsageError: Any = typer.BadParameter.__base__


class CheckFailed(KernelError):
    """A check that the user asked for did not hold: exit 1."""


# The first class that matches gives the error's `kind` and the exit code.
_KINDS: tuple[tuple[Any, str, int], ...] = (
    (CheckFailed, "check", 1),
    (UsageError, "usage", 2),
    (ArgumentError, "argument", 2),
    (CompileError, "compile", 3),
    (KernelFault, "fault", 4),
    (TargetUnavailable, "target", 5),
    (KernelError, "argument", 2),
    (OSError, "file", 2),
    (MemoryError, "memory", 2),
    (KeyboardInterrupt, "interrupted", 130),
)


def _classify(error: BaseException) -> tuple[str, int]:
    matches = ((kind, code) for cls, kind, code in _KINDS if isinstance(error, cls))
    return next(matches, ("internal", BUG))


def exit_code(error: BaseException) -> int:
    return _classify(error)[1]


def error_record(error: BaseException) -> dict[str, Any]:
    record: dict[str, Any] = {"kind": _classify(error)[0], "message": _message(error)}
    record |= {"file": None, "line": None}
    if isinstance(error, KernelError):
        if error.calls:
            record["calls"] = [
                {"function": name, "file": span.file, "line": span.line, "times": times}
                for name, span, times in error.calls
            ]
        return record | {key: getattr(error, key) for key in ("file", "line", "column", "hint")}
    if isinstance(error, OSError) and error.filename is not None:
        record["file"] = str(error.filename)
    return record


def _message(error: Any) -> str:
    if isinstance(error, KernelError):
        return error.message
    if isinstance(error, UsageError):
        return str(error.format_message())
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, MemoryError):
        return str(error) or "out of memory"
    return f"{type(error).__name__}: {error}"


def error_text(error: Any) -> str:
    if isinstance(error, KernelError):
        text = str(error).replace(f"called at {os.path.join(os.getcwd(), '')}", "called at ")
        return short_path(text) if error.span else text
    if isinstance(error, UsageError) and error.ctx is not None:
        return f"{_message(error)}\nhint: see '{error.ctx.command_path} --help'"
    if exit_code(error) == BUG:
        import traceback

        details = "".join(traceback.format_exception(error)).rstrip()
        return f"this is a bug in kernelctl; please report it with these details\n{details}"
    return _message(error)


def short_path(text: str) -> str:
    """Text that starts with a path, less the current folder if the path lies in it."""
    return text.removeprefix(os.path.join(os.getcwd(), ""))
