"""Process-wide choices: the cache, the default target, and who hears about events."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pathlib import Path

    from kernelctl.cache.store import Cache
    from kernelctl.targets.base import Target


class Options(NamedTuple):
    """None leaves the choice to the environment."""

    cache_dir: Path | str | None = None
    use_cache: bool = True
    target: str | None = None
    observers: tuple[Callable[[Any], None], ...] = ()  # each is told of every `variant.Event`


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


def observing(observer: Callable[[Any], None]) -> AbstractContextManager[None]:
    return configured(observers=(*_current.observers, observer))


def active_cache() -> Cache | None:
    from kernelctl.cache.store import Cache

    return Cache(_current.cache_dir) if _current.use_cache else None


def resolve_target(name: str | None) -> Target:
    from kernelctl.targets import get_target

    return get_target(_current.target if name is None else name)
