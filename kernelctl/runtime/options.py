"""Process-wide choices: the cache, the default target, and who hears about events."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from pathlib import Path

    from kernelctl.cache.store import Cache
    from kernelctl.runtime.compiled import CompiledKernel
    from kernelctl.targets.base import Target
    from kernelctl.targets.gpu.activity import Copied, Launched


class Event(NamedTuple):
    """Something that took time, on the clock of `time.perf_counter_ns`."""

    kind: Literal["stage", "cache_hit", "cache_miss", "launch"]
    name: str  # of the stage, or else of the kernel
    start_ns: int
    duration_ns: int
    compiled: CompiledKernel
    sizes: Mapping[str, int] | None = None  # of a launch
    on_gpu: Sequence[Launched | Copied] | None = None  # what a launch was made of there


class Options(NamedTuple):
    """None leaves the choice to the environment."""

    cache_dir: Path | str | None = None
    use_cache: bool = True
    target: str | None = None
    observers: tuple[Callable[[Event], None], ...] = ()


_current = Options()
# Called after each change, since warm calls bypass Python and would not see it.
on_change: list[Callable[[], None]] = []


def current() -> Options:
    """A new object after every `configure`, so `is` tells whether anything may have changed."""
    return _current


def configure(**changes: Any) -> None:
    """Set fields of `Options` for the rest of the process."""
    global _current
    _current = _current._replace(**changes)
    for callback in on_change:
        callback()


@contextmanager
def configured(**changes: Any) -> Iterator[None]:
    """Set fields of `Options`, for every thread, until the block ends."""
    before = {name: getattr(_current, name) for name in changes}
    configure(**changes)
    try:
        yield
    finally:
        configure(**before)


def observing(observer: Callable[[Event], None]) -> AbstractContextManager[None]:
    return configured(observers=(*_current.observers, observer))


def announce(event: Event) -> None:
    for observer in _current.observers:
        observer(event)


def active_cache() -> Cache | None:
    from kernelctl.cache.store import Cache

    return Cache(_current.cache_dir) if _current.use_cache else None


def resolve_target(name: str | None) -> Target:
    from kernelctl.targets import get_target

    return get_target(_current.target if name is None else name)
