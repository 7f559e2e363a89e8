"""The functions of other libraries that no kernel can call, each with the real cause.

Without this table their Python source would be compiled as a helper's, and fail somewhere inside.
"""

import inspect
import os
import sys
from collections.abc import Iterable
from typing import Any

_OUTSIDE = "call it before or after the kernel"
SYSTEM_HINT = f"{_OUTSIDE}, and pass the data in or return it"

# By module: what a kernel lacks, and what to do instead.
_STANDARD = {
    "time datetime timeit": ("has no clock", "time the call from Python, or with kernelctl bench"),
    "random": ("has only that module's own generator", "call its functions, or pass a Generator"),
    "secrets": ("has no secure random numbers", SYSTEM_HINT),
    "os posix posixpath genericpath sys io pathlib shutil subprocess socket sitebuiltins": (
        "cannot reach files or the process",
        f"{SYSTEM_HINT}; to stop, raise an exception",
    ),
    "logging warnings": ("has no log and no warnings", "print on the CPU, raise, or return a flag"),
    "threading thread multiprocessing concurrent asyncio": ("starts no tasks", "use prange"),
    "re sre": ("has no regular expressions", "use find, split, startswith or a loop"),
    "json pickle struct csv": ("has no serialisers", SYSTEM_HINT),
    "fractions decimal": ("has only machine numbers", "use floats, or pairs of integers"),
    "statistics": ("does not have", "use np.mean, np.median, or np.std with ddof=1 for stdev"),
    "pdb bdb": ("has no interpreter to stop in", "print, or debug the plain function"),
}
_PACKAGES = {
    "scipy": ("cannot run SciPy's compiled code", f"use math, np.linalg or np.fft, or {_OUTSIDE}"),
    "pandas sklearn matplotlib torch jax cupy tqdm": ("cannot run that library", SYSTEM_HINT),
}
_BY_STANDARD, _BY_PACKAGE = (
    {name: row for names, row in table.items() for name in names.split()}
    for table in (_STANDARD, _PACKAGES)
)


def _is_standard(module: str) -> bool:
    """A program may have a module of its own by the same name."""
    file = getattr(sys.modules.get(module), "__file__", None)
    return not file or file.startswith(os.path.dirname(os.__file__))


def _module_of(value: Any) -> str:
    owner = getattr(value, "__self__", None) if inspect.isbuiltin(value) else None
    if owner is not None and not inspect.ismodule(owner):
        return str((owner if isinstance(owner, type) else type(owner)).__module__)
    is_own = inspect.isroutine(value) or isinstance(value, type)
    return str(value.__module__ if is_own else type(value).__module__)


def is_cached_function(value: Any) -> bool:
    """Whether it is a plain function under `functools.cache` or an untyped `lru_cache`."""
    if type(value).__name__ != "_lru_cache_wrapper" or not inspect.isfunction(value.__wrapped__):
        return False
    is_lazy = inspect.isgeneratorfunction(value.__wrapped__)
    return not (is_lazy or value.cache_parameters()["typed"] or refusal(value.__wrapped__, ()))


def refusal(value: Any, callers: Iterable[Any]) -> tuple[str, str] | None:
    """For such a function or class: a description that gives the cause, and a hint.

    A package's own kernels, which are among `callers`, may call its helpers.
    """
    if not callable(value) or (isinstance(value, type) and issubclass(value, BaseException)):
        return None
    if inspect.iscoroutinefunction(value) or inspect.isasyncgenfunction(value):
        return "an 'async' function, and a kernel has no event loop", "write it as a plain 'def'"
    if type(value).__name__ == "_lru_cache_wrapper":
        hint = "call the plain function, and keep its results in a dict that you pass along"
        return "a cached function that is typed, or is not written in Python", hint
    module = _module_of(value)
    if module.startswith("numpy.random") and not inspect.ismethod(value):
        return "a part of np.random that a kernel lacks", "pass it a Generator or a RandomState"
    numpy = sys.modules.get("numpy")
    if numpy and type(value) is numpy.ufunc and vars(numpy).get(value.__name__) is not value:
        hint = f"use math's, such as math.erf or math.gamma, write it in Python, or {_OUTSIDE}"
        return "another library's ufunc, which has no source to compile", hint
    root = module.partition(".")[0].lstrip("_")
    row = _BY_PACKAGE.get(root) or (_BY_STANDARD.get(root) if _is_standard(module) else None)
    homes = (str(getattr(x, "__module__", "")).partition(".")[0] for x in callers)
    if row is None or root in homes:
        return None
    return f"from {root}, {'which' if row[0] == 'does not have' else 'and'} a kernel {row[0]}", row[
        1
    ]
