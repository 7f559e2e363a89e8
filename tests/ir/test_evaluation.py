"""The evaluator of operators, against NumPy's."""

from itertools import product

import numpy as np
import pytest

from kernelctl.ir.build import apply, cast, constant
from kernelctl.ir.evaluation import evaluator, folded
from kernelctl.ir.types import BY_NAME, BY_NUMPY_NAME, F32, F64, I64
from tests.support.language import FLOATS, NUMBERS, assert_same, edges

COMMON = ("add", "subtract", "multiply", "minimum", "maximum", "less", "not_equal")
INTEGER = {"floor_divide": np.floor_divide, "modulo": np.mod, "xor": np.bitwise_xor}
INTEGER |= {"shift_left": np.left_shift, "shift_right": np.right_shift}


@pytest.mark.parametrize("name", NUMBERS)
def test_operators(name):
    type, (left, right) = BY_NAME[name], np.array(list(product(edges(name), repeat=2))).T
    own = {x: getattr(np, x) for x in ("divide", "copysign", "fmin")} if name in FLOATS else INTEGER
    with np.errstate(all="ignore"):
        for operator, ufunc in ({x: getattr(np, x) for x in COMMON} | own).items():
            expected = ufunc(left, right)
            result = BY_NUMPY_NAME[expected.dtype.name]
            found = list(map(evaluator(operator, result, type), left.tolist(), right.tolist()))
            np.testing.assert_array_equal(np.array(found, expected.dtype), expected, operator)


def test_a_multiply_add_rounds_once():
    near = 1 + 2.0**-12  # its square is halfway between two f32
    fused = evaluator("muladd", F32, F32)
    assert fused(near, near, 2.0**-100) == near * near + 2.0**-24
    assert fused(near, near, -(2.0**-100)) == near * near - 2.0**-24
    fused = evaluator("muladd", F64, F64)
    assert fused(1e308, 2.0, -1e308) == 1e308
    assert fused(1e308, 2.0, -np.inf) == -np.inf
    assert_same(fused(-0.0, 1.0, -0.0), -0.0)


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.parametrize("operator", ["sqrt", "floor", "ceil", "trunc", "rint"])
def test_operators_on_one_float(name, operator):
    type, values = BY_NAME[name], edges(name)
    found = list(map(evaluator(operator, type, type), values.tolist()))
    with np.errstate(all="ignore"):
        assert_same(np.array(found, values.dtype), getattr(np, operator)(values))


def test_a_long_integer_is_rounded_once():
    value = 2**60 + 2**36 + 1  # in f64 it becomes a tie between two f32
    assert folded(cast(F32, constant(I64, value))).value == np.int64(value).astype(np.float32)
    assert folded(cast(F32, constant(I64, value))).value == 2**60 + 2**37


def test_what_targets_may_disagree_on_is_not_folded():
    one = constant(F32, 1)
    assert folded(apply("add", one, 2)) == constant(F32, 3)
    assert folded(apply("muladd", one, 2, 3)) is None
    assert folded(apply("quick_divide", one, 3)) is None
    assert folded(apply("floor_divide", constant(I64, 1), 0)) is None
