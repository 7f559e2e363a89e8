"""Which helpers a kernel's source mentions, how often, and what their syntax shows."""

import ast
from collections import Counter
from collections.abc import Iterator
from typing import Any

from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import FileConstant, Namespace
from kernelctl.language.source import Mapped

_SMALL_FACTOR = 1 << 6
_GROWING_OPERATORS = ast.Pow | ast.LShift | ast.Mod
GROWING_FUNCTIONS = frozenset(["pow", "power", "factorial", "comb", "perm", "prod", "lcm"])


class SourceGraph:
    """A mention counts as a call, since a function that is passed on is called somewhere."""

    def __init__(self, kernel: ParsedFunction) -> None:
        self._callees: dict[ParsedFunction, list[ParsedFunction]] = {}
        pending = [kernel]
        for function in pending:
            if function not in self._callees:
                symbols = _outer_symbols(function)
                self._callees[function] = [x for x in symbols if isinstance(x, ParsedFunction)]
                pending += self._callees[function]
        self.mentions = Counter(pending[1:])
        self._reached: dict[ParsedFunction, list[ParsedFunction]] = {}

    def reached_from(self, function: ParsedFunction) -> list[ParsedFunction]:
        """Those that it may call, at any depth."""
        if function not in self._reached:
            found = list(dict.fromkeys(self._callees.get(function, ())))
            for callee in found:
                found += [x for x in dict.fromkeys(self._callees[callee]) if x not in found]
            self._reached[function] = found
        return self._reached[function]

    def is_recursive(self, function: ParsedFunction) -> bool:
        return function in self.reached_from(function)

    def nodes_under(self, function: ParsedFunction) -> list[ast.AST]:
        """Its own syntax and that of all that it may call."""
        functions = dict.fromkeys([function, *self.reached_from(function)])
        return [node for each in functions for node in each.nodes]

    def file_constants(self, function: ParsedFunction) -> list[str]:
        """The entries of a TOML file's [constants] that it or its callees read."""
        symbols = (
            x for each in (function, *self.reached_from(function)) for x in _outer_symbols(each)
        )
        return [symbol.name for symbol in symbols if isinstance(symbol, FileConstant)]

    def invariant_parameters(self, function: ParsedFunction) -> set[str]:
        """Those that every recursive call passes on unchanged."""
        cycle = {x for x in self.reached_from(function) if function in self.reached_from(x)}
        calls = [
            node
            for node in function.nodes
            if type(node) is ast.Call and _symbol_of(function, node.func) is function
        ]
        if cycle != {function} or len(calls) != self._callees[function].count(function):
            return set()
        names = (x for x in function.nodes if type(x) is ast.Name)
        found = function.parameter_names - {x.id for x in names if type(x.ctx) is not ast.Load}
        positional = [x.arg for x in (*function.tree.args.posonlyargs, *function.tree.args.args)]
        for call in calls:
            given = [
                *zip(positional, call.args, strict=False),
                *((x.arg, x.value) for x in call.keywords),
            ]
            if any(type(x) is ast.Starred for x in call.args) or len(call.args) > len(positional):
                return set()
            found -= {name for name, value in given if getattr(value, "id", None) != name}
        return set(found)


def grows_integers(node: ast.AST) -> bool:
    """Whether an operation may need its operands' bounds or values to be exact past 64 bits."""
    match node:
        case ast.BinOp(left, ast.Mult(), right) | ast.AugAssign(left, ast.Mult(), right):
            return not any(map(_is_small_literal, (left, right)))
        case ast.BinOp(_, sign) | ast.AugAssign(_, sign):
            return isinstance(sign, _GROWING_OPERATORS)
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
            return name in GROWING_FUNCTIONS
    return False


def _is_small_literal(node: ast.expr) -> bool:
    value = node.value if isinstance(node, ast.Constant) else None
    return type(value) is float or (type(value) is int and value <= _SMALL_FACTOR)


def _symbol_of(function: ParsedFunction, node: ast.AST) -> Any:
    if type(node) is ast.Attribute:
        owner = _symbol_of(function, node.value)
        return owner.members.get(node.attr) if isinstance(owner, Namespace) else None
    is_outer = type(node) is ast.Name and node.id not in function.local_names
    return function.names.get(node.id) if is_outer else None  # type: ignore[attr-defined]


def _outer_symbols(function: ParsedFunction) -> Iterator[Any]:
    pending = [*function.defaults.values(), *(_symbol_of(function, x) for x in function.nodes)]
    for symbol in pending:
        if isinstance(symbol, tuple):
            pending += symbol
        elif isinstance(symbol, Mapped):
            yield symbol.function
        elif symbol is not None:
            yield symbol
