"""Sum small integers in a narrow type, a strip at a time, and only then into their wide total.

    for i in range(n):                   for each strip:
        total += i64(x[i] > 0)     =>        part = i16(0)
                                             for i in strip: part += i16(x[i] > 0)
                                             total += i64(part)

A count of bytes would otherwise spend most of its time widening each lane to 64 bits.
"""

from dataclasses import replace

from kernelctl.analysis.reductions import reduction_operator
from kernelctl.analysis.values import Values
from kernelctl.ir import nodes
from kernelctl.ir.build import cast, constant, integer
from kernelctl.ir.effects import DIVERGE, EXIT, ORDINARY, does_only
from kernelctl.ir.nodes import Assign, Body, Expression, For, Let, Operation, Reduce, Statement
from kernelctl.ir.types import I16, I32, I64, Type, limits
from kernelctl.ir.walk import changed_variables, contains, reads, transform, walk
from kernelctl.transforms.context import Context
from kernelctl.transforms.strip_mining import Strips


def narrow_sums(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial or context.settings.lanes == 1:
        return body
    values = context.values(body)
    block = context.machine.loops.narrow_sum_block

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or loop.schedule.cold or loop.schedule.lanes > 1:
            return None
        if contains(loop.body, For) or not does_only(loop.body, ORDINARY & ~(EXIT | DIVERGE)):
            return None
        totals = changed_variables(loop.body)
        if not totals or any(x.type != I64 or reduction_operator(loop, x) != "add" for x in totals):
            return None
        if not 4 * block < values.interval(values.trips(loop))[1] < 1 << 62:
            return None
        chains = [_Chain(loop, total, values) for total in totals]
        fitting = [x for x in (I16, I32) if all(block * c.most <= limits(x)[1] for c in chains)]
        return _in_blocks(loop, chains, fitting[0], context) if fitting else None

    return transform(body, change)


class _Chain:
    """The values that lead from a total back into it, and the most that one iteration adds."""

    def __init__(self, loop: For, total: nodes.Variable, values: Values) -> None:
        self.total = total
        self.running = {total}
        self.most = 0
        for statement in walk(loop.body):
            addends: list[Expression] = []
            if isinstance(statement, Reduce) and statement.variable == total:
                addends = [statement.value]
            elif isinstance(statement, Let) and not self.running.isdisjoint(reads(statement)):
                self.running.add(statement.variable)
                operands = getattr(statement.value, "operands", ())
                addends = [x for x in operands if x.type == I64 and x not in self.running]
            self.most += sum(max(map(abs, values.range_of(addend))) for addend in addends)


def _in_blocks(loop: For, chains: list[_Chain], type: Type, context: Context) -> Body:
    names, span, block = context.names, loop.span, context.machine.loops.narrow_sum_block
    narrow: dict[Expression, nodes.Variable] = {
        wide: names.variable(type, wide.name, wide.mutable)
        for chain in chains
        for wide in sorted(chain.running, key=lambda variable: variable.name)
    }

    def narrowed(value: Expression) -> Expression:
        if isinstance(value, Operation):
            return Operation(value.operator, type, tuple(map(narrowed, value.operands)))
        return value if value.type.is_bool else narrow.get(value) or cast(type, value)

    def change(statement: Statement) -> Body | None:
        if not isinstance(statement, Let | Assign | Reduce) or statement.variable not in narrow:
            return None
        variable, value = narrow[statement.variable], narrowed(statement.value)
        return (replace(statement, variable=variable, value=value),)

    totals, blocks = [chain.total for chain in chains], Strips(loop, integer(block), names)
    work: Body = (
        *(nodes.Declare(narrow[total], constant(type, 0), span) for total in totals),
        blocks.across(transform(loop.body, change)),
        *(Reduce(total, "add", cast(I64, narrow[total]), span) for total in totals),
    )
    context.remark("unroll", span, f"summed as {type} in blocks of {block}")
    return (blocks.each(work),)
