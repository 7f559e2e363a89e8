"""Unroll-and-jam: several iterations of an outer loop share one run of the loops inside it.

for k in range(n):                   for k in range(n):
    s += a[i, k] * b[k]        =>        t = b[k]
                                         s0 += a[i, k] * t; s1 += a[i + 1, k] * t
"""

from kernelctl.analysis.variance import Variance
from kernelctl.ir import nodes
from kernelctl.ir.build import Names, add
from kernelctl.ir.nodes import Body, Expression, Statement, Variable
from kernelctl.ir.walk import clone, defines, expressions, with_bodies


def jam(body: Body, variable: Variable, count: int, variance: Variance, names: Names) -> Body:
    """`body` for `count` values from `variable` on. What they have in common is done once."""
    copies: list[dict[str, Expression]] = [
        {variable.name: add(variable, at)} for at in range(count)
    ]

    def is_shared(statement: Statement) -> bool:
        if isinstance(statement, nodes.Block):
            return statement.label not in variance.divergent_blocks
        if isinstance(statement, nodes.Assign | nodes.Reduce):
            return variance.is_uniform(statement.variable)
        uniform = variance.is_uniform(*expressions(statement), *defines(statement))
        return uniform and not isinstance(statement, nodes.Update)

    def visit(statements: Body) -> Body:
        result: list[Statement] = []
        waiting: list[Statement] = []

        # One copy's statements stay together, which keeps fewer values in registers at once.
        def flush() -> None:
            result.extend(x for values in copies for x in clone(tuple(waiting), names, values))
            waiting.clear()

        for statement in statements:
            if not is_shared(statement):
                waiting.append(statement)
                continue
            writes = any(not isinstance(x, nodes.Let | nodes.Load) for x in waiting)
            if not isinstance(statement, nodes.Let | nodes.Load) or writes:
                flush()
            result.append(with_bodies(statement, visit))
        flush()
        return tuple(result)

    return visit(body)
