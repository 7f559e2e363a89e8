"""Whether a definition in a file is the one that a function was compiled from.

Python keeps no text with a function, and its file may have been saved since. So the definition is
compiled again, in each way that the function may have been, and the two code objects are compared.
"""

import __future__

import ast
import warnings
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType
from typing import Any

from kernelctl.frontend.source.parsing import first_line_of

Definition = ast.FunctionDef | ast.Lambda

# The instructions that say what code computes, whatever temporaries and jumps lie between them.
_MEANINGFUL = ("LOAD_", "STORE_", "BINARY_", "UNARY_", "COMPARE_", "RETURN_", "FOR_ITER")


def is_source_of(
    function: FunctionType, node: Definition, module: ast.Module, text: str, is_trusted: bool
) -> bool:
    """Local annotations leave no code, so a text that may be a later one must show that it has
    none, and had none: its instructions must lie where the function's do.
    """
    code = function.__code__
    if not is_trusted and any(type(x) is ast.AnnAssign for x in ast.walk(node)):
        return False
    has_rewritten_asserts = "@pytest_ar" in code.co_names
    with warnings.catch_warnings(), suppress(SyntaxError):
        warnings.simplefilter("ignore")
        for fresh in _compilations(function, node, module, text):
            if _meaning(fresh) == _meaning(code) and (
                is_trusted or _places(fresh) == _places(code)
            ):
                return True
            if has_rewritten_asserts and _differs_only_by_rewriting(fresh, code, node):
                return True
    return False


def _compilations(
    function: FunctionType, node: Definition, module: ast.Module, text: str
) -> Iterator[CodeType]:
    code, statement = function.__code__, _as_statement(node)
    # A method call on an imported name compiles differently, and a notebook compiles each
    # statement alone.
    yield _compiled(statement, code, _imported_names(module))
    yield _compiled(statement, code, [])
    # %autoreload patches in a function that it has unparsed, and line breaks affect jumps.
    yield _compiled(ast.parse(ast.unparse(statement)).body[0], code, [])
    loader = function.__globals__.get("__loader__")
    # An import hook may add checks, as typeguard's does.
    if isinstance(loader, SourceFileLoader) and isinstance(node, ast.FunctionDef):
        heading = range(first_line_of(node), node.lineno + 1)
        instrumented = nested_codes(loader.source_to_code(text.encode(), code.co_filename))
        yield from (x for x in instrumented if x.co_firstlineno in heading)


def _as_statement(node: Definition) -> ast.stmt:
    """Without decorators, which may hold lambdas of their own."""
    if isinstance(node, ast.Lambda):
        return ast.copy_location(ast.Expr(node), node)
    bare = copy(node)
    bare.decorator_list = []
    return bare


def _imported_names(module: ast.Module) -> list[str]:
    names, pending = [], list[ast.AST](module.body)
    for node in pending:
        if isinstance(node, ast.alias):
            names.append(node.asname or node.name.partition(".")[0])
        elif not isinstance(node, ast.expr | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            pending += ast.iter_child_nodes(node)
    return [name for name in names if name != "*"]


def _compiled(statement: ast.stmt, like: CodeType, imported: list[str]) -> CodeType:
    """The statement's function, in scopes that give each name the meaning that it has in `like`."""
    *outer, name = like.co_qualname.split(".")
    classes = [x for x, y in zip(outer, [*outer[1:], name], strict=False) if "<" not in x + y[:1]]
    lines = [f"import {each}" for each in imported]
    lines.append(f"def _({', '.join(like.co_freevars)}):")
    if classes and classes[-1] not in like.co_freevars:
        lines.append(f" global {classes[-1]}")  # which its methods may name
    lines.append(f" class {classes[-1]}: pass" if classes else " pass")  # for private names
    if not classes and like.co_name.isidentifier() and like.co_name not in like.co_freevars:
        lines[-1] = f" global {like.co_name}"
    tree: Any = ast.parse("\n".join(lines))
    scope = tree.body[-1].body[-1] if classes else tree.body[-1]
    scope.body.append(statement)
    flags = like.co_flags & __future__.annotations.compiler_flag
    whole = compile(tree, like.co_filename, "exec", flags, dont_inherit=True)
    around = next(x for x in nested_codes(whole) if x.co_name == scope.name)
    # Defaults are compiled first, so a lambda among them comes before the function itself.
    inside = [x for x in around.co_consts if isinstance(x, CodeType) and x.co_name == like.co_name]
    return (
        inside[-1] if inside else next(x for x in nested_codes(around) if x.co_name == like.co_name)
    )


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from nested_codes(constant)


def _meaning(value: Any) -> Any:
    """Equal for code that differs only in where it lies. Unlike `==`, it tells 1 from 1.0."""
    if isinstance(value, tuple | frozenset):
        return type(value)(map(_meaning, value))
    if not isinstance(value, CodeType):
        return hex(value) if type(value) is int else repr(value)  # decimal has a length limit
    counts = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount
    names = value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars
    return value.co_code, counts, names, _meaning(value.co_consts)


def _places(code: CodeType) -> list[tuple[int, int | None]]:
    """Where the instructions of its body lie, by the line from the first of them."""
    spans = [(line, column) for line, _, column, end in code.co_positions() if line and end]
    return [(line - spans[0][0], column) for line, column in spans]


def _differs_only_by_rewriting(fresh: CodeType, running: CodeType, node: Definition) -> bool:
    """pytest replaces each `assert` with many statements, which keep its operands and operators."""
    asserts = [x for x in ast.walk(node) if isinstance(x, ast.Assert)]
    lines = {line for x in asserts for line in range(x.lineno, (x.end_lineno or x.lineno) + 1)}
    (written, asserted), (kept, rewritten) = _steps(fresh, lines), _steps(running, lines)
    return written == kept and asserted <= rewritten


def _steps(code: CodeType, lines: set[int]) -> tuple[list[Any], set[Any]]:
    """What `code` does outside `lines`, in order, and the operands and operators inside them."""
    import dis

    outside, inside = [], set[Any]()
    for step in dis.get_instructions(code):
        place = step.positions
        if not step.opname.startswith(_MEANINGFUL) or not place or not place.lineno:
            continue
        operands = step.argval if "FAST" in step.opname else None
        if not isinstance(operands, tuple):  # an instruction that stands for two has a pair
            operands = (None if step.opname == "FOR_ITER" else step.argval,)
        if place.lineno not in lines:
            outside += [(place, _meaning(x)) for x in operands]
        elif not step.opname.startswith(("RETURN_", "UNARY_", "LOAD_ASSERTION", "LOAD_COMMON")):
            inside.update(map(_meaning, operands))
    return outside, inside
