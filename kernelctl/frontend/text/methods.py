"""The operators, methods and built-in functions of strings and bytes.

Of constants, Python itself gives the answer. Otherwise library/strings does, but for what needs no
loop: lengths, items, slices and comparisons of single characters.
"""

import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from typing import Any

from kernelctl.frontend.arrays import elements, views
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.branching import by_case
from kernelctl.frontend.iterators.ranges import is_slice
from kernelctl.frontend.lowering import library
from kernelctl.frontend.lowering.signatures import require_arguments
from kernelctl.frontend.lowering.variables import from_symbol
from kernelctl.frontend.scalars.arithmetic import compare
from kernelctl.frontend.scalars.numbers import any_of, cast, negation, operate, whole_number
from kernelctl.frontend.text import formatting
from kernelctl.frontend.text.caught import with_arguments
from kernelctl.frontend.text.classes import (
    BYTES,
    CHARACTER,
    COMPARED,
    METHOD_NAMES,
    STR,
    Template,
    character,
    is_character,
    literal_text,
    text_class,
)
from kernelctl.frontend.text.formatting import UNKNOWN, constant_of, is_message, pieces_of
from kernelctl.frontend.values import (
    CONSTANT,
    NONE,
    Exported,
    Instance,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
    describe,
    literal,
)
from kernelctl.ir import build
from kernelctl.ir.nodes import Check
from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.ir.types import I64, U8, U32

Method = Callable[..., Any]

_MOST_FOLDED = 4096  # characters, or repeats, in an operation that is done while compiling
_MOST_LISTED = 16  # characters of a literal that `in` compares one by one
_LAST_CODE = 0x10FFFF
_ORDERS = {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"}
_ONLY_OF_STR = ("encode", "format", "casefold", "isdecimal", "isnumeric")
_LIBRARY = ("searching", "building", "splitting", "letters", "numbers", "encoding")

joined_string, displayed = formatting.joined_string, formatting.displayed


def points(context: Context, value: Value) -> View:
    """The code points of a string, or the bytes of a bytes object."""
    if (cls := text_class(value)) is None:
        raise context.error(f"expected a string, not {describe(value)}", "convert it with str()")
    if (known := literal_text(value)) is not None:
        data = known if cls == BYTES else struct.pack(f"<{len(known)}I", *map(ord, known))
        return elements.table(context, cls.element, [len(known)], data or bytes(4), "text")
    assert isinstance(value, Instance)
    if isinstance(value.cls, Template):
        return points(context, formatting.spelt(context, value))
    if isinstance(held := value.items[0], View):
        return held
    view = elements.allocate(context, U32, [build.ONE])
    elements.write(context, view.at(build.ZERO), held)
    return view


def _code(context: Context, value: Any) -> Scalar:
    known = literal_text(value)
    return value.items[0] if known is None else Scalar(build.constant(U32, ord(known)))


@cache
def _function(name: str) -> Callable[..., Any]:
    modules = (import_module(f"kernelctl.library.strings.{module}") for module in _LIBRARY)
    return next(vars(module)[name] for module in modules if name in vars(module))


def _in_library(name: str, context: Context, /, *values: Value, **keywords: Value) -> Value:
    return library.expand(context, _function(name), values, keywords)


def _length(context: Context, owner: Value) -> Value:
    size = build.ONE if is_character(owner) else points(context, owner).shape[0]
    return Scalar(size, True, (0, MAX_DIMENSION))


def _at(context: Context, owner: Value, position: Scalar) -> Value:
    if is_character(owner):
        return owner
    return _item(context, points(context, owner).at(cast(position, I64)))


def _item(context: Context, place: View) -> Value:
    code = context.as_scalar(elements.read(context, place))
    return character(code) if code.element == U32 else Scalar(cast(code, I64), True, (0, 255))


def _subscript(context: Context, owner: Value, key: Any) -> Value:
    view, cls = points(context, owner), text_class(owner)
    assert cls is not None
    if is_slice(key):
        bounds = views.Slice(*(None if x == NONE else cast(x, I64) for x in key.items))
        return Instance((views.sliced(context, view, 0, bounds),), cls)
    if isinstance(key, Scalar) and key.element.is_bool:
        key = Scalar(cast(key, I64), weak=True)
    index = elements.checked_index(context, key, view.shape[0], describe(owner), "text", None)
    return _item(context, view.at(index))


def _as_option(context: Context, lower: Callable[[], Value], *values: Value) -> Value:
    """A comparison with a literal, which a constant would answer at no cost."""
    start, result = len(context.reads), lower()
    if any(literal_text(value) is not None for value in values):
        context.reads[start:] = [origins | {COMPARED} for origins in context.reads[start:]]
    return result


def _equal(context: Context, left: Value, right: Value) -> Value:
    if text_class(left) != text_class(right):
        return literal(False)
    if is_character(left) and is_character(right):
        codes = _code(context, left), _code(context, right)
        return Scalar(compare(context, "equal", *codes).expression, weak=True)
    for one, other in (left, right), (right, left):
        if is_character(one):
            lower = partial(_in_library, "is_only", context, other, _code(context, one))
            return _as_option(context, lower, one)
    return _as_option(context, partial(_in_library, "equal", context, left, right), left, right)


def _unequal(context: Context, left: Value, right: Value) -> Value:
    return Scalar(negation(context.as_scalar(_equal(context, left, right)).expression), weak=True)


def _ordered(operator: str, context: Context, left: Value, right: Value) -> Value:
    if text_class(left) != text_class(right):
        message = f"cannot order {describe(left)} and {describe(right)}"
        raise context.error(message, "convert one of them")
    if is_character(left) and is_character(right):
        sides: Any = _code(context, left), _code(context, right)
    else:
        sides = _in_library("difference", context, left, right), literal(0)
    return Scalar(compare(context, operator, *sides).expression, weak=True)


def _contains(context: Context, owner: Value, part: Value) -> Value:
    known = literal_text(owner)
    if type(known) is str and len(known) <= _MOST_LISTED and is_character(part):
        code = context.share(_code(context, part).expression)
        return Scalar(any_of(operate("equal", code, ord(x)) for x in known), weak=True)
    return _in_library("contains", context, owner, part)


def _add(context: Context, left: Value, right: Value) -> Value:
    if text_class(left) != text_class(right):
        message = f"cannot add {describe(right)} to {describe(left)}"
        raise context.error(message, "convert it with str(), encode or decode")
    is_unspelt = any(isinstance(getattr(x, "cls", None), Template) for x in (left, right))
    if text_class(left) == STR and (is_unspelt or is_message(context)):
        return formatting.template(context, [*pieces_of(left), *pieces_of(right)])
    return _in_library("concatenated", context, Tuple((left, right)))


_SPECIAL: dict[str, Method] = {
    **{f"__{name}__": partial(_ordered, operator) for name, operator in _ORDERS.items()},
    "__eq__": _equal,
    "__ne__": _unequal,
    "__len__": _length,
    "__at__": _at,
    "__getitem__": _subscript,
    "__contains__": _contains,
    "__add__": _add,
    "__mul__": partial(_in_library, "repeated"),
    "__rmul__": partial(_in_library, "repeated"),
    "__hash__": partial(_in_library, "hashed"),
    "__int__": partial(_in_library, "parsed_integer"),
    "__float__": partial(_in_library, "parsed_float"),
}
_FORMATS: dict[str, Method] = {"__mod__": formatting.percent, "format": formatting.format_method}
_FOLDED_AS: dict[str, Any] = {"__int__": int, "__float__": float, "__at__": None, "__hash__": None}


def _constant(value: Value) -> Any:
    if is_slice(value):
        parts = constant_of(Tuple(value.items))  # type: ignore[union-attr]
        return parts if parts is UNKNOWN else slice(*parts)
    known = constant_of(value)
    size = len(known) if isinstance(known, str | bytes) else known if type(known) is int else 0
    return UNKNOWN if size > _MOST_FOLDED else known


def _folded(context: Context, function: Any, values: Any, keywords: Any) -> Value | None:
    """Where Python raises, or gives a list, the work is left to run time."""
    given, named = list(map(_constant, values)), {k: _constant(x) for k, x in keywords.items()}
    if function and not any(x is UNKNOWN for x in (*given, *named.values())):
        with suppress(ValueError, TypeError, LookupError, OverflowError):
            if isinstance(result := function(*given, **named), str | bytes | int | float | tuple):
                return from_symbol(context, result, "text")
    return None


def _call(name: str, context: Context, /, *values: Value, **keywords: Value) -> Value:
    kind = bytes if text_class(values[0]) == BYTES else str
    # Python would import any codec that a kernel names.
    python = (
        None if name in ("encode", "decode") else _FOLDED_AS.get(name, getattr(kind, name, None))
    )
    if result := _folded(context, python, values, keywords):
        return result
    if name in _SPECIAL:
        return _SPECIAL[name](context, *values, **keywords)
    lower = library.lowering_of(_function(name))
    require_arguments(context, name, lower, list(values), keywords)
    return lower(context, *values, **keywords)


def method(is_bytes: bool, name: str) -> Method | None:
    if name in (_ONLY_OF_STR if is_bytes else ("decode",)):
        return None
    if name in _FORMATS:
        return None if is_bytes else _FORMATS[name]
    return partial(_call, name) if name in _SPECIAL or name in METHOD_NAMES else None


def _ord(context: Context, c: Value, /) -> Value:
    if result := _folded(context, ord, [c], {}):
        return result
    if isinstance(c, Instance) and c.cls is CHARACTER:
        return Scalar(cast(_code(context, c), I64), True, (0, _LAST_CODE))
    view = points(context, c)
    message = "TypeError: ord() expected a character, but string of length {0} found"
    if (is_single := operate("equal", view.shape[0], 1)) != build.TRUE:
        site = context.site("raise", message, "TypeError")
        context.emit(Check(is_single, site, view.shape, context.span))
    item = _item(context, view.at(build.ZERO))
    return item if isinstance(item, Scalar) else _ord(context, item)


def _chr(context: Context, i: Value, /) -> Value:
    if result := _folded(context, chr, [i], {}):
        return result
    code = context.share(whole_number(context, i, "chr's argument"))
    is_valid = build.apply("within", code, 0, _LAST_CODE)
    context.check(is_valid, "value", "chr() arg not in range(0x110000): {0}", code)
    return character(Scalar(build.cast(U32, code)))


def _str(context: Context, object: Value = Static(""), encoding: Value = NONE) -> Value:  # noqa: B008
    if encoding != NONE:
        return _call("decode", context, object, encoding)
    return object if text_class(object) == STR else formatting.FUNCTIONS["str"](context, object)


def _bytes(context: Context, source: Value = Static(b""), encoding: Value = NONE) -> Value:  # noqa: B008
    if (cls := text_class(source)) == STR and encoding != NONE:
        return _call("encode", context, source, encoding)
    if cls == STR or (isinstance(source, View) and (source.element, len(source.axes)) != (U8, 1)):
        hint = "it takes a string and an encoding, a count, a 1-D array of u8, or integers"
        raise context.error(f"bytes cannot take {describe(source)} alone", hint)
    return source if cls else _in_library("bytes_of", context, source)


_FUNCTIONS = {**formatting.FUNCTIONS, "ord": _ord, "chr": _chr, "str": _str, "bytes": _bytes}


def builtin(context: Context, name: str, values: list[Value], keywords: dict[str, Value]) -> Value:
    require_arguments(context, name, _FUNCTIONS[name], values, keywords)
    return _FUNCTIONS[name](context, *values, **keywords)


def parsed(context: Context, kind: str, values: list[Value], keywords: dict[str, Value]) -> Value:
    """`int` or `float` of text."""
    if type(known := literal_text(values[0])) is str and kind == "float":
        try:
            float(known)
        except ValueError:
            if not context.catches("ValueError"):
                hint = 'write a number, or float("inf")'
                raise context.error(f"{known!r} is not a number", hint) from None
    return _call(f"__{kind}__", context, *values, **keywords)


def packed(context: Context, value: Value, words: int) -> list[Scalar]:
    """The start of a string, for a message. A constant would show all of it."""
    lower = partial(_in_library, "packed", context, value, literal(words))
    found: Any = _as_option(context, lower, Static(""))
    return [context.as_scalar(word) for word in found.items]


def exported(context: Context, value: Instance) -> Value:
    if isinstance(value.cls, Template) and not any(map(formatting.is_raised, value.items)):
        parts = tuple(x if isinstance(x, str) else tuple(x) for x in value.cls.parts)

        def shown(*items: Value) -> Value:
            # The types keep an integer from joining a float, which would be shown otherwise.
            types = tuple(str(x.type) for x in items if isinstance(x, Scalar))
            return Instance(items, Exported("formatted", static=(parts, types)))

        return by_case(context, shown, value.items)
    view = points(context, value)
    view = elements.copy(context, view) if CONSTANT in view.origins else view
    return Instance((view,), Exported("bytes" if value.cls == BYTES else "str"))


def arguments_of(context: Context, raised: Value) -> Value:
    return with_arguments(context, raised, lambda _, arguments: arguments)


def _alike(context: Context, s: Value, other: Value) -> View:
    if text_class(s) == BYTES and isinstance(other, Scalar):
        other = _in_library("bytes_of", context, Tuple((other,)))
    if text_class(s) != text_class(other):
        hint = "convert it with str(), encode or decode"
        raise context.error(f"expected {describe(s)}, not {describe(other)}", hint)
    return points(context, other)


def _table(make: str, context: Context, *options: Value) -> Value:
    tables = getattr(import_module(f"{__package__}.unicode"), make)(*map(constant_of, options))
    return from_symbol(context, tables, "unicode")


def _limit(context: Context, condition: Scalar, message: Any) -> None:
    context.limit(condition.expression, "value", message.symbol)


# As library/strings/primitives.py declares them.
PRIMITIVES: dict[str, Method] = {
    "points": points,
    "points_like": _alike,
    "text_of": lambda _, a: Instance((a,), BYTES if a.element == U8 else STR),
    "is_bytes": lambda _, s: literal(text_class(s) == BYTES),
    "is_character": lambda _, s: literal(is_character(s)),
    "is_constant": lambda _, s: literal(literal_text(s) is not None),
    "property_table": partial(_table, "property_table"),
    "case_table": partial(_table, "case_table"),
    "limit": _limit,
}
