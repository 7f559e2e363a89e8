"""Kernels that a pass must change or leave alone, and how to tell which it did."""

from typing import NamedTuple

import numpy as np

import kernelctl
from kernelctl.inputs import Request, plan_inputs
from kernelctl.ir.printer import format_body
from kernelctl.passes.cpu.pipeline import CPU_PASSES, run_passes
from kernelctl.targets.cpu.machine import find_cpu
from tests.support.language import assert_same, sample
from tests.support.language_files import lowered

AVX2 = find_cpu("x86-64-v3").machine
# Of m, n and k, in that order: under one vector, ragged, and past every tile's edge.
SIZES = (1, 1, 1), (3, 5, 2), (19, 71, 9)


class Case(NamedTuple):
    """With `shows`, the pass fired if that text is in its remarks or IR; else if it changed any."""

    kernel: kernelctl.Kernel
    name: str
    fires: bool
    shows: str | None
    sizes: tuple

    def check(self):
        assert self.has_fired() == self.fires
        compared = [assert_agrees_with_reference(self.kernel, sizes) for sizes in self.sizes]
        assert any(compared) or not self.sizes, "it faults at every size, so no value was compared"

    def has_fired(self):
        (step,) = (step for step in CPU_PASSES if step.name == self.name)
        changed = []

        def watched(body, context):
            result = step.run(body, context)
            changed.append(result is not body)
            return result

        passes = [step._replace(run=watched) if other is step else other for other in CPU_PASSES]
        outcome = run_passes(lowered(self.kernel), AVX2, self.name, passes)
        if self.shows is None:
            return changed == [True]
        listing = format_body(outcome.definition.body, outcome.definition.info.arguments)
        texts = listing, *(x.message for x in outcome.remarks)
        return any(self.shows in text for text in texts)


class Cases(list):
    def fires(self, name, shows=None, sizes=SIZES, **settings):
        return self._adder(name, True, shows, sizes, settings)

    def declines(self, name, shows=None, sizes=SIZES, **settings):
        return self._adder(name, False, shows, sizes, settings)

    def keeps(self, name, text, sizes=SIZES):
        """The text is still in the IR after the pass."""
        return self.fires(name, text, sizes)

    def removes(self, name, text):
        return self.declines(name, shows=text)

    def _adder(self, name, fires, shows, sizes, settings):
        def add(function):
            self.append(Case(kernelctl.kernel(function, **settings), name, fires, shows, sizes))
            return function

        return add

    @property
    def ids(self):
        return [f"{case.name}-{case.kernel.name}" for case in self]


def assert_agrees_with_reference(kernel, sizes):
    """On small whole numbers, whose sums are exact in any order. False if both fault alike."""
    named = dict(zip("mnk", sizes, strict=True))
    request = Request({name: named[name] for name in kernel.signature.dimensions})
    arguments = list(plan_inputs(kernel, request).build().args)
    for seed, value in enumerate(arguments):
        if isinstance(value, np.ndarray):
            value[...] = sample("i64", value.shape, 0, 9, seed)
    copies = [x.copy() if isinstance(x, np.ndarray) else x for x in arguments]
    actual, expected = _outcome(kernel, arguments), _outcome(kernel.reference, copies)
    if isinstance(actual, Exception) or isinstance(expected, Exception):
        assert type(actual) is type(expected), (sizes, actual, expected)
        return False
    for ours, theirs in zip(actual, expected, strict=True):
        assert_same(ours, np.asarray(theirs, np.asarray(ours).dtype), sizes)
    return True


def _outcome(function, arguments):
    try:
        result = function(*arguments)
    except kernelctl.KernelFault as fault:
        return fault
    return [*arguments, *([] if result is None else [result])]
