"""A function as the front end reads it: its syntax tree, and what its outer names stand for."""

import ast
from enum import Flag
from types import FunctionType
from typing import Any

from kernelctl.errors import Span
from kernelctl.frontend.source import scopes
from kernelctl.frontend.source.annotations import Declaration
from kernelctl.frontend.source.axis_lists import with_tuples
from kernelctl.frontend.source.desugaring import desugared
from kernelctl.frontend.source.symbols import Member, Record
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
    parent: "ParsedFunction | None" = None  # of a nested function, a lambda or a comprehension
    is_comprehension = False
    cache_size: tuple[int | None, ...] = ()  # the `maxsize` of its `lru_cache`, if it has one
    scope_types = scopes.SCOPES  # the syntax that has a scope of its own

    def __init__(self, name: str, text: Text, tree: ast.FunctionDef, is_users: bool = True) -> None:
        self.name = name
        self.text = text
        self.is_users = is_users  # rather than the library's
        self.tree = with_tuples(desugared(tree, text)) if is_users else desugared(tree, text)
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
    def kinds(self) -> frozenset[type]:
        """The classes of its nodes."""
        return frozenset(map(type, self.nodes))

    @lazy_property
    def own_nodes(self) -> list[ast.AST]:
        """Without those inside a nested scope."""
        if self.kinds.isdisjoint(self.scope_types):
            return self.nodes
        return scopes.nodes_of_scope(self.tree.body, self.scope_types)

    @lazy_property
    def is_generator(self) -> bool:
        return ast.Yield in self.kinds and any(type(x) is ast.Yield for x in self.own_nodes)

    @lazy_property
    def nested(self) -> dict[ast.AST, "ParsedFunction"]:
        """Each scope that lies directly in this one, as a function."""
        nodes = () if self.own_nodes is self.nodes else self.own_nodes
        scoped = (node for node in nodes if type(node) in self.scope_types)
        return {x: self.child(scopes.definition_of(x), type(x)) for x in scoped}

    def child(self, tree: ast.FunctionDef, kind: type) -> "ParsedFunction":
        inner = ParsedFunction(tree.name, self.text, tree, self.is_users)
        inner.parent, inner.is_comprehension = self, issubclass(kind, scopes.Comprehension)
        inner.names, inner.function, inner.scope_types = self.names, self.function, self.scope_types
        inner.dialect = self.dialect._replace(locals=(), signatures=())
        return inner

    def all_scopes(self) -> list["ParsedFunction"]:
        """It, and the functions nested in it at any depth."""
        found = [self]
        for function in found:
            found += function.nested.values()
        return found

    @lazy_property
    def local_names(self) -> frozenset[str]:
        """Those that stand for variables: its own, or an enclosing function's."""
        return self.bound_names | self.free_names

    @lazy_property
    def bound_names(self) -> frozenset[str]:
        stored = {*scopes.stored_names(self.own_nodes), *self.parameter_names}
        if self.is_comprehension:
            return frozenset(stored - (self._leaked & {*self.assigned_in_expressions}))
        return frozenset((stored | self._leaked) - self._declared(ast.Global | ast.Nonlocal))

    @lazy_property
    def free_names(self) -> frozenset[str]:
        """The variables of enclosing functions that it, or a function in it, uses."""
        if self.parent is None:
            return frozenset()
        used = {node.id for node in self.own_nodes if type(node) is ast.Name} | self.captured_names
        return frozenset(filter(self.parent._shows, used - self.bound_names - self._declared()))

    @lazy_property
    def captured_names(self) -> frozenset[str]:
        return frozenset(name for inner in self.nested.values() for name in inner.free_names)

    @lazy_property
    def read_later(self) -> frozenset[str]:
        """The captured variables that may be read after the statement that captures them."""
        lasting = (y for x, y in self.nested.items() if not scopes.is_used_at_once(x, self.parents))
        return frozenset(name for inner in lasting for name in inner.free_names)

    @lazy_property
    def cells(self) -> frozenset[str]:
        """The variables in its sight that some function assigns from inside their own."""
        inner = self.all_scopes()[1:]
        assigned = {x for y in inner for x in y.free_names & {*scopes.stored_names(y.own_nodes)}}
        inherited = self.parent.cells & self.free_names if self.parent else ()
        own = {x for x in assigned & self.bound_names if x in self.captured_names}
        return frozenset([*own, *inherited])

    @lazy_property
    def assigned_in_expressions(self) -> list[str]:
        return scopes.assigned_in_expressions(self.own_nodes) if ast.NamedExpr in self.kinds else []

    def _declared(self, kind: Any = ast.Global) -> set[str]:
        nodes: Any = () if self.kinds.isdisjoint((ast.Global, ast.Nonlocal)) else self.own_nodes
        return {name for node in nodes if isinstance(node, kind) for name in node.names}

    def _shows(self, name: str) -> bool:
        """Whether a name in a nested scope stands for a variable of this one or one around it."""
        is_inherited = self.parent and name not in self._declared() and self.parent._shows(name)
        return name in self.bound_names or bool(is_inherited)

    @lazy_property
    def _leaked(self) -> frozenset[str]:
        """The targets of `:=` in comprehensions that the function around them also uses.

        Python binds them all in that function, but the others may as well stay inside.
        """
        if self.parent and self.is_comprehension:
            return self.parent._leaked
        if ast.NamedExpr not in self.kinds:
            return frozenset()
        comprehensions, inside = [self], dict[str, set[ast.AST]]()
        for function in comprehensions:
            comprehensions += (x for x in function.nested.values() if x.is_comprehension)
            for name in function.assigned_in_expressions if function is not self else ():
                inside.setdefault(name, set()).update(function.nodes)
        names = (x for x in self.nodes if type(x) is ast.Name and x.id in inside)
        outer = self.parameter_names | self._declared(ast.Global | ast.Nonlocal)
        return frozenset(x.id for x in names if x not in inside[x.id]) | (outer & inside.keys())

    @lazy_property
    def parameter_names(self) -> frozenset[str]:
        """With those of `*args` and `**keywords`, which are not among `parameters`."""
        return frozenset(
            x.arg for x in (*self.parameters, self.tree.args.vararg, self.tree.args.kwarg) if x
        )

    @lazy_property
    def first_line(self) -> int:
        return first_line_of(self.tree)

    @lazy_property
    def source(self) -> str:
        """The definition's own lines, from its first decorator."""
        return "\n".join(self.text.lines[self.first_line - 1 : self.tree.end_lineno]) + "\n"

    def __getstate__(self) -> dict[str, Any]:
        kept = "name", "text", "names", "defaults", "dialect", "cache_size"
        state = {key: getattr(self, key) for key in kept}
        return state | {"tree": _flattened(self.tree), "declaration": self._portable_declaration()}

    def _portable_declaration(self) -> Declaration | None:
        """A function or an enum's member pickles as a name that the receiver may lack."""
        if self.declaration is None:
            return None
        signature = self.declaration.signature
        parameters = tuple(
            x._replace(default=_as_default(self.defaults[x.name]))
            if (callable(x.default) or isinstance(x.default, int | float | complex | tuple))
            and not (isinstance(x.default, Flag) or x.is_variadic)
            else x
            for x in signature.parameters
        )
        return self.declaration._replace(signature=signature._replace(parameters=parameters))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, tree=_unflattened(state["tree"]), function=None)


def _as_default(symbol: Any) -> Any:
    """A symbol, in a form that a call can take as an argument."""
    if isinstance(symbol, Member):
        return symbol.number
    if isinstance(symbol, tuple):
        items = map(_as_default, symbol)
        return symbol._holding(items) if isinstance(symbol, Record) else tuple(items)
    return symbol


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
