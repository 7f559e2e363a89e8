"""What a user's program can rely on, a line each: names, parameters, flags and JSON keys."""

import inspect
from pathlib import Path

import kernelctl
from kernelctl.cli.application import root_command
from tests.support.cli import invoke

SOURCE = Path(__file__).with_name("gather.toml")
FUNCTIONS = (
    *("kernel", "load", "dims", "set_thread_count", "thread_count", "time_limit"),
    *("Kernel.compile", "Kernel.reference", "Kernel.with_settings"),
    "CompiledKernel.function_pointer",
)
RECORDS = "DebugInformation", "KernelMetadata", "KernelPerformance"
OPEN_TABLES = "pass_ms", "kinds"  # whose keys depend on the compiler's insides
# The baseline CPU gives the same keys on every machine. Those that fill the cache come first.
COMMANDS = (
    "run {} --check",
    "compile {} --target=cpu:x86-64",
    "inspect {} --target=cpu:x86-64",
    "bench {} --budget=0.01 --limits=none",
    "cache ls",
    "cache stats",
    "cache verify",
    "demangle _Z1fPf",
)


def library():
    yield from (f"name {name}" for name in kernelctl.__all__)
    for name in FUNCTIONS:
        owner, _, method = name.partition(".")
        function = getattr(kernelctl, owner)
        parameters = inspect.signature(getattr(function, method) if method else function).parameters
        for position, parameter in enumerate(parameters.values()):
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
                yield f"parameter {name} {parameter.name} at {position}"
            elif parameter.kind == parameter.KEYWORD_ONLY:
                yield f"parameter {name} {parameter.name}"
    for name in RECORDS:
        yield from (
            f"field {name}.{x}" for x in inspect.signature(getattr(kernelctl, name)).parameters
        )


def flags(command, path):
    for parameter in command.params:
        options = (*parameter.opts, *parameter.secondary_opts)
        yield from (f"flag {path} {option}" for option in options if option.startswith("-"))
    for name in command.list_commands(None) if hasattr(command, "list_commands") else ():
        yield from flags(command.get_command(None, name), f"{path} {name}")


def keys(value, path=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            if key not in OPEN_TABLES:
                yield from keys(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from keys(inner, f"{path}[]")


def documents(cache):
    for command in COMMANDS:
        words = [word.format(SOURCE) for word in command.split()]
        caching = [] if words[0] == "demangle" else ["--cache-dir", cache]
        name = " ".join(words[: 1 + (words[0] == "cache")])
        yield from (f"key {name} {key}" for key in keys(invoke(*words, *caching, "--json").json))


def describe_interface(empty_cache):
    return {*library(), *flags(root_command(), "kernelctl"), *documents(empty_cache)}
