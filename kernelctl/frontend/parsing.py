"""A function's syntax tree, found from its code object."""

import ast
import linecache
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from kernelctl.errors import CompileError, Span
from kernelctl.frontend.annotations import Declaration
from kernelctl.frontend.text import Text, checked_nodes
from kernelctl.lazy import lazy_property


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

    @lazy_property
    def nodes(self) -> list[ast.AST]:
        return checked_nodes(self.tree.body, self.text)

    @lazy_property
    def parameters(self) -> list[ast.arg]:
        arguments = self.tree.args
        return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]

    @lazy_property
    def local_names(self) -> frozenset[str]:
        stored = (x.id for x in self.nodes if type(x) is ast.Name and type(x.ctx) is not ast.Load)
        return frozenset([*stored, *(parameter.arg for parameter in self.parameters)])

    @lazy_property
    def first_line(self) -> int:
        return _first_line(self.tree)

    @lazy_property
    def source(self) -> str:
        """The definition's own lines, from its first decorator."""
        return "\n".join(self.text.lines[self.first_line - 1 : self.tree.end_lineno]) + "\n"

    def __getstate__(self) -> dict[str, Any]:
        state = {key: getattr(self, key) for key in ("name", "text", "names", "defaults")}
        return state | {"tree": _flattened(self.tree), "declaration": self._portable_declaration()}

    def _portable_declaration(self) -> Declaration | None:
        """A function or an enum's member pickles as a name that the receiver may lack."""
        if self.declaration is None:
            return None
        signature = self.declaration.signature
        parameters = tuple(
            x._replace(default=self.defaults[x.name])
            if callable(x.default) or isinstance(x.default, int | float | tuple)
            else x
            for x in signature.parameters
        )
        return self.declaration._replace(signature=signature._replace(parameters=parameters))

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


def read_lines(function: FunctionType) -> list[str]:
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


def parse_function(function: Any, lines: list[str]) -> ParsedFunction:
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
