"""The order of the GPU passes, and the reasons for it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from kernelctl.analysis.overwrites import overwritten_arrays
from kernelctl.ir.calls import foreign_calls_in, is_draw
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.gpu import Capabilities, Program
from kernelctl.ir.machine import Cycles, Machine
from kernelctl.ir.nodes import Array, Body
from kernelctl.passes.common.compare_squares import compare_squares
from kernelctl.passes.common.fast_math import apply_fast_math
from kernelctl.passes.common.hoist_checks import hoist_checks
from kernelctl.passes.common.inline_maths import inline_long_maths, inline_maths
from kernelctl.passes.common.legalise import legalise
from kernelctl.passes.common.lower_indices import lower_indices
from kernelctl.passes.common.lower_overflow import lower_overflow_checks
from kernelctl.passes.common.pipeline import COMMON_PASSES
from kernelctl.passes.common.promote import promote_elements
from kernelctl.passes.common.resolve_updates import reduce_fixed_updates, resolve_updates
from kernelctl.passes.common.sink_contractions import sink_contractions
from kernelctl.passes.common.widen_updates import widen_updates
from kernelctl.passes.gpu.compensate import compensate_shares
from kernelctl.passes.gpu.hoist_uniforms import hoist_uniforms
from kernelctl.passes.gpu.mapping import map_loops, refuse_printing
from kernelctl.passes.gpu.memory import flatten_accesses
from kernelctl.passes.gpu.outline import outline
from kernelctl.passes.gpu.polls import add_polls
from kernelctl.passes.gpu.quick_maths import (
    refine_tame_quotients,
    use_quick_division,
    use_reciprocal_roots,
)
from kernelctl.passes.gpu.refuse_objects import refuse_objects
from kernelctl.passes.gpu.sizes import choose_sizes
from kernelctl.passes.gpu.spread import spread_rows
from kernelctl.passes.gpu.state import Decisions, gpu_verdicts
from kernelctl.passes.gpu.unroll import unroll_marked
from kernelctl.passes.manager import Pass, apply_passes
from kernelctl.passes.outcome import Outcome
from kernelctl.transforms.context import Context
from kernelctl.transforms.foreign import refuse_foreign_calls
from kernelctl.transforms.restructure import restructure


class Mapped(NamedTuple):
    outcome: Outcome
    decisions: Decisions

    def program(self, entrypoint: str) -> Program:
        return outline(self.outcome.definition.body, entrypoint, self.decisions)


def _find_overwritten(body: Body, context: Context, decisions: Decisions) -> Body:
    """Note the outputs that need no copy to the device. It changes no code."""
    arguments = (x for x in context.info.arguments if x.access == "write")
    outputs = {x.value: x.name for x in arguments if isinstance(x.value, Array)}
    if outputs:
        decisions.overwritten.update(outputs[x] for x in overwritten_arrays(body, outputs))
    return body


def _refuse_c_calls(body: Body, context: Context) -> Body:
    """The host itself makes the few that take a key from a random generator, or seed one."""
    is_counted = context.info.specialisation.counted
    others = tuple(x for x in foreign_calls_in(body) if not (is_counted and is_draw(x)))
    refuse_foreign_calls(others, "a GPU", "call it outside the kernel, or run it on the CPU")
    return body


def gpu_passes(decisions: Decisions) -> tuple[Pass, ...]:
    def deciding(run: Callable[..., Body]) -> Callable[[Body, Context], Body]:
        return partial(run, decisions=decisions)

    return (
        Pass("sizes", choose_sizes, tidy=False),
        *COMMON_PASSES,
        Pass("refuse-objects", refuse_objects, optional=False),
        Pass("refuse-printing", refuse_printing, optional=False),
        Pass("refuse-c-calls", _refuse_c_calls, optional=False),
        Pass("overwritten", deciding(_find_overwritten)),
        # Until its check is gone an index might wrap, and no later pass could reason about it.
        Pass("hoist-checks", hoist_checks),
        Pass("overflow-checks", lower_overflow_checks, optional=False),
        Pass("widen-updates", widen_updates, optional=False),
        Pass("reduce-updates", reduce_fixed_updates),
        Pass("resolve-updates", resolve_updates, optional=False),
        Pass("sink-contractions", sink_contractions),
        Pass("promote", promote_elements),
        Pass("spread", deciding(spread_rows)),
        Pass("compare-squares", compare_squares),
        # Before "fast-math", which would hide the squares under a root in multiply-adds.
        Pass("reciprocal-roots", use_reciprocal_roots),
        Pass("fast-math", apply_fast_math),
        Pass("quick-division", use_quick_division, tidy=False),
        Pass("inline-long-maths", inline_long_maths, optional=False),
        # The mapping lowers each check and poll to an exit that skips no barrier.
        Pass("add-polls", deciding(add_polls), tidy=False, optional=False),
        Pass("lower-indices", lower_indices, optional=False),
        Pass("map", deciding(map_loops), tidy=False, optional=False),
        Pass("compensate", deciding(compensate_shares), tidy=False, optional=False),
        Pass("legalise", legalise, tidy=False, optional=False),
        # After the mapping, which then copies and weighs one operator for each function.
        Pass("inline-maths", inline_maths, tidy=False, optional=False),
        Pass("restructure-maths", restructure, tidy=False),
        # From here on no analysis can tell one element from another.
        Pass("flatten", deciding(flatten_accesses), optional=False),
        Pass("hoist-uniforms", deciding(hoist_uniforms), tidy=False),
        Pass("tame-quotients", refine_tame_quotients, tidy=False),
        Pass("unroll-tiles", deciding(unroll_marked), tidy=False),
    )


PASS_NAMES = tuple(step.name for step in gpu_passes(Decisions(Capabilities())))


def map_kernel(
    definition: KernelDefinition, capabilities: Capabilities, stop_after: str | None = None
) -> Mapped:
    decisions = Decisions(capabilities)
    machine = Machine(
        fma=capabilities.fma,
        rounding=True,
        estimate_bits=capabilities.estimate_bits,
        architecture="gpu",
        cycles=Cycles(worth_a_key_test=0),  # the other way is a single thread of the device
    )
    passes = gpu_passes(decisions)
    outcome = apply_passes(definition, machine, stop_after, passes, decisions.forget)
    return Mapped(outcome._replace(loops=gpu_verdicts(outcome, decisions)), decisions)
