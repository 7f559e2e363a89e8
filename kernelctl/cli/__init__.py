"""The command line: the only package that prints or exits."""

from collections.abc import Sequence

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and give its exit code."""
    try:
        # Imported here so that Ctrl-C during start-up shows no traceback either.
        from kernelctl.cli.application import execute

        return execute(arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
