"""`vectorize`, `guvectorize` and `stencil`: kernelctl's own, with Numba's options and rules."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import kernelctl
from kernelctl.frontend.source.numba_objects import dialect_from
from kernelctl.language.dialects import with_dialect
from kernelctl.numba.decorators import settings_from

_TARGETS = ("cpu", "parallel")


def _decorator(make: Callable[..., Any], options: dict[str, Any]) -> Callable[[Any], Any]:
    """`make` takes a kernel's settings, and gives the real decorator."""
    if (target := options.pop("target", "cpu")) not in _TARGETS:
        raise ValueError(f"Unsupported target: {target}; a GPU is chosen with KERNELCTL_TARGET")
    dialect = dialect_from(options, (), options.pop("locals", None))
    settings = settings_from(options)
    return lambda function: make(**settings)(
        with_dialect(getattr(function, "py_func", function), dialect)
    )


def _is_function(value: Any) -> bool:
    return isinstance(getattr(value, "py_func", value), FunctionType)


def vectorize(ftylist_or_function: Any = (), *, identity: Any = None, **options: Any) -> Any:
    if _is_function(ftylist_or_function):
        return vectorize(identity=identity, **options)(ftylist_or_function)
    signatures = ftylist_or_function or None
    return _decorator(
        lambda **settings: kernelctl.vectorize(signatures, identity=identity, **settings),
        {"error_model": "numpy", **options},
    )


def guvectorize(*arguments: Any, **options: Any) -> Any:
    """It takes a layout, after any signatures. Any argument may be written."""
    for unneeded in "writable_args", "identity", "is_dynamic":
        options.pop(unneeded, None)
    return _decorator(
        lambda **settings: kernelctl.guvectorize(*arguments, **settings),
        {"error_model": "numpy", **options},
    )


def stencil(func_or_mode: Any = "constant", **options: Any) -> Any:
    if _is_function(func_or_mode):
        return stencil(**options)(func_or_mode)
    if func_or_mode != "constant":
        raise ValueError(f"Unsupported mode style {func_or_mode}")
    own = {x: options.pop(x) for x in ("neighborhood", "cval", "standard_indexing") if x in options}
    return _decorator(lambda **settings: kernelctl.stencil(**own, **settings), options)
