"""The verifier refuses each kind of mistake that a pass could make."""

from dataclasses import replace

import pytest

import kernelctl
from kernelctl.errors import InternalError
from kernelctl.ir import nodes
from kernelctl.ir.build import ONE, ZERO, constant
from kernelctl.ir.types import F32, I64
from kernelctl.ir.verifier import verify
from tests.support.language_files import lowered

DEFINITION = lowered(kernelctl.load("saxpy"))
SPAN = DEFINITION.span
X = DEFINITION.info.arguments[1].value
VALUE, COUNTER = nodes.Variable("value.1", I64), nodes.Variable("i.2", I64)
TOTAL = nodes.Variable("total.3", I64, mutable=True)


def in_parallel(statement):
    return nodes.For(COUNTER, ZERO, ONE, (statement,), True, SPAN)


BROKEN = {
    "not in scope": [in_parallel(nodes.Poll(SPAN)), nodes.Let(VALUE, COUNTER, SPAN)],
    "defined twice": [nodes.Let(VALUE, ONE, SPAN), nodes.Let(VALUE, ZERO, SPAN)],
    "types differ": [nodes.Let(VALUE, constant(F32, 1), SPAN)],
    "ill-typed": [nodes.Let(VALUE, nodes.Operation("add", I64, (ONE, constant(F32, 1))), SPAN)],
    "assigns a shared value": [
        nodes.Declare(TOTAL, ZERO, SPAN),
        in_parallel(nodes.Assign(TOTAL, ONE, SPAN)),
    ],
    "cannot leave": [nodes.Block("end.4", (in_parallel(nodes.Leave("end.4", SPAN)),), SPAN)],
    "wrong rank": [nodes.Store(X, (ZERO, ZERO), constant(F32, 1), SPAN)],
    "wrong element type": [nodes.Store(X, (ZERO,), ONE, SPAN)],
    "no such site": [nodes.Index(VALUE, ZERO, ONE, True, 999, SPAN)],
}


@pytest.mark.parametrize("rule", BROKEN)
def test_broken_rule(rule):
    with pytest.raises(InternalError, match=rule):
        verify(replace(DEFINITION, body=tuple(BROKEN[rule])))
