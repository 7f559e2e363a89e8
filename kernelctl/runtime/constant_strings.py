"""Chooses the string arguments that a kernel is compiled for, as it is for a `Const`.

    edit_distance("kitten", "sitting")    both are data, and any others run the same code
    payoff(x, kind="put")                 `kind` is only compared with literals, so it is a constant

The kernel is first lowered with every string as data. A string is a constant if that shows it to be
an option, or if the kernel compiles only so.
"""

import time
from collections.abc import Collection
from contextlib import suppress
from weakref import WeakKeyDictionary

from kernelctl.errors import CompileError
from kernelctl.frontend.lowering.kernel import lower_in, new_context
from kernelctl.frontend.source.dependencies import dependencies_of
from kernelctl.frontend.source.snapshot import snapshot_of
from kernelctl.frontend.text.classes import COMPARED
from kernelctl.ir.signature import Specialisation
from kernelctl.runtime.binding import Call, specialisation_key, with_literals
from kernelctl.runtime.compilation import keep_lowered
from kernelctl.runtime.locking import COMPILER_LOCK
from kernelctl.runtime.versions import BaseKernel, pinned

# Past this many values a string is data after all, like the word in `word in ("a", "the")`.
_MOST_VALUES = 8


class _Choice:
    def __init__(self, kernel: BaseKernel, call: Call, strings: list[str]) -> None:
        self.values: dict[str, set[str]] = {path: set() for path in strings}
        compared, read, compiles = _uses(kernel, call.specialisation, strings)
        self.options = [path for path in compared if path not in read]
        self.needed: Collection[str] = ()
        if compiles:
            return
        unread = [path for path in strings if path not in read]
        for paths in dict.fromkeys(map(tuple, (self.options, *zip(strings), unread, strings))):
            self.needed = paths
            if paths and _uses(kernel, with_literals(call, paths).specialisation, ())[2]:
                return
        self.needed = strings

    def constants(self, call: Call) -> list[str]:
        chosen = list(self.needed)
        for path in self.options:
            if len(seen := self.values[path]) < _MOST_VALUES:
                seen.add(call.objects[path])
            chosen += [path] * (call.objects[path] in seen)
        return chosen


def _uses(
    kernel: BaseKernel, chosen: Specialisation, strings: Collection[str]
) -> tuple[list[str], list[str], bool]:
    """The strings that are compared with literals, those that are read, and whether it compiles."""
    start, today = time.perf_counter_ns(), snapshot_of(kernel.source, chosen.hosts)
    snapshot = kernel.source.code.given(chosen.hosts).fixed() if today.changing else today
    context, definition = new_context(snapshot.function, kernel.settings), None
    with suppress(CompileError):
        definition = lower_in(context, kernel.source, snapshot, chosen)
    if definition and snapshot is today:  # most often, this is the variant that will be compiled
        version = pinned(kernel, chosen)
        if snapshot_of(version.source, chosen.hosts).function is today.function:
            dependencies = dependencies_of(today.function, today.given)
            keep_lowered(version, chosen, definition, dependencies, start)
    compared, read = (
        [
            x
            for x in strings
            if any(f"{x}[0]" in y for y in context.reads if (COMPARED in y) == only)
        ]
        for only in (True, False)
    )
    return compared, read, definition is not None


_CHOICES: WeakKeyDictionary[object, dict[object, _Choice]] = WeakKeyDictionary()


def with_constant_strings(kernel: BaseKernel, call: Call) -> Call:
    structures = (x for root in call.specialisation.structures for x in root.walk())
    if not (strings := [x.path for x in structures if x.kind == "str"]):
        return call
    with COMPILER_LOCK:
        function = snapshot_of(kernel.source, call.specialisation.hosts).function
        known, key = _CHOICES.setdefault(function, {}), specialisation_key(call.specialisation)
        if key not in known:
            known[key] = _Choice(kernel, call, strings)
        return with_literals(call, known[key].constants(call))
