"""Thread coarsening: one thread runs several iterations, with their statements interleaved.

    v = x[i]; y[i] = f(v)          =>    v0 = x[i]; v1 = x[i + step]
                                         y[i] = f(v0); y[i + step] = f(v1)

That puts all the loads ahead of their first use, and lets equal ones merge.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from kernelctl.analysis.nests import (
    LoopAxis,
)
from kernelctl.ir.build import (
    ZERO,
    Names,
    add,
    apply,
    cast,
    integer,
    multiply,
)
from kernelctl.ir.effects import ALLOCATE, DIVERGE, ORDINARY, does_only
from kernelctl.ir.nodes import (
    Body,
    Expression,
    For,
    If,
    Let,
    Operation,
    Statement,
    Variable,
)
from kernelctl.ir.operators import LIBRARY
from kernelctl.ir.types import I64, U64
from kernelctl.ir.walk import clone, contains, escaping_labels, walk
from kernelctl.passes.gpu.arithmetic import (
    cold,
    serial,
    when,
)
from kernelctl.passes.gpu.nests import GridNest
from kernelctl.transforms.limits import INTERLEAVED_WEIGHT, LIBRARY_WEIGHT

Copy = dict[str, Expression]  # what each variable of the body is in one iteration
Special = Callable[[Statement, Sequence[Copy]], Body | None]


def weight(body: Body) -> int:
    """About how many instructions the body is."""
    return sum(
        LIBRARY_WEIGHT
        if isinstance(x, Let) and isinstance(x.value, Operation) and x.value.operator in LIBRARY
        else 1
        for x in walk(body)
    )


def most_copies(body: Body) -> int:
    """A power of two. A body with a loop has enough work for a thread already."""
    if contains(body, For) or not does_only(body, ORDINARY & ~(ALLOCATE | DIVERGE)):
        return 1
    return 1 << max((INTERLEAVED_WEIGHT // max(weight(body), 1)).bit_length() - 1, 0)


def interleave(
    body: Body, copies: Sequence[Copy], nest: GridNest, names: Names, special: Special | None = None
) -> Body:
    """Each statement for all `copies` before the next. `special` may do a statement its own way."""
    result: list[Statement] = []
    for statement in body:
        if special and (own := special(statement, copies)) is not None:
            result += own
        elif isinstance(statement, If) and _is_common(statement, nest):
            then, otherwise = (
                interleave(x, copies, nest, names, special)
                for x in (statement.then, statement.otherwise)
            )
            result.append(replace(statement, then=then, otherwise=otherwise))
        else:
            for copy in copies:
                result += clone((statement,), names, copy)
    return tuple(result)


def _is_common(branch: If, nest: GridNest) -> bool:
    return nest.is_fixed(branch.condition) and not escaping_labels((branch,))


def interleaved(body: Body, nest: GridNest) -> Iterator[Statement]:
    """The statements that `interleave` offers to its `special`."""
    for statement in body:
        if isinstance(statement, If) and _is_common(statement, nest):
            yield from interleaved(statement.then + statement.otherwise, nest)
        else:
            yield statement


def all_or_each(
    nest: GridNest,
    whole: Expression,
    together: Body,
    size: int,
    one: Callable[[Variable], Body],
    names: Names,
) -> Body:
    """`together` where it is `whole`, and otherwise a loop of `size` iterations over `one`."""
    at = names.variable(I64)
    each = cold(serial(at, ZERO, integer(size), one(at), nest.span))
    return (If(whole, together, (each,), nest.span),)


def if_within(
    nest: GridNest, axis: LoopAxis, place: Expression, others: Copy, names: Names
) -> Body:
    """The iteration `place` of `axis`, if there is one."""
    within = apply("less", cast(U64, place), cast(U64, axis.count))
    return (when(within, clone(nest.body, names, {**others, **axis.at(place)}), nest.span),)


def spaced_run(
    nest: GridNest,
    axis: LoopAxis,
    first: Expression,
    size: int,
    step: int,
    others: Copy,
    names: Names,
) -> Body:
    """`size` iterations of `axis`, `step` apart from `first`, as far as the axis goes."""
    if size == 1:
        return if_within(nest, axis, first, others, names)
    copies = [{**others, **axis.at(add(first, at * step))} for at in range(size)]
    whole = apply("less", add(first, (size - 1) * step), axis.count)

    def one(at: Variable) -> Body:
        return if_within(nest, axis, add(first, multiply(at, step)), others, names)

    return all_or_each(nest, whole, interleave(nest.body, copies, nest, names), size, one, names)
