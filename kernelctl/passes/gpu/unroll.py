"""Unroll the loops that the mapping asked for, last of all so that no pass works on the copies."""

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
            for turn in range(loop.start.value, loop.stop.value, loop.step)
            for statement in clone(loop.body, context.names, {loop.variable.name: integer(turn)})
        ]

    return transform(body, change) if decisions.unrolled else body
