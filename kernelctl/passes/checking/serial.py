"""A kernel as one thread runs it in source order, and the passes that such a build needs."""

from dataclasses import replace

from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.nodes import (
    Body,
    Check,
    Expression,
    For,
    Operation,
    Print,
    Reduce,
    Statement,
    Update,
)
from kernelctl.ir.walk import transform, with_expressions
from kernelctl.passes.cpu.pipeline import CPU_PASSES

SERIAL_PASSES = tuple(step for step in CPU_PASSES if not step.optional)
_OVERFLOWS = ("overflow", "from_f32", "from_f64")


def in_source_order(definition: KernelDefinition) -> KernelDefinition:
    """With no parallel loop, no licence to regroup arithmetic, and nothing printed."""

    def change(statement: Statement) -> Body | None:
        match statement:
            case For(parallel=True):
                return (replace(statement, parallel=False),)
            case Update():
                return (replace(statement, shared=False),)
            case Print():
                return ()
        return None

    settings = replace(definition.settings, fast_math=False, debug=False, lanes=1)
    return replace(definition, settings=settings).rewritten(lambda body: transform(body, change))


def wrapping(definition: KernelDefinition) -> KernelDefinition:
    """Integers wrap and floats saturate, as with `checked=False`, but indices are still checked."""

    def change(statement: Statement) -> Body | None:
        match statement:
            case Check() if definition.sites[statement.site].kind in _OVERFLOWS:
                return ()
            case Reduce():
                statement = replace(statement, site=None)
        return (with_expressions(statement, _saturating),)

    return definition.rewritten(lambda body: transform(body, change))


def _saturating(expression: Expression) -> Expression:
    if not isinstance(expression, Operation):
        return expression
    operator = "cast" if expression.operator == "truncate" else expression.operator
    operands = tuple(map(_saturating, expression.operands))
    return Operation(operator, expression.type, operands, expression.detail)
