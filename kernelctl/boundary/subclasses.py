"""Subclasses of arrays, numbers and tuples that a kernel would not compute like.

Each function gives what such a type is and a hint, or None for one that a kernel can take.
"""

from collections.abc import Collection

# A subclass may replace these and still compute as its base does.
_HARMLESS = frozenset(
    f"__{name}__"
    for name in (
        *("new", "init", "init_subclass", "class_getitem", "doc", "module", "dir", "hash"),
        *("repr", "str", "format", "reduce", "reduce_ex", "getstate", "setstate", "getnewargs"),
        *("copy", "deepcopy", "setattr", "delattr", "array_finalize", "array_priority"),
    )
)
_CONTAINER_HOMES = ("builtins", "collections", "numba", "kernelctl", "typing")
_OPERATORS = [name for name in (*dir(int), *dir(float)) if name.startswith("__")]
_NUMBER_MEMBERS = frozenset([*_OPERATORS, *(f"__i{x[2:]}" for x in _OPERATORS), "__array_ufunc__"])
_TUPLE_OPERATORS = [f"__{x}__" for x in ("add", "mul", "rmul", "eq", "ne", "lt", "le", "gt", "ge")]


def _replaces(classes: list[type], members: Collection[str]) -> bool:
    return any(name in members and name not in _HARMLESS for x in classes for name in vars(x))


def subclass_refusal(kind: type) -> tuple[str, str] | None:
    """For a subclass of ndarray."""
    import numpy as np

    if kind is np.ndarray:
        return None
    known = np.memmap, np.recarray, np.ndarray, object
    own = [base for base in kind.__mro__ if base not in known]
    if not _replaces(own, vars(np.ndarray)):
        return None
    if issubclass(kind, np.ma.MaskedArray):
        hint = (
            "a kernel would not see the mask: outside the kernel, take its .filled(value), or its "
            ".data and .mask"
        )
        return "a masked one", hint
    hint = "a kernel would see only its numbers; if that is what you mean, use np.asarray(...)"
    return f"a {kind.__name__}, which has its own arithmetic", hint


def value_refusal(kind: type) -> tuple[str, str] | None:
    """For a number or a tuple."""
    own = [x for x in kind.__mro__ if x.__module__ not in ("builtins", "numpy", "ml_dtypes")]
    if not own:
        return None
    if not issubclass(kind, tuple):
        if not _replaces(own, _NUMBER_MEMBERS):
            return None
        hint = "if you mean only its value, convert it with int() or float() outside the kernel"
        return f"a {kind.__name__}, which has its own arithmetic", hint
    fields = getattr(kind, "_fields", ())
    later = [base for base in own if "_fields" not in vars(base)]
    compiled = _TUPLE_OPERATORS if fields else ()  # as a named tuple's methods are
    if not _replaces(later, {*dir(tuple), *fields}.difference(compiled)):
        return None
    hint = "outside the kernel, copy what it gives into a plain tuple or a named one"
    return f"a {kind.__name__}, which has its own fields or operators", hint


def container_refusal(kind: type, base: type) -> tuple[str, str] | None:
    """For a subclass of one of Python's containers, which is `base`."""
    own = [x for x in kind.__mro__ if x.__module__.partition(".")[0] not in _CONTAINER_HOMES]
    if not _replaces(own, {*dir(base), "__missing__"}):
        return None
    return f"a {kind.__name__}, which has its own methods", f"convert it with {base.__name__}()"
