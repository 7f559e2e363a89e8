"""What a kernel makes of a NumPy array, as an argument or as a global."""

from typing import Any

from kernelctl.ir.signature import Layout


def layout_of(array: Any) -> Layout:
    """The tightest layout that fits. The stride of an axis with one element never matters."""
    if array.size == 0:
        return Layout.CONTIGUOUS
    if not array.flags.aligned:
        return Layout.STRIDED
    if array.flags.c_contiguous:
        return Layout.CONTIGUOUS
    unit = array.itemsize
    strides = strides_that_matter(array)
    if any(stride % unit for stride in strides):
        return Layout.STRIDED
    if strides[-1] == unit:
        return Layout.ROWS
    return Layout.COLUMNS if strides[0] == unit else Layout.STRIDED


def strides_that_matter(array: Any) -> list[int]:
    axes = zip(array.shape, array.strides, strict=True)
    return [stride if extent > 1 else array.itemsize for extent, stride in axes]
