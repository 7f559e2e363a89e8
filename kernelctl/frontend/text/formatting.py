"""f-strings, `%`, `format`, `str` and their kin, which all make a Template.

In a `raise`, an `assert` or a `print` it stays one, and the host formats it as Python does.
Elsewhere it becomes a string at once, which takes integers, booleans and strings.
"""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from string import Formatter
from typing import Any

from kernelctl.frontend.arrays import elements
from kernelctl.frontend.context import Context
from kernelctl.frontend.handlers import Raised
from kernelctl.frontend.lowering.library import expand
from kernelctl.frontend.lowering.protocols import call_method
from kernelctl.frontend.lowering.variables import outer_symbol
from kernelctl.frontend.source.symbols import Library, UserClass, exception_class, scalar_type_of
from kernelctl.frontend.text.caught import with_arguments
from kernelctl.frontend.text.classes import BYTES, STR, Field, Template, literal_text, text_class
from kernelctl.frontend.text.layouts import layout_of, listed
from kernelctl.frontend.values import (
    NONE,
    DataType,
    Instance,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
    describe,
    literal,
)
from kernelctl.ir.definition import Site
from kernelctl.ir.messages import formatted, number

Piece = str | tuple[Field, Value]

UNKNOWN: Any = object()
_PERCENT = re.compile(r"(%[-+ #0]*\d*(?:\.\d*)?[hlL]?.?)", re.DOTALL)
_PERCENT_PARTS = re.compile(r"%([-+ #0]*)(\d*)(\.\d*)?[hlL]?(.)")
_SPECIFICATION = re.compile(
    r"(?:(.)?([<>=^]))?([-+ ]?)(#?)(0?)(\d*)([,_]?)(?:\.(\d+))?(.?)", re.DOTALL
)
_PLAIN_FIELDS = Field(), Field("s"), Field("%", "%s")
_BASES = {"": 10, "d": 10, "x": 16, "X": 16, "o": 8, "b": 2}
_MESSAGE_HINT = "print, raise, assert and return take any format; do nothing else with this string"


def constant_of(value: Value) -> Any:
    """Python's own object for a value that is known at compile time, or else UNKNOWN."""
    if isinstance(value, Scalar):
        return value.known if value.weak and value.known is not None else UNKNOWN
    if isinstance(value, Tuple) and not (value.fields or value.cls):
        items = tuple(map(constant_of, value.items))
        return UNKNOWN if any(item is UNKNOWN for item in items) else items
    return value.symbol if value == NONE or literal_text(value) is not None else UNKNOWN  # type: ignore[union-attr]


def is_message(context: Context, node: Any = None, follows_names: bool = True) -> bool:
    """Whether the text that is being made goes only to a `raise`, an `assert` or a `print`."""
    function, node = context.frame.function, node or context.node
    while (parent := function.parents.get(node)) and not isinstance(node, ast.stmt):
        if isinstance(parent, ast.Assert):
            return node is parent.msg
        if isinstance(parent, ast.Call) and _takes_messages(outer_symbol(context, parent.func)):
            return True
        node = parent
    match node:
        case ast.Assign([ast.Name(name)]) if follows_names:
            names = (x for x in function.nodes if type(x) is ast.Name and x.id == name)
            reads = [x for x in names if type(x.ctx) is ast.Load]
            return bool(reads) and all(is_message(context, x, False) for x in reads)
    return isinstance(node, ast.Raise)


def _takes_messages(symbol: Any) -> bool:
    is_print = isinstance(symbol, Library) and symbol.name == "builtins.print"
    return is_print or exception_class(symbol) is not None


def pieces_of(value: Value, field: Field = Field()) -> list[Piece]:  # noqa: B008
    """A value as part of a longer text."""
    if field in _PLAIN_FIELDS and isinstance(value, Instance) and isinstance(value.cls, Template):
        items = iter(value.items)
        return [x if isinstance(x, str) else (x, next(items)) for x in value.cls.parts]
    return [(field, value)]


def displayed(context: Context, value: Any, field: Field) -> list[Piece] | None:
    """A tuple or one of the program's objects as pieces, in a field that has no format."""
    is_repr = field in (Field("r"), Field("%", "%r"))
    wanted = Static(field.specification)
    if not field.conversion and (text := call_method(context, value, "__format__", wanted)):
        return pieces_of(text)
    if not (is_repr or field in _PLAIN_FIELDS):
        return None
    cls = getattr(value, "cls", None) or getattr(value, "member", None)
    if isinstance(symbol := getattr(cls, "symbol", None), UserClass):
        for name in ("__str__", "__repr__")[is_repr:]:
            is_own = name == "__str__" or is_repr or not symbol.numbers  # an enum has its own str
            if is_own and (text := call_method(context, value, name)):
                return pieces_of(text)
        layout, read = layout_of(symbol, is_repr), partial(cls.attribute, context, value)  # type: ignore[union-attr]
    elif isinstance(value, Tuple) and not value.fields:
        count, read = len(value.items), partial(value.items.__getitem__)
        layout = listed("(", [""] * count, [*range(count)], ",)" if count == 1 else ")")
    else:
        return None
    if layout is None:
        return None
    return [x if isinstance(x, str) else (Field(x[1]), read(x[0])) for x in layout]


def _opened(context: Context, pieces: Iterable[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        inner = None if isinstance(piece, str) else displayed(context, piece[1], piece[0])
        yield from [piece] if inner is None else _opened(context, inner)


def _sample(value: Value) -> Any:
    """One of Python's objects that takes the same formats."""
    if isinstance(value, Scalar) and value.element.is_complex:
        return 0j
    if isinstance(value, Scalar):
        kind = value.element.kind.replace("bool", "boolean")
        return number(0, kind if value.weak else value.element.numpy_name)
    cls = text_class(value)
    return "" if cls == STR else b"" if cls == BYTES else ()


def _checked(context: Context, piece: Piece) -> Piece:
    """A piece that is known at compile time becomes text."""
    if isinstance(piece, str):
        return piece
    field, value = piece
    if isinstance(value, Static) and isinstance(value.symbol, DataType):
        value = Static(scalar_type_of(value.symbol).element.numpy_name)  # type: ignore[union-attr]
    known = constant_of(value)
    try:
        text = formatted(_sample(value) if known is UNKNOWN else known, *field)
    except (TypeError, ValueError, OverflowError) as error:
        hint = "correct the format, or leave it out"
        raise context.error(f"cannot format {describe(value)} so: {error}", hint) from None
    if known is not UNKNOWN:
        return text
    if isinstance(value, View) and not is_message(context, follows_names=False):
        value = elements.copy(context, value)  # it may change before it is shown
    return field, context.fixed(value)


def template(context: Context, pieces: Iterable[Piece], is_lazy: bool = False) -> Value:
    parts: list[Any] = []
    items = []
    for piece in (_checked(context, piece) for piece in _opened(context, pieces)):
        if not isinstance(piece, str):
            parts.append(piece[0])
            items.append(piece[1])
        elif parts and isinstance(parts[-1], str):
            parts[-1] += piece
        elif piece:
            parts.append(piece)
    if not items:
        return Static("".join(parts))
    made = Instance(tuple(items), Template(tuple(parts)))
    if is_lazy or is_message(context, follows_names=False):
        return made
    is_lasting = all(
        isinstance(x, Scalar | View | Tuple) or text_class(x) or is_raised(x) for x in items
    )
    if is_lasting and (is_message(context) or not all(map(_can_be_spelt, items))):
        return made
    return spelt(context, made)


def is_raised(value: Value) -> bool:
    return isinstance(value, Instance) and isinstance(value.cls, Raised)


def _can_be_spelt(value: Value) -> bool:
    if isinstance(value, Scalar):
        return not value.element.is_inexact
    return text_class(value) == STR or is_raised(value)


def spelt(context: Context, value: Instance) -> Value:
    """A Template as a string in memory."""
    from kernelctl.library.strings import building

    handlers, context.handlers = context.handlers, []  # nothing in it raises
    try:
        parts = [
            Static(piece) if isinstance(piece, str) else _spelt_field(context, *piece)
            for piece in pieces_of(value)
        ]
        if len(parts) == 1:
            return parts[0]
        return expand(context, building.concatenated, [Tuple(tuple(parts))])
    finally:
        context.handlers = handlers


def _as_specification(percent: str, is_text: bool) -> Field:
    """The f-string's equivalent of a %-specification, for an integer or a string."""
    flags, width, precision, kind = _PERCENT_PARTS.fullmatch(percent).groups("")  # type: ignore[union-attr]
    align = "<" if "-" in flags else "" if "0" in flags and kind not in "sra" else ">"
    if kind in "sra" or is_text:
        return Field(kind if kind in "ra" else "s", f"{align}{width}{precision}")
    sign = "+" if "+" in flags else " " * (" " in flags)
    options = f"{align}{sign}{'#' * ('#' in flags)}{'0' * (not align)}{width}{precision}"
    return Field("", options + ("d" if kind in "iu" else kind))


def _spelt_field(context: Context, field: Field, value: Value) -> Value:
    from kernelctl.library.strings import building, numbers

    if field.conversion == "%":
        field = _as_specification(field.specification, bool(text_class(value)))
    found = _SPECIFICATION.fullmatch(field.specification)
    fill, align, sign, prefixed, zero, width, comma, precision, kind = (
        found.groups("") if found else ["?"] * 9
    )
    fill, is_plain = fill or zero or " ", field.conversion in ("", "s")
    size = literal(int(width) if found and width else 0)
    if isinstance(value, Scalar) and found and not value.element.is_inexact:
        is_word = value.element.is_bool and (field.conversion or not field.specification)
        if is_word and (is_plain or value.weak):
            value = expand(context, numbers.boolean_text, [value])
        elif field.conversion and (is_plain or value.weak):
            value = _spelt_field(context, Field(), value)
        elif not field.conversion and kind in _BASES and not (precision or (comma and zero)):
            prefix = Static(f"0{kind}" if prefixed and _BASES[kind] != 10 else "")
            align = align or ("=" if zero else ">")
            options = (
                literal(_BASES[kind]),
                literal(kind == "X"),
                Static(comma),
                Static(sign),
                prefix,
            )
            padding = size, Static(fill), Static(align)
            return expand(context, numbers.integer_text, [value, *options, *padding])
        is_plain = bool(text_class(value))
    if text_class(value) == STR and not is_plain:
        value, is_plain = expand(context, building.quoted, [value]), True
    if is_raised(value) and is_plain:
        value = _exception_text(context, value)  # type: ignore[arg-type]
    if text_class(value) != STR or not is_plain or not found:
        what = "the repr of " * (not is_plain) + describe(value)
        raise context.error(
            f"a kernel cannot make a string of {what} in this format", _MESSAGE_HINT
        )
    if precision:
        value = expand(context, building.first, [value, literal(int(precision))])
    if not width:
        return value
    return expand(context, building.aligned, [value, size, Static(fill), Static(align or "<")])


def _exception_text(context: Context, raised: Instance) -> Value:
    def text(site: Site, arguments: Tuple) -> Value:
        if len(arguments.items) != 1:
            return template(context, pieces_of(arguments) if arguments.items else [])
        field = Field("r" if issubclass(site.exception, KeyError) else "s")
        return template(context, pieces_of(arguments.items[0], field))

    return with_arguments(context, raised, text)


def _constant_text(context: Context, value: Value, role: str) -> str:
    if type(known := literal_text(value)) is not str:
        raise context.error(f"{role} must be known when the kernel is compiled", "write it out")
    return known


def joined_string(context: Context, node: ast.JoinedStr) -> Value:
    pieces: list[Piece] = []
    for part in node.values:
        if isinstance(part, ast.FormattedValue):
            value = context.fixed(context.evaluate(part.value))
            wanted = context.evaluate(part.format_spec) if part.format_spec else Static("")
            conversion = chr(part.conversion) if part.conversion > 0 else ""
            field = Field(conversion, _constant_text(context, wanted, "a format"))
            pieces += pieces_of(value, field)
        else:
            pieces.append(part.value)  # type: ignore[attr-defined]
    return template(context, pieces)


def percent(context: Context, owner: Value, values: Value) -> Value:
    items = list(values.items if isinstance(values, Tuple) else [values])
    parts = _PERCENT.split(_constant_text(context, owner, "a format"))
    if any(part[-1] in "(*" for part in parts[1::2]):
        raise context.error("a kernel's % takes no names and no '*'", "use an f-string")
    if (count := sum(part != "%%" for part in parts[1::2])) != len(items):
        message = f"this format takes {count} values, not {len(items)}"
        raise context.error(message, "give one for each %")
    pieces: list[Piece] = []
    for position, part in enumerate(parts):
        is_field = position % 2 and part != "%%"
        pieces += (
            pieces_of(items.pop(0), Field("%", part)) if is_field else [part.replace("%%", "%")]
        )
    return template(context, pieces)


def format_method(context: Context, owner: Value, /, *values: Value, **keywords: Value) -> Value:
    given = {str(position): value for position, value in enumerate(values)} | keywords
    positions = map(str, range(len(values) + 1))

    def pieces(text: str) -> Iterator[Piece]:
        for plain, name, inner, conversion in Formatter().parse(text):
            yield plain
            if name is None:
                continue
            if (value := given.get(name or next(positions))) is None:
                hint = "a field is a position or a keyword, without attributes or indices"
                raise context.error(f"format has no value for the field {{{name}}}", hint)
            if (conversion or "s") not in "sra":
                raise ValueError(f"unknown conversion !{conversion}")
            wanted = _constant_text(context, template(context, pieces(inner or "")), "a format")
            yield from pieces_of(value, Field(conversion or "", wanted))

    try:
        return template(context, list(pieces(_constant_text(context, owner, "a format"))))
    except ValueError as error:
        raise context.error(f"this format is wrong: {error}", "write {{ for a brace") from None


def _converting(field: Field) -> Callable[..., Value]:
    return lambda context, value, /: template(context, pieces_of(value, field))


def _format(context: Context, value: Value, specification: Value = Static(""), /) -> Value:  # noqa: B008
    field = Field("", _constant_text(context, specification, "a format"))
    return template(context, pieces_of(value, field))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: _converting(Field(name[0])) for name in ("str", "repr", "ascii")},
    **{
        name: _converting(Field("", f"#{x}"))
        for name, x in (("hex", "x"), ("oct", "o"), ("bin", "b"))
    },
    "format": _format,
}
