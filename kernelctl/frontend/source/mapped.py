"""The record of a ufunc or a stencil that a kernel names: one of ours, or one of Numba's own."""

from typing import Any

from kernelctl.frontend.source.guards import attribute
from kernelctl.language.dialects import Dialect, with_dialect
from kernelctl.language.source import Mapped

_OF_NUMBA = ("DUFunc", "GUFunc", "StencilFunc")


def mapped_of(value: Any) -> Mapped | None:
    kind = type(value)
    if kind.__name__ in _OF_NUMBA and kind.__module__.startswith("numba."):
        return _from_numba(value)
    found = value if isinstance(value, Mapped) else attribute(value, "mapped")
    return found if isinstance(found, Mapped) else None


def _from_numba(value: Any) -> Mapped:
    from kernelctl.language.mapped import declare_stencil, declare_ufunc

    builder = getattr(value, "gufunc_builder", None)
    is_stencil = hasattr(value, "kernel_ir")
    plain = value.kernel_ir.func_id.func if is_stencil else value._dispatcher.py_func
    function, code = with_dialect(plain, Dialect("numba")), plain.__code__
    name, parameters = plain.__name__, code.co_varnames[: code.co_argcount]
    if is_stencil:
        options = (value.options.get(x) for x in ("neighborhood", "cval", "standard_indexing"))
        return declare_stencil(name, function, parameters, *options)
    # One that was given no signatures gains them as it is called, and takes any others too.
    signatures = list(value._dispatcher.overloads) if value._frozen else None
    if builder:
        return declare_ufunc(name, function, len(parameters), signatures, builder.signature)
    identity = "reorderable" if value.identity is None and value.reorderable else value.identity
    return declare_ufunc(name, function, len(parameters), signatures, None, identity)
