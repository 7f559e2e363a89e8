"""One variant of a kernel, compiled for one target."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from kernelctl.cache.store import with_run
from kernelctl.errors import ArgumentError
from kernelctl.frontend.source.snapshot import pinned_state
from kernelctl.ir.identity import compiler_version
from kernelctl.ir.records import KernelPerformance, RecordedRun
from kernelctl.lazy import lazy_property
from kernelctl.runtime import options
from kernelctl.runtime.generators import Locks, holding_locks, locks_for
from kernelctl.runtime.locking import COMPILER_LOCK
from kernelctl.targets.gpu.activity import recording

if TYPE_CHECKING:
    from kernelctl.cache.entry import CacheEntry
    from kernelctl.ir.definition import KernelDefinition
    from kernelctl.language.source import KernelSource
    from kernelctl.runtime.binding import Call
    from kernelctl.targets.base import Executable, Prepared, Target
    from kernelctl.targets.gpu.activity import Copied, Launched


class Event(NamedTuple):
    """Something that took time, on the clock of `time.perf_counter_ns`."""

    kind: Literal["stage", "cache_hit", "cache_miss", "launch"]
    name: str  # of the stage, or else of the kernel
    start_ns: int
    duration_ns: int
    compiled: Variant
    sizes: Mapping[str, int] | None = None  # of a launch
    on_gpu: Sequence[Launched | Copied] | None = None  # what a launch was made of there


def announce(event: Event) -> None:
    for observer in options.current().observers:
        observer(event)


class Variant:
    """Compiled code and its description. It runs calls that `dispatch` has checked."""

    def __init__(
        self,
        entry: CacheEntry,
        source: KernelSource | None = None,
        definition: KernelDefinition | None = None,
        *,
        cached: bool = True,
        compile_seconds: float = 0.0,
        miss_reason: str | None = None,
    ) -> None:
        """`source` is pinned, and supplies hidden arguments. An entry alone is for inspecting."""
        self.entry = entry
        self._source = source
        self.definition = definition or entry.definition()
        self.name = entry.name
        self.id = entry.id
        self.module = entry.artefact
        self.metadata = entry.metadata
        self.debug_info = entry.debug_info
        self.created_at = datetime.fromtimestamp(entry.created_at, UTC)
        self.cached = cached
        self.compile_seconds = compile_seconds  # what this process spent, on a hit too
        self.miss_reason = miss_reason
        self._runs: tuple[RecordedRun, ...] = ()
        self._executable: Executable | None = None

    def __repr__(self) -> str:
        target = self.metadata.target
        return f"<compiled kernel {self.name} {self.id.short} for {target}, with fixed globals>"

    @property
    def target(self) -> Target:
        return options.resolve_target(self.metadata.target)

    @lazy_property
    def locks(self) -> Locks | None:
        return locks_for(self.definition)

    @property
    def is_for_gpu(self) -> bool:
        return self.module.kind != "object"

    @property
    def performance(self) -> KernelPerformance:
        cache, loops = options.active_cache(), self.metadata.loops
        runs = (cache.runs(self.id) if cache else ()) or self._runs
        return KernelPerformance(
            compile_seconds=self.entry.compile_seconds,
            pass_seconds=self.entry.pass_seconds,
            runs=runs,
            vector_width=max((loop.lanes for loop in loops), default=1),
            access_patterns=tuple(dict.fromkeys(x for loop in loops for x in loop.accesses)),
            operations=runs[-1].operations if runs else None,
            bytes_moved=runs[-1].bytes_moved if runs else None,
        )

    def function_pointer(self) -> int:
        """The address of `int32_t f(void **args, kc_fault *fault)`, valid while `self` lives."""
        from kernelctl.targets.cpu.c_interface import require_c_form

        require_c_form(self.definition)
        return self.executable().function_pointer()

    def listing(self, stage: str) -> str:
        """The text of one stage: "ir", "ir:PASS", "llvm" or "asm"."""
        identity = self.entry.identity
        if (identity.compiler, identity.target) != (compiler_version(), self.target.identity()):
            raise ArgumentError(
                f"the entry {self.id.short} comes from another compiler or machine "
                f"(kernelctl {identity.compiler} for {self.metadata.arch}), "
                "so its listings cannot be made here",
                hint="compile the kernel again; `--show source` still works",
            )
        with COMPILER_LOCK:
            return self.target.listing(self.definition, self.entry.entrypoint, stage)

    def executable(self) -> Executable:
        """The loaded code. Raises TargetUnavailable if it cannot run here."""
        if self._executable is None:
            with COMPILER_LOCK:
                if self._executable is None:
                    self._executable = self.target.load(self.module, self.definition)
        return self._executable

    def launch(self, call: Call) -> Any:
        """Run a call for which `select_variant` chose this variant."""
        return call.finish(self.definition.info, self._launch(call))

    def _launch(self, call: Call) -> Any:
        launch = holding_locks(self.executable().launch, self.locks, call)
        call.note_writes(self.definition.info)
        if not options.current().observers:
            return launch(self._values(call), call.sizes)
        with recording() if self.is_for_gpu else nullcontext() as on_gpu:
            start = time.perf_counter_ns()
            try:
                return launch(self._values(call), call.sizes)
            finally:
                times = start, time.perf_counter_ns() - start
                event = Event("launch", self.name, *times, self, call.sizes, on_gpu)
                announce(event)

    def prepare(self, call: Call) -> Prepared:
        prepared: Any = self.executable().prepare(self._values(call), call.sizes)
        if self.locks:
            prepared.run = holding_locks(prepared.run, self.locks, call)
        return prepared

    def record_run(
        self,
        command: str,
        sizes: Mapping[str, int],
        time_ns: float,
        samples: int = 1,
        operations: int | None = None,
        bytes_moved: int | None = None,
    ) -> None:
        """Keep a measured time for `performance.runs`, in the cache if there is one."""
        from kernelctl.targets.cpu.threads import thread_count

        run = RecordedRun(
            command,
            {name: int(size) for name, size in sizes.items()},
            0 if self.is_for_gpu else thread_count(),
            float(time_ns),
            samples,
            time.time(),
            operations,
            bytes_moved,
        )
        self._runs = with_run(self._runs, run)
        if cache := options.active_cache():
            cache.record_run(self.entry, run)

    def _values(self, call: Call) -> list[Any]:
        values, arguments = call.values, self.metadata.arguments
        if self._source and arguments and arguments[-1].name not in values:
            snapshot, read = pinned_state(self._source)
            values = values | snapshot.guards.arguments(read)
        return [values[argument.name] for argument in arguments]
