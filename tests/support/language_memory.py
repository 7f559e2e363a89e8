"""Arrays that touch an unreadable page, so that one element too far is a crash."""

import ctypes
import mmap

import numpy as np

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
_NO_ACCESS = 0
FILLER = 0xA5


def guarded_bytes(size, at_end=True):
    """All the bytes between two guard pages, and where `size` of them touch one guard."""
    page = mmap.PAGESIZE
    inside = -(-max(size, 1) // page) * page
    whole = np.frombuffer(mmap.mmap(-1, inside + 2 * page, flags=mmap.MAP_PRIVATE), np.uint8)
    for offset in 0, page + inside:
        if _libc.mprotect(whole.ctypes.data + offset, page, _NO_ACCESS):
            raise OSError(ctypes.get_errno(), "mprotect failed")
    memory = whole[page:-page]
    memory[:] = FILLER
    return memory, inside - size if at_end else 0


def guarded(values, at_end=True):
    memory, start = guarded_bytes(values.nbytes, at_end)
    array = np.ndarray(values.shape, values.dtype, memory, start)
    array[...] = values
    return array
