"""The one lock under which kernels are lowered, compiled and loaded.

The imports that a first use makes are under it too, since a child that was forked in the middle of
one would wait for it for ever.

A fork waits for it, and then for the lock under which llvmlite makes every call, or the child
could inherit them held by a thread that it does not have. One hook takes both, since a compiling
thread takes them in that order and any other would deadlock with it.
"""

import ctypes
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from types import FrameType
from typing import Any

from kernelctl.frontend.limits import deep_recursion

Handler = Callable[[int, FrameType | None], Any]

_SIGACTION_BYTES = 256
_FRAGILE = ("llvmlite.", __name__)  # modules, by how their names start
_LOCK = threading.RLock()
_held_for_fork = ExitStack()


class Interrupts:
    """Stands in for the handler of SIGINT, from when the main thread makes it until `restore`.

    Python runs a handler wherever the main thread happens to be. In a finaliser what it raises is
    only printed, and in the middle of llvmlite it may leave a lock held or become another error.
    """

    def __init__(self, handler: Handler) -> None:
        self._handler = handler
        self._is_pending = False
        self._raised: BaseException | None = None
        _set_python_handler(self._receive)

    def _receive(self, number: int, frame: FrameType | None) -> None:
        # A second Ctrl-C never waits.
        self._is_pending = not self._is_pending and _is_fragile(frame)
        if not self._is_pending:
            try:
                self._handler(number, frame)
            except BaseException as error:
                self._raised = error
                raise

    def restore(self) -> None:
        if signal.getsignal(signal.SIGINT) == self._receive:
            _set_python_handler(self._handler)

    def deliver(self, leaving: BaseException | None) -> None:
        """Act on a Ctrl-C that had to wait, or whose exception is not the one that is `leaving`."""
        if self._is_pending:
            self._handler(signal.SIGINT, None)
        if self._raised not in (None, leaving):
            raise self._raised


def _is_fragile(frame: FrameType | None) -> bool:
    while frame:
        module = frame.f_globals.get("__name__") or ""
        if frame.f_code.co_name == "__del__" or module.startswith(_FRAGILE):
            return True
        frame = frame.f_back
    return False


def _set_python_handler(handler: Handler) -> None:
    """Leaves in place any native handler in front of Python's, such as the watchdog's."""
    action = ctypes.create_string_buffer(_SIGACTION_BYTES)
    ctypes.pythonapi.sigaction(signal.SIGINT, None, action)
    signal.signal(signal.SIGINT, handler)
    ctypes.pythonapi.sigaction(signal.SIGINT, action, None)


class _CompilerLock(threading.local):
    """Its holder may recurse deeply. While that is the main thread, no Ctrl-C is lost.

    The cycle collector waits meanwhile, or it would trace the compiler's many nodes over and over.
    What was imported meanwhile lasts for ever, so it then goes untraced to the oldest generation.
    """

    depth = 0
    was_collecting = False
    module_count = 0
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
        deep_recursion.__enter__()
        if self.depth == 1:
            self.was_collecting, self.module_count = gc.isenabled(), len(sys.modules)
            gc.disable()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if self.depth == 1 and self.was_collecting:
                # Thawing would also release whatever the program itself has frozen.
                if len(sys.modules) > self.module_count and not gc.get_freeze_count():
                    gc.freeze()
                    gc.unfreeze()
                gc.enable()
            deep_recursion.__exit__()
        finally:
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
