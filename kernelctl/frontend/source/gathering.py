"""A recursive generator as a function that returns a list, where nothing can tell the two apart.

    def walk(node):                         def walk(node):
        if node:                                found = []
            yield from walk(node.left)  ->      if node:
            yield node.key                          for item in walk(node.left): found.append(item)
                                                    found.append(node.key)
                                                return found

That holds if every item is taken, and no code that runs between two items can matter to the
generator: either there is none, or neither side changes anything.
"""

import ast
from copy import deepcopy
from functools import lru_cache
from typing import Any

from kernelctl.frontend.source.desugaring import builtin
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.scopes import assignment, load, placed
from kernelctl.frontend.source.symbols import Library

_FOUND = "found.0"
_TAKING_ALL = ("list", "set", "frozenset", "sorted", "tuple")
_CHANGING_NOTHING = (*_TAKING_ALL, "abs", "enumerate", "len", "max", "min", "range", "sum", "zip")


class _Appending(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.AST) -> ast.AST:
        return node

    def visit_Yield(self, node: ast.Yield) -> ast.AST:
        append = ast.Attribute(load(_FOUND), "append", ast.Load())
        return placed(ast.Call(append, [node.value or ast.Constant(None)], []), node)

    def visit_Return(self, node: ast.Return) -> ast.AST:
        return placed(ast.Return(load(_FOUND)), node)


@lru_cache(maxsize=64)
def as_function(generator: ParsedFunction) -> ParsedFunction:
    tree: Any = _Appending().generic_visit(deepcopy(generator.tree))
    start = assignment(_FOUND, ast.Call(builtin("list"), [], []))
    tree.body = [placed(start, tree), *tree.body, placed(ast.Return(load(_FOUND)), tree)]
    made = generator.child(tree, ast.FunctionDef)
    made.parent, made.defaults, made.dialect = (
        generator.parent,
        generator.defaults,
        generator.dialect,
    )
    return made


def _is_builtin(function: ParsedFunction, node: ast.AST, names: tuple[str, ...]) -> bool:
    name = getattr(node, "id", "")
    symbol = function.names.get(name) if name not in function.local_names else None
    return isinstance(symbol, Library) and symbol.name.removeprefix("builtins.") in names


def _is_named(node: ast.AST, generator: ParsedFunction) -> bool:
    return generator.name in (getattr(node, "id", None), getattr(node, "attr", None))


def _changes_nothing(function: ParsedFunction, nodes: Any, generator: ParsedFunction) -> bool:
    """Nor does it stop early."""
    for node in nodes:
        match node:
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store()):
                return False
            case ast.AugAssign() | ast.Nonlocal() | ast.NamedExpr() | ast.Break() | ast.Raise():
                return False
            case ast.Call(ast.Attribute(ast.Name(name))) if name == _FOUND:
                pass
            case ast.Call(callee) if not _is_named(callee, generator):
                is_made = getattr(callee, "name", "") == "builtins.list"
                if not (is_made or _is_builtin(function, callee, _CHANGING_NOTHING)):
                    return False
    return True


def can_gather(caller: ParsedFunction, place: ast.AST, generator: ParsedFunction) -> bool:
    """Whether the generator is recursive, and a list would serve its call at that place."""
    callees = [x.func for x in generator.nodes if type(x) is ast.Call]
    yields = [x for x in generator.own_nodes if type(x) is ast.Yield]
    if not any(_is_named(x, generator) for x in callees) or ast.Try in generator.kinds:
        return False
    if any(type(generator.parents[x]) is not ast.Expr for x in yields):
        return False
    span = caller.span(place)
    calls = (x for x in caller.own_nodes if type(x) is ast.Call and _is_named(x.func, generator))
    call = next((x for x in calls if caller.span(x) == span), None)
    is_pure = _changes_nothing(generator, generator.nodes, generator)
    match use := call and caller.parents.get(call):
        case ast.Call(callee, [only]) if only is call:
            reducing = ("sum", "min", "max") if is_pure else ()  # which read items on the way
            return _is_builtin(caller, callee, (*_TAKING_ALL, *reducing))
        case ast.For(target, _, body) if _FOUND in caller.bound_names:
            match body:
                case [ast.Expr(ast.Call(ast.Attribute(ast.Name(name)), [ast.Name(item)]))]:
                    if (name, item) == (_FOUND, getattr(target, "id", None)):
                        return True
            nodes = [x for statement in body for x in ast.walk(statement)]
            is_whole = not any(type(x) is ast.Return for x in nodes)
            return is_pure and is_whole and _changes_nothing(caller, nodes, generator)
        case ast.comprehension() if type(whole := caller.parents[use]) is not ast.GeneratorExp:
            return is_pure and _changes_nothing(caller, ast.walk(whole), generator)
    return False
