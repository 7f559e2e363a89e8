"""What a kernel makes of a NumPy array, as an argument or as a global."""

from typing import Any

from kernelctl.ir.signature import Layout

# A subclass may replace these and still compute as an ndarray does.
_HARMLESS = frozenset(
    f"__{name}__"
    for name in (
        *("new", "init", "init_subclass", "class_getitem", "doc", "module", "dir", "hash"),
        *("repr", "str", "format", "reduce", "reduce_ex", "getstate", "setstate"),
        *("copy", "deepcopy", "setattr", "array_finalize", "array_priority", "array_wrap"),
    )
)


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


def subclass_refusal(kind: type) -> tuple[str, str] | None:
    """What it is and a hint, for a subclass of ndarray that a kernel would not compute like."""
    import numpy as np

    if kind is np.ndarray:
        return None
    known = np.memmap, np.recarray, np.ndarray, object
    own = [base for base in kind.__mro__ if base not in known]
    replaced = {name for base in own for name in vars(base) if name in vars(np.ndarray)}
    if replaced <= _HARMLESS:
        return None
    if issubclass(kind, np.ma.MaskedArray):
        hint = "a kernel would not see the mask: use .filled(value), or .data and .mask"
        return "a masked one", hint
    hint = "a kernel would see only its numbers; if that is what you mean, use np.asarray(...)"
    return f"a {kind.__name__}, which has its own arithmetic", hint
