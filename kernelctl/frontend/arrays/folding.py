"""The inner loops of a reduction or a product."""

from collections.abc import Callable, Sequence

from kernelctl.frontend.arrays.nests import Positions, StatementLoops, emit_versions
from kernelctl.frontend.context import Context
from kernelctl.ir.nodes import Declare, Expression, Reduce


def fold(
    context: Context,
    nest: StatementLoops | None,
    shape: Sequence[Expression],
    operator: str,
    start: Expression,
    term: Callable[[StatementLoops, Positions], Expression],
    accurate: bool = False,
) -> Expression:
    """`start`, combined with the term at every position. Without a `nest` it makes its own."""
    total = context.names.variable(start.type, mutable=True)
    context.emit(Declare(total, start, context.span, accurate))

    def emit(nest: StatementLoops) -> None:
        with nest.loops(shape) as at:
            context.emit(Reduce(total, operator, term(nest, at), context.span))

    if nest:
        emit(nest)
    else:
        emit_versions(context, emit)
    return context.let(total)
