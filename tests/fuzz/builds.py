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

from kernelctl.passes.cpu.pipeline import run_passes
from kernelctl.runtime.options import configured
from kernelctl.targets import get_target


def eager(machine):
    """A machine on which everything pays at once."""
    return machine._replace(
        cycles=machine.cycles._replace(least_iteration=20_000.0),
        memory=machine.memory._replace(last_cache_bytes=0, streamed_run_bytes=128),
        loops=machine.loops._replace(unpolled_trips=6, polled_strip=2, narrow_sum_block=72),
    )


class CacheMissed(Exception):
    pass


@contextmanager
def built(fuzzed, build):
    """A kernel to call inside the block."""
    kernel = fuzzed.with_settings(**build.settings)
    with ExitStack() as stack:
        # The cache knows nothing of the passes that run for another CPU, below.
        stack.enter_context(configured(use_cache=build.cached))
        for name in {"cpu", f"cpu:{build.cpu}" if build.cpu else "cpu"} if build.eager else ():
            target = get_target(name)
            stack.enter_context(patch.object(target, "machine", eager(target.machine)))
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
