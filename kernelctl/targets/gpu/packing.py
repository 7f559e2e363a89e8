"""Where the elements of a host array lie in its copy on the device.

The copy usually has no gaps. But `reshape`, and the order of a new array, go by the strides, so a
kernel that looks at them gets copies whose strides compare as the host's do.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kernelctl.ir import nodes
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.walk import applies, reads, walk


class Packing(NamedTuple):
    """In bytes. `start` is where the first element lies, which is past any reversed axis."""

    strides: tuple[int, ...]
    start: int
    size: int

    def view(self, array: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """The elements of `array` in the bytes of its copy."""
        return np.ndarray(array.shape, array.dtype, memory, self.start, self.strides)

    def own_bytes(self, array: np.ndarray) -> np.ndarray | None:
        """The array's own memory, if that is laid out as the copy is and holds nothing else."""
        axes = zip(array.shape, array.strides, self.strides, strict=True)
        if any(extent > 1 and host != device for extent, host, device in axes):
            return None
        nested = array.transpose(np.argsort(self.strides)[::-1])
        return nested.reshape(-1).view(np.uint8) if nested.flags.c_contiguous else None

    def host_offset(self, array: np.ndarray, offset: int) -> int:
        """How far an element is from the first in `array`, given how far it is in the copy."""
        rest, found = offset + self.start, 0
        for axis in _by_stride(array.shape, self.strides)[::-1]:
            last, stride = array.shape[axis] - 1, self.strides[axis]
            steps = min(rest // abs(stride), last)
            rest -= steps * abs(stride)
            found += (steps if stride > 0 else last - steps) * array.strides[axis]
        return found + rest  # something is left only where axes interleave, and keep their strides


def _by_stride(shape: Sequence[int], strides: Sequence[int]) -> list[int]:
    """The axes that move, from the innermost."""
    moving = (axis for axis, extent in enumerate(shape) if extent > 1 and strides[axis])
    return sorted(moving, key=lambda axis: abs(strides[axis]))


def without_gaps(array: np.ndarray, by_columns: bool) -> Packing:
    strides, stride = [], array.itemsize
    for extent in array.shape[:: 1 if by_columns else -1]:
        strides.append(stride)
        stride *= extent
    return Packing(tuple(strides[:: 1 if by_columns else -1]), 0, array.nbytes)


def like_the_host(array: np.ndarray) -> Packing:
    """The host's strides, with each wide gap narrowed to one that no slice can step across."""
    shape, unit = array.shape, array.itemsize
    axes = _by_stride(shape, array.strides)
    # Elements on a device are aligned, so odd strides grow in proportion.
    scale = unit if any(array.strides[axis] % unit for axis in axes) else 1
    sizes = [abs(stride) * scale for stride in array.strides]
    groups: list[list[int]] = [[]]  # of axes with no wide gap between them
    reach, interleaved = unit, False
    for axis in axes:
        interleaved |= sizes[axis] < reach
        if sizes[axis] > 2 * reach:
            groups.append([])
        groups[-1].append(axis)
        reach += sizes[axis] * (shape[axis] - 1)
    reach = unit
    for number, group in enumerate(groups):
        if number and not interleaved:
            common = math.gcd(*(sizes[axis] for axis in group))
            narrowest = (2 * reach // (sizes[group[0]] // common * unit) + 1) * unit
            for axis in group:
                sizes[axis] = sizes[axis] // common * narrowest
        reach += sum(sizes[axis] * (shape[axis] - 1) for axis in group)
    strides = [
        (sizes[axis] if stride > 0 else -sizes[axis]) if axis in axes else unit * (extent == 1)
        for axis, (extent, stride) in enumerate(zip(shape, array.strides, strict=True))
    ]
    start = sum(sizes[axis] * (shape[axis] - 1) for axis in axes if strides[axis] < 0)
    return Packing(tuple(strides), start, reach)


def strides_steer(definition: KernelDefinition) -> bool:
    """Whether the kernel may use an argument's strides for more than finding its elements."""
    steering: set[nodes.Variable] = set()
    addressing: set[nodes.Variable] = set()
    for statement in reversed(list(walk(definition.body))):
        if isinstance(statement, nodes.Load | nodes.Store | nodes.Update | nodes.Return):
            addressing.update(reads(statement))
        elif not isinstance(statement, nodes.Let) or statement.variable in steering:
            steering.update(reads(statement))
        elif statement.variable in addressing:
            (steering if applies(statement, "select") else addressing).update(reads(statement))
    return any(stride.variable in steering for stride in definition.info.strides)
