"""Load an element before an innermost loop if each iteration would load it unchanged."""

from dataclasses import replace

from kernelctl.analysis.aliasing import accesses_in
from kernelctl.analysis.values import defined_in
from kernelctl.ir.build import apply
from kernelctl.ir.nodes import Assign, Body, For, If, Let, Load, Poll, Statement, Store, While
from kernelctl.ir.walk import contains, reads, transform
from kernelctl.transforms.context import Context


def hoist_loads(body: Body, context: Context) -> Body:
    aliases = context.aliases(body)

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or loop.schedule.cold or contains(loop.body, For, While):
            return None
        inside = defined_in(loop)
        written = {
            aliases.group(x.array) for x in accesses_in(loop.body) if not isinstance(x, Load)
        }
        hoisted: dict[Statement, None] = {}
        for statement in loop.body:
            # Past a check or a branch, the load may depend on its outcome to be in range.
            if not isinstance(statement, Let | Assign | Load | Store | Poll):
                break
            unchanged = (
                isinstance(statement, Load) and aliases.group(statement.array) not in written
            )
            if unchanged and not any(variable.name in inside for variable in reads(statement)):
                hoisted[statement] = None
        if not hoisted:
            return None
        rest = replace(loop, body=tuple(x for x in loop.body if x not in hoisted))
        return (If(apply("less", loop.start, loop.stop), (*hoisted, rest), (), loop.span),)

    return transform(body, change)
