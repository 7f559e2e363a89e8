"""Generators with any control flow, through adapters, into loops and consumers.

Generators and loop bodies both write to `log`, so the order of evaluation shows in the result.
"""

import numpy as np

from tests.fuzz.features import Program

_SOURCES = ("map(int, x)", "range(len(x))", "range(len(x) + 2, 0, -3)", "(1, len(x), 4)")
_ADAPTERS = (
    "(v * 2 + {c} for v in {0})",
    "(v for v in {0} if (v - {c}) % 3)",
    "(v + k for v in {0} for k in range(v % 3))",
    "(k * v for k, v in enumerate({0}, {c}))",
    "(int(u) - v for u, v in zip(x, {0}))",
    "(k + v for v, k in zip({0}, range({c} + 2)))",
    "map(lambda v: v + scale, {0})",
    "filter(lambda v: v % 2, {0})",
    "itertools.islice({0}, {c}, 6)",
    "itertools.chain({0}, range({c}))",
    "itertools.accumulate({0})",
    "(b - a for a, b in itertools.pairwise({0}))",
)
_OUTERMOST = ("{0}", "{0}", "(w for v in {0} if (w := v - 1) % 3)")  # := cannot be in an iterable
_CONSUMERS = (
    "sum({0})",
    "max({0}, default=-1)",
    "min({0}, key=lambda v: (v % 3, -v), default=7)",
    "int(any(v > {c} + 3 for v in {0}))",
    "int(all({0}))",
    "int({c} in {0})",
    "next(iter({0}), -2)",
)
_LOG = "log[0] = (log[0] * 3 + {}) % 1009"


def _indented(lines):
    return [f"    {line}" for line in lines]


def _block(rng, simple, loop, depth, in_loop):
    """`simple` gives one statement, and `loop` a loop's header."""
    lines = []
    for _ in range(rng.randint(1, 2)):
        choice = rng.random() if depth else 1
        test = f"if (a + v) % {rng.randint(2, 4)} == {rng.randrange(2)}:"
        if choice < 0.45:
            is_loop = choice < 0.25
            inner = _block(rng, simple, loop, depth - 1, in_loop or is_loop)
            lines += [loop() if is_loop else test, *_indented(inner)]
            if rng.random() < 0.3:
                lines += ["else:", *_indented(_block(rng, simple, loop, 0, in_loop))]
        elif in_loop and rng.random() < 0.3:
            lines += [test, f"    {rng.choice(['break', 'continue'])}"]
        else:
            lines.append(simple())
    return lines


def generate(rng):
    names = []

    def items(most):
        text = rng.choice([*_SOURCES, *(f"{name}(x, log)" for name in names * 4)])
        for _ in range(rng.randint(0, most)):
            text = rng.choice(_ADAPTERS).format(text, c=rng.randrange(4))
        return text

    def produce():
        plain = ("yield a + v", "a = (a * 2 + v) % 17", _LOG.format("a"), "if a % 5 == 4: return")
        return rng.choice([*plain, f"yield from {items(0)}"])

    def consume():
        taken = rng.choice(_CONSUMERS).format(items(2), c=rng.randrange(4))
        plain = ("total += v", "a = (a * 5 + v) % 101", _LOG.format("v"), f"a = {taken} % 97")
        return rng.choice([*plain, "if a % 7 == 6: return a, total, -1"])

    lines = ["import itertools", "scale = 3"]
    for name in "first", "second":
        body = _block(rng, produce, lambda: f"for v in {rng.choice(_SOURCES)}:", 2, False)
        lines += [f"def {name}(x, log):", *_indented(["a, v = len(x), 0", *body, "yield a"])]
        names.append(name)
    del names[rng.randrange(2)]
    body = [
        f"for v in {rng.choice(_OUTERMOST).format(items(1))}:",
        *_indented(_block(rng, consume, lambda: "for v in map(int, x):", 1, True)),
    ]
    body = ["a = total = v = 0", *body, consume(), "return a, total, v"]
    lines += ["def fuzzed(x, log):", *_indented(body)]
    runs = [(np.arange(length) * 5 % 7, np.zeros(1, np.int64)) for length in (0, 1, 4, 9)]
    return Program("\n".join(lines), runs, may_refuse=("too large", "nest more than"))
