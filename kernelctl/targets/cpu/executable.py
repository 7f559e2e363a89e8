"""A kernel's code in memory, and the general way to call it."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from kernelctl.boundary.leaves import Probe
from kernelctl.frontend.source.guards import Guards
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.signature import ArrayType, Signature
from kernelctl.ir.types import Type, fitted, packed
from kernelctl.targets.base import Artefact, geometry
from kernelctl.targets.cpu import abi, printing
from kernelctl.targets.cpu.loading import Library
from kernelctl.targets.cpu.native.layouts import REPEAT, WATCH, WORD
from kernelctl.targets.cpu.process import native_runtime
from kernelctl.targets.cpu.results import (
    box_results,
    lists_arrays,
    raise_fault,
    release_listed_arrays,
    result_offsets,
)
from kernelctl.targets.cpu.threads import check_environment

_Watch = ctypes.c_int64 * len(WATCH.fields)


def _words(values: Sequence[int]) -> Any:
    return (ctypes.c_int64 * len(values))(*values)


def _in_memory(number: Any, type: Type) -> np.ndarray:
    return np.ndarray((), type.dtype, bytearray(packed(fitted(number, type), type)))


class CpuExecutable:
    def __init__(self, artefact: Artefact, definition: KernelDefinition) -> None:
        check_environment()
        self.definition = definition
        name, debug = artefact.entrypoint, definition.settings.debug
        self.runtime = native_runtime(artefact.launch.get("runtime", ""), debug)
        self.identical_pairs = {frozenset(pair) for pair in artefact.launch["identical_pairs"]}
        self.prints: bool = artefact.launch["prints"]
        imports = self.runtime.kernel_imports
        if names := artefact.launch.get("foreign"):
            from kernelctl.library.foreign import addresses_of

            imports = {**imports, **addresses_of(names)}
        self._library = Library(artefact.code, [name], imports, debug)
        self._address = self._library.address(name)
        if debug:
            from kernelctl.targets.cpu.profiling import add_to_perf_map

            add_to_perf_map(artefact.code, name, self._address, definition.info.name)

    def function_pointer(self) -> int:
        return self._address

    def launch(self, values: Sequence[Any], sizes: Mapping[str, int]) -> Any:
        call = PackedCall(self, values, sizes)
        self.call(self._address, call.arguments)
        return box_results(self.definition.info, values, ctypes.addressof(call.results))

    def prepare(self, values: Sequence[Any], sizes: Mapping[str, int]) -> "PackedCall":
        return PackedCall(self, values, sizes)

    def entry(
        self,
        fallback: Callable[..., Any],
        signature: Signature | None = None,
        limits: Mapping[str, tuple[int, int]] | None = None,
        guards: Guards | None = None,
        probes: Mapping[str, Probe] | None = None,
    ) -> Callable[..., Any]:
        from kernelctl.targets.cpu.entry_plan import LoadedCode, make_entry

        if self.prints or self.definition.info.specialisation.serial:
            return fallback
        entry = self.runtime.address("kc_entry")
        code = LoadedCode(self.definition, self._address, entry, self.identical_pairs, self)
        return make_entry(code, fallback, signature, limits or {}, guards or Guards(), probes or {})

    def call(self, function: int, arguments: Any) -> None:
        """Call what has a kernel's C signature, and raise what stopped it."""
        watch = _Watch()
        with printing.raising_errors(watch) if self.prints else nullcontext():
            code = self.runtime.call_watched(function, arguments, watch)
        if code != abi.OK:
            raise_fault(self.definition, code, ctypes.addressof(watch))


class PackedCall:
    """The `args` of abi.py for one call, with all that they point to."""

    def __init__(
        self, executable: CpuExecutable, values: Sequence[Any], sizes: Mapping[str, int]
    ) -> None:
        info = executable.definition.info
        self._executable = executable
        self._held = {
            argument.name: value
            if isinstance(argument.type, ArrayType)
            else _in_memory(value, argument.type.element)
            for argument, value in zip(info.arguments, values, strict=True)
        }
        shapes = {name: array.shape for name, array in self._held.items()}
        strides = {name: array.strides for name, array in self._held.items()}
        self._integers = _words([*geometry(info, shapes, strides, sizes).values()])
        *offsets, size = result_offsets(info)
        self.results = _words([0] * (size // WORD))
        integers, results = ctypes.addressof(self._integers), ctypes.addressof(self.results)
        self.arguments = _words(
            [
                *(array.ctypes.data for array in self._held.values()),
                *range(integers, integers + len(self._integers) * WORD, WORD),
                *(results + offset for offset in offsets),
            ]
        )
        places = zip(info.results, offsets, strict=True)
        self._owners = _words([results + at + WORD for x, at in places if isinstance(x, ArrayType)])

    def run(self, repeats: int) -> int:
        """The nanoseconds that so many calls take."""
        info = self._executable.definition.info
        if not (info.returned and any(map(lists_arrays, info.returned.walk()))):
            return self._repeat(repeats, len(self._owners))
        # The native loop frees the results, but knows nothing of the arrays inside a container.
        total = 0
        for _ in range(repeats):
            total += self._repeat(1, 0)
            found = box_results(info, [*self._held.values()], ctypes.addressof(self.results))
            release_listed_arrays(info.returned, found)
        return total

    def _repeat(self, repeats: int, owner_count: int) -> int:
        executable = self._executable
        plan = _words(
            REPEAT.pack(
                function=executable.function_pointer(),
                arguments=ctypes.addressof(self.arguments),
                repeats=repeats,
                owners=ctypes.addressof(self._owners),
                owner_count=owner_count,
            )
        )
        executable.call(executable.runtime.address("kc_repeat"), plan)
        return int(plan[REPEAT.fields.index("nanoseconds")])
