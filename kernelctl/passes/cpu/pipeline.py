"""The CPU's pass pipeline: the order of the passes, and the reasons for it.

It goes from scalar loops with checks to vector code that LLVM has only to select instructions for:
bounds-check elimination and versioning, scalar promotion, tiling and interchange, the choice of
lanes and threads, lowering of indices and maths, then vectorisation and unrolling.

    for i in prange(n):           for first, end in threads(...):
        y[i] = a * x[i]     ->        for i in range(first * 64, ..., 64):
                                          y[i; step 1] = broadcast(a) * x[i; step 1]
                                      (a masked remainder loop)
"""

from collections.abc import Sequence
from functools import partial

from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.machine import Machine
from kernelctl.passes.common.compare_squares import compare_squares
from kernelctl.passes.common.fast_math import apply_fast_math
from kernelctl.passes.common.hoist_checks import hoist_checks
from kernelctl.passes.common.inductions import count_loops, substitute_inductions
from kernelctl.passes.common.inline_maths import call_maths, inline_long_maths, inline_maths_by_cost
from kernelctl.passes.common.legalise import legalise
from kernelctl.passes.common.lower_indices import lower_indices
from kernelctl.passes.common.lower_overflow import lower_overflow_checks, spell_out_on_lanes
from kernelctl.passes.common.pipeline import COMMON_PASSES
from kernelctl.passes.common.promote import promote_elements
from kernelctl.passes.common.resolve_updates import reduce_fixed_updates, resolve_updates
from kernelctl.passes.common.sink_contractions import sink_contractions
from kernelctl.passes.common.widen_updates import widen_updates
from kernelctl.passes.cpu.add_polls import add_polls
from kernelctl.passes.cpu.choose_lanes import choose_lanes
from kernelctl.passes.cpu.clear_factors import clear_factors
from kernelctl.passes.cpu.collapse import collapse_loops
from kernelctl.passes.cpu.convert_narrowly import convert_narrowly
from kernelctl.passes.cpu.divide_lanes import divide_lanes
from kernelctl.passes.cpu.estimate_roots import estimate_roots
from kernelctl.passes.cpu.extreme_flags import detach_extreme_flags
from kernelctl.passes.cpu.forward_stores import forward_stores
from kernelctl.passes.cpu.hoist_loads import hoist_loads
from kernelctl.passes.cpu.interchange import interchange_loops, interchange_outer_loops
from kernelctl.passes.cpu.merge_stores import merge_stores
from kernelctl.passes.cpu.narrow import narrow_integers
from kernelctl.passes.cpu.narrow_sums import narrow_sums
from kernelctl.passes.cpu.pack_rows import pack_rows
from kernelctl.passes.cpu.parallelise import parallelise
from kernelctl.passes.cpu.peel_edges import peel_edges
from kernelctl.passes.cpu.peel_flags import peel_flags
from kernelctl.passes.cpu.share_counters import share_counters
from kernelctl.passes.cpu.shuffle_strides import shuffle_strides
from kernelctl.passes.cpu.sink_declarations import sink_declarations
from kernelctl.passes.cpu.small_powers import multiply_small_powers
from kernelctl.passes.cpu.split_crossings import split_crossings
from kernelctl.passes.cpu.split_windows import split_windows
from kernelctl.passes.cpu.stop_early import search_for_positions, stop_early
from kernelctl.passes.cpu.stream_rows import stream_rows
from kernelctl.passes.cpu.stream_stores import stream_stores
from kernelctl.passes.cpu.tile_reuse import tile_reuse
from kernelctl.passes.cpu.unroll_inner import unroll_scalar_loops, unroll_tiles
from kernelctl.passes.cpu.vectorise import vectorise
from kernelctl.passes.cpu.zero_pages import zero_pages
from kernelctl.passes.manager import Pass, apply_passes
from kernelctl.passes.outcome import Outcome
from kernelctl.transforms.compensated_sums import compensate_sums
from kernelctl.transforms.prove import prove
from kernelctl.transforms.restructure import restructure
from kernelctl.transforms.simplify import simplify

CPU_PASSES = (
    *COMMON_PASSES,
    # So that the passes below see only `for` loops, and indices that are affine in their counters.
    Pass("count-loops", count_loops),
    Pass("inductions", substitute_inductions),
    Pass("zero-pages", zero_pages),
    Pass("peel-flags", peel_flags),
    Pass("peel-edges", peel_edges),
    Pass("prove-middle", prove),
    # Until its check is gone an index might wrap, and no later pass could reason about it.
    Pass("hoist-checks", hoist_checks),
    Pass("overflow-checks", partial(lower_overflow_checks, has_flag=True), optional=False),
    # After the checks have been hoisted, so that their fallback is not split too.
    Pass("split-windows", split_windows),
    Pass("extreme-flags", detach_extreme_flags),
    Pass("widen-updates", widen_updates, optional=False),
    Pass("reduce-updates", reduce_fixed_updates),
    Pass("resolve-updates", resolve_updates, optional=False),
    # These three leave plain loads and stores in the shapes that promote and tile look for.
    Pass("merge-stores", merge_stores),
    Pass("split-crossings", split_crossings),
    Pass("sink-contractions", sink_contractions),
    Pass("promote", promote_elements),
    Pass("search-positions", search_for_positions),
    Pass("narrow", narrow_integers),
    # Tiling needs each accumulator in a variable, and chooses the lanes of what it tiles.
    Pass("tile-reuse", tile_reuse),
    Pass("interchange-outer", interchange_outer_loops),
    Pass("interchange", interchange_loops),
    # Each of these only rearranges a nest, so that choose-lanes finds a cheap loop in it.
    Pass("collapse", collapse_loops),
    Pass("pack-rows", pack_rows),
    Pass("stream-rows", stream_rows),
    Pass("narrow-sums", narrow_sums),
    Pass("share-counters", share_counters),
    Pass("sink-declarations", sink_declarations, tidy=False),
    # Threads split loops at multiples of the lanes, and hide the bounds that polls are judged by.
    Pass("choose-lanes", choose_lanes),
    Pass("forward-stores", forward_stores),
    Pass("stop-early", stop_early),
    Pass("lane-overflows", spell_out_on_lanes, optional=False),
    Pass("small-powers", multiply_small_powers),
    Pass("inline-long-maths", inline_long_maths, optional=False),
    Pass("add-polls", add_polls, tidy=False, optional=False),
    Pass("parallelise", parallelise),
    Pass("stream-stores", stream_stores),
    Pass("compare-squares", compare_squares),
    # Before "fast-math", which would make a quotient a product.
    Pass("estimate-roots", estimate_roots),
    Pass("fast-math", apply_fast_math, tidy=False),
    Pass("convert-narrowly", convert_narrowly, tidy=False),
    Pass("divide-lanes", divide_lanes, tidy=False),
    Pass("lower-indices", partial(lower_indices, for_lanes=True), tidy=False, optional=False),
    # After "fast-math", which would regroup its arithmetic.
    Pass("compensate", compensate_sums, tidy=False, optional=False),
    # Inlined as scalar code, so that its branches become masks like any others.
    Pass("inline-maths", inline_maths_by_cost, tidy=False, optional=False),
    Pass("restructure-maths", restructure, tidy=False),
    Pass("simplify-maths", simplify, tidy=False, optional=False),
    # While a spread update is still one statement, and before tails add more scalar loops.
    Pass("unroll-scalar", unroll_scalar_loops),
    Pass("vectorise", vectorise, tidy=False),
    Pass("unroll-tiles", unroll_tiles, tidy=False),
    Pass("legalise", legalise, optional=False),
    # These work on vectors, once equal values have been merged.
    Pass("clear-factors", clear_factors, tidy=False),
    Pass("shuffle-strides", shuffle_strides, tidy=False),
    Pass("hoist-loads", hoist_loads),
    # Last, so that every other pass sees a pure operator and not a call.
    Pass("call-maths", call_maths, tidy=False, optional=False),
)
PASS_NAMES = tuple(step.name for step in CPU_PASSES)


def run_passes(
    definition: KernelDefinition,
    machine: Machine,
    stop_after: str | None = None,
    passes: Sequence[Pass] = CPU_PASSES,
) -> Outcome:
    return apply_passes(definition, machine, stop_after, passes)
