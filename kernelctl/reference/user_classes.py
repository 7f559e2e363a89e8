"""Stand-ins for a program's classes, whose methods are the snapshot's and run as the reference.

The real classes are not used: their methods may since have changed, and lead outside the language.
"""

import operator
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import islice
from types import CodeType, FrameType, SimpleNamespace
from typing import Any

import numpy as np

from kernelctl.boundary.kinds import Items
from kernelctl.boundary.leaves import host_object
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import (
    MATCHED,
    Applied,
    Intrinsic,
    Member,
    Namespace,
    Record,
    UserClass,
    scalar_type_of,
)
from kernelctl.frontend.text.layouts import layout_of
from kernelctl.ir.messages import formatted
from kernelctl.ir.signature import Structure
from kernelctl.reference.conversions import Fault, kind_of
from kernelctl.reference.memory import is_structured, store

INLINING = "<inlining>"  # the global of translated code that holds its own `Inlining`
_COMPARISONS = [f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")]
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "lshift", "rshift")


def _caller() -> FrameType:
    """The innermost frame of translated code."""
    frame = sys._getframe(1)
    while INLINING not in frame.f_globals:
        assert frame.f_back is not None
        frame = frame.f_back
    return frame


@lru_cache(maxsize=1024)
def _node_at(code: CodeType, offset: int) -> Any:
    fields = ("lineno", "end_lineno", "col_offset", "end_col_offset")
    place = next(islice(code.co_positions(), offset // 2, None))
    return SimpleNamespace(**dict(zip(fields, place, strict=True)))


def invoke(callee: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Call a symbol from wherever the kernel now is, since that place decides its joined types."""
    frame = _caller()
    inlining, node = frame.f_globals[INLINING], _node_at(frame.f_code, frame.f_lasti)
    return inlining.call_at(node, inlining.resolve(callee), arguments, keywords)


def _resolved(symbol: Any) -> Any:
    return _caller().f_globals[INLINING].resolve(symbol)


class Meta(type):
    """The class of each stand-in class."""

    is_stand_in = True
    symbol: UserClass
    by_number: dict[int, Any]

    def __call__(cls, /, *values: Any, **keywords: Any) -> Any:
        symbol = cls.symbol
        if symbol.numbers:
            return _by_value(cls, *values, **keywords)
        if symbol.kind != "tuple" and "__init__" in symbol.initialisers:
            return invoke(
                symbol.initialisers["__init__"], instance(symbol, {}), *values, **keywords
            )
        positional = [x.name for x in symbol.parameters if x.is_parameter and not x.keyword_only]
        given = dict(zip(positional, values, strict=False), **keywords)
        needed = {x.name for x in symbol.parameters if x.is_parameter and not x.default}
        if len(values) > len(positional) or needed - given.keys():
            raise TypeError(f"{symbol.name} takes other arguments")
        for field in (x for x in symbol.parameters if x.default and x.name not in given):
            given[field.name] = (invoke if field.is_made else _resolved)(field.default[0])
        made = instance(symbol, {x: given.pop(x) for x in symbol.fields if x in given})
        if "__post_init__" not in symbol.initialisers or symbol.kind != "dataclass":
            return made
        others = (given[x.name] for x in symbol.parameters if x.name in given)
        return invoke(symbol.initialisers["__post_init__"], made, *others)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(own := type(value), Meta) and cls.symbol.host in own.symbol.bases

    def __iter__(cls) -> Iterator[Any]:
        return (member(cls.symbol, number) for number in cls.symbol.numbers)

    def __len__(cls) -> int:
        return len(cls.symbol.numbers)

    def __bool__(cls) -> bool:
        return True

    def __getitem__(cls, name: str) -> Any:
        return member(cls.symbol, cls.symbol.members[name].number)


class _Object:
    def _holding(self, items: Any) -> Any:
        return instance(_symbol(self), dict(zip(vars(self), items, strict=True)))


class _Member:
    number: int


class _Integer(_Member, int):
    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        """A member of an IntEnum is as weak as an int."""
        plain = (int(x) if isinstance(x, _Integer) else x for x in inputs)
        return getattr(ufunc, method)(*plain, **keywords)


def _symbol(value: Any) -> UserClass:
    return type(value).symbol


def stand_in(symbol: UserClass) -> Any:
    return _stand_in(id(symbol), symbol)


@lru_cache(maxsize=256)
def _stand_in(_: int, symbol: UserClass) -> Meta:
    body: dict[str, Any] = {"symbol": symbol, "by_number": {}}
    base: type = Record if symbol.kind == "tuple" else _Object
    if symbol.numbers:
        base = _Integer if (symbol.kind, symbol.mixes) == ("enum", "int") else _Member
        body |= {} if base is _Integer else _enum_methods(symbol)
    for name in set(_COMPARISONS) & symbol.generated.keys():
        body[name] = _field_comparison(name, symbol.generated[name])
        body["__hash__"] = lambda self: hash(tuple(vars(self).values()))
    body["__repr__"] = lambda own: _shown(own, True)
    if "__repr__" not in symbol.methods or symbol.numbers:
        body["__str__"] = lambda own: _shown(own, False)
    for name in symbol.methods - {"__init__", "__setattr__"}:
        if name.startswith("__"):
            body[name] = _special(symbol.members[name])
    if "__next__" in body:
        body["__next__"] = _ending(body["__next__"])
    # A class pattern reads attributes as Python does.
    body |= {x: property(_special(y)) for x, y in symbol.properties.items()}
    body |= {"__array_ufunc__": None} if symbol.outranks_numpy else {}
    body["__match_args__"] = symbol.members.get("__match_args__", ())
    return Meta(symbol.name, (base,), body)


def _shown(own: Any, is_repr: bool) -> str:
    layout = layout_of(_symbol(own), is_repr) or [f"<{_symbol(own).instance_name}>"]
    return "".join(
        x if type(x) is str else formatted(attribute(own, x[0]), x[1], "") for x in layout
    )


def _special(function: Any) -> Callable[..., Any]:
    return lambda *values, **keywords: invoke(function, *values, **keywords)


def _ending(step: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A `__next__` whose StopIteration is the real one, at which CPython's loops end."""

    def following(own: Any) -> Any:
        try:
            return step(own)
        except Fault as fault:
            if fault.args[0] == "StopIteration":
                raise StopIteration from None
            raise

    return following


def _field_comparison(name: str, fields: tuple[str, ...]) -> Callable[[Any, Any], Any]:
    def compare(own: Any, other: Any) -> Any:
        if getattr(type(other), "symbol", None) != _symbol(own):
            return NotImplemented
        sides = (tuple([attribute(x, field) for field in fields]) for x in (own, other))
        return getattr(operator, name)(*sides)

    return compare


def _value(own: Any) -> Any:
    return attribute(own, "value")


def _enum_methods(symbol: UserClass) -> dict[str, Any]:
    def on_value(function: Any, is_reflected: bool = False) -> Any:
        return lambda own, *rest: function(*(_value(own), *rest)[:: -1 if is_reflected else 1])

    def combining(function: Any) -> Any:
        def combine(own: Any, other: Any) -> Any:
            if isinstance(other, _Member | int):
                return _by_value(type(own), function(own.number, getattr(other, "number", other)))
            return function(sys.modules["numpy"].int64(own.number), other)

        return combine

    methods: dict[str, Any] = {}
    if symbol.mixes:
        methods |= {name: on_value(getattr(operator, name)) for name in _COMPARISONS}
        methods |= {f"__{x.__name__}__": on_value(x) for x in (bool, int, float, hash)}
        for name in _ARITHMETIC:
            function = getattr(operator, name)
            methods |= {f"__{name}__": on_value(function), f"__r{name}__": on_value(function, True)}
        methods["__array_ufunc__"] = None
    if symbol.kind == "flag":
        for name in "and", "or", "xor":
            combine = combining(getattr(operator, f"{name}_" if name != "xor" else name))
            methods |= {f"__{name}__": combine, f"__r{name}__": combine}
        methods["__bool__"] = lambda own: own.number != 0
        methods["__invert__"] = lambda own: _by_value(type(own), symbol.all_flags ^ own.number)
        methods["__contains__"] = lambda own, other: other.number & own.number == other.number
    return methods


def member(symbol: UserClass, number: Any) -> Any:
    cls, number = stand_in(symbol), int(number)
    if number not in cls.by_number:
        made: Any = int.__new__(cls, number) if issubclass(cls, int) else object.__new__(cls)
        made.number, cls.by_number[number] = number, made
    return cls.by_number[number]


def _by_value(cls: Any, value: Any) -> Any:
    symbol = cls.symbol
    if type(value) is cls:
        return value
    if (
        symbol.kind == "flag"
        and value >= 0
        and (symbol.mixes or not int(value) & ~symbol.all_flags)
    ):
        return member(symbol, value)
    for each in cls:
        if _value(each) == value:
            return each
    raise Fault("ValueError", f"{value} is not a valid {symbol.name}")


def instance(symbol: UserClass, fields: dict[str, Any]) -> Any:
    cls = stand_in(symbol)
    if symbol.kind == "tuple":
        return cls.of(fields, symbol)
    made = object.__new__(cls)
    names = (*(x for x in symbol.fields if x in fields), *sorted({*fields} - {*symbol.fields}))
    vars(made).update({name: fields[name] for name in names})
    return made


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, Record):
        return dict(zip(value._fields, tuple.__iter__(value), strict=True))
    return vars(value) if isinstance(value, _Object) else {}


def attribute(value: Any, name: str) -> Any:
    """Only what the snapshot has, so that nothing leads out of the language."""
    is_class = isinstance(value, Meta)
    symbol = value.symbol if is_class else _symbol(value)
    if name in (fields := _fields(value)):
        return fields[name]
    column = {"_value_": "value", "_name_": "name"}.get(name, name)
    if isinstance(value, _Member) and column in symbol.columns:
        if column == "value" and symbol.is_its_value:
            return value.number
        return _resolved(symbol.columns[column][symbol.numbers.index(value.number)])
    if name in symbol.properties:
        return invoke(symbol.properties[name], value)
    if name in symbol.members:
        is_bound = name in symbol.methods and not is_class
        found = symbol.members[name]
        return partial(invoke, found, value) if is_bound else _resolved(found)
    if name not in ("_fields", "_make", "_replace", "_asdict", "__class__", "__name__", MATCHED):
        raise Fault("AttributeError", f"{symbol.name!r} object has no attribute {name!r}")
    return {
        "_fields": symbol.fields,
        "_make": lambda items: instance(symbol, dict(zip(symbol.fields, items, strict=True))),
        "_replace": partial(_replaced, value),
        "_asdict": partial(_fields, value),
        "__class__": stand_in(symbol),
        "__name__": symbol.name,
        MATCHED: lambda subject, k: attribute(subject, symbol.members["__match_args__"][k]),
    }[name]


def assign_attribute(value: Any, owner: Any, name: str) -> Any:
    """Gives the owner."""
    if is_structured(owner):
        store(value, owner, name, name)
        return owner
    if name == "shape" and isinstance(owner, np.ndarray):
        with warnings.catch_warnings(action="ignore"):  # NumPy 2.5 deprecates this
            owner.shape = value
        return owner
    if isinstance(owner, np.ndarray):
        store(value, getattr(owner, name), ..., name)
        return owner
    if not isinstance(owner, _Object):
        raise Fault("AttributeError", f"cannot assign to the attribute {name!r}")
    members = _symbol(owner).members
    if declared := _symbol(owner).field_types.get(name):
        from kernelctl.reference.numba_numbers import as_formal, boxed

        value = boxed(as_formal(value, declared))
    if setter := members.get(f"{name}.setter"):
        invoke(setter, owner, value)
    else:
        vars(owner)[name] = value
    return owner


def _replaced(value: Any, /, **changes: Any) -> Any:
    symbol = _symbol(value)
    if symbol.kind == "tuple":
        return instance(symbol, _fields(value) | changes)
    accepted = {x.name for x in symbol.parameters if x.is_parameter} or set(symbol.fields)
    return type(value)(**{x: attribute(value, x) for x in symbol.fields if x in accepted} | changes)


_INTRINSICS: dict[str, Any] = {
    "NotImplemented": NotImplemented,
    "replace": _replaced,
    "astuple": lambda obj: tuple([attribute(obj, name) for name in _symbol(obj).fields]),
    "with_field": lambda own, name, value: assign_attribute(value, own, name),
    "unchanged": lambda own: own,
}


def applied(items: Items, keywords: tuple[str, ...], positions: Any = ()) -> Callable[..., Any]:
    """`positions` has the parameters whose place among the arguments overrides a keyword."""
    count = len(items) - len(keywords)
    bound = dict(zip(keywords, items[count:], strict=True))

    def call(*values: Any, **given: Any) -> Any:
        kept = {x: y for x, y in bound.items() if x not in positions[: len(values)]}
        return invoke(items[0], *items[1:count], *values, **kept | given)

    return call


def resolved(symbol: Any, resolve: Callable[[Any], Any]) -> Any:
    match symbol:
        case UserClass():
            return stand_in(symbol)
        case Member(cls, number):
            return member(cls, number)
        case Intrinsic(name):
            return _INTRINSICS[name]
        case Applied(items, keywords):
            return applied(tuple(map(resolve, items)), keywords)
    is_tuple = isinstance(symbol, tuple)
    fields, own = (_fields(symbol), symbol._class) if is_tuple else (symbol.members, symbol.cls)
    return instance(own, {name: resolve(item) for name, item in fields.items()})


def argument(structure: Structure, items: Items) -> Any:
    symbol: Any = structure.host and structure.host.value
    if structure.kind in ("tuple", "object") and isinstance(symbol, UserClass):
        return instance(symbol, dict(zip(structure.fields, items, strict=True)))
    if structure.kind == "member":
        return member(symbol, items[0])
    if structure.kind == "partial":
        return applied(items, structure.fields)
    if items and isinstance(symbol, ParsedFunction):
        positional = (*symbol.tree.args.posonlyargs, *symbol.tree.args.args)
        return applied((symbol, *items), structure.fields, [x.arg for x in positional])
    if scalar := scalar_type_of(symbol):
        return kind_of(scalar)
    if isinstance(symbol, UserClass):
        return stand_in(symbol)
    return Namespace("opaque") if structure.kind == "opaque" else symbol


def for_host(value: Any, restored: Callable[[Any], Any]) -> Any:
    """A result, with the program's own objects in the place of their stand-ins."""
    if not isinstance(type(value), Meta):
        return value
    symbol = _symbol(value)
    if isinstance(value, _Member):
        return host_object(Structure("", "member", host=symbol.host), (value.number,))
    fields = {x: restored(y) for x, y in _fields(value).items() if x not in symbol.properties}
    kind = "tuple" if symbol.kind == "tuple" else "object"
    structure = Structure("", kind, (), tuple(fields), None, symbol.host)
    return host_object(structure, tuple(fields.values()))
