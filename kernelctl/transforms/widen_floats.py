"""Do the arithmetic of storage-only floats in the wider type that their format names.

    z: f16 = x * y        ->  z: f16 = f16(f32(x) * f32(y))
    reduce s add z        ->  reduce s add f32(z), where s is an f32 that each read rounds

Afterwards such a value is only loaded, stored, selected and cast, so later passes and the back ends
need no arithmetic for it. A reduction may run in any order, and is rounded once, as NumPy's is.
"""

from dataclasses import replace

from kernelctl.ir.build import apply, bitcast, cast, constant, select
from kernelctl.ir.nodes import (
    Assign,
    Atomic,
    Body,
    Declare,
    Expression,
    Operation,
    Reduce,
    Statement,
    Update,
    Variable,
)
from kernelctl.ir.operators import CONVERSIONS
from kernelctl.ir.types import F64, FLOAT_TYPES
from kernelctl.ir.walk import expressions, transform, walk, with_expressions

_STORAGE_ONLY = frozenset(type for type in FLOAT_TYPES if type.is_storage_only)


def widen_floats(body: Body) -> Body:
    users = {statement for statement in walk(body) if _uses_any(statement)}
    if not users:
        return body
    totals = {
        x.variable: Variable(x.variable.name, x.variable.type.computed_in, mutable=True)
        for x in users
        if isinstance(x, Reduce) and x.variable.type in _STORAGE_ONLY
    }

    def rewrite(value: Expression) -> Expression:
        if isinstance(value, Operation):
            operands = tuple(map(rewrite, value.operands))
            return _widened(Operation(value.operator, value.type, operands, value.detail))
        return cast(value.type, totals.get(value, value)) if isinstance(value, Variable) else value

    def change(statement: Statement) -> Body:
        statement = with_expressions(statement, rewrite, lambda x: totals.get(x, x))
        is_fetched = isinstance(statement, Atomic)  # whose value has the type of what it gives
        match statement:
            case Declare(total, value) | Assign(total, value) | Reduce(total, _, value) if value:
                return (replace(statement, value=cast(total.type, value)),)
            case Update(array, _, _, value) if value.type == array.element and not is_fetched:
                return (replace(statement, value=_wide(value)),)
        return (statement,)

    return transform(body, change)


def _uses_any(statement: Statement) -> bool:
    pending = list(expressions(statement))
    for value in pending:
        if value.type in _STORAGE_ONLY:
            return True
        if type(value) is Operation:
            pending += value.operands
    return False


def _wide(value: Expression) -> Expression:
    return cast(value.type.computed_in, value)


def _widened(operation: Operation) -> Expression:
    name, type, operands = operation.operator, operation.type, operation.operands
    if (
        name == "select"
        or name in CONVERSIONS
        or not any(x.type in _STORAGE_ONLY for x in operands)
    ):
        return operation
    if name == "nextafter":
        return _next_after(*operands)
    if name == "fma":  # rounding from f32 could meet a tie that the exact value is not
        return cast(type, apply(name, *(cast(F64, x) for x in operands)))
    result = apply(name, *map(_wide, operands))
    if name == "ulp":
        narrow, wide = type.format, result.type.format
        spacing = apply("multiply", result, narrow.epsilon / wide.epsilon)
        result = apply("maximum", spacing, narrow.smallest_normal * narrow.epsilon)
    return cast(type, result)


def _next_after(start: Expression, toward: Expression) -> Expression:
    """Neighbouring floats of one sign have neighbouring bit patterns."""
    type, word, x, y = start.type, start.type.held_as, _wide(start), _wide(toward)
    inward = apply("xor", apply("greater", y, x), apply("greater", x, 0))
    bits = apply("add", bitcast(word, start), select(inward, constant(word, -1), constant(word, 1)))
    least = constant(x.type, type.format.smallest_normal * type.format.epsilon)
    moved = select(
        apply("equal", x, 0), cast(type, apply("copysign", least, y)), bitcast(type, bits)
    )
    differ = apply("or", apply("less", x, y), apply("greater", x, y))
    return select(differ, moved, select(apply("equal", x, x), toward, start))
