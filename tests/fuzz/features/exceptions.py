"""Nested `try` statements in loops, with jumps through them and faults from helpers."""

import numpy as np

from tests.fuzz.features import Program

_HEAD = """import math
class Odd(ValueError):
    pass
def even(k):
    if k % 2:
        raise Odd(f"{k} is odd")
    return k // 2
def fuzzed(x, log):
    a = b = 1
    for i in range(len(x)):"""
_STEPS = (
    "a = (a * 3 + {c}) % 11",
    "b += int(x[a - {c}])",
    "b = b + 1 + even(a + {c})",
    "a += 7 // (b % 3 + {c} - 1) % 5",
    "b += int(math.sqrt(a - 3 * {c}))",
    "b += int(2.5 / (a % 4 - {c}))",
    "log[(a + {c}) % 5] += b",
    "log[:2] = x[x[:2] + {c}]",
    "assert a % 4 != {c}, f'{{a}}'",
    "if a % 3 == {c}: raise KeyError(a)",
    "if b % 5 == {c}: continue",
    "if b % 11 == {c}: break",
    "if b % 13 == {c}: return a, -b",
)
_CLASSES = ("IndexError", "LookupError", "Odd", "ValueError", "(ArithmeticError, KeyError)")


def _block(rng, depth, in_handler=False, in_finally=False):
    lines = []
    for _ in range(rng.randint(1, 3)):
        if depth and rng.random() < 0.4:
            lines += _try(rng, depth - 1)
        else:  # Python 3.14 warns of a jump out of `finally`
            lines.append(
                rng.choice(_STEPS[: -3 if in_finally else None]).format(c=rng.randrange(3))
            )
    lines += ["if a % 2: raise"] * (in_handler and rng.random() < 0.3)
    return [f"    {line}" for line in lines]


def _try(rng, depth):
    lines = ["try:", *_block(rng, depth)]
    clauses = rng.sample(_CLASSES, rng.randrange(3))
    for classes in clauses:
        lines += [f"except {classes}:", *_block(rng, depth - bool(depth), in_handler=True)]
    if clauses and rng.random() < 0.3:
        lines += ["else:", *_block(rng, 0)]
    if not clauses or rng.random() < 0.3:
        lines += ["finally:", *_block(rng, 0, in_finally=True)]
    return lines


def generate(rng):
    inner = [f"    {line}" for line in _try(rng, 2)]
    body = ["try:", *inner, "except Exception:", "    a += 1"]
    lines = [_HEAD, *(f"        {line}" for line in body), "    return a, b"]
    runs = [
        (np.array(rng.choices(range(7), k=length), np.int64), np.zeros(4, np.int64))
        for length in (0, 3, 6, 12)
    ]
    return Program("\n".join(lines), runs)
