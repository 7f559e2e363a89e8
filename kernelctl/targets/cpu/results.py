"""What a call left behind, as Python values or an exception."""

import ctypes
import struct
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from kernelctl.boundary.columns import arrays_behind
from kernelctl.boundary.leaves import built
from kernelctl.errors import KernelFault
from kernelctl.ir.definition import FAULT_VALUES, KernelDefinition, KernelInfo
from kernelctl.ir.dtypes import array_over, readable
from kernelctl.ir.signature import ArrayType, ScalarType, Structure, ValueType
from kernelctl.ir.types import BY_NUMPY_NAME
from kernelctl.lazy import lazy_property
from kernelctl.targets.cpu import abi, stopping
from kernelctl.targets.cpu.native.layouts import WORD
from kernelctl.targets.cpu.process import native_runtime

_FAULT = struct.Struct(f"ii{FAULT_VALUES}q")


def raise_fault(definition: KernelDefinition, code: int, address: int) -> NoReturn:
    """`address` is that of the call's kc_fault."""
    if code == abi.INTERRUPTED:
        raise KeyboardInterrupt
    if code == abi.TIMED_OUT:
        limit = f"its time limit of {stopping.DEADLINE.get().seconds:g} s"
        raise KernelFault(f"kernel {definition.info.name!r} ran past {limit}", definition.span)
    _, number, *values = _FAULT.unpack(ctypes.string_at(address, _FAULT.size))
    site = definition.sites[number]
    for call, times in _calls_behind(address) if definition.functions else ():
        site = site.under(definition.sites[call], times)
    raise site.fault(values)


def _calls_behind(fault: int) -> list[tuple[int, int]]:
    """Take this thread's trace: the site of each call that was running, and how many were."""
    words = (ctypes.c_int64 * (abi.THREAD_BYTES // WORD)).from_address(
        native_runtime().thread_record()
    )
    owner, length, first = map(abi.THREAD_FIELDS.index, ("fault", "length", "pairs"))
    pairs = words[first : first + 2 * words[length]] if words[owner] == fault else []
    words[length] = 0
    return list(zip(pairs[::2], pairs[1::2], strict=True))


def result_offsets(info: KernelInfo) -> list[int]:
    """Where each result lies in one block of memory, and last, the size of that block."""
    offsets = [0]
    for type in info.results:
        words = 2 + 2 * len(type.shape) if isinstance(type, ArrayType) else 1
        offsets.append(offsets[-1] + words * WORD)
    return offsets


def box_results(info: KernelInfo, arguments: Sequence[Any], address: int) -> Any:
    """The kernel's return value, from the block at `address`. It takes over the arrays' memory."""
    blocks: dict[int, _Block] = {}
    given = _Arguments(arguments)

    def box(type: ValueType, place: int) -> Any:
        if isinstance(type, ScalarType):
            scalar = np.frombuffer(ctypes.string_at(place, WORD), readable(type.element.dtype))[0]
            return scalar.item() if type.weak else scalar
        rank = len(type.shape)
        data, owner, *layout = (ctypes.c_int64 * (2 + 2 * rank)).from_address(place)[:]
        memory = _Memory(type, data, tuple(layout[:rank]), tuple(layout[rank:]))
        if not owner:
            return memory.within(given)
        return memory.view(_held(blocks, owner))

    places = zip(info.results, result_offsets(info), strict=False)
    results = tuple(box(type, address + offset) for type, offset in places)
    return results if info.returns_tuple else results[0] if results else None


def arrays_in(table: np.ndarray, dtype: Any, arguments: Sequence[Any]) -> list[np.ndarray]:
    """The arrays that a result of `exported_arrays` lists. It takes over their memory."""
    type, rank = ArrayType(BY_NUMPY_NAME[np.dtype(dtype).name], ()), (table.shape[1] - 3) // 2
    blocks: dict[int, _Block] = {}
    arrays: dict[tuple[int, ...], np.ndarray] = {}  # one array that is listed twice stays one
    rows, given = list(map(tuple, table.tolist())), _Arguments(arguments)
    for row in rows:
        base, owner, *layout, offset = row
        block = owner and _held(blocks, owner)
        if row not in arrays:
            memory = _Memory(type, base + offset, tuple(layout[:rank]), tuple(layout[rank:]))
            arrays[row] = memory.view(block) if block else memory.within(given)
    return [arrays[row] for row in rows]


def lists_arrays(structure: Structure) -> bool:
    return structure.kind == "column" and structure.static[0] == "arrays"


def release_listed_arrays(returned: Structure, results: Sequence[Any]) -> None:
    """Give up the arrays inside the containers of a result that nobody takes."""
    blocks: dict[int, _Block] = {}

    def release(part: Structure, items: Sequence[Any]) -> None:
        for owner in filter(None, items[0][:, 1].tolist() if lists_arrays(part) else ()):
            _held(blocks, owner)

    built(returned, dict(zip(returned.leaves(), results, strict=True)), release)


def _held(blocks: dict[int, "_Block"], address: int) -> "_Block":
    """Take over one of the counts of a block's holders."""
    block = blocks.get(address) or blocks.setdefault(address, _Block(address))
    block.holds += 1
    return block


class _Block:
    """Memory from a kernel's malloc, released with the last array on it."""

    _free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("free", ctypes.pythonapi))

    def __init__(self, address: int) -> None:
        self._address, self.holds = address, 0
        self._holders = ctypes.c_int64.from_address(address)

    def __del__(self) -> None:
        self._holders.value -= self.holds
        if not self._holders.value:
            self._free(self._address)


class _Arguments:
    """A call's arrays, with those in its containers, which may be many."""

    def __init__(self, values: Sequence[Any]) -> None:
        self._values = values

    @lazy_property
    def by_address(self) -> dict[int, list[np.ndarray]]:
        found: dict[int, list[np.ndarray]] = {}
        for value in (x for x in self._values if isinstance(x, np.ndarray)):
            for array in value, *arrays_behind(value):
                found.setdefault(array.ctypes.data, []).append(array)
        return found

    @lazy_property
    def _extents(self) -> tuple[list[np.ndarray], np.ndarray]:
        arrays = [x for group in self.by_address.values() for x in group]
        return arrays, np.array([*map(np.lib.array_utils.byte_bounds, arrays)]).reshape(-1, 2)

    def around(self, address: int) -> list[np.ndarray]:
        arrays, ends = self._extents
        return [arrays[k] for k in np.flatnonzero((ends[:, 0] <= address) & (address < ends[:, 1]))]


class _Memory:
    """An array result, in the form that NumPy makes a view from. It becomes that view's base."""

    def __init__(
        self, type: ArrayType, data: int, shape: tuple[int, ...], strides: tuple[int, ...]
    ) -> None:
        self._dtype = readable(type.element.dtype)
        self._data, self._shape, self._strides = data, shape, strides

    def view(self, owner: object, writable: bool = True) -> np.ndarray:
        self._owner = owner
        self.__array_interface__ = {
            "version": 3,
            "typestr": self._dtype.str,
            "data": (self._data, not writable),
            "shape": self._shape,
            "strides": self._strides,
        }
        return array_over(self, self._dtype)

    def within(self, arguments: _Arguments) -> np.ndarray:
        """The argument that this is, or a view of the one that it lies in."""
        for array in arguments.by_address.get(self._data, ()):
            if array.dtype == self._dtype and self._has_layout_of(array):
                return array
        if 0 in self._shape:
            return np.empty(self._shape, self._dtype)
        if holders := arguments.around(self._data):
            return self.view(holders, all(array.flags.writeable for array in holders))
        return self.view(None).copy()  # a constant, which lives only as long as the code

    def _has_layout_of(self, array: np.ndarray) -> bool:
        if array.shape != self._shape:
            return False
        axes = zip(self._shape, self._strides, array.strides, strict=True)
        return array.size == 0 or all(extent == 1 or ours == its for extent, ours, its in axes)
