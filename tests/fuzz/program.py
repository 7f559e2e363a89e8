"""What the generator builds: arrays, scopes, and the program's text."""

import os
import random
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

DIMENSIONS = ("m", "n", "k")
SIGNED = ("i8", "i16", "i32", "i64")
UNSIGNED = ("u8", "u16", "u32", "u64")
INTEGERS = SIGNED + UNSIGNED
FLOATS = ("f32", "f64")
STRONG = INTEGERS + FLOATS

TARGET = os.environ.get("KERNELCTL_TARGET") or "cpu"
ON_CPU = TARGET.startswith("cpu")
# Vulkan leaves division, roots and maths functions to the device.
EXACT_DIVISION = not TARGET.startswith("vulkan")


class Axis(NamedTuple):
    """An extent of `scale * dimension + extra`. A dimension may be a literal, such as "3"."""

    dimension: str
    scale: int = 1
    extra: int = 0

    def __str__(self):
        text = self.dimension if self.scale == 1 else f"{self.scale} * {self.dimension}"
        return f"{text} + {self.extra}" if self.extra else text

    def size(self, sizes):
        return self.scale * size_of(self.dimension, sizes) + self.extra


def size_of(dimension, sizes):
    if dimension == "area":
        return sizes["m"] * sizes["n"]
    return int(dimension) if dimension.isdecimal() else sizes.get(dimension, 8)


class Array(NamedTuple):
    """The start of its name says what it holds."""

    name: str
    element: str
    axes: tuple[Axis, ...]

    @property
    def fill(self):
        """Of "any", "index" (valid on its own axis) and "small" (sums are exact in any order)."""
        return {"along": "index", "small": "small"}.get(self.name.partition("_")[0], "any")

    @property
    def approximate(self):
        """Whether it holds results of maths functions."""
        return self.name.startswith("near_")

    def __str__(self):
        element = "b8" if self.element == "bool" else self.element
        return f"{self.name}: {element}[{', '.join(map(str, self.axes))}]"


class Place(NamedTuple):
    """The part of an array that this iteration may touch: some indices are fixed, the rest free."""

    array: Array
    fixed: tuple[tuple[int, str], ...] = ()
    writable: bool = False


class Variable(NamedTuple):
    name: str
    type: str
    assignable: bool = True


class Loop(NamedTuple):
    """Its variable stays within 0 to `dimension`."""

    variable: str
    dimension: str
    parallel: bool = False


class Accumulator(NamedTuple):
    """A reduction variable or a scatter target. `target` is its text, or an Array."""

    target: str | Array
    type: str
    operator: str


@dataclass
class Scope:
    variables: list[Variable]
    places: list[Place]
    dimensions: tuple[str, ...] = DIMENSIONS
    loops: tuple[Loop, ...] = ()
    accumulators: tuple[Accumulator, ...] = ()
    exits: tuple[str, ...] = ()  # of break and continue
    returns: tuple[str, ...] | None = None  # the result's types, where a return may stand
    in_helper: bool = False

    def inner(self, **changes):
        return replace(
            self, **{"variables": self.variables[:], "places": self.places[:], **changes}
        )


@dataclass
class Program:
    """The state of one kernel's generation. Most choices are skewed per kernel, as in YARPGen."""

    random: random.Random
    palette: list[str]
    risky: bool  # may fault
    depth: int  # of expressions
    room: int  # statements still to spare; compile time grows faster than a kernel's length
    reorderable: bool = False  # its floats are so small that sums are exact in any order
    overlap_chance: float = 0.2
    tiny_runs: int = 0  # more inputs, so small that most iterations are at a boundary
    arrays: list[Array] = field(default_factory=list)
    helpers: list[tuple[str, tuple[str, ...], str]] = field(default_factory=list)
    work: Counter = field(default_factory=Counter)  # statements, by the dimensions around them
    count: int = 0

    def name(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, choices):
        return self.random.choice(list(choices))

    def weighted(self, weights):
        return self.random.choices(list(weights), list(weights.values()))[0]

    def type(self, among=STRONG):
        usual = [name for name in self.palette if name in among]
        return self.pick(usual if usual and self.chance(0.9) else among)

    def array(self, stem, element, axes):
        self.arrays.append(Array(self.name(stem), element, tuple(axes)))
        return self.arrays[-1]

    def charge(self, scope, statements=1):
        self.work[tuple(loop.dimension for loop in scope.loops)] += statements


def indent(lines):
    return [f"    {line}" for line in lines]
