"""The state of one lowering: where it is, what it has emitted, and what it has found out."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import field
from typing import Any, NamedTuple

from kernelctl.errors import Caller, CompileError, Span, exception_named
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
from kernelctl.frontend.values import (
    Aggregate,
    Binding,
    Deferred,
    Instance,
    Pending,
    Scalar,
    Tuple,
    Value,
    View,
    describe,
)
from kernelctl.ir.build import TEMPORARY, TRUE, Names
from kernelctl.ir.definition import FaultKind, Site
from kernelctl.ir.intervals import Interval, lies_in, result_interval
from kernelctl.ir.nodes import Body, Check, Constant, Expression, Index, Let, Operation, Variable
from kernelctl.ir.remarks import Remark, Topic
from kernelctl.ir.settings import Settings
from kernelctl.ir.signature import MAX_DIMENSION, ScalarType
from kernelctl.ir.types import I64, U64, Type, limits
from kernelctl.ir.walk import variables_in, with_bodies
from kernelctl.language.dialects import Dialect
from kernelctl.lazy import dataclass, lazy_property

# Statements, and nested lists that are filled in once the types at a merge are known.
Draft = Any
Variables = dict[str, Binding]

_NUMBER_HINTS = {
    **dict.fromkeys(
        [View, Pending], "index it, reduce it with sum, any or all, or use np's function of arrays"
    ),
    Tuple: "index it, or unpack it into names",
}
_MAX_EXPRESSION_DEPTH = 8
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
    frame: "Frame"
    effects: int  # how many came before its last operand
    operands: list[tuple[Any, Any]]  # each expression that it has evaluated, and its value
    known: Sequence[tuple[Any, Any]] = ()  # the same, from the first time


class Edge(NamedTuple):
    """One way into a merge. What it must assign is added to `draft` later."""

    draft: Draft
    variables: Variables


class Rewritten(NamedTuple):
    """Part of a draft, and what to make of its statements once they are all known."""

    body: Draft
    change: Callable[[Body], Body]


@dataclass(slots=True)
class Jump:
    """The end of a Block, and the edges that lead there."""

    label: str
    edges: list[Edge] = field(default_factory=list)


class Loop(NamedTuple):
    exit: Jump
    next: Jump
    parallel: bool


@dataclass(slots=True)
class Frame:
    """The body of a kernel or of an IR function, or one call that is expanded in place."""

    function: ParsedFunction
    path: CallPath
    dimensions: dict[str, Expression] | None  # None in a plain helper
    constants: Variables  # of the kernel whose TOML file this comes from
    caller: "Frame | None" = None
    returns: list[tuple[Edge, Span]] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    # Of a library function: the user's call, where its errors, faults and remarks all point.
    library_call: Span | None = None
    call: Caller | None = None  # of a user's helper that is expanded in place
    consumer: Any = None  # of a running generator; see lowering/yielding.py

    def chain(self, inlined_only: bool = False) -> Iterator["Frame"]:
        """It and its callers, out to the kernel, or as far as they are expanded in place."""
        frame: Frame | None = self
        while frame and (frame.call or frame.library_call or not inlined_only):
            yield frame
            frame = frame.caller

    def span(self, node: ast.AST) -> Span:
        return self.library_call or self.function.span(node)


class _Body:
    """The state of the one IR body that is being written: the kernel's or a function's."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.node: Any = frame.function.tree  # where errors and new statements point
        self.variables: Variables = {}
        self.reachable = True
        self.draft: Draft = []
        self.whole_draft = self.draft
        self.handlers: list[Any] = []  # the Scope of each `try` around here; see handlers.py
        self.handling: list[Any] = []  # the exception of each `except` around here
        self.suspended: list[Any] = []  # of each caller whose callee is expanded in place
        self.loop_depth = 0
        self.innermost_loop: object = object()  # or else what stands for this body
        self.parallel_counters: list[Expression] = []  # of the enclosing pranges
        self.overrides: dict[ast.stmt, Any] = {}  # how those lower the statements that they reduce
        self.reads: list[frozenset[str]] = []
        self.effects: list[frozenset[str]] = []  # the arrays written, or none for a print
        self.write_guards: list[Callable[[View], None]] = []  # each may refuse a later write
        self.guesses: Any = None  # about memory order, while arrays/guesses.py allows them


class _Facts:
    """What has been learnt of the values so far. It stays true when an attempt is taken back."""

    def __init__(self) -> None:
        self.extents: set[Expression] = set()  # known to be valid as an array's extent
        self.short_extents: set[Expression] = set()  # known to be 0 or 1
        self.greatest_extents: dict[Expression, int] = {}  # of slices such as a[i : i + 3]
        self.broadcasts: dict[Expression, frozenset[Expression]] = {}  # what stretches to each
        self.allocations: set[Variable] = set()  # no two of these pointers are equal
        self.divisors: set[Variable] = set()  # of NumPy's integer divisions, which accept a zero
        self.choices: set[Variable] = set()  # the conditions of np.where
        self.index_sources: dict[Expression, Expression] = {}  # what each Index was given
        self.in_order: set[Expression] = set()  # the counters of pranges that must run serially
        self.has_unsigned_words = False  # the source has a u64, or a constant from 2**63 up
        self.subtracts_wide = False  # some difference has an operand that may reach 2**63
        self.float_conversions = 0  # at merges so far; a constant condition would have spared them
        # By kind of stand-in: None once one is made, or the error of a test that it would mislead.
        self.stand_ins: dict[Type | None, CompileError | None] = {}
        # Type inference keeps its guesses, so that an inner loop or function settles only once.
        self.loop_types: dict[Any, Any] = {}
        self.instances: list[Any] = []  # each function with each signature; see functions.py
        self.repeated: dict[ParsedFunction, bool] = {}  # whether its copies have grown too large
        self.conditions: dict[Expression, Expression] = {}  # what each boolean variable stands for
        self.heap: Any = None  # the types of mutable objects, once there is one; see objects/
        self.source_paths: dict[CallPath, CallPath] = {}  # see `shares_source`
        self.thawed: set[str] = set()  # see containers/thawing.py
        self.has_frozen = False
        self.containers: dict[str, Value] = {}  # those among the arguments, by path
        # By an argument's path: what each return gives the host, to update the caller's object.
        self.write_backs: dict[str, Callable[[], Value | None]] = {}
        self.python_totals: set[str] = set()  # the variables reduced with Python's integers
        self.declared: dict[ParsedFunction, dict[str, ScalarType]] = {}
        self.liveness: dict[ParsedFunction, Liveness] = {}


class Context(_Body, _Facts):
    """Builds the IR. Rules call back through `evaluate` and `run`, so they need no import cycle."""

    def __init__(
        self, frame: Frame, settings: Settings, rules: Mapping[type, Callable[..., Any]]
    ) -> None:
        _Body.__init__(self, frame)
        _Facts.__init__(self)
        self.settings = settings
        self.serial = False  # array arguments may overlap
        self.intrinsics: Mapping[Any, str] | None = None  # set for a library function
        self.names = Names()
        self.tables: dict[Any, Any] = {}
        # These only grow, so that `checkpoint` can take back an attempt.
        self.sites: dict[Site, int] = {}
        self.remarks: dict[Remark, None] = {}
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

    @contextmanager
    def new_body(self) -> Iterator[None]:
        """Set this body aside while another is written."""
        fresh = vars(_Body(self.frame))
        outer = {name: getattr(self, name) for name in fresh}
        vars(self).update(fresh, node=self.node)
        try:
            yield
        finally:
            vars(self).update(outer)

    @property
    def span(self) -> Span:
        return self.frame.span(self.node)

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

    def error(self, message: str, hint: str | None = None, node: Any = None) -> CompileError:
        return CompileError(message, self.frame.span(node or self.node), hint)

    def remark(self, topic: Topic, message: str, hint: str, span: Span | None = None) -> None:
        self.remarks[Remark(topic, span or self.span, message, hint)] = None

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
        if type(value) is Scalar and not value.element.is_float:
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

    def bounded(self, value: Any) -> Any:
        """An integer, with the bounds that its expression shows."""
        if type(value) is not Scalar or value.bounds or not value.element.is_integer:
            return value
        if type(value.expression) is Constant:
            return value
        bounds, marks = self._bounds_of(value.expression), (value.wrapped, value.member)
        return Scalar(
            value.expression, value.weak, bounds, value.high, value.cases, value.deferred, *marks
        )

    def _bounds_of(self, expression: Expression, depth: int = _MAX_EXPRESSION_DEPTH) -> Interval:
        if type(expression) is Constant:
            return int(expression.value), int(expression.value)
        if expression in self.extents:
            return 0, MAX_DIMENSION
        found = None
        if type(expression) is Operation and depth and not expression.operands[-1].type.is_float:
            *rest, last = (self._bounds_of(x, depth - 1) for x in expression.operands[-2:])
            is_cast = expression.operator == "cast"
            found = (
                last if is_cast else result_interval(expression.operator, *[*rest, last, last][:2])
            )
        return found if found and lies_in(found, expression.type) else limits(expression.type)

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

    def emit(self, statement: Any) -> None:
        if self.handlers and type(statement) in (Check, Index) and statement.site is not None:
            site = list(self.sites)[statement.site]
            if any(scope.take(self, statement, site) for scope in reversed(self.handlers)):
                return
        self.draft.append(statement)

    def gap(self) -> Draft:
        """A place here for statements that are decided later."""
        gap: Draft = []
        self.draft.append(gap)
        return gap

    def edge(self) -> Edge:
        return Edge(self.gap(), self.variables)

    @contextmanager
    def into(self, draft: Draft) -> Iterator[Draft]:
        outer, self.draft = self.draft, draft
        try:
            yield draft
        finally:
            self.draft = outer

    def let(self, expression: Expression, like: str = TEMPORARY) -> Variable:
        variable = self.names.variable(expression.type, like)
        self.draft.append(Let(variable, expression, self.span))
        if expression.type.is_bool:
            self.conditions[variable] = expression
        return variable

    def share(self, expression: Expression) -> Expression:
        """A form of `expression` that is cheap to use more than once."""
        return self.let(expression) if type(expression) is Operation else expression

    def shared(self, value: Scalar) -> Scalar:
        return self.bounded(value).rewritten(self.share)

    def shallow(self, value: Any) -> Any:
        if type(value) is not Scalar:
            return value
        if not (value.cases or value.high or _deeper_than(value.expression, _MAX_EXPRESSION_DEPTH)):
            return value

        def bounded_depth(part: Expression) -> Expression:
            return self.let(part) if _deeper_than(part, _MAX_EXPRESSION_DEPTH) else part

        return value.rewritten(bounded_depth)

    def fix(self, expression: Expression, like: str = TEMPORARY) -> Expression:
        """A form of `expression` that no later assignment can change."""
        if type(expression) is Operation or (type(expression) is Variable and expression.mutable):
            return self.let(expression, like)
        return expression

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

    def site(self, kind: FaultKind, message: str, subject: str = "", unsigned: bool = False) -> int:
        site = self.new_site(kind, message, subject)._replace(unsigned=unsigned)
        return self.sites.setdefault(site, len(self.sites))

    def new_site(self, kind: FaultKind, message: str, subject: str = "") -> Site:
        calls = tuple(x.call for x in self.frame.chain(inlined_only=True) if x.call)
        return Site(kind, message, self.span, subject, False, calls)

    def check(
        self, condition: Expression, kind: FaultKind, message: str, *values: Expression
    ) -> None:
        """Fault unless `condition` holds. The values are integers, and only the first a u64."""
        if condition != TRUE and self.intrinsics is None:
            self.emit(self._check(condition, kind, message, values))

    def limit(
        self, condition: Expression, kind: FaultKind, message: str, *values: Expression
    ) -> None:
        """Like `check`, where Python would go on. So no `except` can catch the fault."""
        if condition != TRUE and self.intrinsics is None:
            self.draft.append(self._check(condition, kind, message, values))

    def catches(self, exception: str) -> bool:
        """Whether an `except` around here takes that built-in exception."""
        scopes = self.handlers
        return any(x.clause_for(exception_named(exception), False) is not None for x in scopes)

    def raise_if_caught(self, condition: Expression, exception: str, message: str) -> None:
        """Python's check, which a kernel makes only for an `except` that waits for it."""
        if condition != TRUE and self.catches(exception):
            site = self.site("raise", f"{exception}: {message}", exception)
            self.emit(Check(condition, site, (), self.span))

    def _check(
        self, condition: Expression, kind: FaultKind, message: str, values: Sequence[Expression]
    ) -> Check:
        unsigned = bool(values) and values[0].type.kind == "uint"
        wide = tuple(x if x.type == I64 else Operation("cast", I64, (x,)) for x in values)
        return Check(condition, self.site(kind, message, "", unsigned), wide, self.span)

    @property
    def checks_overflow(self) -> bool:
        return self.settings.checked and self.intrinsics is None

    def defer(
        self, condition: Expression, message: str, *values: Expression, kind: FaultKind = "overflow"
    ) -> Deferred:
        """A check that is made here if anything comes to require it."""
        deferred = Deferred(condition=condition)
        if condition != TRUE and self.checks_overflow:
            deferred.checked = (self._check(condition, kind, message, values),)
            self.emit(deferred)
        return deferred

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


def _deeper_than(expression: Expression, depth: int) -> bool:
    if type(expression) is not Operation:
        return False
    for operand in expression.operands if depth else ():
        if type(operand) is Operation and _deeper_than(operand, depth - 1):
            return True
    return depth == 0


def finished(draft: Draft) -> Body:
    """The statements of a draft, with every gap closed up."""
    body: list[Any] = []
    for item in draft:
        if type(item) is list:
            body += finished(item)
        elif type(item) is Deferred:
            body += item.statements()
        elif type(item) is Rewritten:
            body += item.change(finished(item.body))
        else:
            body.append(with_bodies(item, finished))
    return tuple(body)


def escaped(text: str) -> str:
    """The user's text as part of a fault's message template."""
    return text.replace("{", "{{").replace("}", "}}")
