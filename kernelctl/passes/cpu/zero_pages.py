"""Ask the allocator for zeros, rather than write them: new pages are zero before any is touched.

    a = allocate(f64[n])                 a = allocate(f64[n]) {zeroed}
    for i in prange(n): a[i] = 0   =>

An array that a loop makes keeps its stores, since its memory is reused.
"""

from dataclasses import replace
from itertools import pairwise

from kernelctl.ir.build import ZERO
from kernelctl.ir.nodes import Allocate, Body, Constant, For, Let, Statement, Store, Variable, While
from kernelctl.ir.walk import splice, with_bodies
from kernelctl.transforms.context import Context


def zero_pages(body: Body, context: Context) -> Body:
    changes: dict[Statement, Body] = {}
    for made, loop in pairwise(x for x in body if not isinstance(x, Let)):
        if isinstance(made, Allocate) and isinstance(loop, For) and _clears(loop, made):
            context.remark("unroll", loop.span, "the memory comes zeroed")
            changes |= {made: (replace(made, zeroed=True),), loop: ()}

    def change(statement: Statement) -> Body | None:
        if statement in changes or isinstance(statement, For | While):
            return changes.get(statement)
        return (with_bodies(statement, lambda inner: zero_pages(inner, context)),)

    return splice(body, change)


def _clears(nest: For, made: Allocate) -> bool:
    """Whether all that the nest does is to store zeros, over the whole of a new array."""
    extents: dict[Variable, object] = {}
    inner: Statement = nest
    while isinstance(inner, For) and len(inner.body) == 1 and inner.start == ZERO:
        extents[inner.variable] = inner.stop
        (inner,) = inner.body
    if not isinstance(inner, Store) or inner.array.base != made.variable or made.cells is not None:
        return False
    array, zero = inner.array, inner.value
    is_whole = extents == dict(zip(inner.indices, array.shape, strict=True))
    is_whole &= len(extents) == len(array.shape) and array.shape == made.shape
    is_small = all(isinstance(extent, Constant) for extent in made.shape)
    is_zero = isinstance(zero, Constant) and repr(zero.value) in ("0", "0.0", "False")
    return is_whole and is_zero and not is_small and array.element == made.element
