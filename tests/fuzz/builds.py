"""Compiles a kernel in one of the ways that a `Build` names.

- `cpu` is another CPU to compile for. If this machine cannot run its code, that code is only
  built, and the passes' output for it is compiled again in this machine's instructions and run.
- `eager` makes the compiler take small inputs for large ones, so that they meet threads, blocks of
  a reduction, private copies and streaming stores at sizes that the reference can afford.
- `cached` runs what a second kernel object finds in the cache.
"""

from contextlib import ExitStack, contextmanager
from functools import partial
from unittest.mock import patch

from kernelctl.ir.nodes import Constant
from kernelctl.ir.types import F64
from kernelctl.passes.cpu.pipeline import run_passes
from kernelctl.runtime.options import configured
from kernelctl.targets import get_target

_EAGER = {
    "kernelctl.passes.cpu.add_polls._FEW_TRIPS": 6,
    "kernelctl.passes.cpu.parallelise.iteration_cycles": lambda *_: Constant(F64, 20_000.0),
    "kernelctl.passes.cpu.narrow_sums.BLOCK": 72,
    "kernelctl.targets.cpu.emitter._STRIP_ITERATIONS": 2,
    "kernelctl.passes.cpu.stream_stores._LEAST_BYTES": 0,
    "kernelctl.passes.cpu.stream_stores._LEAST_RUN": 128,
}


class CacheMissed(Exception):
    pass


@contextmanager
def built(fuzzed, build):
    """A kernel to call inside the block."""
    kernel = fuzzed.with_settings(**build.settings)
    with ExitStack() as stack:
        # The cache knows nothing of the patches below.
        stack.enter_context(configured(use_cache=build.cached))
        for name, value in _EAGER.items() if build.eager else ():
            stack.enter_context(patch(name, value))
        if build.cpu:
            target, host = get_target(f"cpu:{build.cpu}"), get_target("cpu")
            if target.unavailable():
                kernel.compile(target=target.name)
                machine = target.machine._replace(architecture=host.machine.architecture)
                stack.enter_context(
                    patch.object(host, "optimise", partial(run_passes, machine=machine))
                )
            else:
                stack.enter_context(configured(target=target.name))
        if build.cached:
            kernel.compile()
            kernel = kernel.with_settings()
            if not kernel.compile().cached:
                raise CacheMissed("the kernel was just compiled, and is not in the cache")
        yield kernel
