"""What `jit` makes: a kernel with Numba's rules, and the attributes of Numba's dispatcher."""

from functools import lru_cache
from importlib import import_module
from operator import attrgetter
from types import FunctionType, MethodType
from typing import Any

from kernelctl.errors import ArgumentError
from kernelctl.frontend.source import freezing
from kernelctl.frontend.source.numba_signatures import as_signature
from kernelctl.frontend.source.sources import source_from_function
from kernelctl.ir.settings import Settings
from kernelctl.language.dialects import Dialect, dialect_of, with_dialect
from kernelctl.language.numba_types import (
    ArgumentMismatch,
    Array,
    Scalar,
    Signature,
    Type,
    typeof,
)
from kernelctl.language.scalars import ScalarKind
from kernelctl.lazy import lazy_property
from kernelctl.runtime.kernel import Kernel


class Dispatcher(Kernel):
    def __init__(
        self,
        function: FunctionType,
        dialect: Dialect,
        options: dict[str, Any],
        settings: dict[str, Any],
    ) -> None:
        marked = with_dialect(function, dialect)
        # Numba compiles given signatures at once, and so sees today's globals.
        freezing.start_freezing(marked, at_once=bool(dialect.signatures))
        example = _example(function, dialect.signatures[0]) if dialect.signatures else None
        source = source_from_function(marked, Settings().updated(settings), example)
        super().__init__(source, function)
        self.py_func, self.targetoptions, self.__code__ = function, options, function.__code__
        self.signatures: list[tuple[Type, ...]] = [x.args for x in dialect.signatures]
        self._marked, self._is_lazy = marked, not dialect.signatures

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (*super().__reduce__()[1], self.__module__, self.__qualname__)

    def _chooser(self) -> Any:
        standard = super()._chooser()

        def choose(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            types = tuple(map(typeof, (*args, *kwargs.values())))
            is_new = self._is_lazy and types not in self.signatures
            if is_new:
                freezing.refreeze(self._marked)
            try:
                chosen = standard(args, kwargs)
            except ArgumentError as error:
                if type(error) is not ArgumentError:
                    raise
                raise ArgumentMismatch(error.message, error.span, error.hint) from None
            self.signatures += [types] * is_new
            return chosen

        return choose

    def compile(self, /, *args: Any, **kwargs: Any) -> Any:
        """Given one of Numba's signatures, a function that takes just those types."""
        if len(args) != 1 or kwargs or not _is_signature(args[0]):
            return super().compile(*args, **kwargs)
        dialect = dialect_of(self._marked)._replace(signatures=(as_signature(*args),))
        settings = {"fast_math": self.settings.fast_math, "debug": self.settings.debug}
        return Dispatcher(self.py_func, dialect, self.targetoptions, settings)

    def recompile(self) -> None:
        """Have later calls see today's globals."""
        freezing.refreeze(self._marked)


CPUDispatcher = Dispatcher


class Unpickled(Kernel):
    """It needs nothing of the module that defined it, until `py_func` is read."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (*super().__reduce__()[1], self.__module__, self.__qualname__)

    @lazy_property
    def py_func(self) -> FunctionType:
        try:
            found = attrgetter(self.__qualname__)(import_module(self.__module__))
        except (AttributeError, ImportError):
            found = None
        function = getattr(found, "py_func", found) if found is not self else None
        if not isinstance(function, FunctionType):
            name = f"{self.__module__}.{self.__qualname__}"
            raise AttributeError(f"py_func is lost in pickling, since {name} cannot be imported")
        return function


# A worker gets the same function with every task, and should keep its warm variants.
@lru_cache(maxsize=128)
def _unpickle(source: bytes, module: str, name: str) -> Unpickled:
    import pickle

    made = Unpickled(pickle.loads(source))
    made.__module__, made.__qualname__ = module, name
    return made


def _example(function: FunctionType, signature: Signature) -> dict[str, str]:
    """The types that the shell gives the arguments, where it is told no others."""
    example = {}
    for name, type in zip(function.__code__.co_varnames, signature.args, strict=False):
        if isinstance(type, Scalar):
            example[name] = repr(ScalarKind(type.element))
        elif isinstance(type, Array) and isinstance(type.dtype, Scalar):
            example[name] = repr(ScalarKind(type.dtype.element)[(slice(None),) * type.ndim])
    return example


def _is_signature(value: Any) -> bool:
    is_types = isinstance(value, tuple) and all(isinstance(x, Type) for x in value)
    return is_types or isinstance(value, Signature) or (isinstance(value, str) and "(" in value)
