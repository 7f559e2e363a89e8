"""IPython's %autoreload updates old functions in place, and this has it update old kernels too."""

import sys
from typing import Any

from kernelctl.runtime.locking import COMPILER_LOCK


def register(kind: type) -> None:
    """A reload makes its kernels before it updates the old ones, so each new kernel calls this."""
    rules = getattr(sys.modules.get("IPython.extensions.autoreload"), "UPDATE_RULES", None)
    if rules is not None and all(update is not _update for _, update in rules):
        rules.append((lambda old, new: isinstance(old, kind) and isinstance(new, kind), _update))


def _update(old: Any, new: Any) -> None:
    with COMPILER_LOCK:
        vars(old).update(vars(new))
        old.__call__ = old._first_call
