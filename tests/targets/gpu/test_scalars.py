"""The host's arithmetic against NumPy's."""

from itertools import product

import numpy as np
import pytest

from kernelctl.ir.types import BY_NAME, F32, F64
from kernelctl.targets.gpu.scalars import implementation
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
            found = list(map(implementation(operator, type, type), left.tolist(), right.tolist()))
            np.testing.assert_array_equal(np.array(found, expected.dtype), expected, operator)


def test_a_multiply_add_rounds_once():
    near = 1 + 2.0**-12  # its square is halfway between two f32
    fused = implementation("muladd", F32, F32)
    assert fused(near, near, 2.0**-100) == near * near + 2.0**-24
    assert fused(near, near, -(2.0**-100)) == near * near - 2.0**-24
    fused = implementation("muladd", F64, F64)
    assert fused(1e308, 2.0, -1e308) == 1e308
    assert fused(1e308, 2.0, -np.inf) == -np.inf
    assert_same(fused(-0.0, 1.0, -0.0), -0.0)
