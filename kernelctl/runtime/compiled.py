"""A variant that Python can call."""

import pickle
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from kernelctl.ir.signature import Specialisation
from kernelctl.runtime.chain import Chain
from kernelctl.runtime.compilation import compile_kernel
from kernelctl.runtime.dispatch import variants_like
from kernelctl.runtime.locking import COMPILER_LOCK
from kernelctl.runtime.variant import Variant
from kernelctl.runtime.versions import BaseKernel, fixed

if TYPE_CHECKING:
    import inspect


class CompiledKernel(Variant):
    """What `Kernel.compile` gives. Call it like the kernel.

    It is fixed: its types and constants, and the globals and helpers that it was compiled with.
    """

    __slots__ = ("__call__", "_version")  # see runtime/chain.py
    __call__: Callable[..., Any]

    def __init__(self, variant: Variant, version: BaseKernel) -> None:
        self.__dict__ = vars(variant)  # shared, so that the code is loaded once
        self._version = version
        Chain(self, variants_like(version, variant))

    @property
    def __signature__(self) -> "inspect.Signature":
        return self._version.__signature__

    def __reduce__(self) -> tuple[Any, ...]:
        source, metadata = self._version.source, self.metadata
        tuned = replace(source, settings=source.settings.updated(metadata.tuned))
        with COMPILER_LOCK:
            return _unpickle, (pickle.dumps(tuned), metadata.specialisation, metadata.target)


def compile_fixed(
    kernel: BaseKernel,
    specialisation: Specialisation,
    target: str | None,
    sizes: Mapping[str, int] | None = None,
) -> CompiledKernel:
    """The same object for as long as the variant is the same."""
    version = fixed(kernel, specialisation)
    variant = compile_kernel(version, specialisation, target, sizes)
    known = version.variants.callables
    return known.get(variant) or known.setdefault(variant, CompiledKernel(variant, version))


def _unpickle(source: bytes, specialisation: Specialisation, target: str) -> CompiledKernel:
    return compile_fixed(_kernel_from(source), specialisation, target)


# A worker gets the same kernel with every task, and should keep its warm variants.
@lru_cache(maxsize=128)
def _kernel_from(source: bytes) -> BaseKernel:
    return BaseKernel(pickle.loads(source))
