"""Find the array arguments that every call writes in full, so that none is copied to the device.

    for i in prange(len(y)): y[i] = x[i]       # the old elements of `y` never matter

It changes no code.
"""

from kernelctl.ir.affine import Affine
from kernelctl.ir.build import ZERO
from kernelctl.ir.effects import ORDINARY, RETURN, does_only
from kernelctl.ir.nodes import Body, Expression, For, Return, Store
from kernelctl.passes.gpu.nests import linear_form
from kernelctl.passes.gpu.state import Decisions
from kernelctl.transforms.context import Context


def find_overwritten(body: Body, context: Context, decisions: Decisions) -> Body:
    written = {x.value: x.name for x in context.info.arguments if x.access == "write"}
    work = body[:-1] if body and isinstance(body[-1], Return) else body
    if not written or not does_only(work, ORDINARY & ~RETURN):
        return body
    values = context.values(body)

    def covers(store: Store, loops: list[For]) -> bool:
        ends: dict[Expression, Affine | None] = {
            loop.variable: values.form(loop.stop) for loop in loops if loop.start == ZERO
        }
        extents = [linear_form(extent, values) for extent in store.array.shape]
        whole = len(loops) == len(extents) and ends == dict(
            zip(store.indices, extents, strict=True)
        )
        return whole and len(ends) == len(loops) and store.array in written

    # Anything that can skip a store is in an If or a Block, and this looks into neither.
    def visit(statements: Body, loops: list[For]) -> None:
        for statement in statements:
            if isinstance(statement, For):
                visit(statement.body, [*loops, statement])
            elif isinstance(statement, Store) and covers(statement, loops):
                decisions.overwritten.add(written[statement.array])

    visit(body, [])
    return body
