"""The command line: the only package that prints or exits."""

import gc
import os
import sys
from collections.abc import Sequence

_INTERRUPTED = 130
# Start-up makes about this many objects, and nearly all of them live to the end.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and give its exit code. Without `arguments`, it is the process's own."""
    if arguments is None:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        _open_closed_streams()
    try:
        # Imported here so that Ctrl-C during start-up shows no traceback either.
        from kernelctl.cli.application import execute

        return execute(arguments)
    except KeyboardInterrupt:
        return _INTERRUPTED
    finally:
        if arguments is None:
            gc.freeze()  # or Python would search every object for cycles as it exits


def _open_closed_streams() -> None:
    """Each lands on its own descriptor, the lowest free one, which no output file may then take."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115 (open until the end)
