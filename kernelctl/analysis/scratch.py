"""Small arrays that each iteration of a loop makes for itself.

Lanes can have one each. The copies are interleaved, so that an element of all of them is a vector.
"""

from math import prod

from kernelctl.analysis.values import Values
from kernelctl.ir.nodes import Allocate, For, Load, Statement, Store
from kernelctl.ir.walk import reads, walk

MOST_INTERLEAVED = 256  # elements, whose copies for four registers of lanes fill the L1 cache


def is_small(made: Allocate, values: Values) -> bool:
    most = prod(values.interval(values.exact(extent))[1] for extent in made.shape)
    return made.cells is None and most <= MOST_INTERLEAVED


def scratch_arrays(loop: For, values: Values) -> frozenset[str]:
    """The pointers to those that are only loaded from and stored to."""
    made = (x for x in walk(loop.body) if isinstance(x, Allocate) and is_small(x, values))
    found = {x.variable.name: x for x in made}
    for statement in walk(loop.body) if found else ():
        for name in [x.name for x in reads(statement)]:
            if name in found and not _is_plain_access(statement, found[name]):
                del found[name]
    return frozenset(found)


def fills_scratch(loop: For, values: Values) -> bool:
    """Whether the loop stores only to small arrays from outside it, and so is probably short."""
    inside = list(walk(loop.body))
    makers = [values.definitions.get(x.array.base.name) for x in inside if isinstance(x, Store)]
    return bool(makers) and all(
        isinstance(x, Allocate) and is_small(x, values) and x not in inside for x in makers
    )


def _is_plain_access(statement: Statement, made: Allocate) -> bool:
    if not isinstance(statement, Load | Store):
        return False
    array = statement.array
    return array.base == made.variable and array.element == made.element and not array.bytewise
