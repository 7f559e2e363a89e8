"""The order of the passes, and the reasons for it."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import NamedTuple

from kernelctl.errors import ArgumentError, InternalError, suggest
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Body
from kernelctl.passes.add_polls import add_polls
from kernelctl.passes.choose_lanes import choose_lanes
from kernelctl.passes.clear_factors import clear_factors
from kernelctl.passes.compensate import compensate_sums
from kernelctl.passes.conflicts import refuse_conflicts
from kernelctl.passes.context import Context
from kernelctl.passes.contract import contract_temporaries, report_allocations
from kernelctl.passes.convert_narrowly import convert_narrowly
from kernelctl.passes.distribute import distribute
from kernelctl.passes.estimate_roots import estimate_roots
from kernelctl.passes.fuse import fuse_statements
from kernelctl.passes.hoist_checks import hoist_checks
from kernelctl.passes.hoist_loads import hoist_loads
from kernelctl.passes.identical import find_identical_pairs
from kernelctl.passes.inline_maths import inline_maths
from kernelctl.passes.legalise import legalise
from kernelctl.passes.lower_indices import lower_indices
from kernelctl.passes.merge_stores import merge_stores
from kernelctl.passes.narrow import narrow_integers
from kernelctl.passes.narrow_sums import narrow_sums
from kernelctl.passes.outcome import Outcome
from kernelctl.passes.pack_rows import pack_rows
from kernelctl.passes.promote import promote_elements
from kernelctl.passes.prove import prove
from kernelctl.passes.relax import relax
from kernelctl.passes.reorder import reorder_nests, sink_contiguous_loops
from kernelctl.passes.resolve_updates import reduce_fixed_updates, resolve_updates
from kernelctl.passes.restructure import restructure
from kernelctl.passes.scalarise import scalarise_small_arrays
from kernelctl.passes.share_counters import share_counters
from kernelctl.passes.shuffle_strides import shuffle_strides
from kernelctl.passes.simplify import simplify
from kernelctl.passes.sink_contractions import sink_contractions
from kernelctl.passes.sink_declarations import sink_declarations
from kernelctl.passes.split_crossings import split_crossings
from kernelctl.passes.split_edges import split_edges
from kernelctl.passes.stream_rows import stream_rows
from kernelctl.passes.stream_stores import stream_stores
from kernelctl.passes.tile_reuse import tile_reuse
from kernelctl.passes.unroll import unroll_short_loops
from kernelctl.passes.unroll_inner import unroll_scalar_loops, unroll_tiles
from kernelctl.passes.vectorise import vectorise
from kernelctl.passes.verdicts import loop_verdicts


class Pass(NamedTuple):
    """`run` returns the very body that it was given if it has nothing to change."""

    name: str
    run: Callable[[Body, Context], Body]
    tidy: bool = True  # simplify what it changed, since the next pass analyses the result


# What helps on any target. These keep every `prange` as the source wrote it.
COMMON_PASSES = (
    Pass("restructure", restructure, tidy=False),
    Pass("simplify", simplify, tidy=False),
    # Arguments that may be one array are found next, and have to suit the fused loops.
    Pass("fuse", fuse_statements),
    # These two judge the loops as written, before any is unrolled.
    Pass("conflicts", refuse_conflicts),
    Pass("identical", find_identical_pairs),
    Pass("contract", contract_temporaries),
    # Constant indices let the prover, and then scalarise, see each element.
    Pass("unroll", unroll_short_loops),
    Pass("prove", prove),
    Pass("scalarise", scalarise_small_arrays),
    Pass("allocations", report_allocations, tidy=False),
)

CPU_PASSES = (
    *COMMON_PASSES,
    Pass("split-edges", split_edges),
    Pass("prove-middle", prove),
    # Until its check is gone an index might wrap, and no later pass could reason about it.
    Pass("hoist-checks", hoist_checks),
    Pass("reduce-updates", reduce_fixed_updates),
    Pass("resolve-updates", resolve_updates),
    Pass("merge-stores", merge_stores),
    Pass("split-crossings", split_crossings),
    Pass("contractions", sink_contractions),
    Pass("promote", promote_elements),
    Pass("narrow", narrow_integers),
    # Tiling needs each accumulator in a variable, and chooses the lanes of what it tiles.
    Pass("tile", tile_reuse),
    Pass("sink-contiguous", sink_contiguous_loops),
    Pass("reorder", reorder_nests),
    Pass("pack-rows", pack_rows),
    Pass("stream-rows", stream_rows),
    Pass("narrow-sums", narrow_sums),
    Pass("counters", share_counters),
    Pass("sink", sink_declarations, tidy=False),
    # Threads split loops at multiples of the lanes, and hide the bounds that polls are judged by.
    Pass("choose-lanes", choose_lanes),
    Pass("polls", add_polls, tidy=False),
    Pass("threads", distribute),
    Pass("stream-stores", stream_stores),
    Pass("roots", estimate_roots),
    Pass("relax", relax, tidy=False),
    Pass("convert", convert_narrowly, tidy=False),
    Pass("indices", partial(lower_indices, for_lanes=True), tidy=False),
    # After "relax", which would regroup its arithmetic.
    Pass("compensate", compensate_sums, tidy=False),
    # Inlined as scalar code, so that its branches become masks like any others.
    Pass("maths", inline_maths, tidy=False),
    Pass("restructure-maths", restructure, tidy=False),
    Pass("simplify-maths", simplify, tidy=False),
    Pass("unroll-scalar", unroll_scalar_loops),
    Pass("vectorise", vectorise, tidy=False),
    Pass("unroll-tiles", unroll_tiles, tidy=False),
    Pass("legalise", legalise),
    Pass("clear-factors", clear_factors, tidy=False),
    Pass("shuffles", shuffle_strides, tidy=False),
    Pass("hoist-loads", hoist_loads),
)
PASS_NAMES = tuple(step.name for step in CPU_PASSES)

# Passes recurse a few frames for each level of nesting that the front end allows.
_RECURSION_LIMIT = 5000


def run_passes(
    definition: KernelDefinition,
    machine: Machine,
    stop_after: str | None = None,
    passes: Sequence[Pass] = CPU_PASSES,
) -> Outcome:
    """Optimise a kernel. With KERNELCTL_VERIFY=1, check the IR after each pass."""
    known = [step.name for step in passes]
    if stop_after is not None and stop_after not in known:
        hint = suggest(stop_after, known) or f"the passes are {', '.join(known)}"
        raise ArgumentError(f"there is no pass called {stop_after!r}", hint=hint)
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    context = Context(definition, machine)
    body = tidied = definition.body
    seconds = []
    _verify(definition, body, "the front end")
    for step in passes:
        started = perf_counter()
        result = step.run(body, context)
        if result is not body:
            _verify(definition, result, step.name)
        if step.run is simplify:
            tidied = result
        elif step.tidy and result is not tidied:
            result = tidied = simplify(result, context)
            _verify(definition, result, f"simplifying after {step.name}")
        body = result
        seconds.append((step.name, perf_counter() - started))
        if step.name == stop_after:
            break
    return Outcome(
        replace(definition, body=body),
        tuple(context.remarks),
        loop_verdicts(definition.body, context),
        tuple(context.kept_checks),
        context.identical_pairs,
        tuple(seconds),
    )


def _verify(definition: KernelDefinition, body: Body, stage: str) -> None:
    if os.environ.get("KERNELCTL_VERIFY") == "1":
        from kernelctl.ir.verifier import verify

        try:
            verify(replace(definition, body=body))
        except InternalError as error:
            raise InternalError(f"after {stage}: {error}") from None
