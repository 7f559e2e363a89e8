"""Puts object code in memory, where it stays for as long as its Library lives."""

import ctypes
from collections.abc import Iterable, Mapping

import llvmlite.binding as llvm

from kernelctl.errors import InternalError
from kernelctl.targets.cpu.llvm_setup import LLVM_LOCK, target_machine
from kernelctl.targets.cpu.machine import host_cpu


class Library:
    """Symbols that are not among `imports` are looked up in the process."""

    def __init__(
        self, code: bytes, exports: Iterable[str], imports: Mapping[str, int], debug: bool = False
    ) -> None:
        builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name, address in imports.items():
            builder.import_symbol(name, address)
        for name in exports:
            builder.export_symbol(name)
        # A JIT never forgets a library's name and tables, so each library has its own JIT.
        with LLVM_LOCK:
            self._jit = llvm.create_lljit_compiler(
                target_machine(host_cpu(), 0), use_jit_link=not debug, suppress_errors=True
            )
            try:
                self._tracker = builder.link(self._jit, "kernelctl")
            except RuntimeError as error:
                raise InternalError(f"could not load the code: {error}") from error

    def address(self, name: str) -> int:
        return int(self._tracker[name])

    def __del__(self) -> None:
        # In this order: the tracker points into the JIT.
        self._tracker = None
        self._jit = None


def make_immortal(value: object) -> None:
    """For what threads and signal handlers may still use while the interpreter shuts down."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
