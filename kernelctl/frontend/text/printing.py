"""`print`, for debugging.

Text and plain numbers go straight to a Print. For the rest a Print has a tree (ir/messages.py),
by which the host rebuilds the value and formats it. Arrays and strings reach the host an element at
a time, so the passes see only ordinary loads.
"""

import ast
from typing import Any

from kernelctl.frontend.context import Context
from kernelctl.frontend.handlers import Raised
from kernelctl.frontend.inference.unions import is_union
from kernelctl.frontend.lowering.library import call_library
from kernelctl.frontend.lowering.splitting import for_each
from kernelctl.frontend.scalars.complex_numbers import parts
from kernelctl.frontend.text.classes import (
    BYTES,
    Field,
    Template,
    is_character,
    literal_text,
    text_class,
)
from kernelctl.frontend.text.messages import Message, as_word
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
)
from kernelctl.ir.messages import GATHER, Tree
from kernelctl.ir.nodes import Expression, Print
from kernelctl.ir.serialising import serialise

_PLAIN, _REPR = Field(), Field("r")


class _Printer:
    """Puts as much as it can in one Print, so that the lines of different threads do not mix."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._start()

    def _start(self) -> None:
        self.parts: list[str | Expression | None] = []  # None where only a tree will do
        self.trees: list[Any] = []  # or plain numbers, which may never need one
        self.message = Message(self.context, None)

    def text(self, text: str) -> None:
        if "\0" in text or any("\ud800" <= character <= "\udfff" for character in text):
            hint = "leave that character out"
            raise self.context.error("print cannot write a NUL or a lone surrogate", hint)
        if text:
            self.parts.append(text)
            self.trees.append(("constant", text))

    def add(self, tree: Tree, field: Field) -> None:
        self.parts.append(None)
        self.trees.append(("format", tree, *field))

    def flush(self) -> None:
        context, message = self.context, self.message
        if None in self.parts:
            trees = [
                x if type(x) is tuple else ("format", message.tree(x), "s", "") for x in self.trees
            ]
            context.emit(Print(tuple(message.words), context.span, serialise(("join", *trees))))
        elif self.parts:
            context.emit(Print(tuple(filter(None, self.parts)), context.span))
        self._start()

    def gathered(self, function: str, view: View, type: str, field: Field) -> None:
        call_library(f"printing.{function}", self.context, view)
        self.add(("gathered", type, *map(self.message.slot, view.shape)), field)

    def value(self, value: Value, field: Field = _PLAIN) -> None:
        cls, is_plain = getattr(value, "cls", None), field in (_PLAIN, Field("s"))
        if isinstance(value, Scalar) and not value.member:
            self._number(value, field, is_plain)
        elif value == NONE or literal_text(value) is not None:
            self.text((str if is_plain else repr)(value.symbol))  # type: ignore[union-attr]
        elif isinstance(value, Static) and isinstance(value.symbol, DataType):
            self.text(value.symbol.element.numpy_name)
        elif isinstance(value, Instance) and isinstance(cls, Template) and is_plain:
            items = iter(value.items)
            for part in cls.parts:
                self.text(part) if isinstance(part, str) else self.value(next(items), part)
        elif is_character(value) or isinstance(cls, Raised):
            self.add(self.message.tree(value), field)
        elif text_class(value):
            view = self.context.text.points(self.context, value)
            self.gathered("gather_all", view, "bytes" if cls == BYTES else "str", field)
        elif isinstance(value, View):
            self.gathered("gather_shown", value, value.element.numpy_name, field)
        else:
            self._object(value, field)

    def _number(self, value: Scalar, field: Field, is_plain: bool) -> None:
        value = self.context.user_rules.returned(self.context, value)
        if value.element.is_complex:
            self.add(self.message.tree(value), Field("s") if is_plain else field)
        elif field == _REPR and not value.cases:
            name = "" if value.element.is_bool else f"{value.element.numpy_name}("
            self.text("" if value.weak else f"np.{name}")
            self._number(value, _PLAIN, True)
            self.text("" if value.weak else ")" if name else "_")
        elif is_plain and value.weak and isinstance(value.known, int):
            self.text(str(value.known))
        elif is_plain and not (value.cases and value.element.is_float):
            self.parts.append(value.expression)
            self.trees.append(value)
        else:
            self.add(self.message.tree(value), field)

    def _object(self, value: Value, field: Field) -> None:
        context = self.context
        source = getattr(getattr(value, "cls", None), "source", None)
        if field.specification not in ("", "%s", "%r"):
            raise context.error(f"cannot print {describe(value)} in a width", "format its numbers")
        if is_union(value):
            self.flush()
            for_each(context, value, lambda x: _print(context, [x], field))
        elif (noun := getattr(source, "noun", "")) in ("list", "dict", "set", "tuple"):
            self.flush()
            call_library(f"printing.print_{noun}", context, value)
        elif (pieces := context.text.displayed(context, value, field)) is None:
            hint = "print the numbers in it, or give a class of yours a __repr__"
            raise context.error(f"cannot print {describe(value)}", hint)
        else:
            for piece in pieces:
                self.text(piece) if isinstance(piece, str) else self.value(*piece[::-1])


def _print(context: Context, values: list[Value], field: Field = _PLAIN) -> Value:
    printer = _Printer(context)
    for value in values:
        printer.value(value, field)
    printer.flush()
    return NONE


def print_call(context: Context, node: ast.Call) -> Value:
    values: list[Value] = []
    for argument in node.args:
        if not isinstance(argument, ast.Starred):
            values.append(context.fixed(context.evaluate(argument)))
        elif isinstance(spread := context.evaluate(argument.value), Tuple):
            values += spread.items
        else:
            hint = "print it whole, or in a loop"
            raise context.error(f"* needs a tuple, not {describe(spread)}", hint, argument)
    options: dict[Any, Value] = {"sep": Static(" "), "end": Static("\n")}
    for keyword in node.keywords:
        value = context.evaluate(keyword.value) if keyword.arg != "file" else Static(keyword)
        if keyword.arg in options and text_class(value) not in (None, BYTES):
            options[keyword.arg] = value
        elif keyword.arg != "flush" and (keyword.arg not in options or value != NONE):
            hint = 'write print(a, b, sep=", "); a kernel prints only to sys.stdout'
            raise context.error("print takes only the strings 'sep' and 'end'", hint, keyword)
    context.effects.append(frozenset())
    spaced = [x for value in values for x in (options["sep"], value)]
    return _print(context, [*spaced[1:], options["end"]])


def gather(context: Context, x: Scalar) -> None:
    for number in map(Scalar, parts(context, x)) if x.element.is_complex else (x,):
        context.emit(Print((as_word(number),), context.span, GATHER))


def show(context: Context, x: Value, conversion: Any = None) -> Value:
    return _print(context, [x], Field(conversion.symbol) if conversion else _PLAIN)


PRIMITIVES: dict[str, Any] = {"gather": gather, "show": show}
