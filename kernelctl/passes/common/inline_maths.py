"""Replace each operator that the machine lacks by its code from mathlib."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from kernelctl.errors import Span
from kernelctl.ir.nodes import Body, Expression, Let, Operation, Statement
from kernelctl.ir.operators import LIBRARY
from kernelctl.ir.walk import applies, clone, expressions, transform, walk, with_expressions
from kernelctl.transforms.context import Context
from kernelctl.transforms.restructure import restructure

_ROUNDING = frozenset(["floor", "ceil", "trunc", "rint"])


def inline_long_maths(body: Body, context: Context) -> Body:
    """`comb` can loop for ever, so its loop has to be there when polls are added."""
    if not any(applies(statement, "comb") for statement in walk(body)):
        return body
    return restructure(_inline(body, context, lambda x: x.operator == "comb"), context)


def inline_maths(body: Body, context: Context) -> Body:
    def is_missing(operation: Operation) -> bool:
        if operation.operator in ("floor_divide", "modulo"):
            return operation.type.is_float
        if operation.operator in _ROUNDING:
            return not context.machine.rounding
        return operation.operator in LIBRARY

    return _inline(body, context, is_missing)


def _inline(body: Body, context: Context, is_missing: Callable[[Operation], bool]) -> Body:
    def change(statement: Statement) -> Iterable[Statement] | None:
        before: list[Statement] = []

        def expand(value: Expression) -> Expression:
            if not isinstance(value, Operation):
                return value
            value = replace(value, operands=tuple(map(expand, value.operands)))
            if not is_missing(value):
                return value
            call = _call(value, statement.span, context)
            before.extend(transform(call, change))
            return call[-1].variable  # type: ignore[union-attr]

        expanded = with_expressions(statement, expand)
        return (*before, expanded) if before else None

    return transform(body, change)


def _call(operation: Operation, span: Span, context: Context) -> Body:
    """Statements whose last defines the result. They take the caller's span, as `inspect` needs."""
    # Costly to import, and most kernels need none.
    from kernelctl.frontend.lowering.maths_functions import implementation

    names, fast_math = context.names, context.settings.fast_math
    function = implementation(operation.operator, operation.type, context.machine, fast_math)
    arguments = [Let(names.variable(x.type), x, span) for x in operation.operands]
    mapping: dict[str, Expression] = {
        parameter.name: argument.variable
        for parameter, argument in zip(function.parameters, arguments, strict=True)
    }
    *body, end = transform(clone(function.body, names, mapping), lambda x: (replace(x, span=span),))
    return (*arguments, *body, Let(names.variable(operation.type), expressions(end)[0], span))
