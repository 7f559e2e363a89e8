"""Finding the text and the syntax tree that a Python function was compiled from."""

import ast
import linecache
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from kernelctl.errors import CompileError, Span
from kernelctl.frontend.source.import_times import was_saved_since_import
from kernelctl.frontend.source.matching import Definition, is_source_of, nested_codes
from kernelctl.frontend.source.parsing import ParsedFunction, first_line_of
from kernelctl.frontend.source.scopes import function_def
from kernelctl.frontend.source.text import Text
from kernelctl.language.dialects import dialect_of

_MATHS = "kernelctl.library.maths"


class _Found(NamedTuple):
    code: CodeType
    text: Text
    tree: ast.FunctionDef


# A function that has been compiled once still compiles after its file is saved.
_FOUND: WeakKeyDictionary[FunctionType, _Found] = WeakKeyDictionary()


def read_lines(function: FunctionType) -> list[str]:
    file = function.__code__.co_filename
    # `load` keeps the text that it ran, since the file may change before the first call.
    loader: Any = function.__globals__.get("__loader__")
    if hasattr(loader, "imported_lines") and loader.path == file:
        return list(loader.imported_lines)
    linecache.checkcache(file)
    return linecache.getlines(file, function.__globals__)


class Earlier(NamedTuple):
    """A file as it once was."""

    lines: Sequence[str] = ()
    codes: tuple[CodeType, ...] = ()  # these, and all within them, are known to come from it

    def gave(self, code: CodeType) -> bool:
        return any(x is code for outer in self.codes for x in (outer, *nested_codes(outer)))


def codes_of_today(function: FunctionType) -> tuple[CodeType, ...]:
    """The function's, and its module's if that is running, unless its file is no longer theirs."""
    if was_saved_since_import(function):
        return ()
    frame: FrameType | None = sys._getframe(1)
    scope = function.__globals__
    while frame and not (frame.f_globals is scope and frame.f_code.co_name == "<module>"):
        frame = frame.f_back
    return (function.__code__, frame.f_code) if frame else (function.__code__,)


def parse_function(function: Any, earlier: Earlier) -> ParsedFunction:
    """`earlier` is tried before today's file."""
    if not isinstance(function, FunctionType):
        message = f"a kernel is made from a function, not a {type(function).__name__}"
        raise CompileError(message, hint="call it from a plain 'def', and decorate that")
    code, found = function.__code__, _FOUND.get(function)
    if found is None or found.code is not code:
        found = _search(function, earlier.lines, earlier.gave(code)) or _search_today(function)
        _FOUND[function] = found
    return ParsedFunction(code.co_name, found.text, found.tree)


def give_source(function: FunctionType, text: Text, tree: ast.FunctionDef) -> None:
    """For a generated function, which has no file to be found in."""
    _FOUND[function] = _Found(function.__code__, text, tree)


def library_definition(function: Any) -> tuple[Text, Any]:
    """The text and tree of a function or method of our own, from its lines alone."""
    code = function.__code__
    lines, last = linecache.getlines(code.co_filename), max(x or 0 for *_, x in code.co_lines())
    own = lines[code.co_firstlineno - 1 : last]
    margin = len(own[0]) - len(own[0].lstrip())
    rest = takewhile(lambda x: not x[: margin + 1].strip() or x[margin:][:1] == ")", lines[last:])
    above = "\n" * (code.co_firstlineno - 1)
    text = Text(code.co_filename, above + "".join(x[margin:] or "\n" for x in (*own, *rest)))
    return text, text.parse().body[0]


def _search_today(function: FunctionType) -> _Found:
    if function.__globals__.get("__package__") == _MATHS and function.__name__ != "<lambda>":
        return _Found(function.__code__, *library_definition(function))
    code, lines = function.__code__, read_lines(function)
    if found := _search(function, lines, not was_saved_since_import(function)):
        return found
    if code.co_name == "<lambda>" and not lines:
        from kernelctl.frontend.source.decompiling import lambda_lines

        if found := _search(function, lambda_lines(function), True):
            return found
    span = Span(code.co_filename, code.co_firstlineno)
    if not lines and dialect_of(function).name == "numba":
        return _from_bytecode(code, span)
    if not lines:
        hint = (
            "define it in a file or in a notebook's own cell; python -c, exec, the plain prompt "
            "and magics such as %%time keep none"
        )
        raise CompileError(f"the source of {code.co_name!r} cannot be found", span, hint)
    hint = "if its file has changed since it was imported, reload its module or restart Python"
    raise CompileError(f"its file has no plain 'def {code.co_name}' with this code", span, hint)


def _from_bytecode(code: CodeType, span: Span) -> _Found:
    """Numba needs no source, so code that is written for it may be generated."""
    from kernelctl.frontend.source.structuring import function_text

    name = code.co_name if code.co_name.isidentifier() else "function"
    if (content := function_text(code, name)) is None:
        hint = "define it in a file, or use no try, yield, comprehension or inner function"
        message = f"the source of {code.co_name!r} cannot be found, nor read from its bytecode"
        raise CompileError(message, span, hint)
    text, module = _parse_file(code.co_filename, content)
    return _Found(code, text, _as_def(module.body[0]))  # type: ignore[arg-type]


def _search(function: FunctionType, lines: Sequence[str], is_trusted: bool) -> _Found | None:
    code = function.__code__
    content = "".join(line if line.endswith("\n") else f"{line}\n" for line in lines)
    try:
        text, module = _parse_file(code.co_filename, content)
    except CompileError:
        return None  # Python ran the function's own text, so this is another
    for node in _candidates(module, code):
        if is_source_of(function, node, module, content, is_trusted):
            return _Found(code, text, _as_def(node))
    return None


@lru_cache(maxsize=32)
def _parse_file(file: str, content: str) -> tuple[Text, ast.Module]:
    text = Text(file, content)
    return text, text.parse()


def _candidates(module: ast.Module, code: CodeType) -> Iterator[Definition]:
    """First what lies where the code says, then any other definition of that name."""
    if code.co_name == "<lambda>":
        lambdas = [node for node in ast.walk(module) if type(node) is ast.Lambda]
        yield from sorted(lambdas, key=lambda node: not _encloses(node, code))
        return
    for nodes in _statements_around(module.body, code.co_firstlineno), ast.walk(module):
        named = [x for x in nodes if type(x) is ast.FunctionDef and x.name == code.co_name]
        yield from sorted(named, key=lambda node: first_line_of(node) != code.co_firstlineno)


def _statements_around(nodes: Iterable[Any], line: int) -> Iterator[ast.AST]:
    for node in nodes:
        first = first_line_of(node) if type(node) is ast.FunctionDef else getattr(node, "lineno", 0)
        if first <= line <= getattr(node, "end_lineno", line) and not isinstance(node, ast.expr):
            yield node
            yield from _statements_around(ast.iter_child_nodes(node), line)


def _encloses(node: ast.Lambda, code: CodeType) -> bool:
    """A line may hold several lambdas, so the instructions' columns decide."""
    start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    places = ((x[0] or 0, x[2] or 0) for x in code.co_positions() if x[3])
    return node.lineno == code.co_firstlineno and all(start <= place < end for place in places)


def _as_def(node: Definition) -> ast.FunctionDef:
    if isinstance(node, ast.FunctionDef):
        return node
    body = ast.copy_location(ast.Return(node.body), node.body)
    return ast.copy_location(function_def("lambda", node.args, [body]), node)
