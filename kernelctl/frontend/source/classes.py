"""Copies a program's classes and their instances into a snapshot.

Types are not known yet, so a class keeps its special methods, and each member whose name is an
attribute anywhere in the snapshot. Guards watch those entries of each base's dictionary, and its
size, which shows a new entry.
"""

import dataclasses
import functools
import gc
from collections.abc import Iterator
from enum import Enum, Flag
from types import FunctionType, MethodType
from typing import Any, Protocol

from kernelctl.boundary.generators import engine_of
from kernelctl.boundary.hosts import (
    declared_fields,
    host_of,
    is_plain_class,
    number_attribute,
    own_attributes,
    own_bases,
)
from kernelctl.errors import CompileError
from kernelctl.frontend.source import foreign, methods
from kernelctl.frontend.source.guards import MISSING, Equal, Fetch, Same
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.reading import Read, Reader
from kernelctl.frontend.source.symbols import (
    Applied,
    Field,
    Intrinsic,
    Member,
    Namespace,
    UserClass,
    uncompilable,
)

Uses = dict[str, Any]
_INITIALISERS = ("__init__", "__post_init__")
# Special methods that no kernel calls.
_UNCALLED = frozenset(
    f"__{name}__"
    for name in (
        *("repr", "str", "format", "getstate", "setstate", "reduce", "reduce_ex", "getnewargs"),
        *("copy", "deepcopy", "del", "delattr", "annotate_func", "annotate", "replace"),
        *("init_subclass", "class_getitem", "subclasshook", "set_name", "new_member"),
    )
)
_INTRINSICS = dataclasses.replace, dataclasses.astuple
_DEEPEST_OBJECT = 6  # steps from a global, so that a cycle of objects ends


class Symbols(Protocol):
    """What is needed of `snapshot.Copier`."""

    def symbol(self, found: Read, uses: Uses) -> Any: ...
    def constant(self, value: Any, path: Any = ()) -> Any: ...
    def rewritten(self, function: FunctionType, key: Any, change: Any) -> ParsedFunction: ...
    def attribute_names(self) -> set[str]: ...


def is_user_class(cls: type) -> bool:
    if issubclass(cls, Enum):
        return bool(cls.__members__)
    is_named_tuple = issubclass(cls, tuple) and hasattr(cls, "_fields")
    has_usual_type = type(cls).__module__ in ("builtins", "abc", "typing")
    return has_usual_type and (is_named_tuple or is_plain_class(cls))


def _is_generated(function: Any) -> bool:
    """By `dataclass` or `namedtuple`, or for a protocol, so that it has no source."""
    code = getattr(function, "__code__", None)
    origin = getattr(function, "__globals__", {}).get("__name__", "")
    if origin == "reprlib":  # from Python 3.13, the wrapper of a dataclass's __repr__
        return _is_generated(function.__wrapped__)
    is_library = origin in ("typing", "collections", "enum", "dataclasses")
    is_made = code and code.co_qualname.startswith("__create_fn__")
    return bool(not code or is_made or is_library or origin.startswith("namedtuple_"))


def _dictionary(cls: type) -> dict[str, Any]:
    """The one behind the read-only proxy, whose version the native entry can watch."""
    return gc.get_referents(vars(cls))[0]


class ClassCopier:
    def __init__(self, copier: Symbols, reader: Reader, inherited: list[Any]) -> None:
        self._copier, self._reader = copier, reader
        self._classes: dict[type, UserClass] = {}
        self._objects: list[tuple[Read, Namespace]] = []
        self._done: set[tuple[int, str]] = set()
        self._fixed = inherited  # the snapshots of kernels that are already fixed

    def copy(self, found: Read, uses: Uses) -> Any:
        """The symbol of a class, an instance or a bound function. None for anything else."""
        value = found.value
        if isinstance(value, MethodType | functools.partial):
            return self._applied(found)
        if isinstance(value, type) and is_user_class(value):
            found.expect(Same(value))
            return self.user_class(value, uses)
        if value in _INTRINSICS if isinstance(value, FunctionType) else value is NotImplemented:
            found.expect(Same(value))
            return Intrinsic(getattr(value, "__name__", "NotImplemented"))
        is_wrapper = hasattr(value, "py_func") or isinstance(value, type | FunctionType)
        return None if is_wrapper else self._instance(found, uses)

    def user_class(self, cls: type, uses: Uses | None = None) -> UserClass:
        if cls not in self._classes:
            host = host_of(cls)
            # Members are compared by identity, so an enum has one symbol.
            older = (x for snapshot in self._fixed for x in snapshot.classes)
            if known := next((x for x in older if x.host == host and x.numbers), None):
                return known
            self._start(cls)
        for name, inner in (uses or {}).items():
            self._copy_member(cls, name, inner)
        return self._classes[cls]

    def member(self, value: Any) -> Member:
        cls = type(value)
        return Member(self.user_class(cls), getattr(value, number_attribute(cls)))

    def _instance(self, found: Read, uses: Uses) -> Namespace | None:
        """An object that a global holds. What `uses` names is read as Python reads it."""
        value, cls = found.value, type(found.value)
        if len(found.guard.path) > _DEEPEST_OBJECT or not is_user_class(cls):
            return None
        symbol = self.user_class(cls)
        made = Namespace(symbol.instance_name, cls=symbol)
        for name in symbol.fields:
            self._copy_field(found, made, name, uses.get(name, {}))
        for name in uses:
            member = getattr(cls, name, None) if name not in own_attributes(value) else None
            is_method = isinstance(member, FunctionType | MethodType)
            is_constant = symbol.kind == "dataclass" and isinstance(
                member, int | float | complex | tuple
            )
            if not (is_method or is_constant):
                self._copy_field(found, made, name, uses[name])
        if not uses or symbol.kind == "dataclass":
            self._watch_size(found)
        self._objects.append((found, made))
        return made

    def _applied(self, found: Read) -> Applied | None:
        """A bound method or a `functools.partial` that a global holds."""
        value, reader, symbol = found.value, self._reader, self._copier.symbol
        if type(value) is MethodType and isinstance(value.__func__, FunctionType):
            function, owner = (reader.member(found, name) for name in ("__func__", "__self__"))
            function.expect(Same(function.value))
            cls = owner.value if isinstance(owner.value, type) else type(owner.value)
            return Applied((self._method(cls, function.value), symbol(owner, {})))
        if type(value) is MethodType and engine_of(type(value.__self__)):
            found.expect(Same(value))
            parts = value.__func__, value.__self__
            return Applied(tuple([self._copier.constant(x, found.guard.path) for x in parts]))
        if type(value) is not functools.partial:
            return None
        found.expect(Same(value))
        size, path = reader.read(value.keywords, Fetch.SIZE, None, ()), found.guard.path
        size.expect(Equal(size.value))
        positional = enumerate((value.func, *value.args))
        items = [self._copier.constant(x, (*path, k)) for k, x in positional]
        for name in value.keywords:
            items.append(symbol(reader.read(value.keywords, Fetch.KEY, name, (*path, name)), {}))
        return Applied(tuple(items), tuple(value.keywords))

    def finish(self) -> tuple[UserClass, ...]:
        """Each method that is copied may name more attributes."""
        count = -1
        while self._classes and count != len(self._done):
            count, names = len(self._done), sorted(self._copier.attribute_names())
            for cls in list(self._classes):
                for name in names:
                    self._copy_member(cls, name, {})
            for found, made in list(self._objects):
                for name in filter(own_attributes(found.value).__contains__, names):
                    self._copy_field(found, made, name, {})
        for found, made in self._objects:
            if made.cls and made.cls.methods.difference(_INITIALISERS):
                self._watch_size(found)
        return tuple(self._classes.values())

    def _watch_size(self, found: Read) -> None:
        """A new attribute of an object may hide a member of its class."""
        if type(getattr(found.value, "__dict__", None)) is dict:
            entries = self._reader.member(found, "__dict__").guard
            size = self._reader.read(entries, Fetch.SIZE, None, ())
            size.expect(Equal(size.value))

    def _is_new(self, owner: Any, name: str) -> bool:
        is_new = (id(owner), name) not in self._done
        self._done.add((id(owner), name))
        return is_new

    def _copy_field(self, found: Read, made: Namespace, name: str, uses: Uses) -> None:
        if self._is_new(made, name):
            member = self._reader.member(found, name)
            if member.value is MISSING:
                member.expect(Same(MISSING))
            else:
                made.members[name] = self._copier.symbol(member, uses)

    def _start(self, cls: Any) -> None:
        self._classes[cls] = symbol = UserClass(f"the class {cls.__name__!r}")
        symbol.host, symbol.name, symbol.fields = host_of(cls), cls.__name__, declared_fields(cls)
        symbol.bases = tuple(map(host_of, cls.__mro__[:-1]))
        symbol.field_types = getattr(cls, "__kernelctl_fields__", {})
        priority = getattr(cls, "__array_priority__", 0)
        has_priority = isinstance(priority, int | float) and priority > 0
        symbol.outranks_numpy = has_priority or getattr(cls, "__array_ufunc__", 0) is None
        if issubclass(cls, Enum):
            self._copy_enum(cls, symbol)
        elif issubclass(cls, tuple):
            symbol.kind, symbol.parameters = "tuple", self._tuple_parameters(cls)
        elif dataclasses.is_dataclass(cls):
            symbol.kind = "dataclass"
        for base in own_bases(cls):
            size = self._reader.read(_dictionary(base), Fetch.SIZE, None, ())
            size.expect(Equal(size.value))
            for name, value in list(vars(base).items()):
                is_special = name.startswith("__") and name.endswith("__") and name not in _UNCALLED
                is_method = isinstance(value, FunctionType | staticmethod)
                if is_special and (is_method or hasattr(value, "py_func")):
                    self._copy_member(cls, name, {})
        if names := getattr(cls, "__match_args__", None):
            symbol.members["__match_args__"] = names
            for name in set(names) - set(symbol.fields):
                self._copy_member(cls, name, {})

    def _copy_enum(self, cls: Any, symbol: UserClass) -> None:
        attribute = number_attribute(cls)
        symbol.kind = "flag" if issubclass(cls, Flag) else "enum"
        symbol.mixes = next((x.__name__ for x in (int, float, str) if issubclass(cls, x)), "")
        if attribute != "_value_" and (symbol.kind == "flag" or symbol.mixes == "int"):
            symbol.hint = "give its members values of under 64 bits"
        self._copy_member(cls, "_missing_", {})
        symbol.is_its_value = attribute == "_value_"
        symbol.numbers = tuple([getattr(x, attribute) for x in cls])
        symbol.all_flags = (~cls(0))._value_ if symbol.kind == "flag" else 0
        for name, member in cls.__members__.items():
            symbol.members[name] = Member(symbol, getattr(member, attribute))
        symbol.columns["name"] = tuple([x._name_ for x in cls])
        values = enumerate(x._value_ for x in cls)
        symbol.columns["value"] = tuple(
            [self._copier.constant(x, (cls.__qualname__, k)) for k, x in values]
        )

    def _tuple_parameters(self, cls: Any) -> tuple[Field, ...]:
        maker = next(x for x in cls.__mro__ if "_fields" in vars(x)).__new__
        values = self._reader.same(maker, Fetch.DEFAULTS) if type(maker) is FunctionType else ()
        given = zip(cls._fields[::-1], () if values is MISSING else values[::-1], strict=False)
        defaults = {x: (self._copier.constant(y, (cls.__qualname__, x)),) for x, y in given}
        return tuple([Field(name, defaults.get(name, ())) for name in cls._fields])

    def _dataclass_parameters(self, cls: Any) -> Iterator[Field]:
        stored, start = declared_fields(cls), cls.__init__
        given = {}  # the defaults that calls get, which may have been assigned since
        if type(start) is FunctionType and _is_generated(start):
            values, code = self._reader.same(start, Fetch.DEFAULTS), start.__code__
            names = code.co_varnames[: code.co_argcount]
            given = dict(zip(names[::-1], () if values is MISSING else values[::-1], strict=False))
        for name, field in cls.__dataclass_fields__.items():
            if name in stored or "INITVAR" in repr(field._field_type):
                is_made = field.default_factory is not dataclasses.MISSING
                value = field.default_factory if is_made else given.get(name, field.default)
                has_default, path = value is not dataclasses.MISSING, (cls.__qualname__, name)
                default = (self._copier.constant(value, path),) if has_default else ()
                yield Field(name, default, is_made, field.kw_only is True, field.init)

    def _copy_member(self, cls: type, name: str, uses: Uses) -> None:
        symbol = self._classes[cls]
        if name in symbol.members or not self._is_new(cls, name):
            return
        if symbol.numbers and all(name in vars(x) for x in cls):  # type: ignore[attr-defined]
            reads = (self._reader.fixed(x, (cls.__qualname__, x.name)) for x in cls)  # type: ignore[attr-defined]
            column = [self._copier.symbol(self._reader.member(x, name), {}) for x in reads]
            symbol.columns[name] = tuple(column)
            return
        base = next((x for x in own_bases(cls) if name in vars(x)), None)
        if base is None:
            return
        found = self._reader.read(_dictionary(base), Fetch.KEY, name, (base.__qualname__, name))
        value = found.value
        is_descriptor = hasattr(type(value), "__get__") and not hasattr(value, "py_func")
        if not is_descriptor:
            symbol.members[name] = self._copier.symbol(found, uses)
            if hasattr(value, "py_func"):
                symbol.methods.add(name)
            return
        found.expect(Same(value))
        if isinstance(value, property | functools.cached_property):
            getter = value.fget if isinstance(value, property) else value.func
            symbol.properties[name] = self._method(cls, getter)
            if not isinstance(value, property):
                symbol.members[f"{name}.cached"] = True
            elif value.fset:
                symbol.members[f"{name}.setter"] = self._method(cls, value.fset)
        elif isinstance(value, classmethod | staticmethod) and not _is_generated(value.__func__):
            function = self._method(cls, value.__func__)
            is_static = isinstance(value, staticmethod)
            symbol.members[name] = function if is_static else Applied((function, symbol))
        elif isinstance(value, staticmethod) and not isinstance(value.__func__, FunctionType):
            if name != "__new__":
                symbol.members[name] = self._copier.constant(value.__func__)
        elif foreign.is_cached_function(value):
            symbol.members[name] = self._copier.constant(value)
            symbol.methods.add(name)
        elif isinstance(value, FunctionType):
            self._copy_function(cls, base, name, value)

    def _copy_function(self, cls: type, base: Any, name: str, function: FunctionType) -> None:
        symbol = self._classes[cls]
        function = vars(function).get("__kernelctl_source__", function)  # a jitclass's __init__
        if not _is_generated(function):
            symbol.members[name] = self._method(cls, function)
            symbol.methods.add(name)
            if name in _INITIALISERS:
                symbol.initialisers[name] = self._method(cls, function, initialises=True)
        elif "__dataclass_fields__" in vars(base):
            compared = (x.name for x in dataclasses.fields(base) if x.compare)
            symbol.generated[name] = tuple(compared)
            if name == "__init__":
                symbol.parameters = tuple(self._dataclass_parameters(base))

    def _method(self, cls: type, function: Any, initialises: bool = False) -> Any:
        if not isinstance(function, FunctionType) or not (
            initialises or methods.needs_rewriting(function)
        ):
            return self._copier.constant(function)
        rewriter = methods.Rewriter(function, initialises)
        try:
            parsed = self._copier.rewritten(function, (function, cls, initialises), rewriter)
        except CompileError as error:
            return uncompilable(error)
        for name, symbol in rewriter.names.items():
            parsed.names[name] = symbol
        for alias, name in rewriter.inherited.items():
            parsed.names[alias] = self._inherited(cls, function, name, initialises)
        return parsed

    def _inherited(self, cls: type, function: FunctionType, name: str, initialises: bool) -> Any:
        """What `super().name` finds."""
        cell = (function.__closure__ or ())[function.__code__.co_freevars.index("__class__")]
        bases = own_bases(cls)
        # With `slots=True` a dataclass is a second class of the same name.
        place = [x.__qualname__ for x in bases].index(cell.cell_contents.__qualname__)
        base = next((x for x in bases[place + 1 :] if name in vars(x)), None)
        if base is None and name == "__init__":
            return methods.UNCHANGED
        value = base and self._reader.same(_dictionary(base), Fetch.KEY, name)
        value = value.fget if isinstance(value, property) else value
        if not isinstance(value, FunctionType) or _is_generated(value):
            hint = "super() in a kernel reaches only methods that are written in Python"
            return Namespace("not such a method", {}, hint)
        return self._method(cls, value, initialises and name in _INITIALISERS)
