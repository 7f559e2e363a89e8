"""Every operator has a body on every machine, and the common ones keep to their budget."""

import pytest

from kernelctl.frontend.lowering.maths_functions import implementation
from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import If, Let, Operation
from kernelctl.ir.operators import ARITY, LIBRARY, LIBRARY_FLOAT, LIBRARY_INTEGER
from kernelctl.ir.types import F32, F64, I64, U8, U64
from kernelctl.ir.walk import expressions, walk

MODERN = Machine(vector_bits=256, fma=True, rounding=True)
FLOAT_OPERATORS = [*LIBRARY_FLOAT, "power", "floor_divide", "modulo"]
FLOAT_OPERATORS += ["floor", "ceil", "trunc", "rint"]
SIGNATURES = [(operator, type) for operator in FLOAT_OPERATORS for type in (F32, F64)]
SIGNATURES += [(x, U64 if x.endswith("_modulo") else I64) for x in LIBRARY_INTEGER]
SIGNATURES.append(("power", U8))


def operations(statements):
    pending = [root for statement in statements for root in expressions(statement)]
    while pending:
        if isinstance(expression := pending.pop(), Operation):
            yield expression
            pending.extend(expression.operands)


@pytest.mark.parametrize("machine", [Machine(), MODERN], ids=["baseline", "modern"])
def test_every_operator_has_a_self_contained_body_of_its_type(machine):
    for operator, type in SIGNATURES:
        function = implementation(operator, type, machine, False)
        assert [parameter.type for parameter in function.parameters] == [type] * ARITY[operator]
        assert function.results == (type,), operator
        used = list(operations(walk(function.body)))
        assert not {operation.operator for operation in used} & {operator, *LIBRARY}, operator


@pytest.mark.parametrize("operator", ["exp", "log", "tanh", "erf", "sin", "cos"])
@pytest.mark.parametrize("fast_math", [False, True])
def test_common_f32_paths_stay_in_32_bit_lanes_and_branch_only_for_rare_inputs(operator, fast_math):
    function = implementation(operator, F32, MODERN, fast_math)
    assert all(statement.rare for statement in function.body if isinstance(statement, If))
    common = operations(function.body)
    assert max(operation.type.bits for operation in common) == 32


@pytest.mark.parametrize(("operator", "budget"), [("exp", 14), ("tanh", 12), ("erf", 14)])
def test_fast_forms_are_short_and_straight(operator, budget):
    function = implementation(operator, F32, MODERN, True)
    assert all(isinstance(statement, Let) for statement in function.body[:-1])
    used = operations(function.body)
    assert sum(operation.operator != "bitcast" for operation in used) <= budget
