"""A kernel's `print`, which goes to `sys.stdout` from whichever thread reaches it."""

import ctypes
import re
import struct
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from threading import get_ident
from typing import Any

from kernelctl.ir.dtypes import type_to_show
from kernelctl.ir.messages import GATHER, rebuilt
from kernelctl.ir.serialising import deserialise
from kernelctl.ir.types import FLOAT_TYPES
from kernelctl.targets.cpu import abi
from kernelctl.targets.cpu.native.layouts import WATCH, WORD

_CODES = {"i": "q", "u": "Q", "b": "?"}  # any other letter is a float's, held as a double
_FLOATS = {x.format.code: x.numpy_name for x in FLOAT_TYPES}

# The calls that print and are running, each with the errors that it has to raise.
_running: dict[int, tuple[Any, list[BaseException]]] = {}
_gathered: dict[int, deque[int]] = {}  # by thread
_parsed = lru_cache(maxsize=256)(deserialise)


def format_message(template: str, address: int) -> str:
    """The text for a format of abi.PRINT and the address of its values."""
    if template.startswith(abi.TREE):
        return _from_tree(template.removeprefix(abi.TREE), address)

    def convert(match: re.Match[str]) -> str:
        nonlocal address
        if match[1] == "%":
            return "%"
        (value,) = struct.unpack_from(_CODES.get(match[1], "d"), ctypes.string_at(address, WORD))
        address += WORD
        return str(value if match[1] in (*_CODES, "d") else type_to_show(_FLOATS[match[1]])(value))

    return re.sub("%(.)", convert, template)


def _from_tree(tree: str, address: int) -> str:
    words, thread = ctypes.cast(address, ctypes.POINTER(ctypes.c_int64)), get_ident()
    if tree == GATHER:
        _gathered.setdefault(thread, deque()).append(words[0])
        return ""
    return rebuilt(_parsed(tree), words, _gathered.pop(thread, None))


def write(template: bytes, address: int) -> None:
    """Nothing can be raised through a kernel, so an error stops it and is raised afterwards."""
    try:
        if text := format_message(template.decode(), address):
            print(text, end="", file=sys.stdout)
    except KeyboardInterrupt:
        pass  # the watchdog has seen it too, and knows which call to stop
    except BaseException as error:
        for watch, errors in list(_running.values()):
            if not errors:
                errors.append(error)
            watch[WATCH.fields.index("stop")] = abi.INTERRUPTED


@contextmanager
def raising_errors(watch: Any) -> Iterator[None]:
    """Around a call that prints: raises what writing its text raised."""
    errors: list[BaseException] = []
    _running[id(watch)] = watch, errors
    try:
        yield
    finally:
        del _running[id(watch)]
        if not _running:
            _gathered.clear()  # of a call that was stopped halfway through a print
    if errors:
        raise errors[0]
