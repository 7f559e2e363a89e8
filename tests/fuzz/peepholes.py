"""Short expressions by the thousand, against NumPy: python -m tests.fuzz.peepholes --count 200

A driver's optimiser goes wrong on two or three adjacent operators with certain constants, and a
whole random kernel seldom holds any given pair.
"""

import argparse
import random
import sys

import numpy as np

from kernelctl.runtime.options import configured
from tests.support.language import build

EXPRESSIONS = 48  # in a kernel, each on operands of its own
ROWS = 256
INTEGERS = {
    f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}") for kind in "iu" for bits in (8, 16, 32, 64)
}
TYPES = {**INTEGERS, "f32": np.dtype("f4"), "f64": np.dtype("f8")}
WEIGHTS = {**dict.fromkeys(TYPES, 1), "i32": 5, "i64": 5, "u32": 2, "u64": 2}
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
# {0} and {1} are expressions, {c} is a constant, {d} one that is not zero, and {s} a shift.
FORMS = [
    *("-{0}", "abs({0})", "{0} + {c}", "{c} - {0}", "{0} * {c}", "{0} + {1}", "{0} - {1}"),
    *("{0} * {1}", "np.minimum({0}, {1})", "np.maximum({0}, {1})"),
    *("np.minimum({0}, {c})", "np.maximum({0}, {c})"),
    *("{T}({0} {compare} {c})", "{T}({0} {compare} {1})", "np.where({0} {compare} {c}, {1}, {d})"),
    *("np.where({0} {compare} {1}, {0}, {1})", "{0} + {0}"),
]
INTEGER_FORMS = [
    *("~{0}", "{0} & {c}", "{0} | {c}", "{0} ^ {c}", "{0} & {1}", "{0} | {1}", "{0} ^ {1}"),
    *("{0} << {s}", "{0} >> {s}", "{0} // {d}", "{0} % {d}", "{T}({other})", "{T}({other})"),
]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        (self.type,) = self.random.choices(list(WEIGHTS), list(WEIGHTS.values()))

    def constant(self, type, choices=(0, 0, 1, 1, 2, 2, 3, 4, 8, 255, -1, -1, -2, -4)):
        value = self.random.choice(choices)
        if type in INTEGERS:
            limits = np.iinfo(TYPES[type])
            if self.random.random() < 0.1:
                value = self.random.choice([limits.max, limits.max // 2 + 1])
            value = value if limits.min <= value <= limits.max else 7
        return f"{type}({value})"

    def expression(self, type, depth, column):
        choose = self.random.choice
        if depth == 0:
            return f"{type}(x[i, {column}, {choose(range(3))}])"
        form = choose(FORMS + INTEGER_FORMS if type in INTEGERS else FORMS)
        operands = [self.expression(type, x, column) for x in (depth - 1, choose(range(depth)))]
        if "{1}" in form:
            self.random.shuffle(operands)
        text = form.format(
            *operands,
            T=type,
            c=self.constant(type),
            d=self.constant(type, (1, 2, 3, 4, 8, 10, -1, -2)),
            s=f"{type}({choose([1, 1, 2, 3, 8 * TYPES[type].itemsize - 1])})",
            compare=choose(COMPARISONS),
            other="{other}" in form and self.expression(choose(list(INTEGERS)), depth - 1, column),
        )
        return f"({text})"


def operands(type, seed):
    rng, dtype, shape = np.random.default_rng(seed), TYPES[type], (ROWS, EXPRESSIONS, 3)
    small = rng.integers(-6, 7, shape).astype(dtype)
    if type in INTEGERS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        wide = rng.integers(low, high, shape, dtype, endpoint=True)
        edges = np.array([low, low + 1, high, high // 2 + 1], dtype)
    else:
        wide, edges = rng.normal(0, 100, shape).astype(dtype), [np.inf, -np.inf, np.nan, -0.0]
    odd = rng.choice(np.array(edges, dtype), shape)
    return np.choose(rng.choice(3, shape, p=[0.55, 0.3, 0.15]), [small, wide, odd])


def generate(seed, count=EXPRESSIONS):
    """A type, and expressions of that type."""
    writer = Writer(seed)
    return writer.type, [writer.expression(writer.type, 2 + x % 2, x) for x in range(count)]


def failures(type, texts, seed=0):
    """A line for each expression whose compiled value differs from NumPy's."""
    kernel = build(
        f"def peepholes(x: {type}[n, {EXPRESSIONS}, 3], out: {type}[n, {EXPRESSIONS}]):\n"
        "    for i in prange(n):\n"
        + "".join(f"        out[i, {column}] = {text}\n" for column, text in enumerate(texts))
    )
    x, out = operands(type, seed), np.zeros((ROWS, EXPRESSIONS), TYPES[type])
    with configured(use_cache=False):
        kernel(x, out)
    names = {name: dtype.type for name, dtype in TYPES.items()}
    for column, text in enumerate(texts):
        with np.errstate(all="ignore"):
            wanted = eval(text, {**names, "np": np, "x": x, "i": slice(None)})
        got = out[:, column]
        differ = got != wanted
        if type not in INTEGERS:
            # NumPy does not say which zero is the least.
            signs = np.signbit(got) != np.signbit(wanted) if "imum(" not in text else False
            differ = (differ | signs) & ~(np.isnan(got) & np.isnan(wanted))
        for row in np.flatnonzero(differ)[:1]:
            yield f"seed {seed}: {text} is {got[row]}, not {wanted[row]}, for {x[row, column]}"


def main():
    parser = argparse.ArgumentParser(description="Fuzz the optimiser behind a target.")
    parser.add_argument("--count", type=int, default=200, help="how many kernels")
    parser.add_argument("--seed", type=int, default=0, help="the first kernel's; the rest count up")
    options = parser.parse_args()
    failed = 0
    for done, seed in enumerate(range(options.seed, options.seed + options.count), 1):
        for line in failures(*generate(seed), seed):
            failed += 1
            print(line, flush=True)
        if done % 10 == 0:
            print(f"# {done * EXPRESSIONS} expressions, {failed} failed", file=sys.stderr)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
