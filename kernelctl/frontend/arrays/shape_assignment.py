"""`a.shape = shape`, which changes one array object under every name that it has.

A kernel's arrays have no identity. So this is a new binding of the name, and is refused unless the
source shows that nothing else can hold that object.
"""

import ast

from kernelctl.frontend.arrays.extents import size_of
from kernelctl.frontend.arrays.guesses import note_strides
from kernelctl.frontend.arrays.reshaping import reshape
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.variables import outer_symbol
from kernelctl.frontend.scalars.numbers import either, operate
from kernelctl.frontend.source.symbols import Library
from kernelctl.frontend.values import Value, View
from kernelctl.ir import build
from kernelctl.ir.nodes import Check

# What always gives a new object, be it a view.
_METHODS = frozenset(["astype", "copy", "flatten", "ravel", "reshape", "transpose", "view"])
_FUNCTIONS = {name + like for name in ("empty", "zeros", "ones", "full") for like in ("", "_like")}
_FUNCTIONS |= {"arange", "array", "copy", "eye", "frombuffer", "fromiter", "linspace", "ravel"}
_FUNCTIONS |= {"concatenate", "hstack", "repeat", "reshape", "stack", "tile", "vstack"}
# And what never passes the object on.
_ATTRIBUTES = _METHODS | {"T", "dtype", "fill", "itemsize", "ndim", "shape", "size", "sort"}
_OPERATORS = (ast.BinOp, ast.UnaryOp, ast.Compare)
_NO_VIEW = "AttributeError: the array cannot take this shape in place; use reshape, which copies"


def with_shape(context: Context, target: ast.Attribute, array: View, shape: Value) -> View:
    """The array that the name in `target` stands for from now on."""
    if not _is_only_name(context, target):
        name = ast.unparse(target.value)
        message = f"cannot assign to the shape of {name!r}, which the caller or a name may share"
        raise context.error(message, f"write {name} = {name}.reshape(...)")
    note_strides(context)
    result = reshape(context, array, shape)
    if result.root.base != array.root.base:
        is_view = build.apply("equal", result.root.base, array.root.base)
        is_empty = operate("equal", size_of(array.shape), 0)
        site = context.site("raise", _NO_VIEW, "AttributeError")
        context.emit(Check(either(is_view, is_empty), site, (), context.span))
    return result


def _is_only_name(context: Context, target: ast.Attribute) -> bool:
    """Whether this block gave the name a new array, and has not passed that on since."""
    function, parents = context.frame.function, context.frame.function.parents
    if not (isinstance(target.value, ast.Name) and isinstance(parents[target], ast.Assign)):
        return False
    name, statement = target.value.id, parents[target]
    scopes = (x for x in ast.walk(function.tree) if isinstance(x, ast.FunctionDef | ast.Lambda))
    is_captured = any(_uses(x, name) for x in scopes if x is not function.tree)
    if is_captured or any(isinstance(x, ast.Nonlocal) for x in ast.walk(function.tree)):
        return False
    blocks = (getattr(parents[statement], x, []) for x in ("body", "orelse", "finalbody"))
    block = next(x for x in blocks if statement in x)
    for earlier in block[block.index(statement) :: -1]:
        match earlier:
            case ast.Assign([ast.Name(bound)], value) if bound == name:
                return _is_new(context, value)
        if not all(_keeps_it(x, parents[x]) for x in _uses(earlier, name)):
            return False
    return False


def _uses(tree: ast.AST, name: str) -> list[ast.Name]:
    return [x for x in ast.walk(tree) if type(x) is ast.Name and x.id == name]


def _keeps_it(use: ast.Name, parent: ast.AST) -> bool:
    match parent:
        case ast.Attribute(_, attribute):
            return attribute in _ATTRIBUTES
        case ast.Subscript() | ast.AugAssign() | ast.Call(ast.Name("len" | "print")):
            return getattr(parent, "slice", None) is not use
    return isinstance(parent, _OPERATORS)


def _is_new(context: Context, value: ast.expr) -> bool:
    match value:
        case ast.Call(function) if isinstance(found := outer_symbol(context, function), Library):
            is_stored = any(x.arg == "out" for x in value.keywords)
            return found.name.removeprefix("numpy.") in _FUNCTIONS and not is_stored
        case ast.Call(ast.Attribute(_, method) as function):
            return method in _METHODS and outer_symbol(context, function) is None
        case ast.Subscript(_, index):
            return any(isinstance(x, ast.Slice) for x in getattr(index, "elts", [index]))
    return isinstance(value, _OPERATORS)
