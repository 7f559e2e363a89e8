"""The operators that are rewritten for SPIR-V, on every pair of awkward operands."""

import math
import operator

import numpy as np
import pytest

from kernelctl.errors import NOWHERE
from kernelctl.ir.build import apply, cast, constant
from kernelctl.ir.nodes import Let, Variable
from kernelctl.ir.types import BY_NAME, F32, F64, I32, Type, limits, wrap
from kernelctl.targets.vulkan.profile import Profile
from tests.support.language import FLOATS, INTEGERS, NUMBERS, NUMPY, assert_same, build, edges
from tests.support.vulkan import require_driver
from tests.support.vulkan_functions import GROUP, load, run, store


def evaluate(name, values, cases, profile=None):
    """For each pair of `values`, the results of `cases`, which map two operands to a value."""
    x, y = (axis.ravel().copy() for axis in np.meshgrid(values, values))
    left, right = Variable("left", BY_NAME[name]), Variable("right", BY_NAME[name])
    index = Variable("index", I32)
    results = [case(left, right) for case in cases]
    outs = {f"out{n}": np.zeros(len(x), z.type.numpy_name) for n, z in enumerate(results)}
    body = [Let(index, GROUP, NOWHERE), load(left, "x", index), load(right, "y", index)]
    body += [store(out, index, result) for out, result in zip(outs, results, strict=True)]
    run(body, groups=len(x), profile=profile, x=x, y=y, **outs)
    return x, y, list(outs.values())


def normal_edges(name):
    values = np.append(edges(name), NUMPY[name]([2.0**40 + 0.5, -(2.0**30) - 0.75, 2.0**52 - 0.5]))
    return values[(values == 0) | ~(abs(values) < np.finfo(NUMPY[name]).smallest_normal)]


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_operators(name):
    type = BY_NAME[name]
    meanings = {
        "floor_divide": operator.floordiv,
        "modulo": operator.mod,
        "shift_left": lambda a, b: a << (b if 0 <= b < 64 else 64),
        "shift_right": lambda a, b: a >> (b if 0 <= b < 64 else 64),
        "add": operator.add,
        "multiply": operator.mul,
        "min": min,
        "max": max,
    }
    fixed = [None, 7, limits(type)[1], *([-3] if type.kind == "int" else [])]
    pairs = [(key, known) for key in meanings for known in fixed]
    cases = [lambda a, b, key=key, known=known: apply(key, a, known or b) for key, known in pairs]
    unary = {"absolute": np.abs, "negate": np.negative, "not": np.invert}
    cases += [lambda a, b, key=key: apply(key, a) for key in unary]
    # Widened, so that a result which did not wrap shows.
    wide = [lambda a, b, case=case: cast(Type(type.kind, 64), case(a, b)) for case in cases]
    x, y, outs = evaluate(name, edges(name), wide)
    for key in reversed(unary):
        assert outs.pop().tolist() == unary[key](x).tolist(), key
    for (key, known), out in zip(pairs, outs, strict=True):
        for a, b, actual in zip(x.tolist(), y.tolist(), out.tolist(), strict=True):
            if known or b or key not in ("floor_divide", "modulo"):
                assert actual == wrap(meanings[key](a, known or b), type), (key, a, known or b)


@pytest.mark.parametrize("name", FLOATS)
def test_float_operators_keep_special_values(name):
    meanings = {
        "min": lambda x, y: np.where(y < x, y, x),
        "max": lambda x, y: np.where(y > x, y, x),
        "minimum": lambda x, y: np.where((y < x) | np.isnan(y), y, x),
        "fmax": lambda x, y: np.where((y > x) | np.isnan(x), y, x),
        "copysign": np.copysign,
    }
    unary = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "rint": np.rint}
    unary |= {"negate": np.negative, "absolute": np.abs}
    cases = [lambda a, b, key=key: apply(key, a, b) for key in meanings]
    cases += [lambda a, b, key=key: apply(key, a) for key in unary]
    x, y, outs = evaluate(name, normal_edges(name), cases)
    expected = [f(x, y) for f in meanings.values()] + [f(x) for f in unary.values()]
    for key, actual, wanted in zip([*meanings, *unary], outs, expected, strict=True):
        assert_same(actual, wanted, key)


@pytest.mark.parametrize("name", FLOATS)
def test_arithmetic_with_a_constant_zero(name):
    keys, zero = ("add", "subtract", "multiply", "divide"), constant(BY_NAME[name], 0)
    cases = [lambda a, b, key=key: apply(key, a, zero) for key in keys]
    cases += [lambda a, b, key=key: apply(key, zero, a) for key in keys]
    x, _, outs = evaluate(name, normal_edges(name), [*cases, lambda a, b: apply("subtract", a, a)])
    with np.errstate(all="ignore"):
        expected = [x + 0, x - 0, x * 0, x / 0, 0 + x, 0 - x, 0 * x, 0 / x, x - x]
    for number, (actual, wanted) in enumerate(zip(outs, expected, strict=True)):
        assert_same(actual, wanted, number)


@pytest.mark.parametrize("name", ["i8", "i32", "u32"])
@pytest.mark.parametrize("wide", ["i64", "u64"])
def test_comparisons_of_widened_integers(name, wide):
    type = BY_NAME[wide]
    meanings = {"less": operator.lt, "greater": operator.gt, "equal": operator.eq}
    pairs = [(key, known) for key in meanings for known in (None, 0, 5, -1, 1 << 31, -1 << 40)]

    def case(key, known):
        def compare(a, b):
            return cast(I32, apply(key, cast(type, a), cast(type, b) if known is None else known))

        return compare

    x, y, outs = evaluate(name, edges(name), [case(*pair) for pair in pairs])
    for (key, known), out in zip(pairs, outs, strict=True):
        others = y.tolist() if known is None else [known] * len(y)
        operands = zip(x.tolist(), others, strict=True)
        expected = [meanings[key](wrap(a, type), wrap(b, type)) for a, b in operands]
        assert out.tolist() == expected, (key, known)


@pytest.mark.parametrize("name", INTEGERS)
def test_a_rounding_between_two_casts_is_kept(name):
    x, _, (out,) = evaluate(name, edges(name), [lambda a, b: cast(F64, cast(F32, a))])
    assert_same(out, x.astype(np.float32).astype(np.float64))


@pytest.mark.parametrize("name", FLOATS)
def test_products_are_never_fused(name):
    values = np.random.default_rng(0).uniform(1, 2, 16).astype(NUMPY[name])
    x, y, (out,) = evaluate(name, values, [lambda a, b: apply("add", apply("multiply", a, b), a)])
    assert_same(out, x * y + x)


@pytest.mark.parametrize("name", NUMBERS)
def test_casts_to_integers_wrap_or_saturate(name):
    targets = [BY_NAME[target] for target in INTEGERS]
    values = edges(name)
    x, _, outs = evaluate(name, values, [lambda a, b, to=to: cast(to, a) for to in targets])
    for target, out in zip(targets, outs, strict=True):
        low, high = limits(target)
        for value, actual in zip(x.tolist(), out.tolist(), strict=True):
            if name in INTEGERS:
                assert actual == wrap(value, target), (value, target)
            else:
                expected = 0 if math.isnan(value) else int(min(max(value, low), high))
                assert actual == expected, (value, target)


@pytest.mark.parametrize("name", ["i32", "i64", "u64"])
def test_products_with_a_single_bit(name):
    bits = ["a & 1", "a % 2", "a >> 3 & 1", "(i32(a) & 1)", "a & 3 & 5", "a - a // 2 * 2", "a > 9"]
    bits += [
        "a << 63 >> 63",
        "u64(a) >> 63",
        "(a & 2) >> 1",
        "a & (b > 0)",
        "a % 6 % 2",
        "u8(a) >> 7",
    ]
    products = [f"{name}({bit}) * {factor}" for bit in bits for factor in ("1056", "b")]
    lines = "; ".join(f"out[{row}, i] = {text}" for row, text in enumerate(products))
    kernel = build(f"""
        def products(x: {name}[n], y: {name}[n], out: {name}[{len(products)}, n]):
            for i in prange(n):
                a, b = x[i], y[i]
                {lines}
        """)
    require_driver()
    x, y = (axis.ravel() for axis in np.meshgrid(edges(name), edges(name)))
    actual, expected = np.zeros((2, len(products), len(x)), x.dtype)
    kernel.compile(target="vulkan")(x, y, actual)
    kernel.reference(x, y, expected)
    assert [
        text for text, row in zip(products, actual == expected, strict=True) if not row.all()
    ] == []


def test_the_step_after_a_rough_quotient_or_root_keeps_special_and_exact_results():
    values = np.append(normal_edges("f32"), np.float32([3, 6, 49, 2401]))
    cases = [lambda a, b: apply("divide", a, b), lambda a, b: apply("sqrt", a)]
    x, y, outs = evaluate("f32", values, cases, profile=Profile())
    with np.errstate(all="ignore"):
        for actual, exact in zip(
            outs, (x / y.astype(float), np.sqrt(x.astype(float))), strict=True
        ):
            rounded = exact.astype(np.float32)
            normal = ~(abs(exact) < np.finfo(np.float32).smallest_normal) | (exact == 0)
            np.testing.assert_allclose(actual[normal], rounded[normal], rtol=2**-23)
            whole = exact == np.rint(rounded)
            assert_same(actual[whole], rounded[whole])
