"""What libraries import from `numba.np`: conversions of dtypes, and the classes of ufuncs."""

import sys
from types import ModuleType
from typing import Any

from kernelctl.language.numba_types import Record, Scalar, as_type, from_dtype
from kernelctl.numba import extending
from kernelctl.runtime.ufunc import Ufunc


def as_dtype(nbtype: Any) -> Any:
    import numpy

    if isinstance(found := as_type(nbtype), Record):
        return found.dtype
    if not isinstance(found, Scalar):
        raise TypeError(f"{nbtype} cannot be represented as a NumPy dtype")
    return numpy.dtype(found.name)


def _submodule(path: str, **members: Any) -> ModuleType:
    module = sys.modules[f"{__name__}.{path}"] = ModuleType(f"{__name__}.{path}")
    vars(module).update(members)
    return module


numpy_support = _submodule("numpy_support", as_dtype=as_dtype, from_dtype=from_dtype)
# These serve only to write an extension.
arrayobj = _submodule("arrayobj", __getattr__=extending.__getattr__)
linalg = _submodule("linalg", __getattr__=extending.__getattr__)
ufunc = _submodule(
    "ufunc",
    dufunc=_submodule("ufunc.dufunc", DUFunc=Ufunc),
    gufunc=_submodule("ufunc.gufunc", GUFunc=Ufunc),
)
