"""How a command is declared.

A command's module looks like this:

    app = new_app()

    @command(app, "run", shared=RUN_OPTIONS, examples=["run saxpy n=8"])
    def run(options: Options, operands: Operands, check: Annotated[bool, ...] = False) -> None:
        specs, assignments = split_operands(operands)
        ...
        output.emit({"outputs": ...}, [Table(...)])

While the function runs, the shared options are in force for the whole process. An app with several
commands is a group, like `cache`.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from kernelctl.cli import output
from kernelctl.cli.options import RUN_OPTIONS, SHARED, Options, parse_shared
from kernelctl.errors import ArgumentError, suggest
from kernelctl.runtime.options import configured


def new_app(help: str | None = None, examples: Sequence[str] = ()) -> typer.Typer:
    """A command's app. Only a group needs `help` and `examples` here."""
    return typer.Typer(
        cls=Group,
        help=help,
        epilog=_examples_text(examples),
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def _examples_text(examples: Sequence[str]) -> str | None:
    lines = "".join(f"\n  kernelctl {example}" for example in examples)
    return f"Examples:{lines}" if examples else None


def command(
    app: typer.Typer,
    name: str,
    *,
    shared: Sequence[str] = RUN_OPTIONS,
    examples: Sequence[str] = (),
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Register a function whose first parameter receives the `shared` options as `Options`."""

    def register(function: Callable[..., None]) -> Callable[..., None]:
        def invoke(**values: Any) -> None:
            options = parse_shared({key: values.pop(key) for key in shared})
            with in_force(options):
                function(options, **values)

        own = list(inspect.signature(function, eval_str=True).parameters.values())[1:]
        parameters = [*own, *(SHARED[key] for key in shared)]
        invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        invoke.__doc__ = function.__doc__
        app.command(
            name,
            cls=_Command,
            short_help=(function.__doc__ or "").partition("\n")[0],
            epilog=_examples_text(examples),
            context_settings={"help_option_names": ["-h", "--help"]},
        )(invoke)
        return function

    return register


class _Plain:
    """Shows examples unwrapped, and lets values through as the text and flags that they are.

    Typer 0.29 converts every value with Pydantic, which takes almost as long to import as NumPy and
    LLVM together.
    """

    epilog: str | None

    def get_params(self, context: Any) -> list[Any]:
        parameters: list[Any] = super().get_params(context)  # type: ignore[misc]
        for parameter in parameters:
            parameter.process_value = partial(_process_value, parameter)
        return parameters

    def format_epilog(self, context: Any, formatter: Any) -> None:
        if self.epilog:
            formatter.write(f"\n{self.epilog}\n")


class Group(_Plain, TyperGroup):
    """A command that has commands."""

    def resolve_command(self, context: Any, arguments: list[str]) -> Any:
        if arguments[0] not in (names := self.list_commands(context)):
            hint = suggest(arguments[0], names) or f"the commands are {', '.join(names)}"
            raise ArgumentError(f"unknown command {arguments[0]!r}", hint=hint)
        return super().resolve_command(context, arguments)


class _Command(_Plain, TyperCommand):
    def collect_usage_pieces(self, context: Any) -> list[str]:
        return [*(operand.metavar for operand in self._operands()), "[OPTIONS]"]

    def format_options(self, context: Any, formatter: Any) -> None:
        """Operands are shown by their metavar alone, without their Python type."""
        options = [x for x in self.get_params(context) if x.param_type_name == "option"]
        sections: dict[str, list[Any]] = {
            "Arguments": [(operand.metavar, operand.help or "") for operand in self._operands()],
            "Options": [x.get_help_record(context) for x in options if x.name not in SHARED],
            "Shared options": [x.get_help_record(context) for x in options if x.name in SHARED],
        }
        for title, rows in sections.items():
            if shown := [row for row in rows if row]:
                with formatter.section(title):
                    formatter.write_dl(shown, col_max=23)

    def _operands(self) -> list[Any]:
        return [item for item in self.params if item.param_type_name == "argument"]


def _process_value(parameter: Any, context: Any, value: Any) -> Any:
    given = isinstance(value, str | bool) or (isinstance(value, list | tuple) and len(value) > 0)
    absent = not parameter.required and (value is parameter.default or value == ())
    if absent or (given and parameter.callback is None):
        return value
    return type(parameter).process_value(parameter, context, value)


@contextmanager
def in_force(options: Options) -> Iterator[None]:
    """Apply the shared options for the length of one command."""
    output.choose_format(options.format)
    chosen = {"cache_dir": options.cache_dir, "target": options.target}
    changes = {key: value for key, value in chosen.items() if value is not None}
    with ExitStack() as stack:
        stack.enter_context(output.guard_results())
        stack.enter_context(configured(use_cache=not options.no_cache, **changes))
        if options.threads is not None:
            from kernelctl.targets.cpu.threads import set_thread_count

            stack.callback(set_thread_count, None)
            set_thread_count(options.threads)
        if options.trace is not None:
            from kernelctl.bench.tracing import record_trace

            stack.enter_context(record_trace(options.trace))
        yield
