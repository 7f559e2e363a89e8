"""Convert floats to i64 through 32 bits, with the full rule and its check on a rare path.

    check x fits i64                     k = i64(i32(x))
    k = i64(x)                     =>    if not abs(x) < 2 ** 31:    # rare
                                             check x fits i64; k = i64(x)

Saturation costs several instructions, and before AVX-512 no x86 converts a vector to 64 bits.
"""

from kernelctl.analysis.values import Values
from kernelctl.ir.build import apply, cast
from kernelctl.ir.nodes import (
    Assign,
    Body,
    Check,
    Constant,
    Declare,
    Expression,
    If,
    Let,
    Operation,
    Statement,
)
from kernelctl.ir.types import I32, I64
from kernelctl.ir.walk import splice, walk, with_bodies
from kernelctl.transforms.context import Context

_NARROW = 2.0**31


def convert_narrowly(body: Body, context: Context) -> Body:
    converts = any(type(x) is Let and _converted_float(x.value) for x in walk(body))
    if not converts or context.machine.architecture != "x86_64":
        return body

    values = context.values(body)

    def visit(statements: Body) -> Body:
        checks: dict[
            Expression, Check
        ] = {}  # by the float, since the last statement with an effect
        moved: dict[Statement, Body] = {}
        for statement in statements:
            if isinstance(statement, Check) and (checked := _checked_float(statement, values)):
                checks = {checked: statement}
            elif not isinstance(statement, Let):
                checks = {}
            elif source := _converted_float(statement.value):
                guard = (checks.pop(source),) if source in checks else ()
                moved |= dict.fromkeys(guard, ())
                moved[statement] = _narrowly(statement, source, guard, context)
        return splice(statements, lambda x: moved.get(x, (with_bodies(x, visit),)))

    return visit(body)


def _converted_float(value: Expression) -> Expression | None:
    if (
        isinstance(value, Operation)
        and value.operator in ("cast", "truncate")
        and value.type == I64
    ):
        return value.operands[0] if value.operands[0].type.is_float else None
    return None


def _checked_float(check: Check, values: Values) -> Expression | None:
    """The float of a check that holds wherever that is under 2**31 in size."""
    both = values.operation(check.condition)
    tests = [values.operation(x) for x in both.operands] if both and both.operator == "and" else []
    match tests:
        case [
            Operation("greater_equal", _, (first, Constant(_, low))),
            Operation("less", _, (second, Constant(_, high))),
        ] if first == second and first.type.is_float and low <= -_NARROW and high >= _NARROW:
            return first
    return None


def _narrowly(conversion: Let, source: Expression, guard: Body, context: Context) -> Body:
    result, span = context.names.variable(I64, mutable=True), conversion.span
    fits = apply("less", apply("absolute", cast(source.type.computed_in, source)), _NARROW)
    return (
        Declare(result, cast(I64, Operation("truncate", I32, (source,))), span),
        If(
            apply("not", fits),
            (*guard, Assign(result, conversion.value, span)),
            (),
            span,
            rare=True,
        ),
        Let(conversion.variable, result, span),
    )
