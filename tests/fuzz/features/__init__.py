"""The table of features: each module here generates programs that use one part of the language.

A module has `generate(rng: random.Random) -> Program`. It may set `CPU_ONLY = True`, and `SEEDS`,
how many programs the test suite runs.
"""

import importlib
import pkgutil
from collections.abc import Callable
from typing import NamedTuple

from kernelctl import kernel

NAMES = sorted(module.name for module in pkgutil.iter_modules(__path__))


class Program(NamedTuple):
    text: str  # a whole module, with its imports and classes, that defines the function `fuzzed`
    # Tuples of arguments; or to use the module's classes, a function from its namespace to those.
    runs: list[tuple] | Callable[[dict], list[tuple]]
    rtol: float = 0  # for floats
    number_types: bool = True  # whether a number must have Python's type, as well as its value
    may_fault: tuple[str, ...] = ()  # parts of the messages of faults that Python does not have
    may_refuse: tuple[str, ...] = ()  # and of the CompileErrors that are no failure
    decorator: Callable = kernel


def feature(name):
    return importlib.import_module(f"{__name__}.{name}")
