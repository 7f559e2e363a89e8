"""Putting the shared options in force for the length of one command."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from kernelctl.cli import output
from kernelctl.runtime.options import configured

if TYPE_CHECKING:
    from kernelctl.cli.options import Options


@contextmanager
def in_force(options: "Options") -> Iterator[None]:
    output.choose_format(options.format)
    chosen = {"cache_dir": options.cache_dir, "target": options.target}
    changes = {key: value for key, value in chosen.items() if value is not None}
    with ExitStack() as stack:
        stack.enter_context(output.guard_results())
        stack.enter_context(configured(use_cache=not options.no_cache, **changes))
        if options.threads is not None:
            from kernelctl.targets.cpu.threads import set_thread_count

            stack.callback(set_thread_count, None)
            set_thread_count(options.threads)
        if options.trace is not None:
            from kernelctl.bench.tracing import record_trace

            stack.enter_context(record_trace(options.trace))
        yield
