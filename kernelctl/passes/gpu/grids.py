"""Map a nest to a grid of threads, with neighbours along the axis whose accesses coalesce.

    for i in prange(n):                  launch ceil(n / 256) workgroups of 256:
        y[i] = f(x[i])             =>        i = group * 256 + thread
                                             if i < n: y[i] = f(x[i])

A thread with a light body takes several iterations (copies.py), by wide accesses if it can.
"""

from kernelctl.analysis.nests import LoopAxis
from kernelctl.ir.build import ZERO, add, apply, cast, integer, multiply
from kernelctl.ir.nodes import Allocate, Body, Expression
from kernelctl.ir.types import I64
from kernelctl.ir.walk import contains
from kernelctl.passes.gpu.arithmetic import pieces, product, unflatten, when
from kernelctl.passes.gpu.copies import Copy, if_within, most_copies, spaced_run
from kernelctl.passes.gpu.launches import Launcher
from kernelctl.passes.gpu.local_arrays import LocalArrays
from kernelctl.passes.gpu.nests import GridNest
from kernelctl.passes.gpu.state import Mapper
from kernelctl.passes.gpu.vectors import Vectors, find_vectors


def map_to_threads(nest: GridNest, mapper: Mapper, launcher: Launcher | None = None) -> Body:
    """A given `launcher` may already have work before and after the tiles."""
    if launcher is None:
        tuning, allocates = mapper.tuning, contains(nest.body, Allocate)
        usual = tuning.allocating_workgroup if allocates else tuning.grid_workgroup
        launcher = Launcher(mapper, mapper.workgroup(usual), nest.span)
    launcher.reduce_outer_variables(nest.body)
    vectors = find_vectors(nest, nest, mapper)
    size = vectors.lanes if vectors else _copies(nest, mapper)
    *others, axis = nest.axes
    nest.report_accesses(mapper)
    each = f", {size} iterations each" if size > 1 else ""
    wide = " with wide accesses" if vectors else ""
    note = f"neighbouring threads, in workgroups of {launcher.workgroup}{each}{wide}"
    mapper.note(axis.loop, note, vectors.lanes if vectors else 1)
    for other in others:
        mapper.note(other.loop, "an axis of the same grid")
    threads = None if others else axis.count
    arrays = LocalArrays(nest.body, nest.inside, launcher, threads=threads)
    placed = nest.with_body(arrays.replace(nest.body))
    return (_box if others else _line)(placed, launcher, size, vectors)


def _copies(nest: GridNest, mapper: Mapper) -> int:
    if nest.loop.schedule.cold or len(nest.axes) > 2 or not nest.accesses:
        return 1
    return min(mapper.settings.unroll or mapper.tuning.thread_iterations, most_copies(nest.body))


def _line(nest: GridNest, launcher: Launcher, size: int, vectors: Vectors | None) -> Body:
    (axis,), threads, thread = nest.axes, launcher.workgroup, launcher.thread
    corner = multiply(launcher.tile, threads * size)
    if vectors:
        work = _wide_run(nest, launcher, vectors, corner, thread, integer(threads), launcher.totals)
    else:
        first = add(corner, thread)
        work = spaced_run(nest, axis, first, size, threads, launcher.totals, launcher.names)
    return launcher.finish(pieces(_reach(axis, vectors), threads * size), work)


def _reach(axis: LoopAxis, vectors: Vectors | None) -> Expression:
    return add(axis.count, vectors.skew if vectors else 0)


def _wide_run(
    nest: GridNest,
    launcher: Launcher,
    vectors: Vectors,
    corner: Expression,
    lane: Expression,
    width: Expression,
    fixed: Copy,
) -> Body:
    """Unaligned arrays are still coalesced, unless that would change a float reduction's order."""
    ordered = any(total.type.is_float for total in launcher.totals.values())
    scattered = None if ordered else (add(corner, lane), width)
    return vectors.run(nest, nest, add(corner, multiply(lane, vectors.lanes)), fixed, scattered)


def _box(nest: GridNest, launcher: Launcher, size: int, vectors: Vectors | None) -> Body:
    """Tiles are only as wide as the rows need. Without vectors, a thread takes adjacent rows."""
    names, span, (*others, axis) = launcher.names, nest.span, nest.axes
    wide, tall = (size, 1) if vectors else (1, size)
    runs, rows = pieces(_reach(axis, vectors), wide), product(other.count for other in others)
    shift: Expression = ZERO
    for bit in range(min(launcher.tuning.widest_tile, launcher.workgroup).bit_length() - 1):
        shift = add(shift, cast(I64, apply("greater", runs, 1 << bit)))
    width = apply("shift_left", integer(1), shift)
    height = apply("shift_right", integer(launcher.workgroup), shift)
    across, down = pieces(runs, width), pieces(rows, multiply(height, tall))
    steps, (tile_row, tile_column) = unflatten(launcher.tile, [down, across], names, span)
    corner = multiply(tile_column, multiply(width, wide))
    lane = apply("and", launcher.thread, add(width, -1))
    row = add(multiply(tile_row, height), apply("shift_right", launcher.thread, shift))
    if tall > 1:
        fixed = {**launcher.totals, **axis.at(add(corner, lane))}
        work = spaced_run(nest, others[0], multiply(row, tall), tall, 1, fixed, names)
        live = apply("less", add(corner, lane), axis.count)
    else:
        finding, places = unflatten(row, [other.count for other in others], names, span)
        fixed = {**launcher.totals, **nest.at([*places, ZERO])}
        if vectors:
            work = (*finding, *_wide_run(nest, launcher, vectors, corner, lane, width, fixed))
        else:
            work = (*finding, *if_within(nest, axis, add(corner, lane), fixed, names))
        live = apply("less", row, rows)
    return launcher.finish(multiply(across, down), (*steps, when(live, work, span)))
