"""Whether compiled code and the reference do just what untouched CPython does."""

import copy
import dataclasses
import enum
import math
import warnings
from collections import UserList

import numpy as np

from kernelctl import Kernel, KernelFault, kernel
from tests.support.language import ON_CPU, build


def _numbers_differ(ours, theirs, rtol):
    ours, theirs = (x.item() if isinstance(x, np.generic) else x for x in (ours, theirs))
    if ours == theirs or (ours != ours and theirs != theirs):
        return False
    return not (rtol and isinstance(theirs, float) and math.isclose(ours, theirs, rel_tol=rtol))


def _parts(value):
    """What a value is made of, in order, each with the text that selects it; or else None."""
    if isinstance(value, dict):
        keys = [(f".keys()[{n}]", key) for n, key in enumerate(value)]
        return keys + [(f"[{key!r}]", item) for key, item in value.items()]
    if isinstance(value, set | frozenset):
        return [(f".sorted()[{n}]", item) for n, item in enumerate(sorted(value))]
    if isinstance(value, list | tuple | UserList):
        return [(f"[{n}]", item) for n, item in enumerate(value)]
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        return [(f"[{name!r}]", value[name]) for name in value.dtype.names]
    if isinstance(value, enum.Enum) or callable(value):
        return None
    if dataclasses.is_dataclass(value):
        return [(f".{x.name}", getattr(value, x.name)) for x in dataclasses.fields(value)]
    if hasattr(value, "__dict__") and not isinstance(value, np.ndarray):
        return [(f".{name}", item) for name, item in vars(value).items()]
    return None


def difference(ours, theirs, path="result", *, rtol=0, number_types=True):
    """The first place where two values differ in type, nesting, order or value, or else None.

    Without `number_types`, a Python number and a NumPy scalar of any type may be equal.
    """
    report = f"{path} is {ours!r}, where Python has {theirs!r}"
    are_numbers = all(
        type(x) in (bool, int, float, complex) or isinstance(x, np.number | np.bool_)
        for x in (ours, theirs)
    )
    if type(ours) is not type(theirs) and (number_types or not are_numbers):
        return f"{report}: a {type(ours).__name__} for a {type(theirs).__name__}"
    if are_numbers:
        return report if _numbers_differ(ours, theirs, rtol) else None
    is_array = isinstance(theirs, np.ndarray)
    if is_array and (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return f"{report}: {ours.dtype}{ours.shape} for {theirs.dtype}{theirs.shape}"
    if (wanted := _parts(theirs)) is not None:
        if len(found := _parts(ours)) != len(wanted):
            return report
        differences = (
            difference(x, y, path + step, rtol=rtol, number_types=number_types)
            for (_, x), (step, y) in zip(found, wanted, strict=True)
        )
        return next(filter(None, differences), None)
    if is_array and theirs.dtype.kind in "fc":
        return None if np.allclose(ours, theirs, rtol, 0, equal_nan=True) else report
    return None if (np.array_equal(ours, theirs) if is_array else ours == theirs) else report


def _run(function, arguments, keywords, errors):
    """The result or the exception, and the function's own copy of the arguments afterwards."""
    kernels = {id(x): x for x in (*arguments, *keywords.values()) if isinstance(x, Kernel)}
    arguments, keywords = copy.deepcopy((arguments, keywords), kernels)
    try:
        return function(*arguments, **keywords), (*arguments, *keywords.values())
    except errors as error:
        return error, None


def compare(compiled, arguments, keywords=None, *, may_fault=(), **tolerance):
    """Python's result or exception, and how the kernel or its reference departs from it, or None.

    A fault with one of `may_fault` in its message is the language's own, and is no departure.
    """
    keywords = keywords or {}
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs, their_arguments = _run(compiled.__wrapped__, arguments, keywords, Exception)
    engines = {"compiled": compiled} | ({"reference": compiled.reference} if ON_CPU else {})
    for name, engine in engines.items():
        ours, our_arguments = _run(engine, arguments, keywords, KernelFault)
        if our_arguments is None and any(text in ours.message for text in may_fault):
            break
        if our_arguments is None or their_arguments is None:
            is_same = our_arguments is their_arguments and isinstance(ours, type(theirs))
            found = None if is_same else f"gave {ours!r}, where Python gave {theirs!r}"
        else:
            found = difference(ours, theirs, **tolerance)
            found = found or difference(our_arguments, their_arguments, "arguments", **tolerance)
        if found:
            return theirs, f"{name}: {found}"
    return theirs, None


def agrees(function, /, *arguments, raises=None, rtol=0, number_types=True, **keywords):
    """Assert that a function does the same in CPython, compiled and in the reference.

    It may be a plain function, a kernel, or text whose last function is the kernel. Each engine has
    its own copy of the arguments. Python must raise `raises`, if that is given, and otherwise must
    not raise. Gives Python's result or exception.
    """
    if not isinstance(function, Kernel):
        function = build(function) if isinstance(function, str) else kernel(function)
    theirs, found = compare(function, arguments, keywords, rtol=rtol, number_types=number_types)
    assert found is None, found
    is_expected = isinstance(theirs, raises) if raises else not isinstance(theirs, Exception)
    assert is_expected, f"Python gave {theirs!r}"
    return theirs
