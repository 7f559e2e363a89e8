"""The C functions that library code may call, each named as "provider:symbol".

Compiled code and the cache hold only the names. The addresses are found when code is loaded.
"""

import ctypes
from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

from kernelctl.errors import TargetUnavailable


class Provider(NamedTuple):
    title: str  # as errors name it
    package: str
    extra: str  # of kernelctl, which installs the package
    address: Callable[[str], int]  # of a symbol

    @property
    def is_installed(self) -> bool:
        return find_spec(self.package) is not None

    @property
    def remedy(self) -> str:
        wanted = f"'kernelctl[{self.extra}]'" if self.extra else f"--upgrade {self.package}"
        return f"pip install {wanted}"


def _in_scipy(symbol: str) -> int:
    """Cython exports each function as a capsule, whose name is the C signature."""
    capsule = import_module("scipy.linalg.cython_lapack").__pyx_capi__[symbol]
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    signature = name_of(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    if not signature.endswith(b", int *)"):
        raise ImportError("this build of it does not take 32-bit integers")
    return int(pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature))


def _for_drawing(symbol: str) -> int:
    return int(import_module("kernelctl.library.random.states").address_of(symbol))


_PROVIDERS = {
    "lapack": Provider("LAPACK", "scipy", "lapack", _in_scipy),
    "random": Provider("a random generator", "numpy", "", _for_drawing),
}


def provider_of(name: str) -> Provider:
    return _PROVIDERS[name.partition(":")[0]]


def symbol_of(name: str) -> str:
    """What object code calls it. No library in the process has such a symbol."""
    return f"kc.{name.replace(':', '.').replace('&', 'at.')}"


def addresses_of(names: Iterable[str]) -> dict[str, int]:
    """By symbol."""
    found = {}
    for name in names:
        provider = provider_of(name)
        try:
            found[symbol_of(name)] = provider.address(name.partition(":")[2])
        except ImportError as error:
            message = f"this kernel calls {provider.title}, from {provider.package} ({error})"
            raise TargetUnavailable(message, hint=provider.remedy) from None
    return found
