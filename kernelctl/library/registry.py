"""Maps a name of NumPy, of `math` or of a built-in to the plain function that implements it.

    @implements("numpy.trace", "numpy.ndarray.trace")
    def trace(a): ...

A method of arrays is named as a member of `numpy.ndarray`, and takes the array first. A method of
the binary ufuncs is a member of `numpy.ufunc`, and takes the ufunc first. The function's signature
is the one that a kernel sees. The reference calls the real function of the same name.
"""

import os
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

METHOD, UFUNC_METHOD = "numpy.ndarray.", "numpy.ufunc."


class Entry(NamedTuple):
    function: Callable[..., Any]
    out: bool = False  # it also takes `out=`, which the front end stores its result to
    view: bool = False  # it touches no element, and any array that it gives is a view
    writes: int | None = None  # the position of an argument that it changes in place
    gives_list: bool = False  # a tuple that it gives stands for NumPy's list
    attribute: bool = False  # of arrays, which is read and not called


_ENTRIES: dict[str, Entry] = {}


def implements(*names: str, **traits: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`traits` are the fields of `Entry`."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        _ENTRIES.update(dict.fromkeys(names, Entry(function, **traits)))
        return function

    return register


@cache
def entries() -> Mapping[str, Entry]:
    """Every entry. The first call imports their modules, so most kernels never do."""
    import_module(f"{__package__}.python")
    import_module(f"{__package__}.hashing")
    import_module(f"{__package__}.iterables")
    import_module(f"{__package__}.iterator_tools")
    for file in sorted(os.listdir(os.path.join(os.path.dirname(__file__), "numpy"))):
        if file.endswith(".py") and file[0].isalpha():
            import_module(f"{__package__}.numpy.{file.removesuffix('.py')}")
    return _ENTRIES
