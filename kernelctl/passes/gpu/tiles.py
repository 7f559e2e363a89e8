"""A nest cut into rectangular tiles, one to a workgroup, for mappings that stage their loads."""

from collections.abc import Mapping
from itertools import takewhile

from kernelctl.analysis.nests import (
    LoopAxis,
)
from kernelctl.ir.build import add, apply, conjunction, multiply
from kernelctl.ir.nodes import Body, Expression, For, Load
from kernelctl.ir.walk import substitute
from kernelctl.passes.gpu.arithmetic import pieces, product, unflatten
from kernelctl.passes.gpu.copies import Copy
from kernelctl.passes.gpu.faults import can_stop
from kernelctl.passes.gpu.launches import Launcher
from kernelctl.passes.gpu.nests import GridNest

Places = Mapping[LoopAxis, Expression]  # within a tile; an axis that is left out is at 0


def loads_ahead(body: Body, nest: GridNest, *inner: For) -> list[Load]:
    """The loads that may run early, and in another thread.

    Every iteration makes them, of memory that the nest never writes, at indices that follow from
    the counters of `nest` and `inner` alone.
    """
    # What follows a check may be in range only because it passed.
    certain = takewhile(lambda statement: not can_stop((statement,)), body)
    loads = (x for x in certain if isinstance(x, Load) and not x.array.bytewise)
    return [load for load in loads if nest.is_affine_load(load, *nest.loops, *inner)]


class Tiling:
    def __init__(self, nest: GridNest, launcher: Launcher, sides: Mapping[LoopAxis, int]) -> None:
        """Along an axis that is not in `sides`, a tile is one iteration."""
        self.nest, self.launcher = nest, launcher
        self._counts = [pieces(axis.count, sides.get(axis, 1)) for axis in nest.axes]
        self._finding, numbers = unflatten(launcher.tile, self._counts, launcher.names, nest.span)
        pairs = zip(nest.axes, numbers, strict=True)
        self._corner = {axis: multiply(number, sides.get(axis, 1)) for axis, number in pairs}
        nest.report_accesses(launcher.mapper)
        for axis in nest.axes:
            note = f"tiled over workgroups of {launcher.workgroup} threads"
            launcher.mapper.note(axis.loop, note)

    def exact(self, places: Places) -> Copy:
        return self.nest.at([add(self._corner[x], places.get(x, 0)) for x in self.nest.axes])

    def clamped(self, places: Places) -> Copy:
        """The counters, with the nest's last iteration standing in for any past it."""
        nearest = dict(self._corner)
        for axis, place in places.items():
            nearest[axis] = apply("min", add(nearest[axis], place), add(axis.count, -1))
        return self.nest.at(list(nearest.values()))

    def covers(self, places: Places) -> Expression:
        pairs = places.items()
        return conjunction(apply("less", add(self._corner[x], at), x.count) for x, at in pairs)

    def indices(self, load: Load, counters: Copy) -> tuple[Expression, ...]:
        """Those of one of `loads_ahead`."""
        values = self.launcher.mapper.values
        return tuple(substitute(values.expression(values.form(x)), counters) for x in load.indices)

    def finish(self, work: Body) -> Body:
        return self.launcher.finish(product(self._counts), (*self._finding, *work))
