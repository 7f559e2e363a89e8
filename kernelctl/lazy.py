"""What is computed on first use: a property, and the methods of the compiler's dataclasses."""

import dataclasses
from collections.abc import Callable
from functools import partial
from reprlib import recursive_repr
from typing import TYPE_CHECKING, Any, Generic, TypeVar

Result = TypeVar("Result")


class lazy_property(Generic[Result]):
    """Threads that race may each compute it, and all then get the first result.

    In Python 3.11, `functools.cached_property` takes one lock for all instances. A forked child can
    inherit it held, and threads can take it and the compiler's lock in opposite orders.
    """

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Result:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))


class _Method:
    """Stands in a class for a method until that is first looked up, and then generates it."""

    def __init__(self, cls: type, name: str, write: Callable[[Any, dict[str, Any]], str]) -> None:
        self._cls, self._name, self._write = cls, name, write

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        scope: dict[str, Any] = {"__name__": self._cls.__module__}
        exec(f"def {self._name}{self._write(self._cls, scope)}", scope)
        method = scope[self._name]
        method.__qualname__ = f"{self._cls.__qualname__}.{self._name}"
        setattr(self._cls, self._name, method)
        return method.__get__(instance, owner)


def _init(cls: Any, scope: dict[str, Any]) -> str:
    parameters, lines = ["self"], []
    scope["_missing"] = missing = dataclasses.MISSING
    for field in dataclasses.fields(cls):
        name = value = parameter = field.name
        if field.default_factory is not missing:
            scope[f"_{name}"], parameter = field.default_factory, f"{name}=_missing"
            value = f"_{name}() if {name} is _missing else {name}" if field.init else f"_{name}()"
        elif field.default is not missing:
            scope[f"_{name}"], parameter = field.default, f"{name}=_{name}"
            value = name if field.init else f"_{name}"
        parameters += [parameter] * field.init
        lines.append(f"self.{name} = {value}")
    lines += ["self.__post_init__()"] * hasattr(cls, "__post_init__")
    return f"({', '.join(parameters)}): {'; '.join(lines) or 'pass'}"


def _compared(cls: Any, owner: str) -> str:
    return f"({''.join(f'{owner}.{x.name},' for x in dataclasses.fields(cls) if x.compare)})"


def _eq(cls: Any, _: object) -> str:
    same = f"{_compared(cls, 'self')} == {_compared(cls, 'other')}"
    return f"(self, other): return {same} if type(other) is type(self) else NotImplemented"


def _hash(cls: Any, _: object) -> str:
    return f"(self): return hash({_compared(cls, 'self')})"


@recursive_repr()
def _repr(self: Any) -> str:
    fields = (f"{x.name}={getattr(self, x.name)!r}" for x in dataclasses.fields(self))
    return f"{type(self).__qualname__}({', '.join(fields)})"


def _dataclass(
    cls: Any = None, /, *, frozen: bool = False, slots: bool = False, eq: bool = True
) -> Any:
    """`dataclasses.dataclass`, for the many classes that a first call has to import.

    The standard one compiles up to six methods for each class, most of which never run. Here only
    the type checker enforces `frozen`, which also makes an instance quicker to build.
    """
    if cls is None:
        return partial(_dataclass, frozen=frozen, slots=slots, eq=eq)
    own = {name for name, value in vars(cls).items() if value is not None}
    cls.__doc__ = cls.__doc__ or cls.__name__  # or one would be made from its signature
    cls = dataclasses.dataclass(init=False, repr=False, eq=False, slots=slots)(cls)
    methods: dict[str, Any] = {"__init__": _Method(cls, "__init__", _init), "__repr__": _repr}
    if eq:
        methods["__eq__"] = _Method(cls, "__eq__", _eq)
        methods["__hash__"] = _Method(cls, "__hash__", _hash) if frozen else None
    for name in methods.keys() - own:
        setattr(cls, name, methods[name])
    return cls


if TYPE_CHECKING:
    from dataclasses import dataclass as dataclass
else:
    dataclass = _dataclass
