"""The parts of Python that are not in the language, and what to write instead."""

import ast
import builtins

from kernelctl.errors import CompileError, Span
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.language.dialects import OBJECT_MODE_HINT

BUILTIN_NAMES = (
    *("abs", "bool", "divmod", "float", "int", "len", "max", "min", "pow", "print", "round"),
    *("list", "dict", "set", "sorted", "complex"),
    *("filter", "iter", "map", "next", "slice", "type"),
    *("all", "any", "sum", "enumerate", "range", "reversed", "zip"),
    *("isinstance", "tuple"),
    *("str", "bytes", "repr", "ascii", "format", "ord", "chr", "hex", "oct", "bin"),
)
EXCEPTION_NAMES = frozenset(
    name
    for name, value in vars(builtins).items()
    if isinstance(value, type) and issubclass(value, BaseException)
)

_IMPORT = "an import", "in a TOML file, math and np are already in scope"
_FOREIGN: dict[str, tuple[str, str]] = {
    "Import": _IMPORT,
    "ImportFrom": _IMPORT,
    "TryStar": ("'except*'", "a kernel raises no groups of exceptions, so use 'except'"),
    "ClassDef": ("a class inside a function", "define it outside; TOML has only tuples and arrays"),
    "With": ("'with'", "call the object's methods yourself, with 'try' and 'finally'"),
    **dict.fromkeys(
        ["Await", "AsyncFor", "AsyncWith", "AsyncFunctionDef"],
        ("'async' code", "a kernel has no event loop; use a plain 'def'"),
    ),
}
# By the name of the context manager.
_WITH_HINTS = {
    "errstate": "write it as np.errstate(...), by itself and without 'as'",
    "catch_warnings": "remove it: a running kernel gives no warnings",
    "suppress": "write 'try', and 'except' with 'pass'",
    "open": "a kernel cannot reach files; read or write them outside it",
}
# These have a meaning in some places, so they are refused only where they are evaluated.
_MISPLACED: dict[str, tuple[str, str]] = {
    "Starred": ("'*' here", "name each item"),
    **dict.fromkeys(
        ["Yield", "YieldFrom"], ("the value of a 'yield'", "write 'yield' as a statement")
    ),
}


def unsupported(node: ast.AST, span: Span) -> CompileError:
    kind = type(node).__name__
    if type(node) is ast.With and "objmode" in ast.unparse(node.items[0]):
        return CompileError("object mode (numba.objmode) is not supported", span, OBJECT_MODE_HINT)
    what, hint = _FOREIGN.get(kind) or _MISPLACED.get(kind) or ("this syntax", "remove it")
    if type(node) is ast.With:
        manager = ast.unparse(node.items[0].context_expr).partition("(")[0]
        hint = _WITH_HINTS.get(manager.rpartition(".")[2], hint)
    return CompileError(f"{what} is not in the kernel language", span, hint)


def is_whole(node: ast.Subscript) -> bool:
    """Whether it selects every element, as `a[:]`, `a[:, :]` and `a[...]` do."""
    items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    return all(ast.unparse(item) in (":", "...") for item in items)


def refuse_foreign_syntax(function: ParsedFunction) -> None:
    """Check all of a function, so that even a branch that is never compiled holds no surprise."""
    for node in function.nodes:
        if type(node).__name__ in _FOREIGN:
            raise unsupported(node, function.span(node))
        if type(node) is ast.Attribute and node.attr.startswith("__"):
            message = f"the attribute {node.attr!r} is not in the kernel language"
            raise CompileError(
                message, function.span(node), "a TOML kernel reads no special attributes"
            )
