"""The one lock under which kernels are lowered, compiled and loaded.

The imports that a first use makes are under it too, since a child that was forked in the middle of
one would wait for it for ever.

A fork waits for it, and then for the lock under which llvmlite makes every call, or the child
could inherit them held by a thread that it does not have. One hook takes both, since a compiling
thread takes them in that order and any other would deadlock with it.
"""

import os
import signal
import sys
import threading
from contextlib import ExitStack

from kernelctl.runtime.interrupts import Interrupts

_LOCK = threading.RLock()
_held_for_fork = ExitStack()


class _CompilerLock(threading.local):
    """While the main thread holds it, no Ctrl-C is lost."""

    depth = 0
    interrupts: Interrupts | None = None

    def __enter__(self) -> None:
        if not self.depth and threading.current_thread() is threading.main_thread():
            handler = signal.getsignal(signal.SIGINT)
            self.interrupts = Interrupts(handler) if callable(handler) else None
        self.depth += 1
        try:
            _LOCK.acquire()
        except BaseException as error:
            self._leave(error)
            raise

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        _LOCK.release()
        self._leave(error)

    def _leave(self, error: BaseException | None) -> None:
        self.depth -= 1
        if not self.depth and (interrupts := self.interrupts):
            self.interrupts = None
            interrupts.restore()
            interrupts.deliver(error)


COMPILER_LOCK = _CompilerLock()


def _before_fork() -> None:
    _LOCK.acquire()
    if library := getattr(sys.modules.get("llvmlite.binding.ffi"), "lib", None):
        _held_for_fork.enter_context(library._lock)


def _after_fork() -> None:
    _held_for_fork.close()
    _LOCK.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
