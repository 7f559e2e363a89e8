"""Automatic parallelisation of a `range` along a row, where it has no loop-carried dependence.

    for i in prange(n):                  for i in prange(n):
        for j in range(m):         =>        for j in prange(m):
            y[i, j] = x[i, j]                    y[i, j] = x[i, j]

Otherwise each thread would walk a row of its own, and no access would be coalesced.
"""

from dataclasses import replace

from kernelctl.analysis.aliasing import accesses_in
from kernelctl.analysis.legality import is_unordered
from kernelctl.analysis.nests import (
    LoopAxis,
    is_repeatable,
)
from kernelctl.analysis.reductions import reduction_operator
from kernelctl.ir import nodes
from kernelctl.ir.build import apply, conjunction, trip_count
from kernelctl.ir.effects import ATOMIC, COMPUTE, LEAVE, does_only
from kernelctl.ir.nodes import Body, Expression, For, If, Reduce, Statement
from kernelctl.ir.walk import changed_variables, clone, contains, splice, transform_outermost, walk
from kernelctl.passes.gpu.nests import GridNest
from kernelctl.passes.gpu.state import Decisions, Mapper
from kernelctl.transforms.context import Context

# With a check, the order of the iterations would decide which fault is reported.
_UNORDERED = COMPUTE | ATOMIC | LEAVE


def spread_rows(body: Body, context: Context, decisions: Decisions) -> Body:
    grids = [x for x in walk(body) if isinstance(x, For) and x.parallel]
    if not any(isinstance(x, For) and not x.parallel for grid in grids for x in grid.body):
        return body
    mapper = Mapper(body, context, decisions)

    def change(loop: Statement) -> Body | None:
        if not (isinstance(loop, For) and loop.parallel):
            return None
        return (loop,) if loop.schedule.cold else _spread(GridNest(loop, mapper), mapper)

    return transform_outermost(body, change)


def _spread(nest: GridNest, mapper: Mapper) -> Body:
    if chain := _ending_chain(nest, mapper):
        return _with_parallel(nest.loop, chain, mapper)
    loops = [x for x in nest.body if contains((x,), For, nodes.While)]
    rows = [x for x in loops if isinstance(x, For) and _is_free(x, nest, mapper)]
    # One loop that only reduces does better with a few lanes, as in segments.py.
    several = len(rows) > 1 or any(contains(x.body, nodes.Store) for x in rows)
    if rows != loops or not several or not any(_coalesces(x, nest, mapper) for x in rows):
        return (nest.loop,)
    long: list[Expression] = [
        apply("greater_equal", trip_count(x), mapper.tuning.long_row) for x in rows
    ]
    spread = _with_parallel(nest.loop, rows, mapper)
    return (If(conjunction(long), spread, clone((nest.loop,), mapper.names), nest.span),)


def _ending_chain(nest: GridNest, mapper: Mapper) -> list[For]:
    """The loops that can join the nest's own grid, down to the last that coalesces."""
    body, chain = nest.body, list[For]()
    while body and isinstance(loop := body[-1], For) and not changed_variables(loop.body):
        plain = all(is_repeatable(x, nest.aliases) for x in body[:-1])
        if not plain or not _is_free(loop, nest, mapper):
            break
        body, chain = loop.body, [*chain, loop]
    while chain and not _coalesces(chain[-1], nest, mapper):
        chain.pop()
    return chain


def _is_free(loop: For, nest: GridNest, mapper: Mapper) -> bool:
    if loop.parallel or loop.schedule.cold or not nest.is_fixed(loop.start, loop.stop):
        return False
    fast_math = mapper.settings.fast_math
    is_plain = does_only(loop.body, _UNORDERED)
    return is_plain and is_unordered(loop, mapper.values, mapper.aliases, fast_math)


def _coalesces(loop: For, nest: GridNest, mapper: Mapper) -> bool:
    """Whether it suits neighbouring threads better than the grid's own last axis does."""
    own, accesses = LoopAxis(loop, loop.body, mapper.values), accesses_in(loop.body)
    return sum(map(own.streams, accesses)) > sum(map(nest.axes[-1].streams, accesses))


def _with_parallel(outer: For, loops: list[For], mapper: Mapper) -> Body:
    names, chosen = mapper.names, {loop.variable for loop in loops}

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For):
            return None
        body = splice(loop.body, change)
        if loop.variable not in chosen:
            return (replace(loop, body=body),)
        mapper.context.remark("threads", loop.span, "its iterations are proved independent")
        # Each iteration reduces into a variable of its own, and then into the outer one.
        for variable in changed_variables(body):
            operator = reduction_operator(loop, variable) or ""
            own = names.variable(variable.type, variable.name, mutable=True)
            body = (
                mapper.start_share(own, variable, operator, loop.span),
                *clone(body, names, {variable.name: own}),
                Reduce(variable, operator, own, loop.span),
            )
        return (replace(loop, body=body, parallel=True),)

    return splice((outer,), change)
