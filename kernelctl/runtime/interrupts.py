"""Keeps a Ctrl-C that comes during a compilation from being lost.

Python runs a signal's handler wherever the main thread happens to be. In a finaliser what it raises
is only printed, and in the middle of llvmlite it may leave a lock held or become another error.
"""

import ctypes
import signal
from collections.abc import Callable
from types import FrameType
from typing import Any

Handler = Callable[[int, FrameType | None], Any]

_SIGACTION_BYTES = 256
_FRAGILE = ("llvmlite.", "kernelctl.runtime.locking", __name__)  # modules, by how their names start


class Interrupts:
    """Stands in for the handler of SIGINT, from when the main thread makes it until `restore`."""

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
