"""The operands and options that commands share."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from kernelctl.cli import output
from kernelctl.cli.flag_values import parse_amount, parse_choice, parse_count, parse_settings
from kernelctl.errors import ArgumentError

if TYPE_CHECKING:
    from kernelctl.runtime.kernel import Kernel

Operands = Annotated[
    list[str],
    typer.Argument(
        metavar="KERNEL [NAME=VALUE]...",
        help="A file, file.py:name, a folder or a bundled kernel; then arguments and sizes.",
        show_default=False,
    ),
]


def text_option(*flags: str, metavar: str, help: str) -> Any:
    """An option that takes one value. Completion reads `metavar`: FILE, DIR, KERNEL or `a|b`."""
    return typer.Option(*flags, metavar=metavar, help=help, show_default=False)


def _shared(name: str, annotation: Any, option: Any) -> tuple[str, inspect.Parameter]:
    default = False if annotation is bool else None
    kind = inspect.Parameter.KEYWORD_ONLY
    return name, inspect.Parameter(
        name, kind, default=default, annotation=Annotated[annotation, option]
    )


def _shared_text(name: str, flag: str, metavar: str, help: str) -> tuple[str, inspect.Parameter]:
    return _shared(name, str | None, text_option(flag, metavar=metavar, help=help))


SHARED = dict(
    [
        _shared_text("inputs", "--inputs", "FILE", "Bind every matching key of an .npz file."),
        _shared_text(
            "target", "--target", "TARGET", "cpu (default), cpu:aarch64, cuda, vulkan, ..."
        ),
        _shared(
            "settings",
            list[str] | None,
            text_option("--set", metavar="KEY=VALUE", help="Change a setting: fast_math=true."),
        ),
        _shared_text("threads", "--threads", "N", "Threads to use (default: one a core)."),
        _shared_text("seed", "--seed", "N", "Seed for generated inputs (default: 0)."),
        _shared_text("timeout", "--timeout", "SECONDS", "Stop a kernel that runs longer; exit 4."),
        _shared_text("trace", "--trace", "FILE", "Write a Perfetto trace."),
        _shared("no_cache", bool, typer.Option("--no-cache", help="Do not use the cache.")),
        _shared_text("cache_dir", "--cache-dir", "DIR", "Keep the cache in this folder."),
        _shared_text("format", "--format", "|".join(output.FORMATS), "How to print results."),
        _shared("json", bool, typer.Option("--json", help="Short for --format json.")),
    ]
)
FORMAT_OPTIONS = ("format", "json")
CACHE_OPTIONS = ("cache_dir", *FORMAT_OPTIONS)
RUN_OPTIONS = tuple(SHARED)


class Options(NamedTuple):
    """The shared options, parsed. Those that a command does not take keep these defaults."""

    inputs: str | None = None
    target: str | None = None
    settings: Mapping[str, Any] = {}
    threads: int | None = None
    seed: int = 0
    timeout: float | None = None
    trace: str | None = None
    no_cache: bool = False
    cache_dir: str | None = None
    format: str = "table"

    def configure(self, kernel: "Kernel") -> "Kernel":
        """The kernel with `--set` applied."""
        return kernel.with_settings(**self.settings) if self.settings else kernel

    def time_limit(self) -> Any:
        """A context in which kernels stop at `--timeout`. Enter it around each run."""
        if self.timeout is None:
            return nullcontext()
        from kernelctl.targets.cpu.stopping import time_limit

        return time_limit(self.timeout)


def requested_format(words: Sequence[str]) -> str:
    """The format that a command line asks for, even one that does not parse."""
    chosen = "table"
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word == "--":
            break
        if word == "--json":
            return "json"
        if word == "--format" or word.startswith("--format="):
            chosen = word.partition("=")[2] or following
    return chosen if chosen in output.FORMATS else "table"


def split_operands(operands: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The KERNEL operands, of which there is at least one, and the NAME=VALUE ones."""
    specs, assignments = [], {}
    for operand in operands:
        name, equals, value = operand.partition("=")
        if not (equals and name.isidentifier()):
            specs.append(operand)
        elif name in assignments:
            raise ArgumentError(f"{name!r} is given twice")
        else:
            assignments[name] = value
    if not specs:
        raise ArgumentError("no kernel is named", hint="give a file, a folder or a bundled name")
    return specs, assignments


def parse_shared(given: dict[str, Any]) -> Options:
    parsers: dict[str, Callable[[Any], Any]] = {
        "settings": parse_settings,
        "threads": partial(parse_count, "--threads", least=1),
        "seed": partial(parse_count, "--seed", least=0),
        "timeout": partial(parse_amount, "--timeout", positive=True),
        "format": partial(parse_choice, "--format", choices=output.FORMATS),
    }
    values = {
        key: parsers[key](value) if key in parsers else value
        for key, value in given.items()
        if value is not None
    }
    if values.pop("json", False) and values.setdefault("format", "json") != "json":
        raise ArgumentError(f"--json and --format {values['format']} disagree")
    return Options(**values)
