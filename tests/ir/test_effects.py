"""The table of effects, and what passes ask of it."""

from typing import get_args

import pytest

from kernelctl.errors import Span
from kernelctl.ir import effects, nodes
from kernelctl.ir.build import ONE, TRUE, ZERO
from kernelctl.ir.effects import ASSIGN, COMPUTE, FAULT, GUARD, PRINT, does_only, may, own_effects
from kernelctl.ir.types import I64
from kernelctl.ir.walk import bodies, defines, expressions, with_expressions

SPAN = Span("kernel.py", 1)
X = nodes.Variable("x.1", I64, True)


def test_every_kind_of_statement_has_its_effects():
    assert set(effects._TABLE) == set(get_args(nodes.Statement))


def test_only_a_statement_with_a_site_faults():
    assert own_effects(nodes.Reduce(X, "add", ONE, SPAN)) == ASSIGN
    assert own_effects(nodes.Reduce(X, "add", ONE, SPAN, 0)) == ASSIGN | FAULT
    assert own_effects(nodes.Index(X, ZERO, ONE, True, None, SPAN)) == GUARD


def test_effects_count_at_any_depth():
    branch = nodes.If(TRUE, (), (nodes.Print(("here",), SPAN),), SPAN)
    body = (nodes.Assign(X, ONE, SPAN), nodes.Block("exit.1", (branch,), SPAN))
    assert effects.effects(body) == ASSIGN | PRINT
    assert may(body, PRINT | FAULT) and not may(body, FAULT)
    assert does_only(body, COMPUTE | PRINT) and not does_only(body, COMPUTE)


@pytest.mark.parametrize(
    "look", [bodies, defines, expressions, own_effects, lambda x: with_expressions(x, abs)]
)
def test_an_unknown_statement_is_never_taken_to_be_harmless(look):
    with pytest.raises((AssertionError, KeyError, TypeError)):
        look(object())
