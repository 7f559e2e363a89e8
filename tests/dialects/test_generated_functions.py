"""Functions with no source, which are read from their bytecode."""

import itertools
import random

import numpy as np
import pytest

from kernelctl import CompileError
from kernelctl.frontend.source.structuring import function_text
from kernelctl.numba import njit, prange

NAMES = "a", "b", "c"


def defined(text, **names):
    exec(text, names)
    return names["f"]


def expression(rng, depth=2):
    if not depth or rng.random() < 0.25:
        return rng.choice([*NAMES, "1", "0", "x[0]", "x[a % 3]", "x[1:][0]"])
    forms = "{} + {}; {} and {}; {} or {}; {} if {} else {}; {} < {} < {}; not {}; note({}); "
    forms += "(b := {}); max({}, {}); ({}, {})[c % 2]; {} in (1, 2); note(value={})"
    return f"({rng.choice(forms.split('; ')).format(*(expression(rng, depth - 1) for _ in 'abc'))})"


def statements(rng, depth, in_loop=False):
    simple = "a = {}; c += {}; x[b % 3] += {}; x[note(a) % 3] -= {}; a, b = b, {}; note({}); "
    simple += "x[0], x[1] = x[1], {}; a = x[2] = {}; x[:2] = {}, {}; b, c = divmod({}, 2)"
    exits = ["return {}", "assert {}, 'no'", "raise KeyError({})", *["break", "continue"] * in_loop]
    for _ in range(rng.randint(1, 3)):
        head = rng.choice(["if {}:", "if {}:", "for a in range(2):", "while fuel() and {}:"])
        if not depth or rng.random() < 0.5:
            form = rng.choice(exits if rng.random() < 0.2 else simple.split("; "))
            yield form.format(expression(rng), expression(rng))
            continue
        yield head.format(expression(rng))
        yield from (f" {x}" for x in statements(rng, depth - 1, in_loop or head[0] != "i"))
        if rng.random() < (0.5 if head[0] == "i" else 0.1):
            yield "else:"
            yield from (f" {x}" for x in statements(rng, depth - 1, in_loop))


def outcome(text, arguments):
    log, x, fuel = [], [1, 0, 2], itertools.count(6, -1)

    def note(value):
        log.append(value)
        x[0] += 1
        return value

    try:
        result = defined(text, note=note, fuel=lambda: next(fuel) > 0)(*arguments, x)
    except (AssertionError, KeyError) as error:
        result = repr(error)
    return result, x, log


def test_recovered_text_means_what_the_original_does(seeds=range(100)):
    recovered = 0
    for seed in seeds:
        body = statements(random.Random(seed), 3)
        text = "\n ".join(["def f(a, b, c, x):", *body, "return a, b, c"])
        if found := function_text(defined(text).__code__, "f"):
            recovered += 1
            for arguments in (0, 1, 2), (1, 0, 0), (2, 2, 1):
                assert outcome(found, arguments) == outcome(text, arguments), text
    assert recovered > 0.85 * len(seeds)


def test_a_generated_function_compiles():
    text = """def f(x, counts, top=9):
    total = 0.0
    for i in prange(len(x)):
        if x[i] > 0 and x[i] < top:
            total += x[i] if i else 1e999 > 0
            counts[i % 2] += 1
    while total > 4:
        total /= 2
    return total, np.zeros(2, dtype=np.int8)"""
    function = njit(parallel=True)(defined(text, np=np, prange=prange))
    for engine in function, function.reference:
        counts = np.zeros(2, np.int32)
        total, zeros = engine(np.array([3.0, -1, 4, 5, 20]), counts)
        assert (total, counts.tolist(), zeros.dtype) == (2.5, [2, 1], np.int8)


def test_what_cannot_be_read_is_refused():
    with pytest.raises(CompileError, match="nor read from its bytecode"):
        njit(defined("def f(n):\n return sum(k for k in range(n))"))(2)
