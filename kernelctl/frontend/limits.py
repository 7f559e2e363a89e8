"""How large a kernel may be. Past these it is refused at once, rather than compiled for hours."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ContextDecorator, suppress
from typing import Any, ClassVar, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

MAX_SOURCE_BYTES = 1 << 20  # of a TOML file
MAX_SYNTAX_DEPTH = 1000  # of the syntax tree, where a sum is as deep as it has terms
MAX_NESTING = 100  # of statements and expressions together, with helpers inlined
MAX_LOOP_NESTING = 20  # CPython's own limit within one function
MAX_INLINED_NODES = 100_000  # statements and expressions, with helpers inlined
MAX_TUPLE_ITEMS = 10_000  # with those of the tuples inside it
MAX_RANK = 6
MAX_TABLE_BYTES = 1 << 20  # of an array that is compiled into the code
MAX_CONSTANT_BITS = 1023  # of an integer at compile time, so that each one converts to a float


def has_too_many_items(items: Sequence[Any], items_of: Callable[[Any], Sequence[Any]]) -> bool:
    """It stops counting at the limit, since tuples that share their parts can be endless."""
    parts = list(items[: MAX_TUPLE_ITEMS + 1])
    for part in parts:
        parts += items_of(part)
        if len(parts) > MAX_TUPLE_ITEMS:
            return True
    return False


def with_room_for_frames(function: Function) -> Function:
    """Speeds up a function under which the compiler recurses.

    CPython keeps frames in chunks of 16 KiB, and maps and unmaps one each time that a call crosses
    a chunk's end, which a tree walk may do thousands of times. A frame of just over 256 KiB gets a
    chunk of twice that, whose other half then holds all the frames below it.
    """
    function.__code__ = function.__code__.replace(co_stacksize=1 << 15)
    return function


class deep_recursion(ContextDecorator):
    """Raises Python's recursion limit to what a kernel at these limits needs, for a while.

    The limit is the whole process's, so the last thread to leave restores it, unless the program
    has set another meanwhile.
    """

    LIMIT = 5 * MAX_SYNTAX_DEPTH  # a walk takes a few frames for each level
    _lock = threading.RLock()
    _users: ClassVar[list[int]] = []  # a thread's id, for each block that it is in
    _before = LIMIT

    @classmethod
    def __enter__(cls) -> None:
        with cls._lock:
            cls._users.append(threading.get_ident())
            if (limit := sys.getrecursionlimit()) < cls.LIMIT:
                cls._before = limit
                sys.setrecursionlimit(cls.LIMIT)

    @classmethod
    def __exit__(cls, *_: object) -> None:
        with cls._lock:
            cls._users.remove(threading.get_ident())
            cls._restore()

    @classmethod
    def _restore(cls) -> None:
        if not cls._users:
            with suppress(RecursionError):  # this thread is too deep for it, so a later one must
                if sys.getrecursionlimit() == cls.LIMIT:
                    sys.setrecursionlimit(cls._before)
                cls._before = cls.LIMIT

    @classmethod
    def _forget_other_threads(cls) -> None:
        cls._lock = threading.RLock()
        cls._users[:] = [user for user in cls._users if user == threading.get_ident()]
        cls._restore()


os.register_at_fork(after_in_child=deep_recursion._forget_other_threads)
