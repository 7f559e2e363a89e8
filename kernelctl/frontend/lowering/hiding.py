"""Which changing numbers a kernel can take as hidden arguments.

A constant can do more than an argument: it may be an axis or a tuple's index, it leaves out the
branch that is not taken, and its arithmetic has no bound. So the kernel is lowered both ways, and a
number is hidden only if that changes no type and cannot overflow.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any

from kernelctl.errors import CompileError
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.merges import VALUE, CallPath, position
from kernelctl.frontend.lowering.kernel import lower_in, new_context
from kernelctl.frontend.source.call_graph import GROWING_FUNCTIONS
from kernelctl.frontend.source.guards import Path, Values, Within
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.reading import Reader
from kernelctl.frontend.source.snapshot import Snapshot, take_snapshot
from kernelctl.frontend.values import Pending, Scalar, Tuple, View
from kernelctl.ir.signature import Specialisation
from kernelctl.language.source import KernelSource

_MAGNITUDE_BITS = 62  # leaves room for a sign and a carry
_EXPLOSIVE_OPERATORS = (ast.Pow, ast.LShift)


def snapshot_for(source: KernelSource, chosen: Specialisation) -> tuple[Snapshot, Values]:
    """Today's snapshot, in which that variant means what it would with every number a constant."""
    code = source.code.given(chosen.hosts)
    while True:
        snapshot, values = code.today()
        if snapshot.suits(chosen):
            return snapshot, values
        if needed := _needed_as_constants(source, snapshot, values, chosen):
            code.history.constant |= needed
            code.forget(snapshot)
        else:
            snapshot.suited.add(repr(chosen))
            return snapshot, values


def _needed_as_constants(
    source: KernelSource, snapshot: Snapshot, values: Values, chosen: Specialisation
) -> set[Path]:
    """If there are none, it narrows the guard of each integer to where it cannot overflow."""

    def hiding(paths: Collection[Path]) -> Snapshot:
        return take_snapshot(source.code.given(chosen.hosts), Reader(hide=paths, in_place=True))[0]

    def headroom(trial: Snapshot) -> int | None:
        try:
            return _Trace.of(source, trial, chosen).headroom_beside(constant)
        except CompileError:
            return None

    constant = _Trace.of(source, hiding(()), chosen)
    if (spare := headroom(snapshot)) is None:
        alone = {path for path in snapshot.changing if headroom(hiding([path])) is None}
        return alone or set(snapshot.changing)
    for guard, value in values.items():
        if type(guard.test) is Within:
            bound = 1 << (value.bit_length() + spare)
            guard.test = Within(max(guard.test.low, -bound), min(guard.test.high, bound))
    return set()


class _Trace(Context):
    """A lowering that keeps the value of each expression."""

    values: dict[tuple[CallPath, Any], Any]
    sources: dict[CallPath, ParsedFunction]
    results: Any

    @classmethod
    def of(cls, source: KernelSource, snapshot: Snapshot, chosen: Specialisation) -> "_Trace":
        trace = new_context(snapshot.function, source.settings, cls)
        trace.values, trace.sources = {}, {}
        trace.results = lower_in(trace, source, snapshot, chosen).info.results
        return trace

    def visit(self, node: Any, rule: Callable[..., Any] | None = None, known: Any = ()) -> Any:
        path = self.frame.path
        self.sources[path] = self.frame.function
        self.values[path, node] = value = super().visit(node, rule, known)
        return value

    def headroom_beside(self, constant: "_Trace") -> int | None:
        """How many bits the hidden integers may grow by, or None if the meaning differs."""
        shared = self.values.keys() & constant.values.keys()
        if (
            self.results != constant.results
            or any(x.topic == "warning" for x in self.remarks.keys() - constant.remarks.keys())
            or any(_type(self.values[x]) != _type(constant.values[x]) for x in shared)
            or any(map(self._mixes_types, self.merges.keys() - constant.merges.keys()))
        ):
            return None
        largest, degree = 0, 1
        for path, function in self.sources.items():
            for node, bits in self._integer_arithmetic(constant, path, function):
                if bits is None:
                    return None
                largest = max(largest, bits)
                degree += isinstance(getattr(node, "op", None), ast.Mult)
        if largest > _MAGNITUDE_BITS:
            return None
        return (_MAGNITUDE_BITS - largest) // degree if largest else 64

    def _mixes_types(self, merge: Any) -> bool:
        """Whether the values that may meet at a merge have more than one type."""
        path, place, _ = merge
        elements = defaultdict(set)
        for node in self.sources[path].nodes:
            for name, source in _flows(node, place):
                if (path, source) in self.values:
                    elements[name].add(_type(self.values[path, source], weakness=False))
        inner = (*path, place)  # a helper's results
        for node in self.sources[inner].nodes if inner in self.sources else ():
            if type(node) is ast.Return and (inner, node.value) in self.values:
                elements[VALUE].add(_type(self.values[inner, node.value], weakness=False))
        return any(len(elements[name]) > 1 for name in self.merges[merge])

    def _integer_arithmetic(
        self, constant: "_Trace", path: CallPath, function: ParsedFunction
    ) -> Iterator[tuple[ast.AST, int | None]]:
        """Each operation that only constants make exact, and the bits of its value, if bounded."""
        bits: dict[ast.AST, int] = {}  # of the Python integers that `constant` knows
        hidden: set[ast.AST] = set()  # those of them that are no longer known
        for node in reversed(function.nodes):
            known = _integer(constant.values.get((path, node)))
            operands = [x for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr)]
            has_hidden = not hidden.isdisjoint(operands)
            if known is not None:
                bits[node] = known.bit_length()
                if (path, node) in self.values and _integer(self.values[path, node]) is None:
                    hidden.add(node)
            elif type(node) is ast.BinOp and all(x in bits for x in operands):
                # The inner operations of a chain have no value of their own.
                sizes = [bits[x] for x in operands]
                bits[node] = sum(sizes) if type(node.op) is ast.Mult else max(sizes) + 1
                hidden.update([node] * has_hidden)
            if not has_hidden:
                continue
            match node:
                case ast.BinOp(base, ast.Pow(), exponent) if exponent in hidden:
                    if not _is_float(constant.values.get((path, base))):
                        yield node, None
                case ast.BinOp(_, sign) if node in bits:
                    yield node, None if isinstance(sign, _EXPLOSIVE_OPERATORS) else bits[node]
                case ast.AugAssign(_, sign, value):
                    yield node, None if isinstance(sign, _EXPLOSIVE_OPERATORS) else bits[value]
                case ast.Call(ast.Name("pow"), [_, _, _]):
                    pass  # its modulus bounds it
                case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
                    if name in GROWING_FUNCTIONS:
                        yield node, None


def _flows(node: ast.AST, place: Any) -> Iterator[tuple[str, ast.AST]]:
    """The expressions that show a variable's types, or those of a merge at `place`."""
    match node:
        case ast.Name(name):
            yield name, node
        case ast.Assign(targets, value):
            yield from ((x.id, value) for x in targets if type(x) is ast.Name)
        case ast.IfExp(_, first, second) if position(node) == place:
            yield from ((VALUE, first), (VALUE, second))
        case ast.BoolOp(_, items) | ast.Call(ast.Name("min" | "max"), items):
            yield from ((VALUE, item) for item in items if position(node) == place)


def _integer(value: Any) -> int | None:
    is_python_integer = isinstance(value, Scalar) and value.weak and type(value.known) is int
    return value.known if is_python_integer else None


def _is_float(value: Any) -> bool:
    if isinstance(value, Scalar) and value.cases:
        return False
    return isinstance(value, Scalar | View | Pending) and value.element.is_float


def _type(value: Any, weakness: bool = True) -> Any:
    if isinstance(value, Scalar):
        return value.type if weakness else value.element
    if isinstance(value, View | Pending):
        return value.element, len(value.shape)
    if isinstance(value, Tuple):
        return tuple([_type(item, weakness) for item in value.items])
    return None
