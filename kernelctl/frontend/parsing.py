"""A function's syntax tree, with a snapshot of the outer names that it uses."""

import ast
import builtins
import linecache
import sys
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import IntEnum
from functools import cached_property, lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any

from kernelctl.errors import CompileError, Span
from kernelctl.frontend import annotations
from kernelctl.frontend.annotations import Declaration
from kernelctl.frontend.limits import MAX_NESTING, MAX_TABLE_BYTES
from kernelctl.frontend.symbols import Library, Namespace, Record, library_of
from kernelctl.frontend.text import Text, checked_nodes
from kernelctl.ir.signature import Parameter
from kernelctl.ir.types import BY_NUMPY_NAME
from kernelctl.language.dimensions import Dimension
from kernelctl.language.scalars import ScalarKind
from kernelctl.language.source import KernelSource

# The attributes that a function reads of a name, and of those in turn.
Uses = dict[str, "Uses"]


class ParsedFunction:
    """A kernel or a helper, from Python or from TOML. Nobody may change its tree.

    Only the parameters' names and the body of `tree` matter: `defaults` holds the default values,
    and a kernel's `declaration` its types. A plain helper has none, and its annotations mean
    nothing, as in Python. `span(node)` gives a node's true place in the user's file.
    """

    def __init__(self, name: str, text: Text, tree: ast.FunctionDef) -> None:
        self.name = name
        self.text = text
        self.tree = tree
        self.names: dict[str, Any] = {}
        self.defaults: dict[str, Any] = {}
        self.declaration: Declaration | None = None
        self.function: FunctionType | None = None  # where there is one; it is not pickled

    @property
    def file(self) -> str:
        return self.text.file

    def span(self, node: ast.AST) -> Span:
        return self.text.span(node)

    def lookup(self, name: str) -> Any:
        """What a name that is not local stands for (see `symbols`), or a KeyError."""
        return self.names[name]

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return checked_nodes(self.tree.body, self.text)

    @cached_property
    def parameters(self) -> list[ast.arg]:
        arguments = self.tree.args
        return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]

    @cached_property
    def local_names(self) -> frozenset[str]:
        stored = (x.id for x in self.nodes if type(x) is ast.Name and type(x.ctx) is not ast.Load)
        return frozenset([*stored, *(parameter.arg for parameter in self.parameters)])

    @cached_property
    def first_line(self) -> int:
        return _first_line(self.tree)

    @cached_property
    def source(self) -> str:
        """The definition's own lines, from its first decorator."""
        return "\n".join(self.text.lines[self.first_line - 1 : self.tree.end_lineno]) + "\n"

    def __getstate__(self) -> dict[str, Any]:
        kept = ("name", "text", "names", "defaults", "declaration")
        return {key: getattr(self, key) for key in kept} | {"tree": _flattened(self.tree)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, tree=_unflattened(state["tree"]), function=None)


def _flattened(tree: ast.AST) -> list[tuple[type, dict[str, Any]]]:
    """The nodes, each with the numbers of its children, since pickle recurses on a deep tree."""
    nodes = list(ast.walk(tree))
    numbers = {node: number for number, node in enumerate(nodes)}

    def link(value: Any) -> Any:
        if isinstance(value, list):
            return [link(item) for item in value]
        return {"node": numbers[value]} if isinstance(value, ast.AST) else value

    return [(type(node), {key: link(x) for key, x in vars(node).items()}) for node in nodes]


def _unflattened(records: list[tuple[type, dict[str, Any]]]) -> Any:
    nodes: list[Any] = [ast.AST.__new__(kind) for kind, _ in records]

    def follow(value: Any) -> Any:
        if isinstance(value, list):
            return [follow(item) for item in value]
        return nodes[value["node"]] if isinstance(value, dict) else value

    for node, (_, fields) in zip(nodes, records, strict=True):
        vars(node).update({key: follow(value) for key, value in fields.items()})
    return nodes[0]


class KernelCode:
    """What a `KernelSource` is lowered from.

    `pinned` is set by the first compilation that succeeds, and from then on fixes the constants.
    """

    def __init__(self, pinned: ParsedFunction | None, function: Any = None) -> None:
        self.pinned = pinned
        self.function = function
        # Read now, because the file may be edited before the first call.
        self.lines = _read_lines(function) if isinstance(function, FunctionType) else []
        self.enclosing: dict[str, Any] = {}  # locals that only text annotations mention

    def parse(self) -> ParsedFunction:
        return self.pinned or Snapshot().kernel(self)

    def outline(self) -> ParsedFunction:
        """The kernel with its declaration, but perhaps without its outer names."""
        return self.pinned or self._outline

    @cached_property
    def _outline(self) -> ParsedFunction:
        parsed = _parse(self.function, self.lines)
        parsed.declaration = _declare(parsed, self.function, self.enclosing)
        return parsed

    def __reduce__(self) -> tuple[Any, ...]:
        return KernelCode, (self.parse(),), {"lines": self.lines}


def parse_source(source: KernelSource) -> ParsedFunction:
    """The kernel, with the constants that it was first compiled with, or else today's."""
    return source.code.parse()


class Snapshot:
    """Copies functions, and all that they reach, out of the running program."""

    def __init__(self) -> None:
        self._functions: dict[Any, ParsedFunction] = {}
        self._lines: dict[tuple[str, int], list[str]] = {}
        self._depth = 0

    def kernel(self, code: KernelCode) -> ParsedFunction:
        if code.pinned or code in self._functions:
            return code.pinned or self._functions[code]
        outline = code.outline()
        self._lines[outline.file, id(code.function.__globals__)] = code.lines
        parsed = ParsedFunction(outline.name, outline.text, outline.tree)
        parsed.declaration = declaration = outline.declaration
        self._fill(code, parsed, code.function)
        assert declaration is not None
        for name in declaration.signature.dimensions:
            parsed.names.setdefault(name, Dimension.named(name))
        return parsed

    def helper(self, function: FunctionType) -> ParsedFunction:
        if function not in self._functions:
            key = function.__code__.co_filename, id(function.__globals__)
            parsed = _parse(function, self._lines.get(key) or _read_lines(function))
            self._fill(function, parsed, function)
        return self._functions[function]

    def _fill(self, key: Any, parsed: ParsedFunction, function: FunctionType) -> None:
        parsed.function = function
        scope = _scope(function)
        uses = _outer_uses(parsed)
        self._functions[key] = parsed
        for name in uses:
            if name in scope:
                parsed.names[name] = self.symbol(scope[name], uses[name])
        parsed.defaults = {key: self.symbol(x, {}) for key, x in _defaults(function).items()}

    def symbol(self, value: Any, uses: Uses) -> Any:
        if self._depth >= MAX_NESTING:
            return Namespace(f"nested more than {MAX_NESTING} levels deep")
        self._depth += 1
        try:
            return self._copy(value, uses)
        except CompileError as error:
            # It matters only if the kernel goes on to use the name.
            return Namespace(f"a function that cannot be compiled: {error.message}")
        finally:
            self._depth -= 1

    def _copy(self, value: Any, uses: Uses) -> Any:
        if (numeric := _numpy_symbol(value)) is not None:
            return numeric
        if value is None or isinstance(value, bool | Dimension | ScalarKind):
            return value
        for plain in (int, float, str):
            if isinstance(value, plain) and (not uses or isinstance(value, IntEnum)):
                return plain(value)
        if isinstance(value, tuple) and (hasattr(value, "_fields") or not uses):
            items = tuple(self.symbol(item, {}) for item in value)
            if not hasattr(value, "_fields"):
                return items
            return Record.of(dict(zip(value._fields, items, strict=True)))
        if library := library_of(value):
            return library
        if isinstance(source := _attribute(value, "source"), KernelSource):
            return self.kernel(source.code)
        function = _attribute(value, "py_func") or value  # sees through Numba's decorators
        if isinstance(function, FunctionType):
            return self.helper(function)
        kind = (
            "built-in function" if isinstance(value, BuiltinFunctionType) else type(value).__name__
        )
        namespace = Namespace(f"{'an' if kind[0] in 'aeiouAEIOU' else 'a'} {kind}")
        for name in uses:
            if (member := _attribute(value, name)) is not None:
                namespace.members[name] = self.symbol(member, uses[name])
        return namespace


def _attribute(value: Any, name: str) -> Any:
    with suppress(Exception):  # a property can raise anything
        return getattr(value, name)
    return None


def _numpy_symbol(value: Any) -> Any:
    numpy = sys.modules.get("numpy")
    if numpy is None or not isinstance(value, numpy.ndarray | numpy.generic | numpy.dtype):
        return None
    if isinstance(value, numpy.dtype):
        return Library(f"numpy.{value.name}")
    if value.dtype.name not in BY_NUMPY_NAME:
        return Namespace(f"of type {value.dtype}")
    if value.ndim == 0:
        return value[()]
    if value.nbytes > MAX_TABLE_BYTES:
        return Namespace(f"an array of over {MAX_TABLE_BYTES} bytes, too large for a constant")
    copy = numpy.array(value, dtype=value.dtype.name, order="C")
    copy.flags.writeable = False
    return copy


def _scope(function: FunctionType) -> Mapping[str, Any]:
    closure = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            closure[name] = cell.cell_contents
    return ChainMap(closure, function.__globals__, vars(builtins))


def _defaults(function: FunctionType) -> dict[str, Any]:
    positional = function.__code__.co_varnames[: function.__code__.co_argcount]
    pairs = zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
    return dict(pairs) | (function.__kwdefaults__ or {})


def _outer_uses(parsed: ParsedFunction) -> Uses:
    uses: Uses = {}
    for node in parsed.nodes:
        path = []
        while type(node) is ast.Attribute:
            path.append(node.attr)
            node = node.value
        if type(node) is ast.Name and node.id not in parsed.local_names:
            level = uses
            for name in (node.id, *reversed(path)):
                level = level.setdefault(name, {})
    return uses


def _declare(parsed: ParsedFunction, function: Any, enclosing: dict[str, Any]) -> Declaration:
    arguments = parsed.tree.args
    if starred := arguments.vararg or arguments.kwarg:
        raise CompileError(
            "a kernel cannot take * or ** parameters", parsed.span(starred), "name each parameter"
        )
    names = ChainMap(enclosing, _scope(function))  # type: ignore[arg-type]
    written, defaults = function.__annotations__, _defaults(function)
    parameters = []
    for node in parsed.parameters:
        name, type, span = node.arg, None, parsed.span(node.annotation or node)
        if name in written and not annotations.says_nothing(written[name], names, span):
            type = annotations.parameter_type(written[name], names, span)
        kinds = node in arguments.kwonlyargs, node in arguments.posonlyargs
        default = defaults.get(name)
        is_none = name in defaults and default is None
        parameters.append(Parameter(name, type, default, *kinds, parsed.span(node), is_none))
    returns = None
    if "return" in written:
        span = parsed.span(parsed.tree.returns or parsed.tree)
        returns = annotations.return_type(written["return"], names, span)
    return Declaration(annotations.signature_of(parameters), returns)


def _read_lines(function: FunctionType) -> list[str]:
    file = function.__code__.co_filename
    # `load` keeps the text that it ran, since the file may change before the first call.
    loader: Any = function.__globals__.get("__loader__")
    if hasattr(loader, "imported_lines") and loader.path == file:
        return list(loader.imported_lines)
    linecache.checkcache(file)
    return linecache.getlines(file, function.__globals__)


@lru_cache(maxsize=32)
def _parse_file(file: str, content: str) -> tuple[Text, ast.Module]:
    text = Text(file, content)
    return text, text.parse()


def _parse(function: Any, lines: list[str]) -> ParsedFunction:
    if not isinstance(function, FunctionType):
        message = f"a kernel is made from a function, not a {type(function).__name__}"
        raise CompileError(message, hint="call it from a plain 'def', and decorate that")
    code = function.__code__
    span = Span(code.co_filename, code.co_firstlineno)
    if not lines:
        hint = "define it in a file or a notebook; python -c, exec and the plain prompt keep none"
        raise CompileError(f"the source of {code.co_name!r} cannot be found", span, hint)
    content = "".join(line if line.endswith("\n") else f"{line}\n" for line in lines)
    text, module = _parse_file(code.co_filename, content)
    tree = _find_lambda(module, code) if code.co_name == "<lambda>" else _find_def(module, code)
    if tree is None:
        hint = "if its file has changed since it was imported, import it again"
        raise CompileError(f"there is no plain 'def {code.co_name}' on this line", span, hint)
    return ParsedFunction(code.co_name, text, tree)


def _first_line(node: ast.FunctionDef) -> int:
    return min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])


def _statements_around(nodes: Iterable[Any], line: int) -> Iterator[ast.AST]:
    for node in nodes:
        first = _first_line(node) if type(node) is ast.FunctionDef else getattr(node, "lineno", 0)
        if first <= line <= getattr(node, "end_lineno", line) and not isinstance(node, ast.expr):
            yield node
            yield from _statements_around(ast.iter_child_nodes(node), line)


def _find_def(module: ast.Module, code: CodeType) -> ast.FunctionDef | None:
    wanted = code.co_name, code.co_firstlineno
    for node in _statements_around(module.body, code.co_firstlineno):
        if type(node) is ast.FunctionDef and (node.name, _first_line(node)) == wanted:
            return node
    return None


def _find_lambda(module: ast.Module, code: CodeType) -> ast.FunctionDef | None:
    """The lambda as a `def`. A line may hold several, so its instructions' columns decide."""
    places = [(x[0] or 0, x[2] or 0) for x in code.co_positions() if x[3]]
    for node in reversed(list(ast.walk(module))):
        if type(node) is ast.Lambda and node.lineno == code.co_firstlineno:
            start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
            if places and all(start <= place < end for place in places):
                body = ast.copy_location(ast.Return(node.body), node.body)
                return ast.copy_location(function_def("lambda", node.args, [body]), node)
    return None


def function_def(name: str, arguments: ast.arguments, body: list[ast.stmt]) -> ast.FunctionDef:
    """A definition with whatever other fields this version of Python wants."""
    tree: Any = ast.parse("def _(): pass").body[0]
    tree.name, tree.args, tree.body = name, arguments, body
    return tree
