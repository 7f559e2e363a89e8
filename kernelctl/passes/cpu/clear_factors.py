"""Mask a vector multiply-add by zeroing its factors, rather than by blending its result.

    select(m, muladd(a, b, s), s)  =>    muladd(select(m, a, -0.0), select(m, b, 0.0), s)

Blends compete with multiplications for the same ports, and sums that share a factor share its
zeroing. The product of a masked lane is -0.0, which leaves any sum as it was.
"""

from kernelctl.ir.build import apply, constant, select
from kernelctl.ir.nodes import Body, Expression, Let, Operation, Statement
from kernelctl.ir.walk import transform, walk
from kernelctl.transforms.context import Context


def clear_factors(body: Body, context: Context) -> Body:
    if context.machine.mask_registers or not context.machine.fma:
        return body
    sums: dict[Expression, tuple[Expression, ...]] = {
        x.variable: x.value.operands
        for x in walk(body)
        if isinstance(x, Let) and isinstance(x.value, Operation) and x.value.operator == "muladd"
    }

    def change(statement: Statement) -> Body | None:
        match statement:
            case Let(variable, Operation("select", type, (mask, new, old)), span):
                if mask.type.lanes == 1 or new not in sums or sums[new][2] != old:
                    return None
                (left, right, _), zero = sums[new], constant(type, 0)
                left = apply("negate", select(mask, apply("negate", left), zero))
                return (Let(variable, apply("muladd", left, select(mask, right, zero), old), span),)
        return None

    return transform(body, change) if sums else body
