"""What a handler can read of its exception: the arguments, from the tree that a fault would use."""

from collections.abc import Callable, Sequence
from typing import Any

from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.handlers import words_of
from kernelctl.frontend.inference.branching import branch
from kernelctl.frontend.lowering.variables import from_symbol
from kernelctl.frontend.scalars.numbers import operate, paired
from kernelctl.frontend.text.classes import Field, Template, character
from kernelctl.frontend.values import Instance, Scalar, Tuple, Value
from kernelctl.ir import build
from kernelctl.ir.definition import Site
from kernelctl.ir.messages import Tree
from kernelctl.ir.nodes import Expression, Operation
from kernelctl.ir.types import BOOL, BY_NUMPY_NAME, F64, I64, U32, U64, Type

_PYTHONS = {"int": I64, "uint": U64, "float": F64, "boolean": BOOL}


class _Unknown(Exception):
    """The four words do not hold all of it."""


def _value(context: Context, tree: Tree, words: Sequence[Expression]) -> Value:
    def inner(part: Tree) -> Value:
        return _value(context, part, words)

    match tree:
        case "constant", constant:
            return from_symbol(context, constant, "argument")
        case "number", slot, type:
            element, word = _PYTHONS.get(type) or BY_NUMPY_NAME[type], words[slot]
            if element.is_float:
                held = element.computed_in
                word = Operation("bitcast", held, (build.cast(Type("int", held.bits), word),))
            return Scalar(context.share(build.cast(element, word)), type in _PYTHONS)
        case "complex", type, *halves:
            real, imag = (context.as_scalar(inner(x)).expression for x in halves)
            return Scalar(paired(real, imag), type == "complex")
        case "character", slot:
            return character(Scalar(build.cast(U32, words[slot])))
        case "either", slot, first, second:
            is_first = operate("not_equal", words[slot], 0)
            return branch(context, is_first, lambda: inner(first), lambda: inner(second))
        case "tuple", *items:
            return Tuple(tuple(map(inner, items)))
        case "join", *parts:
            layout = tuple(x[1] if x[0] == "constant" else Field(*x[2:]) for x in parts)
            return Instance(
                tuple(inner(x[1]) for x in parts if x[0] != "constant"), Template(layout)
            )
    raise _Unknown


def _has_plain_arguments(site: Site) -> bool:
    """Whether the exception keeps its arguments as they were given, and shows them as usual."""
    classes = [x for x in site.exception.__mro__ if x.__module__ != "builtins"]
    is_changed = any({"__init__", "__new__", "__str__"} & vars(x).keys() for x in classes)
    is_special = issubclass(site.exception, OSError | UnicodeError | SyntaxError)
    return bool(site.arguments) and not (is_changed or is_special)


def with_arguments(context: Context, raised: Any, use: Callable[[Site, Tuple], Value]) -> Value:
    """`use` of the arguments of each exception that it may be. Unknown ones are a fault."""
    which, *words = words_of(raised)
    sites = raised.cls.sites

    def of_site(site: Site) -> Value:
        try:
            if _has_plain_arguments(site):
                return use(site, _value(context, site.arguments[0], words))  # type: ignore[arg-type]
        except _Unknown:
            pass
        message = (
            f"a kernel cannot read the arguments or the text of this {site.exception.__name__}"
        )
        context.limit(build.FALSE, "value", message)
        raise Unreachable

    def among(first: int, end: int) -> Value:
        if end - first == 1:
            return of_site(sites[first])
        middle = (first + end) // 2
        is_early = operate("less", which, middle)
        return branch(context, is_early, lambda: among(first, middle), lambda: among(middle, end))

    return among(0, len(sites))
