"""Checking a kernel against plain Python, or against saved outputs."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from kernelctl.errors import ArgumentError, KernelFault, suggest
from kernelctl.frontend.reference import RaceFound, ReferenceTooSlow, run_reference
from kernelctl.runtime.binding import bind
from kernelctl.runtime.comparison import Comparison, Tolerance, compare
from kernelctl.runtime.dispatch import select_variant
from kernelctl.runtime.inputs import Plan, plan_inputs
from kernelctl.runtime.inputs.files import archive_keys, open_member, open_npy
from kernelctl.runtime.inputs.sizes import format_sizes
from kernelctl.runtime.outputs import outputs_of

# Plain Python may take this long on the full sizes. A shrunk case is meant to take a tenth of it.
PATIENCE_SECONDS = 3.0
# The widest vector has 64 lanes. This leaves a tail even after a stencil trims both ends.
_COVERING_SIZE = 69
_ROUND_SIZE = 64
# A product of the free sizes that plain Python usually gets through in well under a second.
_SMALL_VOLUME = 20_000
# From one case to the next. Work may grow faster than the sizes' product, so the steps are short.
_LEAST_GROWTH, _MOST_GROWTH = 2, 16

Sizes = dict[str, int]


class Verdict(NamedTuple):
    """The first case that failed, or else the largest."""

    sizes: Sizes
    shrunk: bool
    comparisons: tuple[Comparison, ...]
    race: RaceFound | None = None
    notices: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return self.race is None and all(item.passed for item in self.comparisons)


def check_reference(
    plan: Plan,
    tolerance: Tolerance,
    around_kernel: Callable[[], AbstractContextManager[Any]] = nullcontext,
    on_case: Callable[[Sizes], None] = lambda sizes: None,
) -> Verdict:
    """Compare with the reference, shrinking only `plan.free_sizes`, and only if it is too slow."""
    return _Checker(plan, tolerance, around_kernel, on_case).check()


class _Checker:
    def __init__(
        self,
        plan: Plan,
        tolerance: Tolerance,
        around_kernel: Callable[[], AbstractContextManager[Any]],
        on_case: Callable[[Sizes], None],
    ) -> None:
        self.plan, self.tolerance = plan, tolerance
        self.around_kernel, self.on_case = around_kernel, on_case
        self.full = plan.free_sizes
        # Of the latest case: its sizes, the reference's time, and whether that has finished.
        self.sizes, self.seconds, self.in_kernel = self.full, 0.0, False

    def check(self) -> Verdict:
        small = self.full and _volume(self.full) <= _SMALL_VOLUME
        if small and (verdict := self._attempt(self.full, PATIENCE_SECONDS)):
            return verdict
        problem = None
        # A kernel may need round sizes, or its example may suit only its own.
        for sizes_at in (self._odd_sizes, self._round_sizes) if self.full else ():
            try:
                return self._grow(sizes_at)._replace(notices=(problem,) if problem else ())
            except (KernelFault, ArgumentError) as error:
                if self.sizes == self.full or self.in_kernel:
                    raise
                problem = f"with {format_sizes(self.sizes)}, {error.message}; other sizes were used"
        return self._case(self.full)._replace(notices=(problem,) if problem else ())

    def _odd_sizes(self, scale: float) -> Sizes:
        """Unequal, in the order of the full sizes, and never a multiple of any vector."""
        least = int(_COVERING_SIZE * scale) | 1
        ranked = sorted(self.full, key=self.full.__getitem__)
        return {name: min(size, least + 2 * ranked.index(name)) for name, size in self.full.items()}

    def _round_sizes(self, scale: float) -> Sizes:
        side = _ROUND_SIZE << math.ceil(math.log2(scale))
        return {name: min(size, side) for name, size in self.full.items()}

    def _grow(self, sizes_at: Callable[[float], Sizes]) -> Verdict:
        """Check ever larger cases while they are quick, since threads start only on long loops."""
        scale, sizes = 1.0, sizes_at(1.0)
        small = _volume(sizes) <= _SMALL_VOLUME
        verdict = self._attempt(sizes, 3 * PATIENCE_SECONDS) if small else None
        if verdict is None:
            verdict = self._one_long_axis_at_a_time(sizes, too_slow=small)
            if small:
                return verdict
        while verdict.passed and self.sizes != self.full:
            rate = self.seconds / _volume(self.sizes)
            if rate * _volume(self.full) <= PATIENCE_SECONDS and self.seconds > 0.02:
                sizes, limit = self.full, 1.5 * PATIENCE_SECONDS
            else:
                growth = min(_MOST_GROWTH, PATIENCE_SECONDS / 10 / (rate * _volume(sizes)))
                if growth < _LEAST_GROWTH:
                    break
                scale *= growth ** (1 / max(1, sum(sizes[x] < self.full[x] for x in sizes)))
                sizes, limit = sizes_at(scale), PATIENCE_SECONDS / 5
            if (larger := self._attempt(sizes, limit)) is None:
                break
            verdict = larger
        return verdict

    def _one_long_axis_at_a_time(self, covering: Sizes, too_slow: bool) -> Verdict:
        room = (_SMALL_VOLUME / _COVERING_SIZE) ** (1 / max(1, len(covering) - 1))
        least = 5 if too_slow else max(2, int(room) - 1)
        short = {x: min(covering[x], least + index % 3) for index, x in enumerate(covering)}
        for name in covering:
            verdict = self._case({**short, name: covering[name]})
            if not verdict.passed:
                break
        return verdict

    def _attempt(self, sizes: Sizes, seconds: float) -> Verdict | None:
        try:
            return self._case(sizes, seconds)
        except ReferenceTooSlow:
            return None

    def _case(self, sizes: Sizes, seconds: float | None = None) -> Verdict:
        self.sizes, self.in_kernel = sizes, False
        kernel, shrunk = self.plan.kernel, sizes != self.full
        plan = plan_inputs(kernel, self.plan.request, sizes) if shrunk else self.plan
        self.on_case(plan.sizes)
        try:
            expected = self._reference(plan, seconds)
        except RaceFound as race:
            return Verdict(plan.sizes, shrunk, (), race)
        self.in_kernel = True
        inputs = plan.build()
        call = bind(kernel, inputs.args, inputs.kwargs)
        compiled = select_variant(kernel, call)
        with self.around_kernel():
            actual = outputs_of(inputs, compiled.launch(call))
        comparisons = (compare(x, actual[x], expected[x], self.tolerance) for x in actual)
        return Verdict(plan.sizes, shrunk, tuple(comparisons))

    def _reference(self, plan: Plan, seconds: float | None) -> dict[str, np.ndarray]:
        kernel, inputs = plan.kernel, plan.build()
        call = bind(kernel, inputs.args, inputs.kwargs)
        started = time.monotonic()
        result = run_reference(
            kernel.source,
            call.specialisation,
            kernel.settings,
            call.values,
            call.sizes,
            wide=True,
            find_races=True,
            deadline=None if seconds is None else started + seconds,
        )
        self.seconds = max(time.monotonic() - started, 1e-6)
        return outputs_of(inputs, result)


def _volume(sizes: Mapping[str, int]) -> int:
    return math.prod(max(size, 1) for size in sizes.values())


def check_expected(
    path: str, plan: Plan, outputs: Mapping[str, np.ndarray], tolerance: Tolerance
) -> Verdict:
    """Compare with an .npz file, which may hold the inputs too, or with one .npy file."""
    if path.lower().endswith(".npy"):
        if len(outputs) != 1:
            message = f"{path} holds one array, but the kernel has {len(outputs)} outputs"
            raise ArgumentError(message, hint="use an .npz file")
        stored = dict.fromkeys(outputs, open_npy(path))
    else:
        keys = archive_keys(path)
        others = {parameter.name for parameter in plan.kernel.signature.parameters} | {*plan.sizes}
        hint = f"the outputs are {', '.join(outputs) or 'none'}"
        for key in keys:
            if key not in outputs and key not in others:
                message = f"{path} has {key!r}, which is not an output of {plan.kernel.name}"
                raise ArgumentError(message, hint=suggest(key, outputs) or hint)
        stored = {name: open_member(path, name) for name in outputs if name in keys}
        if not stored:
            raise ArgumentError(f"{path} has no output of {plan.kernel.name}", hint=hint)
    comparisons = (
        compare(name, outputs[name], data.read(data.dtype, False), tolerance)
        for name, data in stored.items()
    )
    notices = (f"{path} has no {x}, so that was not compared" for x in outputs if x not in stored)
    return Verdict(plan.sizes, False, tuple(comparisons), notices=tuple(notices))
