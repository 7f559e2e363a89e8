"""Results that lie in a tensor, in a global or on a diagonal, as Python would give them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kernelctl.boundary.arrays import strides_that_matter
from kernelctl.boundary.kinds import Changes
from kernelctl.frontend.source.guards import is_hidden
from kernelctl.ir.definition import KernelInfo
from kernelctl.ir.dtypes import view_in
from kernelctl.ir.signature import ArrayType, Signature, ValueType
from kernelctl.runtime.arrays import are_identical, plain_view
from kernelctl.targets.tensors import is_tensor, view_in_tensor


def returns_graph(info: KernelInfo) -> bool:
    """Whether its result needs the call's own objects; see targets/cpu/write_back.py."""
    return info.returned is not None and info.returned.kind == "graph"


def returns_special_views(info: KernelInfo) -> bool:
    """Whether a result may be a diagonal or lie in a global, which no native entry can give."""
    return any(isinstance(type, ArrayType) and type.view_of for type in info.results)


def assigning_fields(
    entry: Callable[..., Any], info: KernelInfo, signature: Signature
) -> Callable[..., Any]:
    """The native entry of such a kernel, made to update the caller's objects."""
    assert info.returned is not None
    parameters = {x.name: (k, x) for k, x in enumerate(signature.parameters)}
    states = [(*parameters[x.static], x.fields) for x in info.returned.items[1:]]
    assign = object.__setattr__

    def call(*args: Any, **kwargs: Any) -> Any:
        returned = entry(*args, **kwargs)
        if type(returned) is not Changes:  # another variant took the call
            return returned
        for number, (position, parameter, names) in enumerate(states, 1):
            is_given = position < len(args) and not parameter.keyword_only
            owner = args[position] if is_given else kwargs.get(parameter.name, parameter.default)
            for name, value in zip(names, returned[number], strict=False):
                assign(owner, name, value)
        return returned[0]

    return call


def finish_results(info: KernelInfo, returned: Any, given: Mapping[str, Any]) -> Any:
    """`given` has the arguments as they came, and the globals under their hidden names."""
    if not any(isinstance(type, ArrayType) for type in info.results):
        return returned
    pairs = zip(info.results, returned if info.returns_tuple else (returned,), strict=True)
    results = tuple(_finished(type, result, given) for type, result in pairs)
    return results if info.returns_tuple else results[0]


def _finished(type: ValueType, result: Any, given: Mapping[str, Any]) -> Any:
    if not (isinstance(type, ArrayType) and isinstance(result, np.ndarray)):
        return result
    if type.view_of == "diagonal":
        return _read_only(result)
    for name, owner in given.items():
        if is_tensor(owner) and _lies_in(result, array := plain_view(owner)):
            return owner if are_identical(result, array) else _tensor_view(owner, array, result)
        if type.view_of and is_hidden(name) and _lies_in(result, owner):
            return owner if are_identical(result, owner) else _array_view(owner, result)
    return result


def _lies_in(result: np.ndarray, array: Any) -> bool:
    return isinstance(array, np.ndarray) and np.may_share_memory(result, array)


def _read_only(result: np.ndarray) -> np.ndarray:
    view = result.view()
    view.flags.writeable = False
    return view


def _array_view(array: np.ndarray, result: np.ndarray) -> np.ndarray:
    """It is writable if `array` is, though the kernel had that read-only."""
    first = result.ctypes.data - array.ctypes.data
    return view_in(array, result.dtype, first, result.shape, result.strides)


def _tensor_view(tensor: Any, array: np.ndarray, result: np.ndarray) -> Any:
    """It shares the tensor's version, so autograd hears of writes to it."""
    strides, first = strides_that_matter(result), result.ctypes.data - array.ctypes.data
    if (view := view_in_tensor(tensor, result.dtype, first, result.shape, strides)) is None:
        return _read_only(result)
    return view
