"""Python's operators on scalars."""

import ast
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.inference.branching import branch, by_case
from kernelctl.frontend.inference.forms import NumberForm, cases_of, refuse_stand_ins, whole_floats
from kernelctl.frontend.inference.merges import VALUE
from kernelctl.frontend.inference.unions import alternatives, is_union, union_of
from kernelctl.frontend.limits import MAX_CONSTANT_BITS
from kernelctl.frontend.scalars import complex_numbers, float_errors, integers, mixed, wide
from kernelctl.frontend.scalars.numbers import (
    PYTHON_OPERATORS,
    WEAK_INT,
    WIDE,
    both,
    bounded_literal,
    cast,
    checked,
    choose,
    convert,
    either,
    fits,
    joined,
    negation,
    operate,
    promote,
    require_fit,
    truth,
    warn_if_wrapped,
)
from kernelctl.frontend.values import Scalar, describe_type, literal
from kernelctl.ir import build
from kernelctl.ir.intervals import clipped, lies_in, magnitude, result_interval
from kernelctl.ir.nodes import Check, Constant, Expression
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BOOL, F32, F64, I8, I64, U8, U16, U64, Type, limits

BINARY = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "modulo",
    ast.Pow: "power",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "shift_left",
    ast.RShift: "shift_right",
}
COMPARING = {
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}
LOGICAL = {"add": "or", "multiply": "and"}  # what they mean between NumPy's booleans
_NO_DIFFERENCE = "NumPy cannot subtract its booleans"
_BIT_SIGNS = {"and": "&", "or": "|", "xor": "^", "shift_left": "<<", "shift_right": ">>"}
_EXACT: dict[str, Callable[..., Any]] = {
    **PYTHON_OPERATORS,
    "power": operator.pow,
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
}


def result_type(context: Context, name: str, left: ScalarType, right: ScalarType) -> ScalarType:
    """The type of a binary operator's result, which is also the type that it works in."""
    result = promote(context, (left, right))
    if result.element.is_bool and name not in ("and", "or", "xor"):
        if name == "subtract" and not result.weak:
            raise context.error(_NO_DIFFERENCE, "convert one with int(), or use ^")
        result = WEAK_INT if result.weak else result if name in LOGICAL else ScalarType(I8)
    if result.element.is_inexact and name in _BIT_SIGNS:
        message = f"{_BIT_SIGNS[name]} needs integers, not {describe_type(result)}"
        raise context.error(message, "convert with int()")
    if name == "divide" and not result.element.is_inexact:
        return ScalarType(F64, result.weak)
    if context.loop_depth and not (left.weak or right.weak):
        _remark_on_widening(context, left.element, right.element, result.element)
    return result


def _remark_on_widening(context: Context, left: Type, right: Type, result: Type) -> None:
    if result not in (left, right) or (result == F64 and F32 in (left, right)):
        narrow = F32 if F32 in (left, right) else max(left, right, key=lambda type: type.bits)
        message = f"{left} with {right} widens to {result} inside a loop"
        context.remark("widening", message, f"if {narrow} is enough, cast with {narrow}()")


def binary(context: Context, name: str, left: Scalar, right: Scalar) -> Scalar:
    return context.exact(inexact_binary(context, name, left, right))


def inexact_binary(context: Context, name: str, left: Scalar, right: Scalar) -> Scalar:
    """Like `binary`, but the operands and the result may have overflow checks to come."""
    if left.element.is_complex or right.element.is_complex:
        left, right = (mixed.as_promoted(context, x) for x in (left, right))
        return complex_numbers.binary(context, name, left, right)
    if (left.cases or right.cases) and left.element.is_bool and right.element.is_bool:
        return by_case(context, partial(_one_of_booleans, context, name), [left, right])
    if left.cases or right.cases:
        result = result_type(context, name, *map(mixed.promoted_type, (left, right)))
        plain = partial(_one_of_booleans, context, name)
        return mixed.apply(context, name, result, plain, [left, right])
    result = result_type(context, name, left.type, right.type)
    if result.weak and left.known is not None and right.known is not None:
        exact = _fold(name, left.known, right.known)
        if exact is not None:
            return bounded_literal(context, exact)
    element = result.element
    if element.is_bool and name in LOGICAL:
        return _logical(context, name, left, right)
    if joined(left.type, right.type) is None and name != "divide":
        _warn_if_rounded(context, name, left, right)
    if name == "power" and result == WEAK_INT and _means_a_fraction(context, right):
        return _fractional_power(context, context.exact(left), context.exact(right))
    if result.weak and element.is_integer:
        return integers.binary(context, name, left, right)
    masks = type(right.known) is int and right.known & (right.known - 1) == 0
    if name in ("divide", "floor_divide", "shift_right") or (name == "modulo" and not masks):
        warn_if_wrapped(context, left, "divided")
        left = replace(left, wrapped=None)
    if context.handlers and element.is_float:
        float_errors.check_operator(context, name, checked(left), checked(right), result.weak)
    for operand in (left, right) if context.handlers else ():
        float_errors.check_fit(context, operand, element)
    first, second = convert(context, left, element), convert(context, right, element)
    if name == "power":
        raise_to = float_power if element.is_float else _integer_power
        wrapped = left.wrapped if left.element == element else None
        return Scalar(raise_to(context, first, second), result.weak, wrapped=wrapped)
    if name in ("floor_divide", "modulo") and element.is_integer:
        first, second = checked_division(context, first, second, "%" if name == "modulo" else "//")
    value = Scalar(operate(name, first, second), result.weak)
    return _bounded(context, name, value, left, right) if element.is_integer else value


def _one_of_booleans(context: Context, name: str, left: Scalar, right: Scalar) -> Scalar:
    """For one of the types that the operands may have. If they are booleans, Python may raise."""
    if name == "subtract" and joined(left.type, right.type) == (BOOL, False):
        site = context.site("raise", f"TypeError: {_NO_DIFFERENCE}", "TypeError")
        refuse_stand_ins(context, BOOL, context.error(_NO_DIFFERENCE, "convert one with int()"))
        context.emit(Check(build.FALSE, site, (), context.span))
        raise Unreachable
    return inexact_binary(context, name, left, right)


def _means_a_fraction(context: Context, exponent: Scalar) -> bool:
    """Whether an integer's power is written as in `10 ** -k`. Any other must stay an integer."""
    node, (low, high) = context.node, exponent.interval
    if type(node) is not ast.BinOp or type(node.op) is not ast.Pow or low >= 0:
        return False
    return high <= 0 or (type(node.right) is ast.UnaryOp and type(node.right.op) is ast.USub)


def _fractional_power(context: Context, base: Scalar, exponent: Scalar) -> Scalar:
    """A float where the exponent is negative, and otherwise an integer."""
    base, exponent = context.shared(base), context.shared(exponent)
    context.record(context.node, "value", {VALUE: None})

    def fraction() -> Scalar:
        context.check(truth(base), "division", "zero has no negative power")
        return binary(context, "power", Scalar(cast(base, F64), weak=True), exponent)

    def whole() -> Scalar:
        natural = replace(exponent, bounds=(0, max(exponent.interval[1], 0)))
        return literal(1) if exponent.interval[1] <= 0 else binary(context, "power", base, natural)

    is_negative = compare(context, "less", exponent, literal(0)).expression
    return context.as_scalar(branch(context, is_negative, fraction, whole))


def _logical(context: Context, name: str, left: Scalar, right: Scalar) -> Scalar:
    if name == "add" and not context.frame.library_call:
        hint = "convert one with int() to count them, or write |"
        message = "this adds booleans that may be Python's, which count, or NumPy's, which do not"
        refuse_stand_ins(context, BOOL, context.error(message, hint))
        context.remark("warning", "the sum of two NumPy booleans is their 'or', and never 2", hint)
    return Scalar(operate(LOGICAL[name], left.expression, right.expression))


def _warn_if_rounded(context: Context, name: str, left: Scalar, right: Scalar) -> None:
    bounds = result_interval(name, left.interval, right.interval)
    if not (
        bounds
        and all(lies_in(x, whole_floats(F64)) for x in (bounds, left.interval, right.interval))
    ):
        message = f"{left.type} with {right.type} gives f64, which rounds integers past 2**53"
        context.remark("warning", message, "cast one side with u64() or i64(), or use int()")


def _bounded(context: Context, name: str, result: Scalar, left: Scalar, right: Scalar) -> Scalar:
    """Fixed-width arithmetic, with its bounds, or else a note that NumPy might warn of it."""
    element = result.element
    bounds = result_interval(name, *(clipped(x.interval, limits(element)) for x in (left, right)))
    holds = bounds is not None and lies_in(bounds, element)
    wrapped = None
    if name in ("add", "subtract", "multiply") and element.bits < 32:
        earlier = (x.wrapped for x in (left, right) if x.wrapped and x.element == element)
        wrapped = next(earlier, None if holds else context.span)
    return replace(result, bounds=bounds if holds else None, wrapped=wrapped)


def checked_division(
    context: Context, dividend: Expression, divisor: Expression, sign: str
) -> tuple[Expression, Expression]:
    """The operands of one of NumPy's integer divisions."""
    if not (type(divisor) is Constant and divisor.value):
        dividend, divisor = context.share(dividend), context.let(divisor)
        context.divisors.add(divisor)
        message = f"integer division by zero: {{0}} {sign} 0"
        context.limit(operate("not_equal", divisor, 0), "division", message, dividend)
    return dividend, divisor


def _fold(name: str, left: Any, right: Any) -> Any:
    """Python's own result, or None if it is left to run time."""
    if not (isinstance(left, float) or isinstance(right, float)):
        if name == "power" and right < 0:
            return None
        # Computing a huge result could take hours, and the caller refuses it anyway.
        if name == "power" and (abs(left).bit_length() - 1) * right > MAX_CONSTANT_BITS:
            return 1 << MAX_CONSTANT_BITS
        if name == "shift_left" and left and right > MAX_CONSTANT_BITS:
            return 1 << MAX_CONSTANT_BITS
    try:
        result = _EXACT[name](left, right)
    except (ArithmeticError, ValueError):
        return None
    return None if isinstance(result, complex) else result


def _repeated_product(context: Context, base: Expression, count: int) -> Expression:
    if count <= 1:
        return base if count else build.constant(base.type, 1)
    half = context.share(_repeated_product(context, base, count // 2))
    square = operate("multiply", half, half)
    return operate("multiply", square, base) if count % 2 else square


def _integer_power(context: Context, base: Expression, exponent: Expression) -> Expression:
    if type(exponent) is Constant and exponent.value >= 0:
        return _repeated_product(context, context.share(base), exponent.value)
    if base.type.kind == "int":
        base, exponent = context.share(base), context.share(exponent)
        message = "negative integer power: {0} ** {1} (a float base allows it)"
        context.check(operate("greater_equal", exponent, 0), "value", message, base, exponent)
    return build.apply("power", base, exponent)


def float_power(context: Context, base: Expression, exponent: Expression) -> Expression:
    if wide := base.type.is_storage_only and base.type.computed_in:  # so that it rounds once
        widened = (cast(Scalar(x), wide) for x in (base, exponent))
        return build.cast(base.type, float_power(context, *widened))
    known = exponent.value if type(exponent) is Constant else None
    # Each further product can add an ULP, and each factor of a reciprocal another.
    if known in range(1, 9 if context.settings.fast_math else 5):
        return _repeated_product(context, context.share(base), int(known))  # type: ignore[arg-type]
    one = build.constant(base.type, 1)
    if known in range(-4 if context.settings.fast_math else -2, 0):
        reciprocal = context.share(operate("divide", one, base))
        return _repeated_product(context, reciprocal, -int(known))  # type: ignore[arg-type]
    if known == -0.5:
        return operate("divide", one, float_power(context, base, build.constant(base.type, 0.5)))
    if known == 0.5:
        # Unlike a square root, a power is positive at -0.0 and at minus infinity.
        base = context.share(base)
        root = build.apply("absolute", build.apply("sqrt", base))
        return choose(operate("equal", base, -math.inf), build.constant(base.type, math.inf), root)
    return build.apply("power", base, exponent)


def unary(context: Context, name: str, value: Scalar) -> Scalar:
    """`name` is "negate", "positive", "absolute" or "not", which here is `~`."""
    return context.exact(inexact_unary(context, name, value))


def inexact_unary(context: Context, name: str, value: Scalar) -> Scalar:
    if value.element.is_complex:
        return complex_numbers.unary(context, name, value)
    if value.cases:
        plain = partial(inexact_unary, context, name)
        return mixed.apply(context, name, mixed.promoted_type(value), plain, [value])
    if value.element.is_bool:
        if value.weak:
            value = context.bounded(Scalar(cast(value, I64), weak=True))
        elif name in ("negate", "positive"):
            raise context.error("a boolean has no sign", "use 'not', or convert it with int()")
        else:
            return Scalar(negation(value.expression)) if name == "not" else value
    if name == "not" and value.element.is_float:
        raise context.error(f"~ needs an integer, not {describe_type(value.type)}", "use 'not'")
    if name == "positive":
        return value
    if value.is_python_integer and value.known is None:
        return integers.unary(context, name, value)
    if name == "absolute" and value.element.kind == "uint":
        return value
    if value.known is not None:
        exact = ~value.known if name == "not" else PYTHON_OPERATORS[name](value.known)
        return literal(exact) if value.weak else Scalar(build.constant(value.element, exact))
    wraps = name == "negate" and value.element in (U8, U16)
    wrapped = value.wrapped or (context.span if wraps else None)
    return Scalar(build.apply(name, value.expression), value.weak, wrapped=wrapped)


def exact_type(left: Scalar, right: Scalar) -> Type | None:
    """A type in which two integers keep their values, if there is one."""
    types = []
    for value, other in (left, right), (right, left):
        adapts = value.weak and (value.element.is_bool or value.known is not None)
        if adapts and value.known is not None and not fits(value.known, other.element):
            if not fits(value.known, I64):
                return None
            adapts = False
        types.append(ScalarType(value.element, adapts))
    result = joined(*types)
    return result and result.element


def _by_value(value: Scalar) -> Scalar:
    return replace(value, cases=())


def require_comparable(context: Context, left: Scalar, right: Scalar) -> None:
    """NumPy compares its integers with any Python integer, but its booleans only with an i64."""
    for value, other in (left, right), (right, left):
        for case in cases_of(other) if value.is_python_integer and not value.cases else ():
            if case.type == (BOOL, False):
                require_fit(context, value, I64, unless=negation(case.flag))


def compare(context: Context, name: str, left: Scalar, right: Scalar) -> Scalar:
    """The operands may have overflow checks to come, and be in two words."""
    left, right = checked(left), checked(right)
    if left.element.is_complex or right.element.is_complex:
        left, right = (mixed.as_promoted(context, x) for x in (left, right))
        return complex_numbers.compare(context, name, left, right)
    require_comparable(context, left, right)
    if _needs_digits(left, right) or _needs_digits(right, left):
        return context.as_scalar(by_case(context, partial(compare, context, name), [left, right]))
    if left.cases or right.cases:
        result = compare(context, name, _by_value(left), _by_value(right))
        return mixed.as_compared(result, left, right)
    weak = left.weak and right.weak
    has_float = left.element.is_float or right.element.is_float
    if left.known is not None and right.known is not None and (weak or not has_float):
        return Scalar(Constant(BOOL, PYTHON_OPERATORS[name](left.known, right.known)), weak)
    if weak and has_float and (_may_round_to(left, right) or _may_round_to(right, left)):
        return Scalar(_compare_with_float(context, name, left, right), weak)
    if has_float:
        element = promote(context, (left.type, right.type)).element
        return Scalar(operate(name, cast(left, element), cast(right, element)), weak)
    return Scalar(_compare_integers(context, name, left, right), weak)


def _needs_digits(value: Scalar, other: Scalar) -> bool:
    """Whether a comparison may be between integers, or Python's numbers, that floats blur."""
    if not value.has_digits or _is_plain_float(other):
        return False
    return any(
        x.type.weak if x.type.element.is_float else magnitude(x.bounds) >= whole_floats(F64)[1]
        for x in cases_of(other)
    )


def _is_plain_float(value: Scalar) -> bool:
    """A constant to which no other integer rounds."""
    known = value.known
    return isinstance(known, float) and not whole_floats(F64)[1] <= abs(known) < math.inf


def _may_round_to(whole: Scalar, other: Scalar) -> bool:
    is_long = whole.element.is_integer and not lies_in(whole.interval, whole_floats(F64))
    return is_long and lies_in(whole.interval, WIDE) and not _is_plain_float(other)


def _compare_with_float(context: Context, name: str, left: Scalar, right: Scalar) -> Expression:
    """Python compares exact values. Only where the integer rounds to the float do digits count."""
    left, right = context.shared(left), context.shared(right)
    whole, real = (left, right) if right.element.is_float else (right, left)
    # The two are then close, so the difference of their low bits is the whole difference.
    x = cast(real, F64)
    turns = operate("multiply", build.apply("rint", operate("multiply", x, 2.0**-64)), 2.0**64)
    rest = context.share(operate("subtract", x, turns))
    bits = build.cast(I64, choose(operate("less", rest, 2.0**63), rest, operate("negate", rest)))
    pair = [cast(whole, I64), bits][:: 1 if whole is left else -1]
    floats = [context.share(cast(value, F64)) for value in (left, right)]
    by_digits = operate(name, operate("subtract", *pair), 0)
    return choose(operate("equal", *floats), by_digits, operate(name, *floats))


def _compare_integers(context: Context, name: str, left: Scalar, right: Scalar) -> Expression:
    holds = PYTHON_OPERATORS[name]
    if left.high or right.high:
        if not (lies_in(left.interval, WIDE) and lies_in(right.interval, WIDE)):
            return Constant(BOOL, holds(left.known or 0, right.known or 0))
        return wide.compare(name, *(wide.Words.of(context.shared(x)) for x in (left, right)))
    # A constant outside the other side's range compares alike with all of it, 0 included.
    if left.known is not None and not fits(left.known, right.element):
        return Constant(BOOL, holds(left.known, 0))
    if right.known is not None and not fits(right.known, left.element):
        return Constant(BOOL, holds(0, right.known))
    left, right = (replace(x, weak=False) if x.element == U64 else x for x in (left, right))
    if element := exact_type(left, right):
        element = U8 if element.is_bool else element
        return operate(name, cast(left, element), cast(right, element))
    left, right = context.shared(left), context.shared(right)
    signed, when_negative = (right, holds(0, -1)) if left.element == U64 else (left, holds(-1, 0))
    negative = operate("less", signed.expression, 0)
    unsigned = operate(name, cast(left, U64), cast(right, U64))
    return either(negative, unsigned) if when_negative else both(negation(negative), unsigned)


def extreme(context: Context, name: str, values: list[Scalar]) -> Scalar:
    """Python's `min` or `max`, which is one of the values, with that value's own type."""
    return reduce(lambda x, y: context.shallow(_better(context, name, x, y)), values)


def _better(context: Context, name: str, first: Any, second: Scalar) -> Any:
    """A u64 and a signed integer have no common type, so the result is then a union."""
    order = "less" if name == "min" else "greater"
    if is_union(first):
        (flag, one), *rest = alternatives(first)
        arms = (partial(_better, context, name, x, second) for x in (one, union_of(rest)))
        return branch(context, flag, *arms)
    if first.element.is_complex or second.element.is_complex:
        raise context.error(complex_numbers.NO_ORDER, complex_numbers.ORDER_HINT)
    if all(x.weak and x.known is not None and not x.cases for x in (first, second)):
        return second if PYTHON_OPERATORS[order](second.known, first.known) else first
    require_comparable(context, first, second)
    whole = NumberForm.of(first).joined(NumberForm.of(second))
    if whole is None:
        first, second = context.shared(first), context.shared(second)
        wins = compare(context, order, second, first).expression
        return branch(context, wins, lambda: second, lambda: first)
    form = whole
    if whole.type.element.is_integer:
        # A value past the other's bounds never wins, so it needs no room.
        bounds = result_interval(name, first.interval, second.interval) or whole.bounds
        for winner, loser in (first, second), (second, first):
            if not lies_in(clipped(loser.interval, bounds), loser.interval):
                return winner
        form = whole.with_python_bounds(clipped(whole.python_bounds or bounds, bounds))
    if len(whole.slots) > 1:
        first, second = context.shared(first), context.shared(second)
    leaves = [whole.leaves(context, value) for value in (first, second)]
    chosen = [operate(name, leaves[0][0], leaves[1][0])]
    if len(whole.slots) > 1:
        wins = context.share(compare(context, order, second, first).expression)
        selected = [choose(wins, new, old) for old, new in zip(*leaves, strict=True)]
        chosen = selected if whole.has_high_word else chosen + selected[1:]
    value = whole.assemble(iter(chosen), None)
    if form == whole:
        return value
    return form.assemble(iter(form.leaves(context, replace(value, bounds=form.bounds))), None)
