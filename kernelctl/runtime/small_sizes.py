"""Compiles a kernel for the very size of its small matrices, as if its author had annotated them.

    np.linalg.solve(a[i], b[i])    for a shape of (1000, 3, 3), a is taken as f64[:, 3, 3]

The front end lists the dimensions whose values would keep a matrix in registers. Where one of them
is small, the kernel is lowered again with it as a constant.
"""

from collections.abc import Mapping
from contextlib import suppress

from kernelctl.errors import CompileError
from kernelctl.ir.definition import KernelInfo
from kernelctl.ir.signature import MAX_DIMENSION, SMALL_EXTENTS, ArrayType, Specialisation
from kernelctl.runtime.compilation import define
from kernelctl.runtime.versions import BaseKernel

Limits = Mapping[str, tuple[int, int]]


def with_small_sizes(
    kernel: BaseKernel, chosen: Specialisation, sizes: Mapping[str, int]
) -> Specialisation:
    info = define(kernel, chosen).info
    if small := {sizes[x] for x in info.sized_by if sizes.get(x) in SMALL_EXTENTS}:
        # An inner axis of the same extent most often holds the other operand, or the result.
        names = sorted({*info.sized_by, *_of_inner_axes(info)})
        sized = chosen._replace(sizes=tuple((x, sizes[x]) for x in names if sizes.get(x) in small))
        with suppress(CompileError):  # shapes that do not fit remain a fault
            define(kernel, sized)
            return sized
    return chosen


def _of_inner_axes(info: KernelInfo) -> list[str]:
    arrays = (x.type for x in info.arguments if isinstance(x.type, ArrayType))
    return [name for x in arrays for extent in x.shape[1:] if extent for name in extent.terms]


def narrowed(limits: Limits | None, info: KernelInfo, sizes: Mapping[str, int]) -> Limits | None:
    """Keep a variant from the calls that would get another. `info` is that for any sizes."""
    found = dict(limits or {})
    for name in (x for x in info.sized_by if x in sizes):
        size, (low, high) = sizes[name], found.get(name, (0, MAX_DIMENSION))
        if size in SMALL_EXTENTS:
            found[name] = size, size
        elif size < SMALL_EXTENTS.start:
            found[name] = low, min(high, SMALL_EXTENTS.start - 1)
        else:
            found[name] = max(low, SMALL_EXTENTS.stop), high
    return found or None
