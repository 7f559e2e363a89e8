"""Spell out each remaining Index as one unsigned comparison, with all else on a rare path."""

from kernelctl.ir.build import add, apply, cast, select
from kernelctl.ir.nodes import Assign, Body, Check, Declare, Expression, If, Index, Let, Statement
from kernelctl.ir.types import I64, U32, U64
from kernelctl.ir.walk import contains, transform
from kernelctl.passes.analysis.values import Values
from kernelctl.passes.context import Context


def lower_indices(body: Body, context: Context) -> Body:
    if not contains(body, Index):
        return body
    values = Values(body, context.info)

    def is_suspect(index: Index) -> Expression:
        """Holds of any index that is negative or too large; in narrow lanes if it came narrow."""
        source = values.operation(index.value)
        if source and source.operator == "cast":
            (narrow,) = source.operands
            if narrow.type.is_integer and narrow.type.bits <= 32:
                limit = cast(U32, apply("min", index.extent, 1 << 31))
                return apply("greater_equal", cast(U32, narrow), limit)
        return apply("greater_equal", cast(U64, index.value), cast(U64, index.extent))

    def change(index: Statement) -> Body | None:
        if not isinstance(index, Index):
            return None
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
        result = context.names.variable(I64, mutable=True)
        return (
            Declare(result, value, span),
            If(is_suspect(index), (check, Assign(result, wrapped, span)), (), span, rare=True),
            Let(index.variable, result, span),
        )

    return transform(body, change)
