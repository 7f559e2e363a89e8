"""List comprehensions whose list nothing would see, and so is never made.

One that is summed is a generator. One that becomes an array, and whose shape is known before it
runs, stores straight into that array. Neither needs the heap, so both run on GPUs.

    np.array([[f(i, j) for j in b]     ->    out = np.empty((len(a), len(b)), type of f(i, j))
              for i in a])                   for k, i in enumerate(a):
                                                 for l, j in enumerate(b):
                                                     out[k, l] = f(i, j)
"""

import ast
from functools import reduce
from itertools import islice
from typing import Any

from kernelctl.frontend.arrays import elements, reshaping
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.forms import cases_of
from kernelctl.frontend.iterators.generators import Iterator, is_generator
from kernelctl.frontend.iterators.iteration import Probe, from_zero, source_of
from kernelctl.frontend.limits import MAX_RANK
from kernelctl.frontend.lowering import calls
from kernelctl.frontend.lowering.applying import given
from kernelctl.frontend.lowering.builtins import element_type
from kernelctl.frontend.lowering.variables import outer_symbol
from kernelctl.frontend.scalars.numbers import operate, promote
from kernelctl.frontend.scopes.scoping import generator_of, run_scope
from kernelctl.frontend.source.desugaring import builtin
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.scopes import function_of, load, placed, stored_names
from kernelctl.frontend.source.symbols import Library
from kernelctl.frontend.state import Variables
from kernelctl.frontend.values import NONE, Instance, Scalar, Tuple, Value, View, literal
from kernelctl.ir import build
from kernelctl.ir.signature import ScalarType

_OF_ITEMS = {*(f"builtins.{x}" for x in ("sum", "min", "max", "tuple")), "math.prod"}
_MAKERS = {"numpy.array", "numpy.asarray"}
_REDUCTIONS = ("sum", "prod", "mean", "std", "var", "min", "max", "argmin", "argmax", "any", "all")
_OF_ARRAYS = _MAKERS | {f"numpy.{name}" for name in _REDUCTIONS}
_OUT = "out.0"


def _is_conversion(context: Context, node: ast.AST | None, to: str) -> bool:
    match node:
        case ast.Call(callee, [only], []) if type(only) is not ast.Starred:
            return outer_symbol(context, callee) == Library(f"builtins.{to}")
    return False


def call(context: Context, node: ast.Call) -> Value:
    first: Any = node.args[0] if node.args else None
    if _is_conversion(context, node, "tuple") and _is_conversion(context, first, "list"):
        return call(context, placed(ast.Call(node.func, first.args, []), node))
    if type(first) is not ast.ListComp or first not in context.frame.function.nested:
        return calls.call_for_value(context, node)
    callee = outer_symbol(context, node.func)
    name, value = callee.name if isinstance(callee, Library) else "", None
    if name in _OF_ITEMS and (name == "builtins.sum" or len(node.args) == 1):
        value = context.visit(first, generator_of)
    elif name in _MAKERS and len(node.args + node.keywords) <= 2:
        dtypes = [*node.args[1:], *(x.value for x in node.keywords if x.arg == "dtype")]
        is_plain = len(dtypes) == len(node.args + node.keywords) - 1
        if is_plain and (array := _filled(context, first, *dtypes)):
            return array
    elif name in _OF_ARRAYS:
        value = _filled(context, first)
    if value is not None:
        node = placed(ast.Call(node.func, [given(value), *node.args[1:]], node.keywords), node)
    return calls.call_for_value(context, node)


def _is_invariant(context: Context, node: ast.AST, targets: set[str]) -> bool:
    """Whether an inner iterable is the same each time, and safe to evaluate ahead."""
    match node:
        case ast.Name(name):
            return name not in targets
        case ast.Constant():
            return True
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
            parts = [left, right]
        case ast.Subscript(ast.Attribute(owner, "shape"), ast.Constant()):
            parts = [owner]
        case ast.UnaryOp(_, owner) | ast.Attribute(owner, "size" | "ndim"):
            parts = [owner]
        case ast.Call(callee, parts, []):
            if str(outer_symbol(context, callee)) not in ("range", "prange", "len"):
                return False
            parts = [callee, *parts] if isinstance(callee, ast.Name) else parts
        case _:
            return False
    return all(_is_invariant(context, part, targets) for part in parts)


def _loops(node: ast.ListComp, clauses: list[ast.comprehension], item: ast.expr) -> ast.FunctionDef:
    numbers = range(len(clauses))
    position = ast.Tuple([load(f"k.{k}") for k in numbers], ast.Load())
    statement = placed(ast.Assign([ast.Subscript(load(_OUT), position, ast.Store())], item), item)
    for k, clause in reversed(list(enumerate(clauses))):
        pair = ast.Tuple([ast.Name(f"k.{k}", ast.Store()), clause.target], ast.Store())
        items = ast.Call(builtin("enumerate"), [load(f"items.{k}")], [])
        statement = placed(ast.For(pair, items, [statement], []), clause.target)
    return function_of(node, [_OUT, *(f"items.{k}" for k in numbers)], [statement])


def _layout(items: list[Any]) -> tuple[list[Value], list[Scalar]] | None:
    """The axes that tuples add, and the numbers in them. None if there is anything else."""
    shape: list[Value] = []
    while items and all(
        isinstance(x, Tuple) and len(x.items) == len(items[0].items) for x in items
    ):
        shape.append(literal(len(items[0].items)))
        items = [inner for item in items for inner in item.items]
    return (shape, items) if items and all(isinstance(x, Scalar) for x in items) else None


def _filled(context: Context, node: ast.ListComp, dtype: ast.expr | None = None) -> View | None:
    """The array of a comprehension, or None if that takes a list."""
    levels, item = [node.generators], node.elt
    while type(item) is ast.ListComp:
        levels, item = [*levels, item.generators], item.elt
    clauses = [clause for level in levels for clause in level]
    targets = {name for x in clauses for name in stored_names(ast.walk(x.target))}
    if any(x.ifs for x in clauses) or not all(
        _is_invariant(context, x.iter, targets) for x in clauses[1:]
    ):
        return None
    function, key = context.frame.function, (context.frame.function, node)
    if key not in context.loop_types:  # the closures in it must keep their identity
        context.loop_types[key] = function.child(_loops(node, clauses, item), ast.ListComp)
    rewind = context.checkpoint()
    array = _fill(context, context.loop_types[key], clauses, dtype)
    if array is None:
        rewind()
        return None
    if len(levels) == len(clauses):
        return array
    extents = iter(array.shape)
    merged = [reduce(build.multiply, islice(extents, len(level))) for level in levels]
    shape = Tuple(tuple(Scalar(context.fix(x), weak=True) for x in (*merged, *extents)))
    return context.settled(reshaping.reshape(context, array, shape))  # type: ignore[return-value]


def _fill(
    context: Context, function: ParsedFunction, clauses: list[Any], dtype: ast.expr | None
) -> View | None:
    arguments: Variables = {}
    shape: list[Value] = []
    for k, clause in enumerate(clauses):
        value = context.evaluate_listed(clause.iter)
        source = source_of(context, value)
        if is_generator(source) or (k and isinstance(getattr(value, "cls", None), Iterator)):
            return None
        loop = context.visit(clause.iter, lambda *_, x=source: from_zero(context, x))
        arguments[f"items.{k}"] = source if isinstance(source, Tuple) else loop
        count = loop.stop if loop.stop in context.extents else operate("max", loop.stop, 0)
        shape.append(Scalar(count, weak=True))
    rewind, probe = context.checkpoint(), Probe()
    run_scope(context, function, {**arguments, _OUT: Instance((), probe)})
    rewind()
    if not (layout := _layout(probe.values)) or len(shape) + len(layout[0]) > MAX_RANK:
        return None
    types = (ScalarType(case.type.element) for x in layout[1] for case in cases_of(x))
    element = promote(context, types).element
    element = element_type(context, context.evaluate(dtype) if dtype else NONE, element)
    extents = elements.extents_of(context, Tuple((*shape, *layout[0])))
    array = elements.allocate(context, element, extents)
    run_scope(context, function, {**arguments, _OUT: array})
    return array
