"""Applies the rules of lowering to the source, and hands their values on as operands."""

import ast
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kernelctl.errors import CompileError
from kernelctl.frontend.emitting import Emitter
from kernelctl.frontend.inference.liveness import Liveness
from kernelctl.frontend.inference.merges import (
    CallPath,
    MergedType,
    MergeTypes,
    Point,
    position,
    source_path,
)
from kernelctl.frontend.limits import (
    MAX_INLINED_NODES,
    MAX_NESTING,
    MAX_TUPLE_ITEMS,
    has_too_many_items,
)
from kernelctl.frontend.source.call_graph import SourceGraph
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import Contents
from kernelctl.frontend.source.syntax import unsupported
from kernelctl.frontend.source.text import TOO_DEEP_HINT
from kernelctl.frontend.state import Draft, Frame, Variables
from kernelctl.frontend.values import (
    Aggregate,
    Instance,
    Pending,
    Scalar,
    Tuple,
    Value,
    View,
    describe,
)
from kernelctl.ir.build import TEMPORARY
from kernelctl.ir.settings import Settings
from kernelctl.ir.types import U64
from kernelctl.ir.walk import variables_in
from kernelctl.language.dialects import Dialect
from kernelctl.lazy import dataclass, lazy_property

_NUMBER_HINTS = {
    **dict.fromkeys(
        [View, Pending], "index it, reduce it with sum, any or all, or use np's function of arrays"
    ),
    Tuple: "index it, or unpack it into names",
}
_MAX_WORK = 4 * MAX_INLINED_NODES  # loops are lowered again until their types settle


class Unreachable(Exception):
    """The expression has no value, because every path through a helper in it faults."""


class Split(Exception):
    """An operand is a union, so the rule must be applied to each alternative in turn."""

    def __init__(self, union: Value) -> None:
        self.union = union


@dataclass(slots=True)
class Visit:
    """A rule that is being applied, with what it takes to apply it again."""

    node: Any
    draft: Draft
    frame: Frame
    effects: int  # how many came before its last operand
    operands: list[tuple[Any, Any]]  # each expression that it has evaluated, and its value
    known: Sequence[tuple[Any, Any]] = ()  # the same, from the first time


class Context(Emitter):
    """Builds the IR. Rules call back through `evaluate` and `run`, so they need no import cycle."""

    def __init__(
        self, frame: Frame, settings: Settings, rules: Mapping[type, Callable[..., Any]]
    ) -> None:
        super().__init__(frame, settings)
        self.serial = False  # array arguments may overlap
        self.is_counted = False  # every random draw is counter-based, as on a GPU
        self.tables: dict[Any, Any] = {}
        # These only grow, so that `checkpoint` can take back an attempt.
        self.merges: MergeTypes = {}
        self.functions: dict[CallPath, Any] = {}  # the instances that have been lowered
        self.creations: list[Any] = []  # the place that made each mutable object
        self.expansions: list[tuple[ParsedFunction, int]] = []  # each copy in place, with its size
        self.postponed: list[CompileError] = []  # errors that wider types may yet cure
        self.misuses: list[CompileError] = []  # errors that became faults; see misuse.py
        self.copies = 1  # of the code here, one for each choice of alternatives of unions
        self.visiting = Visit(None, self.draft, frame, 0, [])
        self.iterators: list[tuple[Any, object]] = []  # each with its loop, or None once used
        self._rules = rules
        self._rows: dict[ParsedFunction, Any] = {}
        self._depth = self.size = self._work = 0

    @lazy_property
    def graph(self) -> SourceGraph:
        *_, kernel = self.frame.chain()
        return SourceGraph(kernel.function)

    @property
    def rules(self) -> Any:
        """The row of `rules/` for the function that is being lowered."""
        return self.rules_of(self.frame.function)

    @property
    def user_rules(self) -> Any:
        """The same, but library code converts what it stores as its caller would."""
        frame = self.frame
        while frame.library_call and frame.caller:
            frame = frame.caller
        return self.rules_of(frame.function)

    def rules_of(self, function: ParsedFunction) -> Any:
        if function not in self._rows:
            self._rows[function] = self._rules[Dialect](function.dialect)
        return self._rows[function]

    @property
    def text(self) -> Any:
        """The module text/methods.py, which is imported when a kernel first needs it."""
        return self._rules[str]()

    @property
    def flow(self) -> Liveness:
        function = self.frame.function
        if self.frame.consumer:
            return self.frame.consumer.flow
        if function not in self.liveness:
            self.liveness[function] = Liveness(function)
        return self.liveness[function]

    def variables_at(self, depth: int) -> Variables:
        """Those of a call that is expanded in place. A loop's travel with its generator."""
        found: Any = (*self.suspended, self.variables)[depth]
        return found if type(found) is dict else found.resume(self.variables_at(depth + 1))

    def shares_source(self, path: CallPath, original: CallPath) -> None:
        """Note that the reference runs the code at `path` as part of that at `original`."""
        self.source_paths[path] = source_path(self.source_paths, original)

    def record(self, node: Any, point: Point, types: dict[str, MergedType]) -> None:
        if consumer := self.frame.consumer:
            types = {name: type for name, type in types.items() if name not in consumer.names}
        if types and not self.frame.library_call:  # the reference calls NumPy instead
            self.merges[self.frame.path, position(node), point] = types

    def visit(self, node: Any, rule: Callable[..., Any] | None = None, known: Any = ()) -> Any:
        """Apply a rule, by default the one for the node's class, with errors pointing at it."""
        parent, draft, frame = self.visiting, self.draft, self.frame
        is_operand = parent.draft is draft and parent.frame is frame and isinstance(node, ast.expr)
        if is_operand and len(parent.known) > (count := len(parent.operands)):
            if parent.known[count][0] is node:
                parent.operands.append(parent.known[count])
                return parent.known[count][1]
            parent.known = ()
        rule = rule or self._rules.get(type(node))
        if rule is None:
            raise unsupported(node, self.frame.span(node))
        outer, self.node = self.node, node
        self._depth += 1
        self.size += 1
        self._work += 1
        if self._depth > MAX_NESTING:
            message = f"statements and expressions nest more than {MAX_NESTING} deep here"
            raise self.error(message, TOO_DEEP_HINT)
        if self.size > MAX_INLINED_NODES or self._work > _MAX_WORK:
            message = f"the kernel is too large: the limit is {MAX_INLINED_NODES} operations"
            raise self.error(message, "each call of a helper counts in full; use loops")
        effects = len(self.effects)
        visit = self.visiting = Visit(node, draft, frame, effects, [], known)
        try:
            value = rule(self, node)
        except (Split, CompileError) as problem:
            self.node, self.visiting = node, parent
            value = self._rules[Split](self, visit, rule, problem)
        finally:
            self.node, self.visiting = outer, parent
            self._depth -= 1
        if is_operand:
            parent.operands.append((node, value))
            parent.effects = effects
        return value

    def evaluate(self, node: ast.expr) -> Value:
        return self.settled(self.operand(node))

    def operand(self, node: ast.expr) -> Value:
        """Like `evaluate`, but an array may still be pending."""
        return self.exact(self.inexact(node))

    def inexact(self, node: ast.expr) -> Value:
        """Like `operand`, but a Python integer may still be right only in its low bits."""
        value = self.visit(node)
        if type(value) is Instance:
            held = self._rules[Instance](self, node, value)  # a union is split here
            value = held or value.cls.as_operand(self, value, node)
        return self.admitted(value, node)

    def admitted(self, value: Value, node: ast.expr) -> Value:
        """The value that a rule gave for an expression, as an operand."""
        value = self.rules.value(self, value, node)
        if type(value) is Scalar and not value.element.is_inexact:
            is_u64 = value.element == U64 and not (value.weak and value.bounds)
            self.has_unsigned_words |= is_u64 or (value.known or 0) >= 1 << 63
        return self.shallow(self.bounded(value))

    def stored(self, node: ast.expr) -> Value:
        """Like `evaluate`, for a value that is only kept or passed on, and so may be inexact."""
        return self.kept(self.inexact(node))

    def kept(self, value: Value, name: str = TEMPORARY) -> Value:
        """A value that is named, passed on or returned. In library code an array stays lazy."""
        return value if self.frame.library_call else self.settled(value, name)

    def exact(self, value: Any) -> Any:
        """The value, with each Python integer in it checked and held in one word."""
        if isinstance(value, Aggregate):
            return value.holding([self.exact(item) for item in value.items])
        is_open = type(value) is Scalar and (value.deferred or value.high)
        return self._rules[Scalar](self, value) if is_open else value

    def settled(self, value: Value, name: str = TEMPORARY) -> Value:
        return self._rules[Pending](self, value, name) if type(value) is Pending else value

    def evaluate_listed(self, node: ast.expr) -> Value:
        """Where nothing can keep or change it, a list that is written out means a tuple."""
        if not isinstance(node, ast.List) or any(type(x) is ast.Starred for x in node.elts):
            return self.evaluate(node)
        return self.visit(node, lambda *_: Tuple(tuple(map(self.evaluate, node.elts))))

    def global_container(self, symbol: Contents) -> Value:
        return self._rules[Contents](self, symbol)

    def tuple_of(self, items: tuple[Value, ...]) -> Tuple:
        """A tuple, unless it is huge: `t = (t, t)` doubles one with each line."""
        if has_too_many_items(items, lambda x: x.items if isinstance(x, Aggregate) else ()):
            message = f"this tuple is too large: the limit is {MAX_TUPLE_ITEMS} items"
            raise self.error(message, "use an array")
        return Tuple(items)

    def scalar(self, node: ast.expr) -> Scalar:
        return self.as_scalar(self.evaluate(node), node)

    def as_scalar(self, value: Value, node: Any = None) -> Scalar:
        if type(value) is Instance:
            value = value.cls.as_operand(self, value, None)
        if isinstance(value, Scalar):
            return value
        if type(value) is Instance and (number := self._rules[float](self, value)):
            return number
        hint = _NUMBER_HINTS.get(type(value), "a kernel computes with numbers and arrays of them")
        if isinstance(value, Tuple) and len(value.items) == 1:
            hint += ', as in (n,) = dims("n")'
        raise self.error(f"expected a number, not {describe(value)}", hint, node)

    def run(self, statements: list[ast.stmt]) -> None:
        function = self.frame.function
        if statements is function.tree.body and function.cells:
            self._rules[ast.arguments](self)
        for statement in statements:
            if not self.reachable:
                return
            try:
                own = self.overrides.get(statement)
                own(statement) if own else self._rules[ast.stmt](self, statement)
            except Unreachable:
                self.reachable = False

    def fixed(self, value: Value, like: str = TEMPORARY) -> Value:
        """`fix` for a whole value. The parts of a View are always fixed already."""
        if isinstance(value, Aggregate):
            self.tuple_of(value.items)  # what is kept can be doubled, as by `t = zip(t, t)`
        return self._fixed(value, like)

    def _fixed(self, value: Value, like: str) -> Value:
        if isinstance(value, Scalar):
            if self.frame.library_call and _is_pure_integer(value):
                return value  # as an expression, so that equal extents are seen to be equal
            return self.bounded(value).rewritten(lambda part: self.fix(part, like))
        if isinstance(value, Aggregate):
            return value.holding([self._fixed(item, like) for item in value.items])
        return value

    def checkpoint(self) -> Callable[[], None]:
        """A function that takes back all that is lowered from now on."""
        logs: list[Any] = [self.sites, self.remarks, self.merges, self.functions, self.postponed]
        logs += self.draft, self.reads, self.effects, self.write_guards, self.iterators
        for frame in self.frame.chain():
            logs += frame.returns, *(jump.edges for loop in frame.loops for jump in loop[:2])
            if not frame.consumer:
                break
        logs += (scope.caught for scope in self.handlers)
        logs += self.creations, self.expansions
        lengths, size, variables = list(map(len, logs)), self.size, dict(self.variables)

        def rewind() -> None:
            for log, length in zip(logs, lengths, strict=True):
                while len(log) > length:
                    log.popitem() if isinstance(log, dict) else log.pop()
            self.size, self.variables, self.reachable = size, dict(variables), True

        return rewind


def _is_pure_integer(value: Scalar) -> bool:
    is_plain = value.is_python_integer and not (value.cases or value.high)
    return is_plain and not any(x.mutable for x in variables_in([value.expression]))
