"""`@vectorize`, `@guvectorize` and `@stencil`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial, update_wrapper
from types import FunctionType
from typing import TYPE_CHECKING, Any

from kernelctl.errors import ArgumentError
from kernelctl.frontend.source.declaring import written_annotations
from kernelctl.frontend.source.wrappers import wrapper_source
from kernelctl.language.mapped import declare_stencil, declare_ufunc
from kernelctl.runtime.kernel import Kernel, kernel
from kernelctl.runtime.locking import COMPILER_LOCK

if TYPE_CHECKING:
    from kernelctl.runtime.ufunc import Ufunc

_SHOWN = ("__module__", "__qualname__")


def _plain(function: Any) -> tuple[FunctionType, tuple[str, ...]]:
    """The Python function inside a kernel or a decorator of Numba's, and its parameters."""
    plain = function.source.code.function if isinstance(function, Kernel) else function
    plain = getattr(plain, "py_func", plain)
    if not isinstance(plain, FunctionType):
        message = f"this decorator takes a Python function, not {type(function).__name__}"
        raise ArgumentError(message, hint="call it from a plain 'def', and decorate that")
    return plain, plain.__code__.co_varnames[: plain.__code__.co_argcount]


def _is_function(value: Any) -> bool:
    return isinstance(value, FunctionType | Kernel) or hasattr(value, "py_func")


def _ufunc(
    signatures: Any, layout: str | None, identity: Any, nout: int, settings: Any, function: Any
) -> Ufunc:
    with COMPILER_LOCK:
        from kernelctl.runtime.ufunc import Ufunc

    plain, names = _plain(function)
    home = kernel(function, **settings)
    if not isinstance(signatures, list | None):
        is_one = not isinstance(signatures, tuple) or not any(map(_is_signature, signatures))
        signatures = [signatures] if is_one else list(signatures)
    # Without signatures, its annotations mean what a kernel's do.
    body = home if written_annotations(plain) and not signatures else function
    mapped = declare_ufunc(home.name, body, len(names), signatures, layout, identity, nout)
    made = Ufunc(mapped, home.source, names)
    update_wrapper(made, plain, _SHOWN, ())
    return made


def _is_signature(value: Any) -> bool:
    return isinstance(value, str | tuple) or hasattr(value, "return_type")


def vectorize(
    signatures: Any = None, /, *, identity: Any = None, nout: int = 1, **settings: Any
) -> Any:
    """Make a ufunc of a function of numbers: `@vectorize`, or `@vectorize(["f4(f4, f4)"])`.

    Without signatures it takes any types. `identity` starts `reduce`, and lets it take several
    axes, as "reorderable" also does. `nout` counts the results. The settings are a kernel's.
    """
    if type(nout) is not int or nout < 1:
        raise ArgumentError(f"nout must be a positive integer, not {nout!r}")
    if _is_function(signatures):
        return _ufunc(None, None, identity, nout, settings, signatures)
    return partial(_ufunc, signatures, None, identity, nout, settings)


def guvectorize(
    signatures: Any, layout: str | None = None, /, **settings: Any
) -> Callable[[Any], Ufunc]:
    """Make a ufunc of a function of arrays: `@guvectorize("(m,n),(n)->(m)")`.

    Signatures may come before the layout. The function returns its outputs, or takes them as its
    last parameters, where a number is an array of one element.
    """
    signatures, layout = (None, signatures) if layout is None else (signatures, layout)
    if not isinstance(layout, str):
        raise ArgumentError("guvectorize needs a layout", hint='write @guvectorize("(n)->()")')
    return partial(_ufunc, signatures, layout, None, 1, settings)


def stencil(
    function: Any = None,
    /,
    *,
    neighborhood: Any = None,
    cval: Any = None,
    standard_indexing: Iterable[str] = (),
    **settings: Any,
) -> Any:
    """Make a kernel that applies a function of relative indices at each interior point of an array.

    `neighborhood` has the least and greatest offset on each axis, where they are no constants.
    The border is `cval`, or 0. The arrays named in `standard_indexing` take ordinary indices.
    """
    if function is None:
        options = {"neighborhood": neighborhood, "standard_indexing": standard_indexing}
        return partial(stencil, cval=cval, **options, **settings)
    plain, names = _plain(function)
    home = kernel(function, **settings).source
    body = plain if isinstance(function, Kernel) else function
    mapped = declare_stencil(home.name, body, names, neighborhood, cval, standard_indexing)
    if "out" in names:
        raise ArgumentError("a stencil takes its output as out=", hint="rename that parameter")
    listed = ", ".join(names)
    source = wrapper_source(
        home, mapped, f"{listed}, *, out=None", f"return _mapped({listed}, out=out)"
    )
    source.code.function.__defaults__ = plain.__defaults__
    made = Kernel(source)
    update_wrapper(made, plain, _SHOWN, ())
    return made
