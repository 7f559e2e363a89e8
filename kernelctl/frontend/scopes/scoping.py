"""Syntax that makes a scope or binds a name: `def`, `lambda`, comprehensions, `:=` and `del`."""

import ast
from collections.abc import Callable
from typing import Any

from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.merges import position
from kernelctl.frontend.iterators.iteration import listed, source_of
from kernelctl.frontend.lowering.applying import Given, call_builtin, call_value
from kernelctl.frontend.lowering.assignments import assign_to
from kernelctl.frontend.lowering.inlining import frame_for, run_function
from kernelctl.frontend.lowering.protocols import call_method
from kernelctl.frontend.lowering.variables import read_name
from kernelctl.frontend.scopes.closures import assign_cell, closure_of
from kernelctl.frontend.source.desugaring import Builtin
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.scopes import (
    CLOSURE,
    ITEMS,
    defaults_of,
    imported_names,
    load,
    placed,
    stored_names,
)
from kernelctl.frontend.source.symbols import Library
from kernelctl.frontend.state import Variables
from kernelctl.frontend.values import Static, Tuple, Value, describe

_COLLECTIONS = {ast.ListComp: "list", ast.SetComp: "set", ast.DictComp: "dict"}


def _function(context: Context, node: ast.FunctionDef | ast.Lambda) -> Value:
    defaults = {x: context.fixed(context.evaluate(y), x) for x, y in defaults_of(node.args)}
    return closure_of(context, context.frame.function.nested[node], defaults)


def _definition(context: Context, node: ast.FunctionDef) -> None:
    decorators = [context.evaluate(decorator) for decorator in node.decorator_list]
    value = _function(context, node)
    for decorator, source in zip(decorators[::-1], node.decorator_list[::-1], strict=True):
        value = context.visit(source, lambda *_, f=decorator, x=value: call_value(context, f, [x]))
    assign_to(context, placed(ast.Name(node.name, ast.Store()), node), value)


def run_scope(context: Context, function: ParsedFunction, arguments: Variables) -> Any:
    """Call the function that stands for a comprehension."""
    path = (*context.frame.path, position(function.tree))
    arguments = {**arguments, CLOSURE: closure_of(context, function)}
    frame = frame_for(context, function, path, arguments)
    frame.library_call = context.frame.library_call
    context.shares_source(path, context.frame.path)
    return run_function(context, frame, arguments)


def generator_of(context: Context, node: Any) -> Value:
    """The items of any comprehension."""
    for target in (x for clause in node.generators for x in ast.walk(clause.target)):
        if isinstance(target, ast.Subscript | ast.Attribute):
            raise context.error("a comprehension can assign only to names", "write a loop", target)
    items = context.fixed(context.evaluate_listed(node.generators[0].iter))
    return run_scope(context, context.frame.function.nested[node], {ITEMS: items})


def _comprehension(context: Context, node: Any) -> Value:
    if node not in context.frame.function.nested:
        return _library_tuple(context, node)
    return call_builtin(context, _COLLECTIONS[type(node)], generator_of(context, node))


def _library_tuple(context: Context, node: ast.ListComp) -> Value:
    """A tuple, from one `for` over a tuple or a constant range, with constant conditions."""
    (clause,) = node.generators
    source = listed(context, source_of(context, context.evaluate(clause.iter)))
    assert isinstance(clause.target, ast.Name) and isinstance(source, Tuple)
    outer, items = context.variables, []
    for item in source.items:
        context.variables = {**outer, clause.target.id: item}
        tests = [context.scalar(test).known for test in clause.ifs]
        assert None not in tests
        if all(tests):
            items.append(context.operand(node.elt))
    context.variables = outer
    return Tuple(tuple(items))


def _named(context: Context, node: ast.NamedExpr) -> Value:
    """The value is fixed first, since an operand to the left may still read the old one."""
    name = node.target.id
    assign_to(context, node.target, context.fixed(context.kept(context.inexact(node.value)), name))
    return context.visit(placed(load(name), node.target))


def _delete(context: Context, node: Any) -> None:
    if isinstance(node, ast.Name):
        read_name(context, node)
        if not assign_cell(context, node.id, None):
            context.variables.pop(node.id, None)
    elif isinstance(node, ast.Subscript):
        owner = context.evaluate(node.value)
        if not call_method(context, owner, "__delitem__", context.evaluate(node.slice)):
            hint = "only a list or a dict can lose an item; take a slice of the others"
            raise context.error(f"cannot delete an item of {describe(owner)}", hint)
    elif isinstance(node, ast.Attribute):
        raise context.error("cannot delete an attribute", "leave it as it is")
    else:
        for target in node.targets if isinstance(node, ast.Delete) else node.elts:
            context.visit(target, _delete)


def _declaration(context: Context, node: ast.Global | ast.Nonlocal) -> None:
    function = context.frame.function
    for name in sorted(set(stored_names(function.own_nodes)).intersection(node.names)):
        if name not in function.cells:
            message = f"a kernel cannot assign to {name!r}, which lives outside it"
            raise context.error(
                message, "return the value, or keep it in an array or an object that you pass in"
            )


def _make_cells(context: Context) -> None:
    from kernelctl.frontend.scopes.cells import make_cells

    make_cells(context)


def _import(context: Context, node: ast.Import | ast.ImportFrom) -> None:
    """The snapshot has the imported names among the outer ones."""
    function = context.frame.function
    for name, _ in imported_names([node]):
        if name in function.local_names or name == "*":
            message = f"{name!r} is both imported and assigned"
            raise context.error(message, "import it at the top of the file, or rename one")


RULES: dict[type, Callable[..., Any]] = {
    ast.FunctionDef: _definition,
    ast.Lambda: _function,
    ast.arguments: _make_cells,  # at the start of a function
    ast.GeneratorExp: generator_of,
    **dict.fromkeys(_COLLECTIONS, _comprehension),
    ast.NamedExpr: _named,
    ast.Delete: _delete,
    **dict.fromkeys([ast.Global, ast.Nonlocal], _declaration),
    **dict.fromkeys([ast.Import, ast.ImportFrom], _import),
    Builtin: lambda context, node: Static(Library(node.name)),
    Given: lambda context, node: node.value,
}
