"""Lower each remaining bounds check to one unsigned comparison, with all else on a rare path.

k = index i of n               =>    k = i
                                     if u64(i) >= u64(n):        # rare
                                         k = i + n if i < 0 else i
                                         check u64(k) < u64(n)
"""

from collections import Counter
from itertools import pairwise

from kernelctl.ir.build import add, apply, cast, select
from kernelctl.ir.nodes import (
    Assign,
    Body,
    Check,
    Declare,
    Expression,
    If,
    Index,
    Let,
    Load,
    Statement,
)
from kernelctl.ir.types import U32, U64
from kernelctl.ir.walk import clone, contains, reads, splice, walk, with_bodies
from kernelctl.transforms.context import Context


def lower_indices(body: Body, context: Context, for_lanes: bool = False) -> Body:
    """`for_lanes` repeats a checked load on the rare path, so that the usual one never wraps."""
    if not contains(body, Index):
        return body
    values = context.values(body)

    def is_suspect(index: Index) -> Expression:
        """Holds of any index that is negative or too large; in narrow lanes if it came narrow."""
        source = values.operation(index.value)
        if source and source.operator == "cast":
            (narrow,) = source.operands
            if narrow.type.is_integer and narrow.type.bits <= 32:
                limit = cast(U32, apply("min", index.extent, 1 << 31))
                return apply("greater_equal", cast(U32, narrow), limit)
        return apply("greater_equal", cast(U64, index.value), cast(U64, index.extent))

    def lowered(index: Index, load: Load | None) -> Body:
        value, extent, span = index.value, index.extent, index.span
        wrapped = (
            select(apply("less", value, 0), add(value, extent), value) if index.wraps else value
        )
        if index.site is None:
            return (Let(index.variable, wrapped, span),)
        in_range = apply("less", cast(U64, wrapped), cast(U64, extent))
        check = Check(in_range, index.site, (value, extent), span)
        if not index.wraps:
            return If(is_suspect(index), (check,), (), span, True), Let(index.variable, value, span)
        variable = load.variable if load else index.variable
        result = context.names.variable(variable.type, mutable=True)

        def arm(position: Expression) -> Body:
            reading = (load,) if load else ()
            steps = Let(index.variable, position, span), *reading, Assign(result, variable, span)
            return clone(steps, context.names)

        return (
            Declare(result, None if load else value, span),
            If(is_suspect(index), (check, *arm(wrapped)), arm(value) if load else (), span, True),
            Let(variable, result, span),
        )

    def visit(statements: Body) -> Body:
        moved: set[Statement] = set()
        following = dict(pairwise(statements)) if for_lanes else {}

        def change(statement: Statement) -> Body:
            if not isinstance(statement, Index):
                return () if statement in moved else (with_bodies(statement, visit),)
            load = following.get(statement)
            is_checked = statement.wraps and statement.site is not None
            is_sole_use = isinstance(load, Load) and statement.variable in load.indices
            if not (is_checked and is_sole_use and uses[statement.variable] == 1):
                return lowered(statement, None)
            assert isinstance(load, Load)
            moved.add(load)
            return lowered(statement, load)

        return splice(statements, change)

    uses = Counter(variable for statement in walk(body) for variable in reads(statement))
    return visit(body)
