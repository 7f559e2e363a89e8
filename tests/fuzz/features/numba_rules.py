"""Arithmetic, merges, stores and array expressions on every type. The oracle is real Numba.

What Numba leaves undefined is avoided: shifts of 64 and more, and floats too large for an integer.
It also lets LLVM assume that signed integers do not overflow, so a rare seed shows its own fault.
"""

import numpy as np
import pytest

from kernelctl.numba import njit
from tests.fuzz.features import Program

CPU_ONLY = True
SEEDS = 3

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float32", "float64"]


class _Writer:
    """`whole` are the names that surely hold integers or booleans, and `numbers` all names."""

    def __init__(self, rng):
        self.rng = rng
        self.whole = ["a", "b", "c", "flag", "ints[1]", "more[2]", "len(ints)", "LIMIT"]
        self.numbers = [*self.whole, "x", "y", "reals[0]"]

    def integer(self, depth):
        rng, pick = self.rng, self.rng.choice
        if depth == 0 or rng.random() < 0.15:
            return pick([*self.whole, *self.whole, "3", "-7", "(1 << 40)", "GOLDEN"])
        left, right, small = self.integer(depth - 1), self.integer(depth - 1), self.bounded(depth)
        return pick(
            [
                *(f"({left} {sign} {right})" for sign in "+-*&|^"),
                f"({left} {pick(['//', '%'])} (({right} & 6) + {pick(['0', '1', '1', '-9'])}))",
                f"({left} {pick(['<<', '>>'])} np.uint8({right} & 31))",
                f"(np.{pick(INTEGERS[:-1])}({left}) ** {pick(['2', '3', f'(({right} & 3) - 1)'])})",
                f"({pick('-~')}np.{pick(INTEGERS)}({left}))",
                f"{pick(['abs', 'int', 'np.abs'])}(np.{pick(INTEGERS)}({left}))",
                f"{pick(['int', 'round', 'math.floor', 'math.ceil', 'np.int32'])}({small})",
                f"(np.int32({left}) {pick(['<', '==', '>='])} {self.number(depth - 1)})",
                f"np.{pick(['add', 'multiply', 'minimum'])}(np.uint8({left}), np.int8({right}))",
            ]
        )

    def bounded(self, depth):
        return f"(np.int16({self.integer(depth - 1)}) * {self.rng.choice(['0.25', 'x', 'y'])})"

    def number(self, depth):
        rng, pick = self.rng, self.rng.choice
        if depth == 0 or rng.random() < 0.15:
            return pick([*self.numbers, "0.1", "x", "y"])
        left, right = (pick([self.number, self.integer])(depth - 1) for _ in range(2))
        return pick(
            [
                *(f"({left} {sign} {right})" for sign in "+-*"),
                f"({left} / (abs({right} * 1) + {pick('0111')}))",
                f"{pick(['min', 'max'])}({left} * 1, {right} + y)",
                f"({left} if {self.integer(depth - 1)} & 1 else {right})",
                f"{pick(['math.sqrt', 'np.sqrt', 'float'])}(abs(np.{pick(FLOATS)}({left})))",
                f"({self.bounded(depth)} {pick(['//', '%'])} {pick(['3', '-0.75', 'np.int8(5)'])})",
                f"(np.{pick(FLOATS)}({left}) ** 2)",
                f"np.maximum(x, {self.integer(depth - 1)})",
            ]
        )

    def array(self, depth):
        pick = self.rng.choice
        if depth == 0:
            return pick(["ints", "more", "reals"])
        other = pick([self.array(depth - 1), "2", "0.5", "a", "x", "np.uint8(3)"])
        inner = self.array(depth - 1)
        forms = [f"({inner} {sign} {other})" for sign in "+-*/"]
        return pick([*forms, f"(-{inner})", f"np.minimum({inner}, {other})", f"({inner} // 4)"])

    def statements(self, name):
        """Lines that set `name`."""
        rng, pick = self.rng, self.rng.choice
        value, term = self.number(3), pick(["ints[i]", "reals[i]", "more[i] * x", "ints[i] > 3"])
        array, sign = pick(["ints", "more"]), pick("+-*")
        kinds = {
            "whole": [f"{name} = {self.integer(3)}"],
            "number": [f"{name} = {value}"],
            "merge": [f"{name} = {self.number(1)}", "if flag:", f"    {name} = {self.integer(2)}"],
            "sum": [
                f"{name} = {pick(['0', '0.0', 'a', 'x'])}",
                "for i in range(len(ints)):",
                f"    {name} {sign}= {term}",
            ],
            "store": [
                f"{array}[0] {pick(['', sign])}= {self.integer(2)}",
                f"reals[1] {pick(['', sign])}= {self.number(1)}",
                f"{name} = {array}[0]",
            ],
            "array": [f"{name} = {self.array(rng.randint(1, 2))}"],
        }
        kind = pick(["whole", "number", *kinds])
        self.whole += [name] * (kind == "whole")
        self.numbers += [name] * (kind != "array")
        return kinds[kind]


def _values(rng, name, count):
    if name in FLOATS:
        return np.array([rng.uniform(-9, 9) for _ in range(count)], name)
    low, high = np.iinfo(name).min, np.iinfo(name).max
    picks = ([high, rng.randint(low + 1, high), rng.randint(0, 9)] for _ in range(count))
    return np.array([rng.choice(x) for x in picks], name)


def generate(rng):
    numba = pytest.importorskip("numba")
    writer, names = _Writer(rng), [f"v{k}" for k in range(12)]
    lines = [line for name in names for line in writer.statements(name)]
    body = "".join(f"    {line}\n" for line in (*lines, f"return {', '.join(names)}"))
    text = "import math\n\nimport numpy as np\n\nLIMIT, GOLDEN = 2**62, 0x9E3779B97F4A7C15\n\n\n"
    text += f"def fuzzed(a, b, c, flag, x, y, ints, more, reals):\n{body}"
    whole, real = rng.choices(INTEGERS, k=5), rng.choices(FLOATS, k=2)
    runs = [
        (
            *(_values(rng, name, 1)[0] for name in whole[:3]),
            rng.random() < 0.5,
            _values(rng, real[0], 1)[0],
            rng.uniform(-3, 3),
            *(_values(rng, name, 5) for name in (*whole[3:], real[1])),
        )
        for _ in range(4)
    ]
    error_model = rng.choice(["python", "numpy", "numpy"])

    def decorator(function):
        ours = njit(function, error_model=error_model)
        ours.__wrapped__ = numba.njit(function, error_model=error_model)
        return ours

    return Program(text, runs, decorator=decorator)
