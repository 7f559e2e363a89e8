"""Loop-invariant code motion for loads, out of innermost loops.

for j in range(n):                   if n > 0:
    y[j] = a[i] * x[j]         =>        t = a[i]
                                         for j in range(n): y[j] = t * x[j]
"""

from dataclasses import replace

from kernelctl.analysis.values import defined_in
from kernelctl.ir.build import apply
from kernelctl.ir.effects import COMPUTE, POLL, own_effects
from kernelctl.ir.nodes import Body, For, If, Load, Statement, While
from kernelctl.ir.walk import bodies, contains, reads, transform
from kernelctl.transforms.context import Context


def hoist_loads(body: Body, context: Context) -> Body:
    aliases = context.aliases(body)

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or loop.schedule.cold or contains(loop.body, For, While):
            return None
        inside = defined_in(loop)
        local = aliases.within(loop.body)
        hoisted: dict[Statement, None] = {}
        for statement in loop.body:
            # Past a check or a branch, the load may depend on its outcome to be in range.
            if bodies(statement) or own_effects(statement) & ~(COMPUTE | POLL):
                break
            unchanged = isinstance(statement, Load) and local.is_read_only(statement.array)
            if unchanged and not any(variable.name in inside for variable in reads(statement)):
                hoisted[statement] = None
        if not hoisted:
            return None
        rest = replace(loop, body=tuple(x for x in loop.body if x not in hoisted))
        return (If(apply("less", loop.start, loop.stop), (*hoisted, rest), (), loop.span),)

    return transform(body, change)
