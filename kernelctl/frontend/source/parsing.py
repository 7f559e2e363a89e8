"""A function as the front end reads it: its syntax tree, and what its outer names stand for."""

import ast
from types import FunctionType
from typing import Any

from kernelctl.errors import Span
from kernelctl.frontend.source.annotations import Declaration
from kernelctl.frontend.source.text import Text, checked_nodes
from kernelctl.language.dialects import PYTHON, Dialect
from kernelctl.lazy import lazy_property


class ParsedFunction:
    """A kernel or a helper, from Python or from TOML. Nobody may change its tree.

    Only the parameters' names and the body of `tree` matter: `defaults` holds the default values,
    and a kernel's `declaration` its types. A plain helper has none, and its annotations mean
    nothing, as in Python. `span(node)` gives a node's true place in the user's file.
    """

    dialect: Dialect = PYTHON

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
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    @lazy_property
    def parameters(self) -> list[ast.arg]:
        arguments = self.tree.args
        return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]

    @lazy_property
    def local_names(self) -> frozenset[str]:
        stored = (x.id for x in self.nodes if type(x) is ast.Name and type(x.ctx) is not ast.Load)
        caught = (x.name for x in self.nodes if type(x) is ast.ExceptHandler and x.name)
        return frozenset([*stored, *caught, *self.parameter_names])

    @lazy_property
    def parameter_names(self) -> frozenset[str]:
        """With that of `*args`, which is not among `parameters`."""
        return frozenset(x.arg for x in (*self.parameters, self.tree.args.vararg) if x)

    @lazy_property
    def first_line(self) -> int:
        return first_line_of(self.tree)

    @lazy_property
    def source(self) -> str:
        """The definition's own lines, from its first decorator."""
        return "\n".join(self.text.lines[self.first_line - 1 : self.tree.end_lineno]) + "\n"

    def __getstate__(self) -> dict[str, Any]:
        state = {
            key: getattr(self, key) for key in ("name", "text", "names", "defaults", "dialect")
        }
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


def first_line_of(node: ast.FunctionDef) -> int:
    return min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])


def function_def(name: str, arguments: ast.arguments, body: list[ast.stmt]) -> ast.FunctionDef:
    """A definition with whatever other fields this version of Python wants."""
    tree: Any = ast.parse("def _(): pass").body[0]
    tree.name, tree.args, tree.body = name, arguments, body
    return tree
