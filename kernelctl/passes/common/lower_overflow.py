"""Spell out the overflow checks that were neither proved nor hoisted.

A checked sum or product cannot test each step, since its steps have no order. A second reduction in
floats follows it instead, and shows afterwards whether it wrapped:

    for i in prange(n):                     shadow = f64(total)
        reduce total add x, checked    =>   for i in prange(n):
                                                reduce total add x; reduce shadow add f64(x)
                                            check abs(shadow - f64(total)) < 2**63
"""

from dataclasses import replace

from kernelctl.ir.build import TRUE, apply, cast
from kernelctl.ir.effects import ORDINARY, RETURN, does_only
from kernelctl.ir.nodes import (
    Assign,
    Body,
    Check,
    Constant,
    Declare,
    Expression,
    For,
    Let,
    Operation,
    Reduce,
    Statement,
    Variable,
)
from kernelctl.ir.operators import FITS, OVERFLOW_TESTS
from kernelctl.ir.types import F32, F64, Type, limits
from kernelctl.ir.walk import (
    changed_variables,
    escaping_labels,
    reads,
    splice,
    transform,
    transform_outermost,
    walk,
    with_bodies,
)
from kernelctl.transforms.context import Context


def lower_overflow_checks(body: Body, context: Context, has_flag: bool = False) -> Body:
    """If the machine `has_flag` for overflow, a test of two variables is left to that."""
    if any(isinstance(x, Reduce) and x.site is not None for x in walk(body)):
        body = _with_shadows(body, context)
    return _spelt_out(body, has_flag)


def spell_out_on_lanes(body: Body, _: Context) -> Body:
    """Vectors have no overflow flag."""

    def change(loop: Statement) -> Body | None:
        if isinstance(loop, For) and loop.schedule.lanes > 1:
            return (with_bodies(loop, lambda inner: _spelt_out(inner, has_flag=False)),)
        return None

    return transform_outermost(body, change)


def _spelt_out(body: Body, has_flag: bool) -> Body:
    def change(statement: Statement) -> Body | None:
        match statement:
            case Let(variable, Operation() as test, span) if test.operator in OVERFLOW_TESTS:
                spelt = _spelt(test, has_flag)
                return None if spelt is test else (Let(variable, spelt, span),)
            case Reduce(variable, operator, value, span, int(site)):
                fits = _spelt(apply(f"{operator}_fits", variable, value), has_flag)
                return Check(fits, site, (), span), replace(statement, site=None)
        return None

    return transform(body, change)


def _spelt(test: Operation, has_flag: bool) -> Expression:
    first, second = test.operands[:2]
    if test.operator == "within":
        return _within(first, *(x.value for x in test.operands[1:] if isinstance(x, Constant)))
    operator, (low, high) = FITS[test.operator], limits(first.type)
    if isinstance(first, Constant) and operator != "subtract":
        first, second = second, first
    if isinstance(second, Constant):
        if operator != "multiply":
            step = second.value if operator == "add" else -second.value
            return _within(first, low - step, high - step)
        factor = second.value
        least, most = (low, high) if factor > 0 else (high, low)
        return _within(first, -(-least // factor), most // factor) if factor else TRUE
    if isinstance(first, Constant):
        return _within(second, first.value - high, first.value - low)
    if has_flag:
        return test
    result = apply(operator, first, second)
    if operator == "multiply":
        # A product that wraps is off by at least 2**64, which even an f32 estimate shows.
        estimate = apply("multiply", cast(F32, first), cast(F32, second))
        return apply(
            "less", apply("absolute", apply("subtract", estimate, cast(F32, result))), 2.0**63
        )
    other = apply("xor", second, result if operator == "add" else first)
    return apply("greater_equal", apply("and", apply("xor", first, result), other), 0)


def _within(value: Expression, low: int, high: int) -> Expression:
    """As one comparison."""
    least, most = limits(value.type)
    if low <= least:
        return apply("less_equal", value, min(high, most))
    if high >= most:
        return apply("greater_equal", value, low)
    unsigned = Type("uint", value.type.bits)
    return apply("less_equal", cast(unsigned, apply("subtract", value, low)), high - low)


def _with_shadows(body: Body, context: Context) -> Body:
    def change(statement: Statement) -> Body:
        before: list[Statement] = []
        after: list[Statement] = []
        for step in _checked_reductions(statement) if isinstance(statement, For) else ():
            total, shadow = step.variable, context.names.variable(F64, mutable=True)
            statement = _shadowed(statement, total, shadow)
            gap = apply("absolute", apply("subtract", shadow, cast(F64, total)))
            # The shadow of a huge product with a zero in it is NaN, and passes.
            holds = apply("not", apply("greater_equal", gap, 2.0**63))
            before.append(Declare(shadow, cast(F64, total), step.span))
            after.append(Check(holds, step.site or 0, (), step.span))
        return (*before, with_bodies(statement, lambda inner: splice(inner, change)), *after)

    return splice(body, change)


def _checked_reductions(loop: For) -> list[Reduce]:
    """A checked step of each outer variable that the loop only reduces, with one operator."""
    statements = list(walk(loop.body))
    exits = bool(escaping_labels(loop.body)) or not does_only(loop.body, ORDINARY & ~RETURN)
    found = []
    for variable in changed_variables(loop.body):
        changes = [
            x for x in statements if isinstance(x, Assign | Reduce) and x.variable == variable
        ]
        checked = [x for x in changes if isinstance(x, Reduce) and x.site is not None]
        is_pure = len({getattr(x, "operator", None) for x in changes}) == 1
        is_read = any(variable in reads(x) for x in statements)
        if checked and is_pure and (loop.parallel or not (is_read or exits)):
            found.append(checked[0])
    return found


def _shadowed(loop: Statement, total: Variable, shadow: Variable) -> Statement:
    def change(step: Statement) -> Body | None:
        if not isinstance(step, Reduce) or step.variable != total:
            return None
        return replace(step, site=None), Reduce(
            shadow, step.operator, cast(F64, step.value), step.span
        )

    return with_bodies(loop, lambda body: transform(body, change))
