"""The items of an iterable as separate values: for `a, *rest = x`, `f(*x)` and `tuple(x)`."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

from kernelctl.errors import CompileError
from kernelctl.frontend.containers import functions as containers
from kernelctl.frontend.containers.thawing import may_grow
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.unions import is_union, possible
from kernelctl.frontend.iterators.generators import UNROLLED, is_generator
from kernelctl.frontend.iterators.iteration import (
    from_zero,
    is_iterable,
    is_plain_tuple,
    is_sequence,
    listed,
    source_of,
)
from kernelctl.frontend.iterators.ranges import make_slice
from kernelctl.frontend.lowering.applying import call_builtin, given
from kernelctl.frontend.lowering.library import call_library
from kernelctl.frontend.lowering.protocols import call_method
from kernelctl.frontend.lowering.signatures import accepts
from kernelctl.frontend.lowering.variables import outer_symbol
from kernelctl.frontend.scalars.maths import SCALAR_FUNCTIONS
from kernelctl.frontend.scalars.numbers import operate
from kernelctl.frontend.scopes.closures import closure_class
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.scopes import placed
from kernelctl.frontend.source.symbols import Library, UserClass
from kernelctl.frontend.values import (
    NONE,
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

_READERS = ("all", "any", "enumerate", "len", "max", "min", "sorted", "sum", "tuple", "zip")


def _of_constant_length(context: Context, source: Value) -> Value | None:
    """The items of what `source_of` gave, as a tuple or a union of some. Else it emits nothing."""
    rewind = context.checkpoint()
    try:
        if is_generator(source):
            return call_library("iterables.gathered", context, Instance((source,), UNROLLED))
        if isinstance(found := listed(context, source), Tuple):
            return context.tuple_of(found.items)
    except CompileError:  # any other cause comes again from the loop that takes its place
        pass
    rewind()
    return None


def as_tuple(context: Context, iterable: Value | None = None, /) -> Value:
    """`tuple(iterable)`. It needs the heap only if its length is not a constant."""
    if iterable and hasattr(getattr(iterable, "cls", None), "source"):  # a container
        return containers.in_library(context, "tuples.make_tuple", iterable)
    source = source_of(context, iterable or Tuple(()))
    found = _of_constant_length(context, source)
    return found or containers.in_library(context, "tuples.make_tuple", source)


def spread(
    context: Context, nodes: Sequence[ast.expr], evaluate: Callable[[ast.expr], Value]
) -> list[Value]:
    """The values of arguments, with the items of each that has a star."""
    values: list[Value] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            values += context.visit(node, _arguments_from).items
        else:
            values.append(evaluate(node))
    return values


def tuple_display(context: Context, node: ast.Tuple) -> Value:
    parts = [
        context.visit(x, _starred) if type(x) is ast.Starred else Tuple((context.stored(x),))
        for x in node.elts
    ]
    has_star = any(type(x) is ast.Starred for x in node.elts)
    if all(isinstance(part, Tuple) for part in parts) and not (has_star and may_grow(context)):
        return context.tuple_of(tuple([item for part in parts for item in part.items]))
    return containers.in_library(context, "tuples.joined", *parts)


def _starred(context: Context, node: ast.Starred, keeps_arrays: bool = False) -> Value:
    value = context.evaluate_listed(node.value)
    if not is_iterable(context, value):
        raise context.error(f"* needs a tuple, not {describe(value)}", "pass each value by itself")
    if keeps_arrays and isinstance(value, View):  # whose items need no heap
        return _of_constant_length(context, source_of(context, value)) or value
    return value if is_plain_tuple(value) else as_tuple(context, value)


def _arguments_from(context: Context, node: ast.Starred) -> Value:
    """If their number is not a constant, it must be the one that the callee lacks."""
    if isinstance(items := _starred(context, node, keeps_arrays=True), Tuple):
        return items
    call: Any = context.frame.function.parents.get(node)
    if is_union(items) or (count := _missing_count(context, call)) is None:
        hint = "index the items, as in f(a[0], a[1]), or pass them as one argument"
        raise context.error("the number of these arguments is not a constant", hint)
    containers.in_library(context, "spreading.require_count", items, literal(count))
    loop = from_zero(context, source_of(context, items) if isinstance(items, View) else items)
    return Tuple(tuple([context.fixed(loop.item(build.integer(k))) for k in range(count)]))


def _missing_count(context: Context, call: ast.Call) -> int | None:
    """How many arguments its one star must give, if the callee takes a fixed number."""
    callee = outer_symbol(context, call.func)
    if isinstance(call.func, ast.Name) and callee is None:
        held = context.variables.get(call.func.id)
        closure = closure_class(held)
        callee = closure.function if closure else getattr(held, "symbol", None)
    if isinstance(callee, UserClass) and "__init__" not in callee.methods:
        is_fixed = all(x.is_parameter and not x.default for x in callee.parameters)
        count = len(callee.parameters)
    elif isinstance(callee, Library):
        lower = SCALAR_FUNCTIONS.get(callee.name)
        fitting = [n for n in range(4) if lower and accepts(lower, [NONE] * n, {})]
        is_fixed, count = len(fitting) == 1, sum(fitting)
    else:
        is_method = isinstance(callee, UserClass)
        callee = callee.members["__init__"] if isinstance(callee, UserClass) else callee
        if not isinstance(callee, ParsedFunction):
            return None
        own = callee.tree.args
        is_fixed = not (own.vararg or own.defaults or callee.defaults)
        count = len(own.posonlyargs + own.args) - is_method
    count -= len(call.args) - 1
    is_alone = sum(type(x) is ast.Starred for x in call.args) == 1 and not call.keywords
    return count if is_fixed and is_alone and count >= 0 else None


def call_with_star(context: Context, node: ast.Call, member: Library) -> Value:
    """`f(*items)`, for one of `containers.SPREAD`."""
    (star,) = node.args
    items = context.visit(star, _starred)
    keywords = node.keywords
    if isinstance(items, Tuple) or is_union(items):
        callee, spread = given(Static(member)), ast.Starred(given(items), ast.Load())
        return context.visit(placed(ast.Call(callee, [spread], keywords), node))
    options = {str(x.arg): context.evaluate(x.value) for x in keywords}
    return containers.in_library(context, containers.SPREAD[member.name], items, **options)


def unpacked(context: Context, value: Value, targets: list[ast.expr]) -> list[Value]:
    """One value for each target, safe from the assignments that follow."""
    stars = [k for k, target in enumerate(targets) if isinstance(target, ast.Starred)]
    count, star = len(targets) - len(stars), min(stars, default=None)
    if is_iterable(context, value) and not (is_plain_tuple(value) or is_sequence(context, value)):
        value = source_of(context, value)
    if is_generator(value):
        value = _of_constant_length(context, value) or call_builtin(context, "list", value)
        if value == Tuple(()):  # as from an empty argument, whose length is no mistake in the code
            value = call_builtin(context, "list")
        elif is_union(value):
            value = _one_that_fits(context, value, count, star)
    if is_iterable(context, value) and not isinstance(value, Tuple):
        return _by_position(context, value, count, star)
    if not isinstance(value, Tuple) or len(value.items) < count:
        raise _misfit(context, value, count)
    items = list(value.items)
    if star is not None:
        end = len(items) - count + star
        rest = Tuple(tuple(items[star:end]))
        is_read = _is_only_read(context, targets[star].value)  # type: ignore[attr-defined]
        items[star:end] = [rest if is_read else call_builtin(context, "list", rest)]
    if len(items) != len(targets):
        raise _misfit(context, value, count)
    names = (x.id if isinstance(x, ast.Name) else build.TEMPORARY for x in targets)
    return [context.fixed(item, name) for item, name in zip(items, names, strict=True)]


def _one_that_fits(context: Context, union: Value, count: int, star: int | None) -> Value:
    """Of tuples of several lengths, as a generator gives that may end early."""
    options: list[Any] = possible(union)
    fitting = [x for x in options if len(x.value.items) == count]
    if star is not None or not fitting:
        raise _misfit(context, union, count)
    context.check(fitting[0].flag, "value", f"cannot unpack these items into {count} names")
    return fitting[0].value


def _misfit(context: Context, value: Value, count: int) -> CompileError:
    hint = "give one name for each item of a tuple"
    return context.error(f"cannot unpack {describe(value)} into {count} names", hint)


def _by_position(context: Context, value: Value, count: int, star: int | None) -> list[Value]:
    loop = from_zero(context, value)
    shown = repr(value.name) if isinstance(value, View) else "a sequence"
    length = loop.stop if isinstance(value, View) else context.fix(operate("max", loop.stop, 0))
    fits = operate("equal" if star is None else "greater_equal", length, count)
    context.check(fits, "value", f"cannot unpack {{0}} items of {shown} into {count} names", length)
    first = count if star is None else star
    items = [loop.item(build.integer(k)) for k in range(first)]
    if star is not None:
        middle = make_slice(context, literal(star), Scalar(build.add(length, star - count), True))
        items.append(call_builtin(context, "list", _part(context, value, middle)))
        items += [loop.item(context.fix(build.add(length, k - count))) for k in range(star, count)]
    return [context.fixed(item) for item in items]


def _part(context: Context, value: Any, key: Any) -> Value:
    if isinstance(value, View):
        return call_library("iterables.between", context, value, *key.items[:2])
    if found := call_method(context, value, "__getitem__", key):
        return found
    raise context.error(f"cannot unpack {describe(value)} with a *", "pass it through list()")


def _is_only_read(context: Context, target: ast.expr) -> bool:
    """Whether no use of a starred name could tell a tuple from the list that Python makes."""
    function = context.frame.function
    if not isinstance(target, ast.Name):
        return False
    for node in function.nodes:
        if type(node) is ast.Name and node.id == target.id and type(node.ctx) is ast.Load:
            match function.parents.get(node):
                case ast.Subscript(_, key, ast.Load()) if type(key) is not ast.Slice:
                    pass
                case ast.Call(ast.Name(name)) if name in _READERS:
                    pass
                case ast.For() | ast.comprehension() | ast.Starred() | ast.If() | ast.UnaryOp():
                    pass
                case _:
                    return False
    return True
