"""A case: a kernel's text, the ways to compile it, and recipes for its inputs.

The text alone says what each argument holds, so a case with one run fits in a TOML table.
"""

import ast
import re
from functools import lru_cache
from typing import NamedTuple

import tomli_w

from tests.fuzz.program import Array, Axis, Variable

HEADER = """\
import math

import numpy as np

from kernelctl import b8, dims, f32, f64, i8, i16, i32, i64, prange, u8, u16, u32, u64

m, n, k, area = dims("m", "n", "k", "area")
TABLE = np.array([3, -1, 4, 1, -5, 9, 2, -6], dtype=np.int32)


"""


class Build(NamedTuple):
    """One way to compile. builds.py says what each field does."""

    settings: dict = {}  # noqa: RUF012 (never changed)
    cpu: str = ""
    eager: bool = False
    cached: bool = False


class Inputs(NamedTuple):
    sizes: dict[str, int]
    seed: int = 0
    layouts: dict[str, str] = {}  # noqa: RUF012 (never changed)
    overlap: tuple = ()  # two names, and how many elements into the first the second starts
    scalars: dict[str, int] = {}  # noqa: RUF012 (never changed)


class Case(NamedTuple):
    source: str  # helpers, then a function called `fuzzed`
    builds: tuple[Build, ...]
    inputs: tuple[Inputs, ...]


def sizes_of(inputs):
    """The value of each dimension that `HEADER` declares."""
    sizes = dict.fromkeys("mnk", 8) | inputs.sizes
    return sizes | {"area": sizes["m"] * sizes["n"]}


def _axis(text):
    scale, dimension, extra = re.fullmatch(r"(?:(\d+) \* )?(\w+)(?: \+ (\d+))?", text).groups()
    return Axis(dimension, int(scale or 1), int(extra or 0))


@lru_cache(maxsize=4)
def parameters_of(source):
    """The kernel's parameters, as a list of arrays and a list of scalars."""
    arrays, scalars = [], []
    for parameter in ast.parse(source).body[-1].args.args:
        type, _, axes = ast.unparse(parameter.annotation).rstrip("]").partition("[")
        if axes:
            element = "bool" if type == "b8" else type
            arrays.append(Array(parameter.arg, element, tuple(map(_axis, axes.split(", ")))))
        else:
            scalars.append(Variable(parameter.arg, type))
    return arrays, scalars


def to_toml(name, case):
    """The case's first run, in the form of regressions.toml."""
    fields = case.builds[0]._asdict() | case.inputs[0]._asdict()
    lines = [f"[{name}]"]
    for key, value in fields.items():
        if isinstance(value, dict) and value:
            lines.append(f"{key} = {{ {', '.join(tomli_w.dumps(value).splitlines())} }}")
        elif value:
            lines.append(" ".join(tomli_w.dumps({key: value}).split()))
    return "\n".join([*lines, f"source = '''\n{case.source.strip()}\n'''"])


def from_table(table):
    def record(kind):
        return kind(**{key: table[key] for key in kind._fields if key in table})

    if unknown := table.keys() - {"source", *Build._fields, *Inputs._fields}:
        raise KeyError(f"unknown keys {sorted(unknown)}")
    inputs = record(Inputs)
    return Case(table["source"], (record(Build),), (inputs._replace(overlap=(*inputs.overlap,)),))
