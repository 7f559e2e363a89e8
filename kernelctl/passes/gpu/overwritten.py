"""Find the array arguments that every call writes in full, so that none is copied to the device."""

from kernelctl.ir.build import ZERO
from kernelctl.ir.nodes import Array, Body, For, Return, Store
from kernelctl.ir.walk import contains
from kernelctl.passes.analysis.values import Values
from kernelctl.passes.context import Context
from kernelctl.passes.gpu.state import Decisions


def find_overwritten(body: Body, context: Context, decisions: Decisions) -> Body:
    written = {x.value: x.name for x in context.info.arguments if x.access == "write"}
    if not written or contains(body[:-1], Return) or contains(_inside_last(body), Return):
        return body
    values = Values(body, context.info)

    def covers(store: Store, array: Array, loops: list[For]) -> bool:
        ends = {loop.variable: loop.stop for loop in loops if loop.start == ZERO}
        axes = zip(store.indices, array.shape, strict=True)
        return len(set(store.indices)) == len(store.indices) == len(loops) and all(
            index in ends and values.form(ends[index]) == values.form(extent)  # type: ignore[index]
            for index, extent in axes
        )

    # Anything that can skip a store is in an If or a Block, and this looks into neither.
    def visit(statements: Body, loops: list[For]) -> None:
        for statement in statements:
            if isinstance(statement, For):
                visit(statement.body, [*loops, statement])
            elif isinstance(statement, Store) and statement.array in written:
                if covers(statement, statement.array, loops):
                    decisions.overwritten.add(written[statement.array])

    visit(body, [])
    return body


def _inside_last(body: Body) -> Body:
    return () if body and isinstance(body[-1], Return) else body[-1:]
