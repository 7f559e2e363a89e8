"""The host's side: the global states, and the addresses that code names as "random:symbol".

NumPy documents `bitgen_t` and its distributions' C functions. Four layouts are not documented: a
RandomState's spare normal number, and the states of PCG64, MT19937 and CPython. Each is compared
with what the public interface reports before it is used.
"""

import ctypes
import os
import random
import struct
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from kernelctl.boundary.generators import SPARE_OFFSET, address_of_legacy, changed_layout

_TWISTER_WORDS = 624
_TWISTER_BYTES = 4 * _TWISTER_WORDS
_OF_C = {"read": "memcpy", "write": "memcpy", "address": "memcpy"}


class GlobalState:
    """NumPy's, behind `np.random`. A call holds it from `acquire` to `release`."""

    def __init__(self, state: Any) -> None:
        self.state, self.address = state, address_of_legacy(state)
        self.seeder = ctypes.CFUNCTYPE(None, ctypes.c_uint64, ctypes.c_int64)(self._reseed)
        self.error: BaseException | None = None  # which a callback cannot raise

    def acquire(self) -> None:
        lock = self.state._bit_generator.lock
        lock.acquire()
        self._held = lock

    def release(self) -> None:
        self._held.release()

    def raise_any_error(self) -> None:
        error, self.error = self.error, None
        if error:
            raise error

    def seed(self, value: int | None) -> None:
        self._held.release()  # which NumPy takes itself
        try:
            np.random.seed(value)
        finally:
            self.acquire()

    def _reseed(self, value: int, is_given: int) -> None:
        try:
            self.seed(value if is_given else None)
        except BaseException as error:
            self.error = error


class _PrivateState(GlobalState):
    """Numba's are apart from NumPy's and Python's, and a forked child gets new ones."""

    def __init__(self) -> None:
        super().__init__(np.random.RandomState())
        self._renew()
        os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self._held = threading.RLock()
        self.state.seed()

    def acquire(self) -> None:
        self._held.acquire()

    def seed(self, value: int | None) -> None:
        self.state.seed(value)


class _PythonState(_PrivateState):
    """That of `random`. It is a Mersenne Twister too, so a call draws from a copy in NumPy's."""

    def __init__(self) -> None:
        super().__init__()
        self._own: Any = random.random.__self__  # type: ignore[attr-defined]
        sample = random.Random(0)
        sample.random()
        *key, position = sample.getstate()[1]
        wanted = struct.pack(f"i{_TWISTER_WORDS}I", position, *key)
        offset = ctypes.string_at(id(sample), type(sample).__base__.__basicsize__).find(wanted)  # type: ignore[union-attr]
        if offset < 0:
            raise changed_layout("the module random")
        _mt19937()
        theirs = _memory(id(self._own) + offset, len(wanted))
        ours = _memory(self.state._bit_generator.ctypes.state_address, len(wanted))
        self._keys = ours[:_TWISTER_BYTES], theirs[4:]
        self._positions = ours[_TWISTER_BYTES:], theirs[:4]
        self._spare = _memory(self.address + SPARE_OFFSET, 16)

    def _copy_in(self) -> None:
        for ours, theirs in self._keys, self._positions:
            ours[:] = theirs
        spare = self._own.gauss_next
        struct.pack_into("id", self._spare, 0, spare is not None, spare or 0.0)

    def acquire(self) -> None:
        super().acquire()
        self._copy_in()

    def release(self) -> None:
        for ours, theirs in self._keys, self._positions:
            theirs[:] = ours
        has_spare, spare = struct.unpack("id", self._spare)
        self._own.gauss_next = spare if has_spare else None
        super().release()

    def seed(self, value: int | None) -> None:
        self._own.seed(value)
        self._copy_in()


def _memory(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_char * size).from_address(address)).cast("B")


_MAKERS: dict[str, Callable[[], GlobalState]] = {
    "numpy": lambda: GlobalState(np.random.random.__self__),  # type: ignore[attr-defined]
    "python": _PythonState,
    "numba": _PrivateState,
    "numba_python": _PrivateState,
}
_STATES: dict[str, GlobalState] = {}


def global_state(slot: str) -> GlobalState:
    return _STATES.get(slot) or _STATES.setdefault(slot, _MAKERS[slot]())


def seed_all(seed: int) -> None:
    """As `np.random.seed(seed)` and `random.seed(seed)` would, for Numba's states too."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    for slot in "numba", "numba_python":
        global_state(slot).seed(seed % 2**32)


def slot_of(symbol: str) -> str | None:
    """The global state that a symbol is, or seeds."""
    slot = symbol.removeprefix("&").removeprefix("seed_")
    return slot if slot in _MAKERS else None


@cache
def _pcg64() -> Any:
    """Its functions, once its state is seen to lie as seeding.py lays one out."""
    sample = np.random.PCG64(0)
    np.random.Generator(sample).random(dtype=np.float32)
    state, found = sample.state, ctypes.string_at(sample.ctypes.state_address, 16)
    pointer, *buffered = struct.unpack("PiI", found)
    wanted = b"".join(state["state"][x].to_bytes(16, "little") for x in ("state", "inc"))
    if buffered != [1, state["uinteger"]] or ctypes.string_at(pointer, 32) != wanted:
        raise changed_layout("PCG64")
    return sample.ctypes


@cache
def _mt19937() -> Any:
    """The same, for the Mersenne Twister."""
    sample = np.random.MT19937(0)
    state = sample.state["state"]
    wanted = struct.pack(f"{_TWISTER_WORDS}Ii", *state["key"], state["pos"])
    if ctypes.string_at(sample.ctypes.state_address, len(wanted)) != wanted:
        raise changed_layout("MT19937")
    return sample.ctypes


@ctypes.CFUNCTYPE(ctypes.c_uint64)
def _entropy() -> int:
    return int.from_bytes(os.urandom(8))


def address_of(symbol: str) -> int:
    function: Any
    if slot := slot_of(symbol):
        if symbol.startswith("&"):
            return global_state(slot).address
        function = global_state(slot).seeder
    elif symbol.startswith("&"):
        name, _, member = symbol[1:].partition(".")
        function = getattr(_pcg64() if name == "PCG64" else _mt19937(), member)
    elif symbol.startswith("random_"):
        library = ctypes.CDLL(np.random._generator.__file__)
        if (function := getattr(library, symbol, None)) is None:
            raise ImportError(f"this build of it does not export {symbol}")
    elif symbol == "entropy":
        function = _entropy
    else:
        function = getattr(ctypes.CDLL(None), _OF_C.get(symbol, symbol))
    return ctypes.cast(function, ctypes.c_void_p).value or 0
