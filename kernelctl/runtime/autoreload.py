"""IPython's %autoreload updates old functions in place, and this has it update old kernels too."""

import sys
from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from kernelctl.runtime.locking import COMPILER_LOCK

_DERIVED: WeakSet[Any] = WeakSet()  # the kernels that were made from others


def follow(derived: Any, parent: Any, remake: Callable[[Any], Any]) -> None:
    """Have `derived` updated whenever `parent` is."""
    derived._origin = parent, remake
    _DERIVED.add(derived)


def register(kind: type) -> None:
    """A reload makes its kernels before it updates the old ones, so each new kernel calls this."""
    rules = getattr(sys.modules.get("IPython.extensions.autoreload"), "UPDATE_RULES", None)
    if rules is not None and all(update is not _update for _, update in rules):
        rules.append((lambda old, new: isinstance(old, kind) and isinstance(new, kind), _update))


def _update(old: Any, new: Any) -> None:
    with COMPILER_LOCK:
        vars(old).pop("_origin", None)
        _DERIVED.discard(old)
        if hasattr(new, "_origin"):
            follow(old, *new._origin)
        vars(old).update(vars(new))
        old.__call__ = old._first_call
        for derived in [x for x in _DERIVED if x._origin[0] is old and x not in (old, new)]:
            _update(derived, derived._origin[1](old))
