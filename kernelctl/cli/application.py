"""The table of commands, and the way from a command line to an exit code."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any

import typer

from kernelctl.cli import output
from kernelctl.cli.commands import Group, new_app
from kernelctl.cli.failures import exit_code
from kernelctl.cli.options import requested_format
from kernelctl.frontend.limits import deep_recursion
from kernelctl.version import VERSION

PROGRAM = "kernelctl"
# Each is a module of this package with a Typer `app`, imported only when it is wanted.
COMMANDS = (
    "run",
    "compile",
    "inspect",
    "bench",
    "tune",
    "cache",
    "demangle",
    "targets",
    "new",
    "completion",
)

_SUMMARY = "Compile, run, inspect and benchmark numeric kernels written as plain Python loops."
_EXAMPLES = (
    "run saxpy n=8",
    "new scale.toml",
    "run scale.toml --check",
    "inspect matmul",
    "bench gelu n=1e3,1e6",
)


class _LazyCommands(Group):
    def list_commands(self, context: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, context: Any, name: str) -> Any:
        if name not in COMMANDS:
            return None
        command = typer.main.get_command(import_module(f"kernelctl.cli.{name}").app)
        command.name = name
        return command


def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version:
        output.write(f"{PROGRAM} {VERSION}\n")
        raise typer.Exit
    if context.invoked_subcommand is None:
        output.write(context.get_help() + "\n")


def root_command() -> Any:
    app = new_app(_SUMMARY, _EXAMPLES)
    app.callback(cls=_LazyCommands, invoke_without_command=True)(_root)
    return typer.main.get_command(app)


def execute(arguments: Sequence[str] | None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    with output.session(requested_format(words)), deep_recursion():
        try:
            return _dispatch(words)
        except BrokenPipeError:
            return output.close_quietly()
        except (Exception, KeyboardInterrupt) as error:
            with suppress(OSError):
                output.report_failure(error)
            return exit_code(error)


def _dispatch(words: list[str]) -> int:
    root = root_command()
    try:
        with root.make_context(PROGRAM, words) as context:
            root.invoke(context)
    except typer.Exit as finished:
        return finished.exit_code
    return 0
