"""PTX that the driver has compiled, and what its functions use of a GPU."""

import re
from collections.abc import Sequence
from typing import Any
from weakref import finalize

from kernelctl.ir.gpu import DeviceFunction
from kernelctl.targets.cuda.driver import Card, call, error_for

_LOG_BYTES = 1 << 16
_SPILLS = re.compile(r"(\d+) bytes spill stores")


class LoadedModule:
    """Unloaded with the last reference to it. Made with its card's context current."""

    def __init__(self, card: Card, ptx: bytes) -> None:
        self.card, self.ptx = card, ptx
        errors, notes = bytearray(_LOG_BYTES), bytearray(_LOG_BYTES)
        options = {
            "ERROR_LOG_BUFFER": errors,
            "ERROR_LOG_BUFFER_SIZE_BYTES": _LOG_BYTES,
            "INFO_LOG_BUFFER": notes,
            "INFO_LOG_BUFFER_SIZE_BYTES": _LOG_BYTES,
            "LOG_VERBOSE": 1,
        }
        keys = [getattr(card.api.CUjit_option, f"CU_JIT_{name}") for name in options]
        load = card.api.cuModuleLoadDataEx
        code, self._handle = load(ptx + b"\0", len(keys), keys, list(options.values()))
        if code:
            raise error_for(code, "cuModuleLoadDataEx", _text(errors))
        self._spills = [int(amount) for amount in _SPILLS.findall(_text(notes))]
        finalize(self, card.release, card.api.cuModuleUnload, self._handle).atexit = False

    def function(self, name: str) -> Any:
        return call(self.card.api.cuModuleGetFunction, self._handle, name.encode())

    def resources(self, functions: Sequence[DeviceFunction]) -> dict[str, int]:
        """Of several functions, the most that any uses, and the lowest occupancy."""
        registers, stack, occupancy = zip(*map(self._needs, functions), strict=True)
        found = {"registers": max(registers), "stack_bytes": max(stack)}
        # The driver says nothing when its own cache has the code. With no stack, nothing spilt.
        if self._spills or not max(stack):
            found["spill_bytes"] = max(self._spills, default=0)
        return found | {"occupancy_percent": min(occupancy)}

    def _needs(self, function: DeviceFunction) -> tuple[int, int, int]:
        api, handle, threads = self.card.api, self.function(function.name), function.workgroup
        registers, stack = (
            call(api.cuFuncGetAttribute, getattr(api.CUfunction_attribute, name), handle)
            for name in ("CU_FUNC_ATTRIBUTE_NUM_REGS", "CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES")
        )
        groups = call(api.cuOccupancyMaxActiveBlocksPerMultiprocessor, handle, threads, 0)
        most = self.card.attribute("MAX_THREADS_PER_MULTIPROCESSOR")
        return registers, stack, round(100 * groups * threads / most)


def _text(log: bytearray) -> str:
    return log.partition(b"\0")[0].decode(errors="replace").strip()
