"""Every operator on every type, at its edge values."""

import numpy as np
import pytest

from tests.support.language import FLOATS, INTEGERS, NUMBERS, NUMPY, SIGNED, edges
from tests.support.language_tables import Table

COMPARISONS = [f"a {operator} b" for operator in ("<", "<=", ">", ">=", "==", "!=")]
CHOICES = ["min(a, b)", "max(a, b)", "a and b", "a or b", "not a", "a if b else -a", "b < a <= 3"]


def integer_table(name):
    arithmetic = [f"a {operator} b" for operator in ("+", "-", "*", "/", "&", "|", "^", "<<", ">>")]
    guarded = ["a // b if b else a", "a % b if b else a", "a ** b if b >= 0 else a"]
    functions = ["-a", "+a", "~a", "abs(a)", "np.minimum(a, b)", "np.maximum(a, b)", "np.sign(a)"]
    pairs = ["divmod(a, b | 1)[0]", "divmod(a, b | 1)[1]", "pow(a, 3)"]
    expressions = arithmetic + guarded + functions + pairs + COMPARISONS + CHOICES
    return Table(expressions, a=edges(name), b=edges(name))


def float_table(name):
    arithmetic = [f"a {operator} b" for operator in ("+", "-", "*", "/", "//", "%")]
    functions = ["-a", "abs(a)", "np.sqrt(a)", "np.sign(a)", "np.square(a)", "a * b + a"]
    functions += [f"np.{x}(a)" for x in ("floor", "ceil", "trunc", "rint", "isnan", "isinf")]
    functions += ["np.isfinite(a)", "np.copysign(a, b) if b == b else a", "np.fmod(a, b)"]
    # Which of two zeros NumPy picks depends on the CPU, and adding 0.0 hides it.
    extremes = [f"np.{x}(a, b) + 0.0" for x in ("minimum", "maximum", "fmin", "fmax")]
    expressions = arithmetic + functions + extremes + COMPARISONS + CHOICES
    return Table(expressions, a=edges(name), b=edges(name))


@pytest.mark.parametrize("name", NUMBERS)
def test_operands_of_one_type(name):
    table = float_table(name) if name in FLOATS else integer_table(name)
    table.check(constants=12)
    table.check_scalar_argument()


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_with_literals(name):
    info = np.iinfo(NUMPY[name])
    divisors = [1, 2, 3, 7, 8, 100, info.max] + [-1, -2, -7, info.min] * (name in SIGNED)
    expressions = [f"a {operator} {x}" for operator in ("//", "%") for x in divisors]
    counts = [0, 1, info.bits - 1, info.bits, 100]
    expressions += [f"a {operator} {x}" for operator in ("<<", ">>") for x in counts]
    expressions += ["a + 100", "100 - a", "a * 0", "a * 3", "a ** 0", "a ** 2", "a ** 5", "1 << a"]
    expressions += ["100 // (a | 1)", "a / 0", "a / 1000", "a * 0.5", "a + True", "2 ** (a & 7)"]
    expressions += ["a < 300", "a == -1", "a > -1", "a <= 2**63", "a >= 2.5", "a + 1 > a"]
    Table(expressions, a=edges(name)).check(constants=4)


@pytest.mark.parametrize("name", FLOATS)
def test_floats_with_literals(name):
    expressions = ["a + 0", "a + -0.0", "a - 0.0", "0 - a", "a * 0", "a * 1", "a * -1", "a * 0.1"]
    expressions += ["a / 3", "a / 4", "a / 0", "1 / a", "a - a", "a / a", "a == a", "a == 0.1"]
    expressions += ["a // 2", "a % 1", "a % -2.5", "(a + 1e10) - 1e10", "a * 0.1 * 10"]
    expressions += ["min(a, 0.5)", "max(0.5, a)", "a < math.inf", ("a ** 2", "a * a")]
    Table(expressions, a=edges(name)).check()


def test_booleans():
    logic = [
        "a & b",
        "a | b",
        "a ^ b",
        "~a",
        "not a",
        "a and b",
        "a or b",
        "min(a, b)",
        "max(a, b)",
    ]
    numbers = ["a + 1", "a * 2.5", "a * f32(0.1)", "i8(127) + a", "int(a) + int(b)", "(a < b) * 3"]
    Table(logic + numbers + COMPARISONS, a=edges("b8"), b=edges("b8")).check()


def mixes(first, second):
    return not ("u64" in (first, second) and {first, second} & set(SIGNED))


def shuffled(*columns):
    rng = np.random.default_rng(1)
    return zip(*(rng.permutation(np.resize(column, 150)) for column in columns), strict=True)


@pytest.mark.parametrize("name", NUMBERS)
def test_mixed_types_promote_as_in_numpy(name):
    others = {f"b_{other}": edges(other) for other in (*NUMBERS, "b8") if other != name}
    expressions = [f"a {operator} {b}" for b in others for operator in ("<", "==")]
    for b in others:
        if mixes(name, b[2:]):
            expressions += [f"a * {b}", f"{b} - a", f"max(a, {b})"]
    Table(expressions, shuffled, a=edges(name), **others).check(constants=2)
