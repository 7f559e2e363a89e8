"""`@kernel`, and the object that it makes. The compiler is imported at the first use."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, overload
from weakref import WeakSet

from kernelctl.errors import ArgumentError
from kernelctl.frontend.source.sources import source_from_function
from kernelctl.ir.settings import Settings
from kernelctl.language.source import Example, KernelSource
from kernelctl.runtime.locking import COMPILER_LOCK
from kernelctl.runtime.versions import BaseKernel

if TYPE_CHECKING:
    from kernelctl.runtime.compiled import CompiledKernel

_WRAPPED = ("__wrapped__", "__module__", "__name__", "__qualname__", "__doc__", "__annotations__")
_DERIVED: WeakSet[Any] = WeakSet()  # the kernels that were made from others


class Kernel(BaseKernel):
    """A function that is compiled when it is first called, once for each variant."""

    __slots__ = ("__call__",)  # see runtime/chain.py
    __call__: Callable[..., Any]

    def __init__(self, source: KernelSource, function: Any = None) -> None:
        super().__init__(source)
        self.__name__ = self.__qualname__ = source.name
        self.__doc__ = source.doc or None
        if function is not None:
            for name in _WRAPPED:
                with suppress(Exception):  # deferred annotations can raise anything
                    setattr(self, name, getattr(function, name))
            self.__wrapped__ = getattr(function, "__wrapped__", function)
        self.__call__ = self._first_call

    def __repr__(self) -> str:
        return f"<kernel {self.name} from {self.source.path}:{self.source.span.line}>"

    def __reduce__(self) -> tuple[Any, ...]:
        import pickle

        with COMPILER_LOCK:
            return _unpickle, (pickle.dumps(self.source),)

    # Like a function, it copies as itself, and so goes on seeing today's globals.
    def __copy__(self) -> Kernel:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Kernel:
        return self

    @property
    def _numba_type_(self) -> Any:
        """Numba asks for this when a function that it compiles names the kernel."""
        if "numba.core.types" not in sys.modules:
            raise AttributeError("_numba_type_")
        from kernelctl.runtime.from_numba.calls import numba_type

        return numba_type(self)

    def with_settings(self, /, **changes: Any) -> Kernel:
        """A new kernel with these settings changed."""
        return self._derived(changes, None)

    def _derived(self, changes: dict[str, Any], example: Example) -> Kernel:
        settings = self.settings.updated(changes)
        source = replace(self.source, settings=settings, name=settings.name or self.name)
        source = replace(source, example=example or source.example)
        made = Kernel(source, self if hasattr(self, "__wrapped__") else None)
        _follow(made, self, lambda parent: parent._derived(changes, example))
        return made

    def compile(self, /, *args: Any, **kwargs: Any) -> CompiledKernel:
        """Compile without running, for `target="..."` or the default target.

        Sample arguments choose the variant. Only unannotated and `Const` parameters without a
        default need one. The result is fixed: it keeps today's globals and helpers, with a copy
        of each global array, whatever becomes of them.
        """
        with COMPILER_LOCK:
            return self._compile(args, kwargs)

    def _compile(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> CompiledKernel:
        from kernelctl.runtime.binding import convert_arguments, match_arguments
        from kernelctl.runtime.compiled import compile_fixed
        from kernelctl.runtime.dispatch import target_for

        # Text is never an argument, so a kernel may have its own parameter called `target`.
        names = [parameter.name for parameter in self.signature.parameters]
        is_argument = "target" in names and not isinstance(kwargs.get("target"), str | None)
        target = None if is_argument else kwargs.pop("target", None)
        if not isinstance(target, str | None):
            raise ArgumentError(f"target must be a name such as 'cpu', not {target!r}")
        given = match_arguments(self.name, self.signature, args, kwargs)
        call = self.specialised(convert_arguments(self.name, self.signature, given))
        sizes = call.sizes if len(given) == len(names) else None
        target = target_for(call) if target is None else target
        return compile_fixed(self, call.specialisation, target, sizes)

    def specialised(self, call: Any) -> Any:
        if not any(isinstance(value, str) for value in call.objects.values()):
            return call
        with COMPILER_LOCK:
            from kernelctl.runtime.constant_strings import with_constant_strings

        return with_constant_strings(self, call)

    def reference(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run the source in plain Python, on the same arguments and with the same faults."""
        with COMPILER_LOCK:
            from kernelctl.ir.dtypes import readable
            from kernelctl.reference import run_reference
            from kernelctl.runtime.binding import bind
            from kernelctl.runtime.compilation import define, for_target
            from kernelctl.runtime.dispatch import check_writable, require_host_arrays, version_for

        call = bind(self, args, kwargs)
        require_host_arrays(call, "the reference")
        today = version_for(self, call).kernel
        info = define(today, call.specialisation).info
        check_writable(info, call)
        for argument in info.arguments:
            readable(argument.type.element.dtype)
        call.note_writes(info)
        with COMPILER_LOCK:  # since finding the target imports it
            values, chosen = call.values, for_target(today, call.specialisation)
        result = run_reference(
            today.source, chosen, self.settings, values, call.sizes, call.objects
        )
        return result if info.returned else call.finish(info, result)

    def _first_call(self, /, *args: Any, **kwargs: Any) -> Any:
        with COMPILER_LOCK:
            from kernelctl.runtime.chain import Chain

            Chain(self, self._chooser())
        return self.__call__(*args, **kwargs)

    def _chooser(self) -> Any:
        from kernelctl.runtime.dispatch import any_variant

        return any_variant(self)


@overload
def kernel(
    function: Callable[..., Any], /, *, example: Example = None, **settings: Any
) -> Kernel: ...
@overload
def kernel(
    *, example: Example = None, **settings: Any
) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(
    function: Callable[..., Any] | None = None, /, *, example: Example = None, **settings: Any
) -> Any:
    """Make a kernel: `@kernel`, `@kernel(fast_math=True)` or `kernel(function)`.

    `example` gives the shell its default sizes and inputs. The settings are `name`, `checked`,
    `fast_math`, `debug`, `lanes`, `unroll`, `tile` and `workgroup`.
    """
    chosen = Settings().updated(settings)
    if not (example is None or callable(example) or hasattr(example, "items")):
        raise ArgumentError(f"example must be a dict or a function, not {type(example).__name__}")
    if function is None:
        return partial(kernel, example=example, **settings)
    if isinstance(function, Kernel):
        return function._derived(settings, example)
    if not callable(function):
        raise ArgumentError(
            f"kernel takes a function, not {type(function).__name__}",
            hint="types go in the function's annotations, and settings are keywords",
        )
    _register_with_autoreload()
    return Kernel(source_from_function(function, chosen, example), function)


# A worker gets the same kernel with every task, and should keep its warm variants.
@lru_cache(maxsize=128)
def _unpickle(source: bytes) -> Kernel:
    import pickle

    return Kernel(pickle.loads(source))


def _follow(derived: Any, parent: Any, remake: Callable[[Any], Any]) -> None:
    """Have `derived` updated whenever `parent` is."""
    derived._origin = parent, remake
    _DERIVED.add(derived)


def _register_with_autoreload() -> None:
    """Have IPython's %autoreload update old kernels in place, as it does old functions.

    A reload makes its kernels before it updates the old ones, so each new kernel calls this.
    """
    rules = getattr(sys.modules.get("IPython.extensions.autoreload"), "UPDATE_RULES", None)
    if rules is not None and all(update is not _update for _, update in rules):
        rules.append((lambda *pair: all(isinstance(x, Kernel) for x in pair), _update))


def _update(old: Any, new: Any) -> None:
    with COMPILER_LOCK:
        vars(old).pop("_origin", None)
        _DERIVED.discard(old)
        if hasattr(new, "_origin"):
            _follow(old, *new._origin)
        vars(old).update(vars(new))
        old.__call__ = old._first_call
        for derived in [x for x in _DERIVED if x._origin[0] is old and x not in (old, new)]:
            _update(derived, derived._origin[1](old))
