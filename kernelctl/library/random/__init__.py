"""Random numbers: the methods of NumPy's generators, `np.random` and `random`.

Each method takes a *source* first, which frontend/drawing.py chooses. Its `engine` is one of:

    "modern"    a Generator's own stream, through NumPy's C functions          native.py
    "legacy"    a RandomState's, such as the one behind `np.random`            native.py
    "python"    that of `random`, which states.py mirrors in a RandomState     native.py
    "counter"   the stream of one iteration of a prange                        philox.py

`source.name(...)` is the function of that name in the engine's file, or else NumPy's C function if
`native.IN_C` lists it, or else the one in samplers.py. `source.sample("name", ...)` is the same.
"""

from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]

# What a kernel may call, by the engine of the object that it is called on.
METHODS: dict[str, dict[str, Function]] = {"modern": {}, "legacy": {}, "python": {}}
NUMPY = "modern legacy"


def method(engines: str = NUMPY, names: str = "") -> Callable[[Function], Function]:
    """Register a function under its own name, or under `names`."""

    def register(function: Function) -> Function:
        for engine in engines.split():
            METHODS[engine].update(dict.fromkeys(names.split() or [function.__name__], function))
        return function

    return register
