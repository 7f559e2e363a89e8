"""The operands and options that commands share, and the parsers of a flag's value."""

import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from kernelctl.cli import output
from kernelctl.errors import ArgumentError, suggest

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


_NAME = re.compile(r"[^\W\d]\w*(\.\w+|\[\w+\])*")  # with any steps to a part, as in p.k


def split_operands(operands: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The KERNEL operands, of which there is at least one, and the NAME=VALUE ones."""
    specs, assignments = [], {}
    for operand in operands:
        name, equals, value = operand.partition("=")
        if not (equals and _NAME.fullmatch(name)):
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


def parse_choice(flag: str, text: str, choices: Sequence[str]) -> str:
    if text not in choices:
        hint = suggest(text, choices) or f"the choices are {', '.join(choices)}"
        raise ArgumentError(f"{flag} cannot be {text!r}", hint=hint)
    return text


def parse_amount(flag: str, text: str, *, positive: bool = False) -> float:
    """A finite number that is not negative."""
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf or (positive and value == 0):
        wanted = "above zero" if positive else "that is zero or more"
        raise ArgumentError(f"{flag} needs a number {wanted}, not {text!r}")
    return value


def parse_fraction(flag: str, text: str) -> float:
    """`10%` or `0.1`."""
    if text.endswith("%"):
        return parse_amount(flag, text[:-1]) / 100
    return parse_amount(flag, text)


def parse_count(flag: str, text: str, least: int) -> int:
    if not re.fullmatch(r"[0-9]{1,40}", text) or int(text) < least:
        raise ArgumentError(f"{flag} needs a whole number from {least} up, not {text!r}")
    return int(text)


def parse_settings(pairs: Sequence[str]) -> dict[str, Any]:
    from kernelctl.ir.settings import Settings

    words = {"true": True, "false": False, "auto": None}
    settings: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise ArgumentError(f"--set needs KEY=VALUE, not {pair!r}")
        number = int(text) if re.fullmatch(r"[0-9]{1,9}", text) else text
        settings[key] = text if key == "name" else words.get(text.lower(), number)
    Settings().updated(settings)
    return settings
