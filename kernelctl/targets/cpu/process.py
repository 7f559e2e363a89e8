"""This process's one copy of the native runtime.

Its object code travels in every artefact, so a process that finds its kernels in the cache
generates no code at all.
"""

import binascii
import os
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes import CFUNCTYPE, PYFUNCTYPE, c_char_p, c_int64, c_void_p, py_object, pythonapi
from typing import Any

import numpy as np
from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

from kernelctl.targets.cpu import abi, printing, stopping
from kernelctl.targets.cpu.llvm_setup import LLVM_LOCK
from kernelctl.targets.cpu.loading import Library, make_immortal
from kernelctl.targets.cpu.machine import baseline_cpu, host_cpu
from kernelctl.targets.cpu.native import layouts

_KERNEL_IMPORTS = (abi.PARALLEL, abi.WORKER_COUNT, abi.PRINT, abi.THREAD)
_EXPORTS = (
    *_KERNEL_IMPORTS,
    *("kc_host", "kc_entry", "kc_call_watched", "kc_repeat", "kc_choose_threads", "kc_cpu_quota"),
    *("kc_forget_threads", "kc_forget_calls", "kc_usable_cpus"),
)
# An artefact may come from another version of Python, whose objects differ.
_LLVM_STACK_BYTES = 8 << 20  # as a main thread usually has
_PYTHON_TAG = f"{layouts.OBJECT_HEADER}.{layouts.TUPLE_ITEMS}.{layouts.BYTES_DATA}:"

_capsule_pointer = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))


class NativeRuntime:
    def __init__(self, packed: str, debug: bool) -> None:
        self.packed = packed
        code = zlib.decompress(binascii.a2b_base64(packed.removeprefix(_PYTHON_TAG)))
        self._library = library = Library(code, _EXPORTS, {}, debug)
        self.address = address = library.address
        self.kernel_imports = {name: address(name) for name in _KERNEL_IMPORTS}
        self.call_watched = PYFUNCTYPE(c_int64, *[c_void_p] * 3)(address("kc_call_watched"))
        self.worker_count = PYFUNCTYPE(c_int64)(address(abi.WORKER_COUNT))
        self.thread_record = PYFUNCTYPE(c_void_p)(address(abi.THREAD))
        self.choose_threads = PYFUNCTYPE(None, c_int64)(address("kc_choose_threads"))
        self.cpu_quota = CFUNCTYPE(c_int64, c_char_p, c_char_p)(address("kc_cpu_quota"))
        self.usable_cpus = CFUNCTYPE(c_int64, c_char_p, c_char_p)(address("kc_usable_cpus"))
        self._describe_host()
        for name in ("kc_forget_threads", "kc_forget_calls"):
            os.register_at_fork(after_in_child=PYFUNCTYPE(None)(address(name)))
        make_immortal(self)
        _keep_small_blocks()

    def _describe_host(self) -> None:
        self._objects = {
            "deadline_variable": stopping.DEADLINE,
            "printer": printing.write,
            "none": None,
            **{kind.__name__: kind for kind in (int, bool, float)},
            **{kind.__name__: kind for kind in (np.ndarray, np.memmap, np.timedelta64)},
            **{kind.__name__: kind for kind in (np.integer, np.floating)},
        }
        words = layouts.HOST.pack(
            main_thread=threading.main_thread().ident or 0,
            numpy_interface=_capsule_pointer(_multiarray_umath._ARRAY_API, None),
            **{field: id(value) for field, value in self._objects.items()},
        )
        host: Any = (c_int64 * len(words)).from_address(self.address("kc_host"))
        host[:] = words


def _keep_small_blocks() -> None:
    """Have glibc keep freed memory that is too small for huge pages, rather than fault it in again.

    It raises its thresholds for mapping and trimming to fit the largest mapped block that has been
    freed, unless the program has set them. So this does what dropping one 4 MiB array does.
    """
    allocate = PYFUNCTYPE(c_void_p, c_int64)(("malloc", pythonapi))
    PYFUNCTYPE(None, c_void_p)(("free", pythonapi))(allocate(4 << 20))


class _State:
    runtime: NativeRuntime | None = None
    packed = ""  # once it has been compiled here
    chosen_threads = 0


def native_runtime(packed: str = "", debug: bool = False) -> NativeRuntime:
    """The runtime, loaded from an artefact's `packed` copy if there is one that fits.

    If it is first needed for a `debug` kernel, gdb is told of it too, and can unwind through it.
    """
    if _State.runtime is None:
        with LLVM_LOCK:
            if _State.runtime is None:
                packed = packed if packed.startswith(_PYTHON_TAG) else _compile()
                runtime = NativeRuntime(packed, debug)
                runtime.choose_threads(_State.chosen_threads)
                _State.runtime = runtime
    return _State.runtime


def packed_runtime() -> str:
    """The runtime's object code as text."""
    return _State.runtime.packed if _State.runtime else _compile()


@contextmanager
def compiling_runtime() -> Iterator[None]:
    """Compile the runtime, if this process lacks it, on a thread that ends with the block.

    LLVM works without the GIL, so this overlaps a kernel's passes, which never call LLVM.
    """
    if _State.runtime or _State.packed:
        yield
        return
    generate = _generator()

    def attempt() -> None:
        with suppress(Exception):  # `packed_runtime` then tries again, and reports it
            generate()

    thread = threading.Thread(target=attempt, name="kernelctl-runtime")
    chosen = threading.stack_size(_LLVM_STACK_BYTES)  # the program's own may be far too small
    try:
        with suppress(RuntimeError):  # no thread can be started
            thread.start()
    finally:
        threading.stack_size(chosen)
    try:
        yield
    finally:
        if thread.ident:
            thread.join()


def choose_threads(count: int) -> int:
    """Gives the choice before. 0 is the default. Loads nothing: a choice waits for the runtime."""
    with LLVM_LOCK:
        before, _State.chosen_threads = _State.chosen_threads, count
        if _State.runtime:
            _State.runtime.choose_threads(count)
    return before


def runtime_text(architecture: str) -> str:
    from kernelctl.targets.cpu.native import capacity, entry, pool, stacks, watching
    from kernelctl.targets.cpu.native.writer import NativeModule

    routines = [
        *(pool.parallel, pool.forget_threads, capacity.worker_count, capacity.choose_threads),
        *(entry.entry, watching.repeat, watching.forget_calls, watching.print_through_python),
        stacks.thread_record,
    ]
    return NativeModule(architecture, in_python=True).write(routines)


def _compile() -> str:
    return _State.packed or _generator()()


def _generator() -> Callable[[], str]:
    """Does all the imports and Python's part of the work, and gives what does the rest."""
    from kernelctl.targets.cpu.codegen import RUNTIME_LEVEL, parsed

    cpu = baseline_cpu(host_cpu().architecture)
    text = runtime_text(cpu.architecture)

    def generate() -> str:
        with parsed(text, cpu, RUNTIME_LEVEL) as unit:
            code = zlib.compress(unit.object_code())
        _State.packed = _PYTHON_TAG + binascii.b2a_base64(code, newline=False).decode()
        return _State.packed

    return generate
