"""Rewrites the statements that are only shorter spellings of others.

    match point:                    subject = point
        case (0, y) if y > 0:       if isinstance(subject, (tuple, list)) and len(subject) == 2 \\
            ...                             and subject[0] == 0 and ((y := subject[1]),) and y > 0:
        case _: ...                     ...
                                    else: ...

    while (x := f()) > 0: ...       while True:
                                        if not (x := f()) > 0: break
                                        ...

    yield from items                for item in items: yield item

    with np.errstate(...): ...      np.errstate(...); ...

New nodes take the places of those that they stand for. No old node changes.
"""

import ast
from copy import copy
from typing import Any, NamedTuple

from kernelctl.errors import CompileError
from kernelctl.frontend.source.scopes import (
    assigned_in_expressions,
    assignment,
    load,
    nodes_of_scope,
    placed,
    store,
)
from kernelctl.frontend.source.symbols import MATCHED
from kernelctl.frontend.source.text import Text

_BLOCKS = ("body", "orelse", "finalbody", "handlers")
_MATCH_THEMSELVES = ("bool", "bytes", "dict", "float", "int", "list", "set", "str", "tuple")


class Builtin(ast.expr):
    """A member of a known module, such as "builtins.len", which no name of the user's can hide."""

    _fields = ("name",)
    name: str


def builtin(name: str) -> Builtin:
    return Builtin(name if "." in name else f"builtins.{name}")  # type: ignore[call-arg,arg-type]


def _call(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(builtin(name), list(arguments), [])


def _temporary(stem: str, node: ast.stmt) -> str:
    return f"{stem}.{node.col_offset}"  # statements that nest start in different columns


def _sets_float_errors(item: ast.withitem) -> bool:
    match item:
        case ast.withitem(ast.Call(ast.Attribute(ast.Name("np" | "numpy"), "errstate")), None):
            return True
    return False


def _is_sugar(node: ast.AST) -> bool:
    if type(node) is ast.While:
        return bool(assigned_in_expressions(nodes_of_scope([node.test])))
    if type(node) is ast.With:
        return all(_sets_float_errors(x) for x in node.items)
    return type(node) is ast.Match or (type(node) is ast.Expr and type(node.value) is ast.YieldFrom)


def desugared(tree: ast.FunctionDef, text: Text) -> ast.FunctionDef:
    """The same tree, if it has no such statement."""
    statements: list[ast.AST] = list(tree.body)
    for statement in statements:
        if _is_sugar(statement):
            return _rewritten(tree, text)[0]
        statements += (inner for name in _BLOCKS for inner in getattr(statement, name, ()))
    return tree


def _block(statements: list[Any], text: Text) -> list[Any]:
    return [new for statement in statements for new in _rewritten(statement, text)]


def _rewritten(node: Any, text: Text) -> list[Any]:
    if type(node) is ast.Match:
        return _match(node, text)
    node = copy(node)
    for name in _BLOCKS:
        if hasattr(node, name):
            setattr(node, name, _block(getattr(node, name), text))
    if not _is_sugar(node):
        return [node]
    if type(node) is ast.While:
        return _while(node)
    if type(node) is ast.With:
        return [*(placed(ast.Expr(x.context_expr), node) for x in node.items), *node.body]
    item = _temporary("item", node)
    body: list[ast.stmt] = [ast.Expr(ast.Yield(load(item)))]
    return [placed(ast.For(store(item), node.value.value, body, []), node)]


def _while(node: ast.While) -> list[ast.stmt]:
    """The `else` moves to where the test fails, unless it jumps to an outer loop."""
    jumps = any(type(x) in (ast.Break, ast.Continue) for x in nodes_of_scope(node.orelse))
    ended = _temporary("ended", node)
    leaving = [assignment(ended, ast.Constant(True))] if jumps else node.orelse
    test = ast.If(ast.UnaryOp(ast.Not(), node.test), [*leaving, ast.Break()], [])
    loop = placed(ast.While(ast.Constant(True), [placed(test, node.test), *node.body], []), node)
    if not jumps:
        return [loop]
    after = placed(ast.If(load(ended), node.orelse, []), node.test)
    return [placed(assignment(ended, ast.Constant(False)), node), loop, after]


class _Matching(NamedTuple):
    tests: list[ast.expr]
    captures: dict[str, ast.expr]


def _all(tests: list[ast.expr]) -> ast.expr:
    return ast.BoolOp(ast.And(), tests) if tests[1:] else tests[0] if tests else ast.Constant(True)


def _match(node: ast.Match, text: Text) -> list[ast.stmt]:
    rebound = {getattr(x, "name", None) for case in node.cases for x in ast.walk(case.pattern)}
    rebound.update(assigned_in_expressions(nodes_of_scope(x.guard for x in node.cases if x.guard)))
    subject, first = node.subject, []
    if type(subject) is not ast.Name or subject.id in rebound:
        subject = placed(load(name := _temporary("subject", node)), subject)
        first.append(placed(assignment(name, node.subject), node))
    rest: list[ast.stmt] = []
    for case in reversed(node.cases):
        tests, captures = _pattern(case.pattern, subject, text)
        body = _block(case.body, text)
        if case.guard and captures:
            named: Any = [ast.NamedExpr(store(x), y) for x, y in captures.items()]
            tests.append(ast.Tuple(named, ast.Load()))
        else:
            body[:0] = [placed(assignment(*pair), case.pattern) for pair in captures.items()]
        tests += [case.guard] if case.guard else []
        rest = [placed(ast.If(_all(tests), body, rest), case.pattern)] if tests else body
    return first + rest


def _pattern(node: ast.pattern, subject: ast.expr, text: Text) -> _Matching:
    """What must be true for `subject` to match, and what the pattern then binds."""
    found = _Matching([], {})

    def test(left: ast.expr, sign: ast.cmpop, right: ast.expr) -> None:
        found.tests.append(ast.Compare(left, [sign], [right]))

    def include(inner: ast.pattern, value: ast.expr) -> None:
        tests, captures = _pattern(inner, placed(value, inner), text)
        found.tests.extend(tests)
        found.captures.update(captures)

    def item(key: ast.expr) -> ast.expr:
        return ast.Subscript(subject, key, ast.Load())

    match node:
        case ast.MatchValue(value):
            test(subject, ast.Eq(), value)
        case ast.MatchSingleton(None):
            test(subject, ast.Is(), ast.Constant(None))
        case ast.MatchSingleton(constant):
            found.tests.append(_call("isinstance", subject, builtin("bool")))
            test(subject, ast.Eq(), ast.Constant(constant))
        case ast.MatchAs(inner, name):
            if inner:
                include(inner, subject)
            found.captures.update({name: subject} if name else {})
        case ast.MatchOr(choices):
            found = _any_of([_pattern(choice, subject, text) for choice in choices], node)
        case ast.MatchSequence(parts):
            kinds = ast.Tuple([builtin("tuple"), builtin("list"), builtin("range")], ast.Load())
            stars = [k for k, part in enumerate(parts) if type(part) is ast.MatchStar]
            found.tests.append(_call("isinstance", subject, kinds))
            count = ast.Constant(len(parts) - len(stars))
            test(_call("len", subject), ast.GtE() if stars else ast.Eq(), count)
            for k, part in enumerate(parts):
                if not isinstance(part, ast.MatchStar):
                    include(part, item(ast.Constant(k - len(parts) * (k > min(stars, default=k)))))
                elif part.name:
                    span = ast.Slice(ast.Constant(k), ast.Constant(k + 1 - len(parts) or None))
                    found.captures[part.name] = _call("list", item(span))
        case ast.MatchClass(cls, parts, names, named):
            found.tests.append(_call("isinstance", subject, cls))
            is_whole = getattr(cls, "id", None) in _MATCH_THEMSELVES and len(parts) == 1
            for k, part in enumerate(parts):
                field = ast.Call(
                    ast.Attribute(cls, MATCHED, ast.Load()), [subject, ast.Constant(k)], []
                )
                include(part, subject if is_whole else field)
            for name, part in zip(names, named, strict=True):
                include(part, ast.Attribute(subject, name, ast.Load()))
        case ast.MatchMapping(keys, parts, None):
            found.tests.append(_call("isinstance", subject, builtin("dict")))
            for key, part in zip(keys, parts, strict=True):
                test(key, ast.In(), subject)
                include(part, item(key))
        case _:
            hint = "leave it out; other keys do not stop a match"
            raise CompileError("a pattern cannot have a ** part", text.span(node), hint)
    for expression in (*found.tests, *found.captures.values()):
        placed(expression, node)
    return found


def _any_of(choices: list[_Matching], node: ast.pattern) -> _Matching:
    tests = [placed(_all(choice.tests), node) for choice in choices]
    captures = dict(choices[-1].captures)
    for test, choice in zip(tests[-2::-1], choices[-2::-1], strict=True):
        captures = {x: ast.IfExp(test, choice.captures.get(x, y), y) for x, y in captures.items()}
    return _Matching([ast.BoolOp(ast.Or(), tests)], captures)
