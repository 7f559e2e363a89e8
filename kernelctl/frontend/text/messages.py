"""Makes an exception: a site that describes its arguments, and the values that a fault reports."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from kernelctl.errors import exception_name
from kernelctl.frontend.context import Context
from kernelctl.frontend.emitting import escaped
from kernelctl.frontend.handlers import Raised, exception, words_of
from kernelctl.frontend.inference.branching import as_case
from kernelctl.frontend.scalars.complex_numbers import PARTS, part
from kernelctl.frontend.scalars.numbers import cast
from kernelctl.frontend.source.symbols import scalar_type_of
from kernelctl.frontend.text.classes import BYTES, Template, is_character, text_class
from kernelctl.frontend.values import Instance, Scalar, Static, Tuple, Value, describe
from kernelctl.ir import build
from kernelctl.ir.definition import FAULT_VALUES, FaultKind, Site
from kernelctl.ir.messages import Tree, rebuilt
from kernelctl.ir.nodes import Expression, Operation
from kernelctl.ir.types import I64, Type

_LOST: Tree = ("shown", "?")


def type_name(value: Scalar) -> str:
    """As ir/messages.py spells it."""
    if not value.weak:
        return value.element.numpy_name
    return "boolean" if value.element.is_bool else value.element.kind


def as_word(value: Scalar) -> Expression:
    if not value.element.is_float:
        return cast(value, I64)
    number = cast(value, value.element.computed_in)
    return build.cast(I64, Operation("bitcast", Type("int", number.type.bits), (number,)))


class Message:
    """Gives each run-time number a slot, while there are any."""

    def __init__(self, context: Context, slots: int | None = FAULT_VALUES) -> None:
        self.context, self.slots = context, slots
        self.words: list[Expression] = []
        self.texts: dict[Value, Tree] = {}  # run-time strings, which share the slots that are left

    def slot(self, word: Expression) -> int | None:
        if word not in self.words and len(self.words) != self.slots:
            self.words.append(word)
        return self.words.index(word) if word in self.words else None

    def trees(self, values: Sequence[Value]) -> list[Tree]:
        found = [self.tree(value) for value in values]
        if not self.texts:
            return found
        context = self.context
        count = max((FAULT_VALUES - len(self.words)) // len(self.texts), 1)
        for text in list(self.texts)[: FAULT_VALUES - len(self.words)]:
            words = (x.expression for x in context.text.packed(context, text, count))
            kind = "bytes" if text_class(text) == BYTES else "str"
            self.texts[text] = "packed", kind, *map(self.slot, words)
        return [self.tree(value) for value in values]

    def tree(self, value: Value) -> Tree:
        if isinstance(value, Scalar):
            return self._number(value)
        if isinstance(value, Static):
            if isinstance(value.symbol, str | bytes | None):
                return "constant", value.symbol
            if kind := scalar_type_of(value.symbol):
                return "shown", kind.element.numpy_name
        if isinstance(value, Tuple) and not value.fields:
            return "tuple", *map(self.tree, value.items)
        if isinstance(value, Instance):
            if isinstance(value.cls, Template):
                items = map(self.tree, value.items)
                return "join", *(
                    ("constant", x) if isinstance(x, str) else ("format", next(items), *x)
                    for x in value.cls.parts
                )
            if isinstance(value.cls, Raised):
                return self._exception(value, value.cls.sites)
            if is_character(value):
                slot = self.slot(as_word(self.context.as_scalar(value.items[0])))
                return _LOST if slot is None else ("character", slot)
            if text_class(value):
                return self.texts.setdefault(value, _LOST)
        return "shown", f"<{describe(value)}>"

    def _exception(self, value: Instance, sites: Sequence[Site]) -> Tree:
        words = words_of(value)
        which, *slots = (None if x == build.ZERO else self.slot(x) for x in words)
        if any(x != build.ZERO and x not in self.words for x in words):
            return _LOST
        options = (
            ("raised", exception_name(x.exception), *x.arguments[:2])
            if x.arguments
            else ("described", x.message.removeprefix(f"{x.subject}: "))
            for x in sites
        )
        return "exception", which, tuple(slots), *options

    def _number(self, value: Scalar) -> Tree:
        if value.element.is_complex:
            halves = [self._number(part(name, value)) for name in PARTS]
            return _LOST if _LOST in halves else ("complex", type_name(value), *halves)
        if value.weak and value.known is not None and not value.cases:
            return "constant", value.known
        first, others = next(iter(value.cases), None), value.cases[1:]
        # Beside NumPy's integers, Python's differ only in their repr, which is not worth a slot.
        if first and others and (value.element.is_float or self.slots is None):
            if (flag := self.slot(build.cast(I64, first.flag))) is None:
                return _LOST
            rest = replace(value, cases=others)
            return (
                "either",
                flag,
                self._number(as_case(self.context, value, first)),
                self._number(rest),
            )
        if first and not others:
            return self._number(as_case(self.context, value, first))
        slot = self.slot(as_word(value))
        return _LOST if slot is None else ("number", slot, type_name(value))


def template(tree: Tree) -> str:
    """The text for where Python is not at hand, as in C: integers are plain, and floats `{0:g}`."""
    match tree:
        case "number", slot, type:
            is_long = type in ("float", "float64")
            code = ":g" if is_long else ":f" if "float" in type else ":u" * type.startswith("u")
            return f"{{{slot}{code}}}"
        case ("either", _, _, inner) | ("format", inner, _, _):
            return template(inner)
        case "tuple", *items:
            return f"({', '.join(map(template, items))}{',' * (len(items) == 1)})"
        case "complex", _, real, imag:
            return f"complex({template(real)}, {template(imag)})"
        case "join", *items:
            return "".join(map(template, items))
        case (("character" | "packed" | "exception"), *_):
            return "..."
    return escaped(str(tree[1]).encode(errors="backslashreplace").decode())


def new_exception(
    context: Context,
    kind: FaultKind,
    name: str,
    values: Sequence[Value],
    keywords: Mapping[str, Value],
    notes: Mapping[str, Expression] | None = None,
) -> Instance:
    """`notes` are integers to show after the message, if there is room for them."""
    message = Message(context)
    found = message.trees(
        [context.rules.returned(context, x) for x in (*values, *keywords.values())]
    )
    trees, others = found[: len(values)], found[len(values) :]
    named = [("tuple", ("constant", key), x) for key, x in zip(keywords, others, strict=True)]
    noted = [(key, message.slot(cast(Scalar(x), I64))) for key, x in (notes or {}).items()]
    shown = ", ".join(f"{key} = {{{slot}}}" for key, slot in noted if slot is not None)
    suffix = f" ({shown})" if shown else ""
    arguments = ("tuple", *trees), ("tuple", *named), suffix
    if name and ":" not in name:
        _require_constructible(context, name, arguments)
    text = template(trees[0] if len(trees) == 1 else arguments[0]) if trees else ""
    heading = name.rpartition(":")[2].partition("#")[0].rpartition(".")[2] or "assertion failed"
    text = f"{heading}: {text}{suffix}" if trees else heading + suffix
    site = context.new_site(kind, text, name)._replace(arguments=arguments)
    if _LOST in _leaves(arguments[:2]):
        remark = f"a fault reports {FAULT_VALUES} numbers, so this message shows '?' for the rest"
        context.remark("message", remark, "put the numbers that matter most first")
    return exception([site], build.ZERO, message.words)


def _leaves(tree: Tree) -> list[Tree]:
    return [tree, *(x for part in tree if type(part) is tuple for x in _leaves(part))]


def _require_constructible(context: Context, name: str, arguments: Tree) -> None:
    try:
        rebuilt(("raised", name, *arguments[:2]), [0] * FAULT_VALUES)
    except TypeError as error:
        hint = "give it the arguments that Python wants, or raise a ValueError"
        raise context.error(f"{name} cannot be made of these arguments: {error}", hint) from None
