"""Random nests of loops, blocks and exits, against an interpreter."""

import random

import numpy as np
import pytest

from kernelctl.errors import NOWHERE
from kernelctl.ir.build import Names, apply, cast, constant
from kernelctl.ir.nodes import Assign, Block, Declare, For, If, Leave, Variable, While
from kernelctl.ir.types import I32, U32
from tests.support.vulkan_functions import THREAD, run, store

THREADS = 32
STATE = Variable("state", U32, mutable=True)


class Left(Exception):
    pass


def random_body(rng, names, labels, depth):
    """Statements, and a function that does the same to a list that holds the state."""
    parts = [random_statement(rng, names, labels, depth) for _ in range(rng.randint(1, 3))]
    if labels and rng.random() < 0.3:
        parts.append(leave(rng.choice(labels)))

    def interpret(state):
        for _, step in parts:
            step(state)

    return tuple(x for statements, _ in parts for x in statements), interpret


def leave(label):
    def interpret(state):
        raise Left(label)

    return [Leave(label, NOWHERE)], interpret


def stir(rng):
    factor, addend = rng.getrandbits(32) | 1, rng.getrandbits(32)

    def interpret(state):
        state[0] = (state[0] * factor + addend) % 2**32

    value = apply("add", apply("multiply", STATE, factor), addend)
    return [Assign(STATE, value, NOWHERE)], interpret


def block(label, body, inner):
    def interpret(state):
        try:
            inner(state)
        except Left as left:
            if left.args != (label,):
                raise

    return [Block(label, body, NOWHERE)], interpret


def random_statement(rng, names, labels, depth):
    kind = rng.choice(["stir", "if", "if", "block", "for", "while"]) if depth else "stir"
    if kind == "stir":
        return stir(rng)
    label = names.fresh("label")
    inside = [*labels, label] if kind in ("block", "while") else labels
    body, inner = random_body(rng, names, inside, depth - 1)
    if kind == "block":
        return block(label, body, inner)
    if kind == "if":
        bit = 1 << rng.randrange(24, 32)
        other = random_body(rng, names, labels, depth - 1) if rng.random() < 0.4 else ((), len)
        condition = apply("equal", apply("and", STATE, bit), 0)
        statement = If(condition, body, other[0], NOWHERE)
        return [statement], lambda state: (other[1] if state[0] & bit else inner)(state)

    def twice(state):
        inner(state)
        inner(state)

    if kind == "for":
        bounds = constant(I32, 1), constant(I32, 5)
        return [For(names.variable(I32), *bounds, body, False, NOWHERE, step=3)], twice
    iterations = names.variable(I32, mutable=True)
    test = If(apply("equal", iterations, 2), (Leave(label, NOWHERE),), (), NOWHERE)
    loop = While((test, Assign(iterations, apply("add", iterations, 1), NOWHERE), *body), NOWHERE)
    return block(label, (Declare(iterations, constant(I32, 0), NOWHERE), loop), twice)


@pytest.mark.parametrize("seed", range(12))
def test_random_control_flow(seed):
    rng, names, programs = random.Random(seed), Names(), 8
    body, expected = [Declare(STATE, None, NOWHERE)], []
    for number in range(programs):
        statements, interpret = random_body(rng, names, [], 4)
        body += [Assign(STATE, apply("multiply", cast(U32, THREAD), 0x9E3779B1), NOWHERE)]
        body += [*statements, store("out", apply("add", THREAD, number * THREADS), STATE)]
        for thread in range(THREADS):
            interpret(state := [thread * 0x9E3779B1 % 2**32])
            expected += state
    out = np.zeros(programs * THREADS, np.uint32)
    run(body, workgroup=THREADS, out=out)
    assert out.tolist() == expected
