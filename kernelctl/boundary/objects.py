"""The kinds of argument and result that a program defines: objects, enums and functions.

An object's items are its attributes. A closure's are the values that it captures, and its defaults,
so a fresh closure of the same code is the same variant.
"""

from collections.abc import Callable
from enum import Enum, Flag
from functools import lru_cache, partial
from operator import itemgetter
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

from kernelctl.boundary import numba_classes
from kernelctl.boundary.hosts import (
    class_of,
    code_name,
    declared_fields,
    host_of,
    is_array_like,
    is_plain_class,
    number_attribute,
    own_attributes,
)
from kernelctl.boundary.kinds import Items, Key, Kind, Parts, Route
from kernelctl.errors import ArgumentError
from kernelctl.ir.signature import Host, Structure
from kernelctl.language.dialects import PYTHON, dialect_of

ADDRESSED = "addressed"  # the `static` of a result that is an address, then the object at it
_fields_of: Callable[[type], tuple[str, ...]] = lru_cache(maxsize=64)(declared_fields)


def _wraps_function(value: Any) -> bool:
    """Whether it stands for a function, as Numba's dispatchers do."""
    return callable(value) and isinstance(own_attributes(value).get("py_func"), FunctionType)


class Objects(Kind):
    """Instances of dataclasses and of plain classes."""

    def claims(self, cls: type) -> bool:
        return is_plain_class(cls) or numba_classes.is_real_instance(cls)

    def takes(self, value: Any) -> bool:
        return not _wraps_function(value)

    def take_apart(self, path: str, value: Any) -> Parts | None:
        if is_array_like(value):
            return None
        cls: Any = type(value)
        if numba_classes.is_real_instance(cls):
            return numba_classes.parts_of(value)
        own = own_attributes(value)
        others = (x for x in own if not isinstance(getattr(cls, x, None), property))
        names = [x for x in (*_fields_of(cls), *others) if hasattr(value, x)]
        items = {name: getattr(value, name) for name in names}
        routes: list[Route] = [("__dict__", Key(x)) if x in own else (x,) for x in items]
        expected = ((("__dict__", len), len(own)),) if hasattr(value, "__dict__") else ()
        return Parts(items, None, host_of(cls), tuple(routes), expected)

    def build(self, structure: Structure, items: Items) -> Any:
        return self.builder(structure)(items)

    def builder(self, structure: Structure) -> Callable[[Items], Any]:
        """The kernel has already run any `__init__`."""
        if structure.static == ADDRESSED:
            return itemgetter(1)
        cls, fields = class_of(structure.host) or SimpleNamespace, structure.fields
        is_namespace = issubclass(cls, SimpleNamespace)
        base: Any = SimpleNamespace if is_namespace else object
        new, assign = base.__new__, base.__setattr__

        def build(items: Items) -> Any:
            made = new(cls)
            for name, item in zip(fields, items, strict=False):
                assign(made, name, item)
            return made

        return build


class Members(Kind):
    """A member of an enum is one integer."""

    def claims(self, cls: type) -> bool:
        return issubclass(cls, Enum)

    def take_apart(self, path: str, value: Any) -> Parts:
        name = number_attribute(type(value))
        if isinstance(value, Flag) and name != "_value_":
            raise ArgumentError(f"argument {path!r} has flags past 63 bits")
        return Parts({"value": getattr(value, name)}, None, host_of(type(value)), ((name,),))

    def build(self, structure: Structure, items: Items) -> Any:
        return self.builder(structure)(items)

    def builder(self, structure: Structure) -> Callable[[Items], Any]:
        if (cls := class_of(structure.host)) is None:
            raise ArgumentError(f"this process has not imported the enum {structure.host}")
        name = number_attribute(cls)
        return _ByNumber(cls, {(getattr(x, name),): x for x in cls}).__getitem__


class _ByNumber(dict[Items, Any]):
    def __init__(self, cls: Any, members: dict[Items, Any]) -> None:
        super().__init__(members)
        self._cls = cls

    def __missing__(self, items: Items) -> Any:
        """A combination of flags, or a plain integer that an IntEnum's arithmetic gave."""
        return self._cls(int(items[0])) if issubclass(self._cls, Flag) else items[0]


def _is_from_cython(cls: type) -> bool:
    return cls.__name__ == "cython_function_or_method"


class Constants(Kind):
    """What a kernel can use only at compile time: types, dtypes, modules and compiled functions."""

    def claims(self, cls: type) -> bool:
        if issubclass(cls, type | BuiltinFunctionType | ModuleType) or _is_from_cython(cls):
            return True
        package, names = str(cls.__module__).partition(".")[0], {x.__name__ for x in cls.__mro__}
        is_callable = any("__call__" in vars(x) for x in cls.__mro__)
        is_type = not names.isdisjoint(["dtype", "ScalarKind", "ParsedFunction"])
        is_known = package in ("numpy", "numba", "kernelctl") and (is_callable or is_type)
        return is_known or (is_callable and is_plain_class(cls))

    def takes(self, value: Any) -> bool:
        cls = type(value)
        return _wraps_function(value) or _is_from_cython(cls) or not is_plain_class(cls)

    def take_apart(self, path: str, value: Any) -> Parts:
        same = value
        if getattr(value, "isbuiltin", None) == 0 and value.kind in "biufc" and value.isnative:
            same = type(value)()  # the one object for this dtype, which a copy is not
        return Parts({}, None, host_of(same), (), (((), value),))


class Functions(Constants):
    """`static` counts the items that are captured. Those after them are defaults."""

    def claims(self, cls: type) -> bool:
        return cls is FunctionType

    def take_apart(self, path: str, value: Any) -> Parts:
        code, defaults = value.__code__, value.__defaults__ or ()
        if "<" not in code.co_qualname or not _is_only_its_code(value):
            return super().take_apart(path, value)
        cells = zip(code.co_freevars, value.__closure__ or (), strict=True)
        items = {name: cell.cell_contents for name, cell in cells}
        routes: list[Route] = [("__closure__", k, "cell_contents") for k in range(len(items))]
        names = code.co_varnames[code.co_argcount - len(defaults) : code.co_argcount]
        items |= zip(names, defaults, strict=True)
        routes += [("__defaults__", k) for k in range(len(defaults))]
        items |= (keywords := value.__kwdefaults__ or {})
        routes += [("__kwdefaults__", Key(name)) for name in keywords]
        expected: list[tuple[Route, Any]] = [
            (("__code__",), code),
            (("__globals__",), value.__globals__),
            (("__defaults__", len), len(defaults)) if defaults else (("__defaults__",), None),
        ]
        # A copy that captures nothing, so that the kernel keeps no array alive.
        empty = tuple([CellType() for _ in code.co_freevars])
        bare = FunctionType(code, value.__globals__, None, None, empty)
        host = Host(bare, code_name(value.__module__, code), (code, value.__globals__))
        return Parts(items, len(empty), host, tuple(routes), tuple(expected))


def _is_only_its_code(function: FunctionType, outer: tuple[FunctionType, ...] = ()) -> bool:
    """Whether all that it captures can be passed to it. If not, it is read as a helper is."""
    code = function.__code__
    required = code.co_argcount - len(function.__defaults__ or ())
    if function in outer or required < code.co_posonlyargcount or dialect_of(function) != PYTHON:
        return False
    for cell in function.__closure__ or ():
        try:
            value = cell.cell_contents
        except ValueError:
            return False
        if isinstance(value, ModuleType) and value.__name__ not in ("math", "numpy"):
            return False
        if type(value) is FunctionType and not _is_only_its_code(value, (*outer, function)):
            return False
    return "__class__" not in code.co_freevars


class Partials(Kind):
    """A function, then the positional arguments and the keywords that are bound to it."""

    def claims(self, cls: type) -> bool:
        return cls is partial or cls is MethodType

    def take_apart(self, path: str, value: Any) -> Parts:
        if isinstance(value, MethodType):
            routes = ("__func__",), ("__self__",)
            return Parts({0: value.__func__, 1: value.__self__}, routes=routes)
        positions = range(len(value.args))
        return Parts(
            {**dict(enumerate((value.func, *value.args))), **value.keywords},
            routes=(
                ("func",),
                *(("args", k) for k in positions),
                *(("keywords", Key(name)) for name in value.keywords),
            ),
            expected=((("args", len), len(positions)), (("keywords", len), len(value.keywords))),
        )
