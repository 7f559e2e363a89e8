"""Python's scoping rules on syntax alone, and each nested scope as a function of its own.

A comprehension becomes the generator function that Python makes of it. Its first iterable is
evaluated outside, and passed in:

    (f(x) for x in a if x)    ->    def <genexpr>(items):
                                        for x in items:
                                            if x:
                                                yield f(x)
"""

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
SCOPES = frozenset([ast.FunctionDef, ast.Lambda, *Comprehension.__args__])
# No source can spell a name with a dot, and the IR shows only what comes before it.
ITEMS, CLOSURE = "items.0", "closure.0"

_CONSUMERS = ("all", "any", "dict", "list", "max", "min", "set", "sorted", "sum", "tuple")
_NAMES = {
    ast.Lambda: "<lambda>",
    ast.ListComp: "<listcomp>",
    ast.SetComp: "<setcomp>",
    ast.DictComp: "<dictcomp>",
    ast.GeneratorExp: "<genexpr>",
}


def placed(new: Any, old: ast.AST) -> Any:
    """`new`, with the place of `old` on each of its nodes that has none."""
    pending = [new]
    for node in pending:
        if node._attributes and not hasattr(node, "lineno"):
            pending += ast.iter_child_nodes(ast.copy_location(node, old))
        elif not node._attributes:
            pending += ast.iter_child_nodes(node)
    return new


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def store(name: str) -> ast.Name:
    return ast.Name(name, ast.Store())


def assignment(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([store(name)], value)


def function_def(name: str, arguments: ast.arguments, body: list[ast.stmt]) -> ast.FunctionDef:
    """A definition with whatever other fields this version of Python wants."""
    tree: Any = ast.parse("def _(): pass").body[0]
    tree.name, tree.args, tree.body = name, arguments, body
    return tree


def function_of(node: Any, parameters: Iterable[str], body: list[ast.stmt]) -> ast.FunctionDef:
    """A function that stands for a comprehension."""
    names = [placed(ast.arg(name), node) for name in parameters]
    arguments = ast.arguments([], names, None, [], [], None, [])
    return ast.copy_location(function_def(_NAMES[type(node)], arguments, body), node)


def definition_of(node: Any) -> ast.FunctionDef:
    """A nested function, a lambda or a comprehension, as a `def`."""
    if type(node) is ast.FunctionDef:
        return node
    if type(node) is ast.Lambda:
        body = placed(ast.Return(node.body), node.body)
        return ast.copy_location(function_def(_NAMES[ast.Lambda], node.args, [body]), node)
    is_dict = type(node) is ast.DictComp
    item = placed(ast.Tuple([node.key, node.value], ast.Load()), node) if is_dict else node.elt
    statement = placed(ast.Expr(ast.Yield(item)), item)
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            statement = placed(ast.If(test, [statement], []), test)
        items = placed(load(ITEMS), clause.iter) if clause is node.generators[0] else clause.iter
        statement = placed(ast.For(clause.target, items, [statement], []), clause.target)
    return function_of(node, [ITEMS], [statement])


def defaults_of(arguments: ast.arguments) -> list[tuple[str, ast.expr]]:
    positional = [*arguments.posonlyargs, *arguments.args]
    last = positional[len(positional) - len(arguments.defaults) :]
    pairs = zip(
        (*last, *arguments.kwonlyargs), (*arguments.defaults, *arguments.kw_defaults), strict=True
    )
    return [(parameter.arg, value) for parameter, value in pairs if value]


def _evaluated_outside(scope: Any) -> list[ast.expr]:
    if isinstance(scope, Comprehension):
        return [scope.generators[0].iter]
    return [*getattr(scope, "decorator_list", ()), *(x for _, x in defaults_of(scope.args))]


def all_nodes(root: ast.AST) -> list[ast.AST]:
    """What `ast.walk` gives, in a third of its time."""
    found = [root]
    for node in found:
        for field in node._fields:
            value = getattr(node, field, None)
            if type(value) is list:
                found += [item for item in value if isinstance(item, ast.AST)]
            elif isinstance(value, ast.AST):
                found.append(value)
    return found


def nodes_of_scope(roots: Iterable[ast.AST], scopes: Collection[type] = SCOPES) -> list[ast.AST]:
    """The nodes under `roots`, with each nested scope but not what is inside it."""
    found = list(roots)
    for node in found:
        if type(node) in scopes:
            found += _evaluated_outside(node)
        else:
            found += (child for child in ast.iter_child_nodes(node) if child._fields)
    return found


def stored_names(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if type(node) is ast.Name and type(node.ctx) is not ast.Load:
            yield node.id
        elif isinstance(node, ast.FunctionDef | ast.ExceptHandler) and node.name:
            yield node.name


def assigned_in_expressions(nodes: Iterable[ast.AST]) -> list[str]:
    """The targets of `:=`."""
    return [node.target.id for node in nodes if type(node) is ast.NamedExpr]


def imported_names(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, and the dotted name that it stands for."""
    for node in nodes:
        if type(node) is ast.ImportFrom:
            module = "." * node.level + (node.module or "")
            yield from ((x.asname or x.name, f"{module}.{x.name}") for x in node.names)
        elif type(node) is ast.Import:
            for alias in node.names:
                package = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (package, package)


def is_used_at_once(scope: ast.AST, parents: Mapping[ast.AST, ast.AST]) -> bool:
    """Whether nothing of a nested scope can run after the expression that holds it."""
    if not isinstance(scope, Comprehension) or any(type(x) is ast.Lambda for x in ast.walk(scope)):
        return False
    callee = getattr(parents.get(scope), "func", None)
    return type(scope) is not ast.GeneratorExp or getattr(callee, "id", None) in _CONSUMERS
