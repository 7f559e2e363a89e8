"""Index-set splitting: cut a serial loop around the one iteration that writes what all read.

    for j in range(n):                             for j in range(k): ...
        d[i, j] = min(d[i, j], d[i, k] + w)   =>   the iteration j == k
                                                   for j in range(k + 1, n): ...

The parts on each side have no loop-carried dependence, and can be vectorised.
"""

from dataclasses import replace

from kernelctl.analysis.aliasing import accesses_in
from kernelctl.analysis.dependence import Dependence, without_repeats
from kernelctl.analysis.legality import carried_obstacle
from kernelctl.analysis.values import Values
from kernelctl.ir.affine import Affine
from kernelctl.ir.build import add, apply
from kernelctl.ir.nodes import Body, For, Load, Statement, Store, While
from kernelctl.ir.walk import clone, contains, transform_outermost
from kernelctl.transforms.context import Context
from kernelctl.transforms.limits import CROSSING_ACCESSES


def split_crossings(body: Body, context: Context) -> Body:
    if context.info.specialisation.serial:
        return body
    values = context.values(body)

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or contains(loop.body, For, While):
            return None
        if loop.parallel or loop.schedule.cold or not contains(loop.body, Store):
            return None
        crossing = _crossing(loop, values)
        if crossing is None or carried_obstacle(loop, context.settings.fast_math):
            return None
        at, start, stop = values.expression(crossing), loop.start, loop.stop
        parts = (
            replace(loop, stop=apply("min", at, stop)),
            replace(
                loop,
                start=apply("max", at, start),
                stop=apply("min", add(at, 1), stop),
                schedule=loop.schedule._replace(cold=True),
            ),
            replace(loop, start=apply("max", add(at, 1), start)),
        )
        context.remark("unroll", loop.span, "split at the iteration that writes what all read")
        return tuple(x for part in parts for x in clone((part,), context.names))

    return transform_outermost(body, change)


def _crossing(loop: For, values: Values) -> Affine | None:
    """The iteration, if there is just one and it is the only source of dependence."""
    accesses = without_repeats(accesses_in(loop.body))
    if len(accesses) > CROSSING_ACCESSES:
        return None
    dependence = Dependence(loop, values)
    found: set[Affine] = set()
    for store in (access for access in accesses if not isinstance(access, Load)):
        for other in accesses:
            if other.array.base != store.array.base or dependence.independent(store, other):
                continue
            at = dependence.crossing(store, other) if isinstance(other, Load) else None
            if at is None:
                return None
            found.add(at)
    return found.pop() if len(found) == 1 else None
