"""The one lock under which kernels are lowered, compiled and loaded.

The imports that a first use makes are under it too, since a child that was forked in the middle of
one would wait for it for ever.

A fork waits for it, and then for the lock under which llvmlite makes every call, or the child
could inherit them held by a thread that it does not have. One hook takes both, since a compiling
thread takes them in that order and any other would deadlock with it.
"""

import os
import sys
import threading
from contextlib import ExitStack

COMPILER_LOCK = threading.RLock()
_held_for_fork = ExitStack()


def _before_fork() -> None:
    COMPILER_LOCK.acquire()
    if library := getattr(sys.modules.get("llvmlite.binding.ffi"), "lib", None):
        _held_for_fork.enter_context(library._lock)


def _after_fork() -> None:
    _held_for_fork.close()
    COMPILER_LOCK.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
