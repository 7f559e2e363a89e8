"""Convert floats to 64-bit integers through 32 bits, with the full rule on a rare path.

Saturation costs several instructions, and before AVX-512 no x86 converts a vector to 64 bits.
"""

from kernelctl.ir.build import apply, cast
from kernelctl.ir.nodes import Assign, Body, Declare, If, Let, Operation, Statement
from kernelctl.ir.types import I32, I64
from kernelctl.ir.walk import transform
from kernelctl.passes.context import Context


def convert_narrowly(body: Body, context: Context) -> Body:
    if context.machine.architecture != "x86_64":
        return body

    def change(statement: Statement) -> Body | None:
        if not (isinstance(statement, Let) and isinstance(statement.value, Operation)):
            return None
        variable, value, span = statement.variable, statement.value, statement.span
        converts = value.operator in ("cast", "truncate") and value.type == I64
        if not (converts and value.operands[0].type.is_float):
            return None
        result = context.names.variable(I64, mutable=True)
        fits = apply("less", apply("absolute", value.operands[0]), 2.0**31)
        return (
            Declare(result, cast(I64, Operation("truncate", I32, value.operands)), span),
            If(apply("not", fits), (Assign(result, value, span),), (), span, rare=True),
            Let(variable, result, span),
        )

    return transform(body, change)
