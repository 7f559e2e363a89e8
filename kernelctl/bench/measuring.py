"""Measures one kernel on one set of inputs: alone, beside a rival, or against a saved time."""

from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import replace
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from kernelctl.bench.comparing import describe_differences, rival_contestant
from kernelctl.bench.contestants import Guard, kernel_contestant
from kernelctl.bench.references import PythonRival, Rival
from kernelctl.bench.results import Case, Contrast, Result
from kernelctl.bench.statistics import (
    LEAST_FOR_CONFIDENCE,
    Interval,
    judge,
    series_interval,
    unpaired_ratio,
)
from kernelctl.bench.timing import Sampler, is_steady, sample_alone, sample_together
from kernelctl.checking.rounding_bounds import RoundingBounds
from kernelctl.errors import CompileError, KernelFault
from kernelctl.inputs import Plan
from kernelctl.inputs.numbers import parse_number
from kernelctl.ir import nodes
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.dtypes import is_inexact
from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Body
from kernelctl.ir.walk import reads, walk, with_bodies
from kernelctl.passes.common.pipeline import COMMON_PASSES
from kernelctl.passes.manager import apply_passes
from kernelctl.report.counting import Work, count_work
from kernelctl.runtime.binding import bind
from kernelctl.runtime.dispatch import select_variant
from kernelctl.transforms.inlining import inline_everywhere
from kernelctl.transforms.prune import prune

_NEGLIGIBLE_BYTES = 1e-3  # a share that a rate of three digits does not show
# These find dead code, and leave the loops in a form that can still be counted.
_FOLDING = ("restructure", "simplify", "fuse", "contract-arrays", "prove")


class BrokenRival(Exception):
    """The other side does not compile, or faults. The argument is its error."""


class Policy(NamedTuple):
    seconds: float  # the most to spend on sampling one result
    limit: float | None = None  # the slowdown that is allowed
    least_samples: int = LEAST_FOR_CONFIDENCE
    guard: Guard = nullcontext
    saving: bool = False  # the time becomes a baseline


class Measurement:
    """Compiles the kernel and makes its inputs at once. `swept` names what varies between plans."""

    def __init__(self, plan: Plan, swept: Collection[str], policy: Policy) -> None:
        self._plan, self._policy = plan, policy
        self._inputs = plan.build()
        self._call = bind(plan.kernel, self._inputs.args, self._inputs.kwargs)
        self._compiled = select_variant(plan.kernel, self._call)
        given = {**plan.request.values, **self._inputs.values}
        others = [name for name in plan.request.values if name in swept and name not in plan.sizes]
        self.case = Case(
            plan.kernel.name,
            self._compiled.metadata.target,
            tuple(plan.sizes.items()),
            tuple((name, _plain_number(given[name])) for name in others),
        )
        self.sampler: Sampler  # of the last measurement

    def alone(self) -> Result:
        self._begin(keep_outputs=False)
        policy = self._policy
        # A shared machine can be steady for a moment, and a baseline should show how it drifts.
        settled = (lambda _: False) if policy.saving else is_steady
        sample_alone(self.sampler, policy.seconds, settled, policy.least_samples)
        return self._result()

    def against_saved(self, old: Interval) -> Result:
        def settled(new: Interval) -> bool:
            """With no old side to share a slow spell, a slowdown must outlast the budget."""
            return judge(unpaired_ratio(new, old), self._policy.limit) in ("same", "faster")

        self._begin(keep_outputs=False)
        ratio = unpaired_ratio(sample_alone(self.sampler, self._policy.seconds, settled), old)
        return self._result(Contrast(old.value, ratio, judge(ratio, self._policy.limit)))

    def against(self, rival: Rival) -> Result:
        policy = self._policy
        outputs = self._begin(keep_outputs=True)
        try:
            old = rival_contestant(rival, self._plan, self._inputs, self._compiled, policy.guard)
        except (CompileError, KernelFault) as error:
            raise BrokenRival(error) from None
        differences = describe_differences(
            self.case.name, outputs, old.outputs, RoundingBounds(self._plan)
        )
        ratio = sample_together(
            self.sampler,
            old.sampler,
            policy.seconds,
            lambda ratio: judge(ratio, policy.limit) != "inconclusive",
            separate_pools=isinstance(rival, PythonRival),
        )
        verdict = judge(ratio, policy.limit)
        return self._result(Contrast(median(old.sampler.samples), ratio, verdict, differences))

    def _begin(self, keep_outputs: bool) -> dict[str, np.ndarray]:
        self._plan.restart_generators(self._inputs)
        self.sampler, outputs, self._transfers = kernel_contestant(
            self._compiled, self._call, self._policy.guard, keep_outputs
        )
        return outputs

    def _result(self, contrast: Contrast | None = None) -> Result:
        compiled, call, samples = self._compiled, self._call, self.sampler.samples
        time = series_interval(samples)
        work = live_work(compiled.definition, call.sizes, call.values)
        if any(loop.note.startswith("removed") for loop in compiled.metadata.loops):
            work = Work()  # the source's counts include work that was never done
        compiled.record_run(
            "bench", call.sizes, time.value, len(samples), work.operations, work.bytes
        )
        arrays = [value for value in call.values.values() if isinstance(value, np.ndarray)]
        held = sum(array.nbytes for array in arrays)
        floats = {x.real.dtype.name for x in arrays if is_inexact(x.dtype)}
        return Result(
            case=self.case,
            id=compiled.id,
            tuned=compiled.metadata.tuned,
            samples=samples,
            calls_per_sample=self.sampler.repeats,
            time=time,
            work=work,
            working_set=held if work.bytes is None else min(held, work.bytes),
            element="f64" if floats == {"float64"} else "f32",
            contrast=contrast,
            transfers=self._transfers,
        )


def _plain_number(value: object) -> object:
    """As the user wrote it: 0.1 stays 0.1 though the kernel gets an f32."""
    return parse_number(str(value)) if isinstance(value, str | np.number) else value


def live_work(
    definition: KernelDefinition, sizes: Mapping[str, int], values: Mapping[str, Any]
) -> Work:
    """Nothing is known if the compiler can skip more than the statements that are never used."""

    def count(body: Body) -> Work:
        return count_work(replace(definition, body=prune(body)), sizes, values, _NEGLIGIBLE_BYTES)

    definition = inline_everywhere(definition)
    work = count(definition.body)
    if not work.bytes:
        return work
    passes = [step for step in COMMON_PASSES if step.name in _FOLDING]
    folded = apply_passes(definition, Machine(), None, passes).definition.body
    least = count(_without_last_values(folded)).bytes
    return Work() if least is not None and least < (1 - _NEGLIGIBLE_BYTES) * work.bytes else work


def _without_last_values(body: Body) -> Body:
    """Drop each assignment that only its loop's last iteration needs."""
    kept = []
    for statement in (with_bodies(x, _without_last_values) for x in body):
        if isinstance(statement, nodes.For):
            read = {variable for inner in walk(statement.body) for variable in reads(inner)}
            needed = (
                x for x in statement.body if not isinstance(x, nodes.Assign) or x.variable in read
            )
            statement = replace(statement, body=tuple(needed))
        kept.append(statement)
    return tuple(kept)
