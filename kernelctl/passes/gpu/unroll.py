"""Fully unroll the loops that the mapping marked, last of all so that no pass works on the copies.

for k in range(2): s += t[k]   =>    s += t[0]; s += t[1]
"""

from kernelctl.ir.build import integer
from kernelctl.ir.nodes import Body, Constant, For, Statement
from kernelctl.ir.walk import clone, transform
from kernelctl.passes.gpu.state import Decisions
from kernelctl.transforms.context import Context


def unroll_marked(body: Body, context: Context, decisions: Decisions) -> Body:
    def change(loop: Statement) -> list[Statement] | None:
        if not isinstance(loop, For) or loop.variable.name not in decisions.unrolled:
            return None
        assert isinstance(loop.start, Constant) and isinstance(loop.stop, Constant)
        return [
            statement
            for trip in range(loop.start.value, loop.stop.value, loop.step)
            for statement in clone(loop.body, context.names, {loop.variable.name: integer(trip)})
        ]

    return transform(body, change) if decisions.unrolled else body
