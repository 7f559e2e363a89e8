"""Compares outputs that depend on the order in which iterations reach an atomic operation.

The unoptimised build runs those loops forwards and backwards, which sorts each output:

    the same both ways          compared as usual
    the same once sorted        compared once sorted, as after `out[atomic_add(count, 0, 1)] = v`
    otherwise                   compared with a run on one thread; on a GPU, not compared
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from kernelctl.checking.comparison import Comparison, Tolerance, compare
from kernelctl.checking.unoptimised import Unoptimised
from kernelctl.inputs import Plan
from kernelctl.inputs.outputs import Outputs
from kernelctl.ir.nodes import Atomic, Call, For
from kernelctl.ir.walk import contains, walk
from kernelctl.passes.checking.guarded_loops import backwards
from kernelctl.runtime.options import resolve_target
from kernelctl.targets import family_of
from kernelctl.targets.cpu.threads import set_thread_count


class AtomicOrder:
    def __init__(
        self, plan: Plan, builds: Unoptimised, tolerance: Tolerance, seconds: float
    ) -> None:
        code = plan.definition.code
        pranges = (x for x in walk(code) if isinstance(x, For) and x.parallel)
        self.loops = {x.span for x in pranges if contains(x.body, Atomic, Call)}
        self._backwards = partial(backwards, loops=self.loops)
        self._builds, self._tolerance, self._seconds = builds, tolerance, seconds
        self.notices: dict[str, str] = {}  # by output

    def revised(
        self,
        plan: Plan,
        comparisons: tuple[Comparison, ...],
        actual: Outputs,
        expected: Outputs,
        launch: Callable[[Plan], Outputs],
    ) -> tuple[Comparison, ...]:
        """The comparisons, with those that failed only for the order made again."""
        forwards = self._builds.run(plan, self._seconds)
        reverse = self._builds.run(plan, self._seconds, self._backwards)
        found = []
        for comparison in comparisons:
            name = comparison.name
            judge = partial(compare, name, tolerance=self._tolerance)
            is_in_both = name in forwards and name in reverse
            if comparison.passed or not is_in_both or judge(forwards[name], reverse[name]).passed:
                found.append(comparison)
                continue
            if judge(np.sort(forwards[name], None), np.sort(reverse[name], None)).passed:
                found.append(judge(np.sort(actual[name], None), np.sort(expected[name], None)))
                how = "its elements were compared in sorted order"
            elif family_of(resolve_target(None).name) == "cpu":
                found.append(judge(_on_one_thread(launch, plan)[name], expected[name]))
                how = "a run on one thread was compared"
            else:
                how = "it was not compared"
            self.notices[name] = f"{name} depends on the order of atomic operations, so {how}"
        return tuple(found)


def _on_one_thread(launch: Callable[[Plan], Outputs], plan: Plan) -> Outputs:
    before = set_thread_count(1)
    try:
        return launch(plan)
    finally:
        set_thread_count(before)
