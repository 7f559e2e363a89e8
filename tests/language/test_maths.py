"""Types and special values of the maths functions. tests/maths measures their accuracy."""

import numpy as np
import pytest

from tests.support.language import FLOATS, edges
from tests.support.language_tables import Table

NUMPY_NAMES = {f"a{x}": f"arc{x}" for x in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")}
NUMPY_NAMES["pow"] = "power"
GROUPS = ["exp log sin cos tanh", "exp2 expm1 log2 log10 log1p cbrt tan"]
GROUPS += ["asin acos atan sinh cosh asinh acosh atanh"]


def both_spellings(function, name, operands="a"):
    theirs = f"np.{NUMPY_NAMES.get(function, function)}"
    exact = f"{name}({theirs}({', '.join(f'f64({x})' for x in operands)}))"
    return [
        (f"{spelling}({', '.join(operands)})", exact) for spelling in (f"math.{function}", theirs)
    ]


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.parametrize("group", GROUPS)
def test_functions_of_one_value(name, group):
    expressions = [x for function in group.split() for x in both_spellings(function, name)]
    Table(expressions, ulps=4 if group == GROUPS[0] else 8, a=edges(name)).check(constants=1)


@pytest.mark.parametrize("name", FLOATS)
def test_functions_of_two_values(name):
    expressions = [x for f in ("pow", "atan2", "hypot") for x in both_spellings(f, name, "ab")[:1]]
    # NumPy takes a lone exponent of 0.5 as a square root, which differs at -0.0 and -inf.
    expressions[0] = "math.pow(a, b)", f"{name}(f64(a) ** f64(b))"
    expressions += [("a ** b", expressions[0][1]), ("math.erf(a)", f"{name}(math.erf(a))")]
    Table(expressions, ulps=4, a=edges(name), b=edges(name)).check(constants=1)


@pytest.mark.parametrize("name", FLOATS)
def test_exact_functions(name):
    same = ["sqrt(a)", "fabs(a)", "fmod(a, b)", "nextafter(a, b)"]
    expressions = [(f"math.{call}", f"np.{call}") for call in same]
    expressions += ["math.isnan(a)", "math.isinf(a)", "math.isfinite(a)", "a * math.pi", "a * np.e"]
    expressions += [("math.ldexp(a, 3)", "np.ldexp(a, 3)"), ("math.modf(a)[0]", "np.modf(a)[0]")]
    expressions += ["math.isclose(a, b, rel_tol=0.3)", "np.isclose(a, b)", "np.isclose(a, 3, 0.2)"]
    expressions += ["math.frexp(a)[0]", "math.frexp(a)[1]"]
    Table(expressions, a=edges(name), b=edges(name)).check(constants=4)


def test_rounding_to_digits():
    values = np.array([0.125, 2.675, -0.005, 1.005, 1234.5, 250.0, 1e15 + 0.3, 0.0, -0.04])
    expressions = [f"round(float(a), {digits})" for digits in (-2, 0, 1, 2)]
    expressions += ["round(a, 2)", "np.round(f32(a), 1)", "round(int(a), -2)"]
    Table(expressions, a=values).check(constants=3)


def test_result_types():
    expressions = [
        "math.sqrt(2.0) * f32(a)",  # weak
        "np.sqrt(2.0) * f32(a)",  # strong
        "math.sqrt(int(a)) * f32(3)",
        ("math.sqrt(a) * f32(3)", "np.sqrt(f64(a)) * f32(3)"),
        ("np.sqrt(a)", "np.sqrt(f32(a))"),  # where NumPy gives float16
        "np.sqrt(i16(a))",
        "np.sqrt(i32(a))",
        "np.add(a, 200)",
        "np.add(int(a), 200) * u8(3)",
    ]
    Table(expressions, a=edges("u8")).check()


def test_functions_of_whole_numbers():
    expressions = ["math.gcd(a, b)", "math.lcm(a, b)", "math.isqrt(a * 1000003)", "math.comb(a, b)"]
    expressions += [
        (f"i64({x})", f"wrapped({x})") for x in ("math.factorial(a)", "math.perm(a, b)")
    ]
    values = np.array([0, 1, 2, 5, 12, 18, 20, 21, 45, 60])
    Table(expressions, a=values, b=values).check(constants=2)
