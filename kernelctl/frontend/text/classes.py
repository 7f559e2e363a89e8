"""The forms that text takes while it is lowered.

    "call"          Static           a literal, which stays a constant until it must be more
    s[i]            CHARACTER        one code point
    a + b, s[1:]    STR or BYTES     a 1-D view of code points or bytes, which nothing writes
    f"{x} is bad"   Template         the values of a message, which the host formats

Different forms of one type merge as STR or BYTES.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from kernelctl.frontend.values import Aggregate, Class, Instance, Scalar, Static, Value
from kernelctl.ir.nodes import Constant
from kernelctl.ir.types import U8, U32, Type
from kernelctl.lazy import dataclass

COMPARED = "<compared>"  # among the origins of a read that only tells a string from a literal


class Textual(Class):
    """`context.text` is methods.py, which needs the rest of the front end."""

    builtin = "builtins.str"

    def describe(self, instance: Aggregate) -> str:
        return "a string" if self.builtin == "builtins.str" else "a bytes object"

    def method(self, context: Any, name: str) -> Callable[..., Value] | None:
        return context.text.method(self.builtin == "builtins.bytes", name)

    def member_names(self) -> Iterable[str]:
        return METHOD_NAMES

    def exported(self, context: Any, instance: Aggregate) -> Value:
        return context.text.exported(context, instance)


@dataclass(frozen=True)
class Text(Textual):
    element: Type
    builtin: str


class _Character(Textual):
    pass


class Field(NamedTuple):
    """How a Template shows its next item: as in an f-string, or with the conversion "%"."""

    conversion: str = ""
    specification: str = ""


@dataclass(frozen=True)
class Template(Textual):
    parts: tuple[str | Field, ...]


STR, BYTES, CHARACTER = Text(U32, "builtins.str"), Text(U8, "builtins.bytes"), _Character()

BUILTIN_NAMES = ("str", "bytes", "repr", "ascii", "format", "ord", "chr", "hex", "oct", "bin")
BUILTINS = frozenset(f"builtins.{name}" for name in BUILTIN_NAMES)
METHOD_NAMES = (
    *("startswith", "endswith", "find", "rfind", "index", "rindex", "count", "replace"),
    *("split", "rsplit", "splitlines", "partition", "rpartition", "join", "format"),
    *("strip", "lstrip", "rstrip", "removeprefix", "removesuffix"),
    *("ljust", "rjust", "center", "zfill", "encode", "decode"),
    *("upper", "lower", "casefold", "swapcase", "capitalize", "title"),
    *("isalpha", "isalnum", "isdigit", "isdecimal", "isnumeric", "isspace"),
    *("isupper", "islower", "isascii"),
)


def literal_text(value: Any) -> Any:
    """The str or bytes that a value is, if that is known at compile time."""
    is_literal = type(value) is Static and type(value.symbol) in (str, bytes)
    return value.symbol if is_literal else None


def text_class(value: Any) -> Text | None:
    """STR or BYTES, for a value in any form of that type."""
    if (known := literal_text(value)) is not None:
        return STR if type(known) is str else BYTES
    if type(value) is Instance and isinstance(value.cls, Textual):
        return BYTES if value.cls == BYTES else STR
    return None


def is_character(value: Any) -> bool:
    if type(value) is Instance:
        return value.cls is CHARACTER
    return type(known := literal_text(value)) is str and len(known) == 1


def character(code: Scalar) -> Instance:
    return Instance((code,), CHARACTER)


def widened(context: Any, value: Value) -> Value:
    """Text as STR or BYTES, which hold any other of its type. Anything else stays as it is."""
    cls = text_class(value)
    return Instance((context.text.points(context, value),), cls) if cls else value


def in_class(context: Any, value: Value, cls: Any) -> Value:
    """Text in a form that a merge has chosen."""
    if cls is CHARACTER and (known := literal_text(value)):
        return character(Scalar(Constant(U32, ord(known))))
    return widened(context, value) if isinstance(cls, Text) else value
