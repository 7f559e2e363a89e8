"""What a name from outside a function can stand for, in a form that pickles.

`ParsedFunction.lookup` gives one of: a Python or NumPy number, a string, None, a read-only copy of
an array, a tuple of such things, a `Dimension`, a `ScalarKind` such as `f32`, a `ParsedFunction`
(a helper or another kernel), a `guards.Hidden`, or one of the classes here.
"""

import builtins
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import field
from importlib import import_module
from operator import attrgetter
from types import ModuleType
from typing import Any, Literal, NamedTuple

from kernelctl.errors import CompileError
from kernelctl.ir.signature import Host, ScalarType, Structure
from kernelctl.ir.types import BF16, BOOL, C128, F64, I64, NUMPY_TYPES
from kernelctl.language.scalars import ScalarKind
from kernelctl.lazy import dataclass

_NUMBA_TYPES = ("numba.core.types", "kernelctl.language.numba_types")  # such as numba.float32
_RANDOM_MODULES = "numpy.random.", "random."
LIBRARIES = (
    "builtins",
    "math",
    "cmath",
    "numpy",
    "numpy.fft",
    "numpy.linalg",
    "numpy.lib.stride_tricks",
    "numpy.random",
    "random",
    "functools",
    "itertools",
    "operator",
    "heapq",
    "bisect",
    "collections",
    "copy",
)


@dataclass(frozen=True, slots=True)
class Library:
    """A module that the compiler knows, or a member of one: "math", "numpy.exp", "builtins.min"."""

    name: str

    def __str__(self) -> str:
        module, dot, member = self.name.partition(".")
        if member and module in ("builtins", "kernelctl"):
            return member
        return f"np{dot}{member}" if module == "numpy" else self.name

    def load(self) -> Any:
        """The real object."""
        module, _, member = self.name.partition(".")
        loaded = import_module(module)
        return attrgetter(member)(loaded) if member else loaded


def is_random(symbol: Any) -> bool:
    """Whether it is `np.random`, `random` or a member of one."""
    return isinstance(symbol, Library) and f"{symbol.name}.".startswith(_RANDOM_MODULES)


PRANGE = Library("kernelctl.prange")
ATOMICS = frozenset(
    f"kernelctl.atomic_{name}"
    for name in ("add", "sub", "min", "max", "and", "or", "xor", "exchange", "cas")
)


@dataclass(slots=True, eq=False)
class Namespace:
    """Any other module or object, with those of its attributes that the function reads."""

    description: str
    members: dict[str, Any] = field(default_factory=dict)
    hint: str | None = None  # makes any use of it an error
    cls: "UserClass | None" = None  # of an object whose methods a kernel may call


def uncompilable(error: CompileError) -> Namespace:
    return Namespace(f"a function that cannot be compiled: {error.message}", {}, error.hint)


# `cls.<matched>(subject, k)` is what a class pattern matches at the position k.
MATCHED = "<matched>"


class Field(NamedTuple):
    """A parameter of the initialiser that a named tuple or a dataclass is given."""

    name: str
    default: tuple[Any, ...] = ()  # its symbol, if it has one
    is_made: bool = False  # the default is a function that makes the value
    keyword_only: bool = False
    is_parameter: bool = True


@dataclass(slots=True, eq=False)
class UserClass(Namespace):
    """A class of the program. `members` are as its own attributes give them; see classes.py."""

    host: Any = None
    name: str = ""
    kind: Literal["object", "dataclass", "tuple", "enum", "flag"] = "object"
    bases: tuple[Any, ...] = ()  # their hosts, its own first
    fields: tuple[str, ...] = ()  # those that it declares
    parameters: tuple[Field, ...] = ()
    methods: set[str] = field(default_factory=set)  # the members that bind an instance
    properties: dict[str, Any] = field(default_factory=dict)  # the getter of each
    initialisers: dict[str, Any] = field(default_factory=dict)  # as methods.py rewrites them
    generated: dict[str, tuple[str, ...]] = field(default_factory=dict)  # and the fields compared
    field_types: dict[str, Any] = field(default_factory=dict)  # a jitclass's spec
    outranks_numpy: bool = False  # NumPy's operators leave their work to its reflected ones
    # Of an enum.
    numbers: tuple[int, ...] = ()  # for which its members stand
    columns: dict[str, tuple[Any, ...]] = field(default_factory=dict)  # an attribute of each member
    is_its_value: bool = False  # each number is the member's value
    mixes: str = ""  # the built-in type that its members also are
    all_flags: int = 0

    @property
    def instance_name(self) -> str:
        return f"{'an' if self.name[0] in 'AEIOUaeiou' else 'a'} {self.name}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UserClass) and self.host == other.host

    def __hash__(self) -> int:
        return hash(self.host)


@dataclass(frozen=True, slots=True)
class Member:
    """A member of an enum."""

    cls: UserClass
    number: int


@dataclass(frozen=True, slots=True, eq=False)
class Applied:
    """A function, then the arguments that are bound to it: the last of them by `keywords`."""

    items: tuple[Any, ...]
    keywords: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Intrinsic:
    """One of the functions on instances that the compiler has itself, or NotImplemented."""

    name: str


@dataclass(frozen=True, slots=True)
class ExceptionClass:
    """A class of exceptions that is not built in."""

    cls: type[BaseException]


def exception_class(symbol: Any) -> type[BaseException] | None:
    if isinstance(symbol, ExceptionClass):
        return symbol.cls
    name = symbol.name if isinstance(symbol, Library) else ""
    if name == "numpy.linalg.LinAlgError":
        return import_module("numpy.linalg").LinAlgError
    found = vars(builtins).get(name.removeprefix("builtins.")) if "builtins." in name else None
    return found if isinstance(found, type) and issubclass(found, BaseException) else None


class Record(tuple[Any, ...]):
    """A named tuple."""

    _fields: tuple[str, ...]
    _class: UserClass | None

    @classmethod
    def of(cls, fields: Mapping[str, Any], symbol: UserClass | None = None) -> "Record":
        record = tuple.__new__(cls, fields.values())
        vars(record).update(fields, _fields=tuple(fields), _class=symbol)
        return record

    def _holding(self, items: Iterable[Any]) -> "Record":
        return type(self).of(dict(zip(self._fields, items, strict=True)), self._class)


def is_users(symbol: Any) -> bool:
    """Whether it stands for a class of the program, an instance of one, or a bound function."""
    if isinstance(symbol, Namespace):
        return not symbol.hint and (symbol.cls is not None or isinstance(symbol, UserClass))
    if isinstance(symbol, Record):
        return symbol._class is not None
    return isinstance(symbol, Member | Applied | Intrinsic)


@dataclass(frozen=True, slots=True, eq=False)
class Contents:
    """A list, a dict or a set, as a column whose one row it is; see containers.py."""

    structure: Structure
    leaves: dict[str, Any]  # the symbol of each array, by path,
    hosts: dict[str, Any]  # and of each class or function

    def resolved(self, part: Structure | None = None) -> Structure:
        """The structure, in which the value of each host is its symbol."""
        part = part or self.structure
        host = part.host and Host(self.hosts[part.path], part.host.name)
        return part._replace(items=tuple(map(self.resolved, part.items)), host=host)


@dataclass(frozen=True, slots=True)
class FileConstant:
    """An entry of a TOML file's [constants], as its helpers see it: the kernel's argument."""

    name: str


def resolve_lazy_import(scope: dict[str, Any], name: str) -> None:
    """Carry out a `lazy import` of that global, as Python does where it is first used."""
    if sys.version_info >= (3, 15):
        from types import LazyImportType

        if type(pending := scope.get(name)) is LazyImportType:
            with suppress(Exception):  # it matters only if the kernel goes on to use the name
                scope[name] = pending.resolve()


def library_of(value: Any) -> Library | None:
    """`value` as a known module or member, whatever name it was imported under."""
    if isinstance(value, ModuleType):
        return Library(value.__name__) if value.__name__ in LIBRARIES else None
    if str(type(value).__module__).startswith(_NUMBA_TYPES):
        return Library(f"numpy.{value}") if f"numpy.{value}" in LIBRARY_TYPES else None
    if "index_tricks" in type(value).__module__:  # such as np.mgrid, which has no name of its own
        members = vars(sys.modules["numpy"]).items()
        return next((Library(f"numpy.{name}") for name, x in members if x is value), None)
    name = getattr(value, "__name__", None) if callable(value) else None
    if not isinstance(name, str):
        return None
    if getattr(value, "__module__", None) == "kernelctl.language.atomics":
        return Library(f"kernelctl.{name}")
    if name == "prange" and value.__module__.partition(".")[0] in ("kernelctl", "numba"):
        return PRANGE
    for module in LIBRARIES:
        if module in sys.modules and vars(sys.modules[module]).get(name) is value:
            return Library(f"{module}.{name}")
    for owner in "Generator", "RandomState":
        if getattr(getattr(sys.modules.get("numpy.random"), owner, None), name, None) is value:
            return Library(f"numpy.random.{owner}.{name}")
    return None


def extension_symbol(value: Any) -> ScalarKind | Library | None:
    """What a type, a dtype or a function of ml_dtypes is in a kernel."""
    if (module := sys.modules.get("ml_dtypes")) is None:
        return None
    if value is module.bfloat16 or type(value) is type(BF16.dtype):
        return ScalarKind(BF16)
    return Library("numpy.finfo") if value is module.finfo else None


LIBRARY_TYPES = {
    "builtins.bool": ScalarType(BOOL, weak=True),
    "builtins.int": ScalarType(I64, weak=True),
    "builtins.float": ScalarType(F64, weak=True),
    "builtins.complex": ScalarType(C128, weak=True),
    **{
        f"numpy.{name}": ScalarType(element)
        for element in NUMPY_TYPES
        for name in (element.numpy_name, *element.format.numpy_aliases.split())
    },
}


def scalar_type_of(symbol: Any) -> ScalarType | None:
    """The type that a symbol such as `f32`, `int` or `np.float32` names."""
    if isinstance(symbol, ScalarKind):
        return ScalarType(symbol.element)
    return LIBRARY_TYPES.get(symbol.name) if isinstance(symbol, Library) else None
