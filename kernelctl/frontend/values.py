"""What an expression of the source can stand for while it is lowered: one class for each kind."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import field, replace
from enum import IntEnum
from types import EllipsisType
from typing import Any, NamedTuple

from kernelctl.errors import CompileError, Span
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import ExceptionClass, Library, Namespace, scalar_type_of
from kernelctl.ir import build
from kernelctl.ir.intervals import Interval
from kernelctl.ir.nodes import Array, Body, Constant, Expression, If, Variable
from kernelctl.ir.signature import Host, ScalarType, Structure
from kernelctl.ir.types import BOOL, C128, F64, I64, Type, limits
from kernelctl.language.scalars import ScalarKind
from kernelctl.language.source import Mapped
from kernelctl.lazy import dataclass

# Where an array's memory can come from, besides a parameter. None is an identifier.
LOCAL, CONSTANT = "<local>", "<constant>"
READ_ONLY = "<read-only>"  # beside the origins of a diagonal, a broadcast or a sliding window
STORED = "<stored>"  # beside the origins of an array that has been in an object
UNNAMED = frozenset([LOCAL, CONSTANT, READ_ONLY, STORED])

WHOLE = 65  # any demand past the 64 bits that are always right


class Term(NamedTuple):
    """How a value was computed, from operands that no assignment can change."""

    operator: str
    operands: tuple["Scalar", ...]


@dataclass(slots=True, eq=False)
class Deferred:
    """The overflow checks behind a Python integer, made only if all of its bits are used.

    Machine arithmetic gets the low 64 bits right, however large the integer grows. So each
    operation leaves its check unmade, and each use asks for as many bits as it needs. A mask needs
    few; an index or a comparison needs all, which switches on every check behind the value. In a
    draft, this stands for the statements of its own check.
    """

    # Each operand's checks, and how many more of that operand's bits than of this value's count.
    sources: list[tuple["Deferred", int]] = field(default_factory=list)
    checked: Body = ()
    unchecked: Body = ()  # what runs if the low bits are enough
    condition: Expression = build.TRUE  # under which this step does not overflow
    term: Term | None = None
    mark: int = 0  # above the number of each variable in `term` and `condition`
    unsigned: "Scalar | None" = None  # the same bits read as a u64, which is exact for longer
    refusal: CompileError | None = None
    guards: list[Expression] = field(default_factory=list)  # where it was lifted out of branches
    needed: int = 0

    def require(self, bits: int = WHOLE) -> None:
        pending = [(self, bits)]
        while pending:
            node, bits = pending.pop()
            if (bits := min(bits, WHOLE)) > node.needed:
                node.needed = bits
                pending += [(source, bits + more) for source, more in node.sources]

    def depend_on(self, sources: Iterable["Deferred"]) -> None:
        """Add the values that reach a merge, which may already have been used."""
        for source in sources:
            self.sources.append((source, 0))
            source.require(self.needed)

    def statements(self) -> Body:
        if self.needed < WHOLE:
            return self.unchecked
        if self.refusal:
            raise self.refusal
        body = self.checked
        for guard in self.guards if body else ():
            body = (If(guard, body, (), body[0].span),)
        return body


class Case(NamedTuple):
    """One of the types that a number may have, and the condition under which it does."""

    type: ScalarType
    bounds: Interval
    flag: Expression
    digits: Expression | None = None  # an integer's low 64 bits, where a float would round it

    def rewritten(self, change: Callable[[Expression], Expression]) -> "Case":
        return Case(self.type, self.bounds, change(self.flag), self.digits and change(self.digits))


@dataclass(frozen=True, slots=True)
class Scalar:
    """A number. A weak integer constant is exact, so only `numbers.convert` makes it valid IR.

    A Python integer is an i64, or if it may reach 2**63, a u64 plus 2**64 times `high`.
    """

    expression: Expression
    weak: bool = False
    bounds: Interval | None = None  # of an integer, where its type and expression do not tell
    high: Expression | None = None  # 0 or -1; None is 0
    cases: tuple[Case, ...] = ()  # after a merge of several types; see forms.py
    deferred: Deferred | None = None  # until those checks are made, only its low bits are right
    wrapped: Span | None = field(default=None, compare=False)  # narrow arithmetic that may overflow
    member: "Class | None" = None  # the IntEnum that it belongs to

    @property
    def is_python_integer(self) -> bool:
        return self.weak and self.expression.type.is_integer

    @property
    def has_digits(self) -> bool:
        """Whether it is held as a float, and also as the integer that it may be."""
        return any(case.digits for case in self.cases)

    @property
    def interval(self) -> Interval:
        """The values that an integer or a boolean may have."""
        if type(self.expression) is Constant and self.high is None and not self.element.is_complex:
            return int(self.expression.value), int(self.expression.value)
        return self.bounds or limits(self.expression.type)

    def rewritten(self, change: Callable[[Expression], Expression]) -> "Scalar":
        """With `change` applied to each expression that it holds."""
        cases = tuple([case.rewritten(change) for case in self.cases])
        high, expression = self.high and change(self.high), change(self.expression)
        marks = self.deferred, self.wrapped, self.member
        return Scalar(expression, self.weak, self.bounds, high, cases, *marks)

    @property
    def element(self) -> Type:
        return self.expression.type

    @property
    def type(self) -> ScalarType:
        return ScalarType(self.expression.type, self.weak)

    @property
    def known(self) -> Any:
        """Its value if that is known at compile time, or else None."""
        is_known = type(self.expression) is Constant and self.high is None and not self.deferred
        return self.expression.value if is_known else None  # type: ignore[union-attr]


def literal(value: complex) -> Scalar:
    inexact = C128 if isinstance(value, complex) else F64
    element = BOOL if isinstance(value, bool) else I64 if isinstance(value, int) else inexact
    return Scalar(Constant(element, value), weak=True)


class Class:
    """What the items of an Instance mean. Classes are equal if their instances can be merged.

    Operators, subscripts and built-ins reach it as special methods; see lowering/protocols.py.
    """

    host: Host | None = None  # the user's own class
    builtin = ""  # or Python's, as `isinstance` knows it: "builtins.range"
    updates_in_place = False  # whether `x += y` leaves the name `x` as it is
    takes_arrays = False  # whether its methods read their arguments as NumPy's functions do
    holds_unions = False  # whether its methods take any item, so that instances merge item by item

    def describe(self, instance: "Aggregate") -> str:
        """For an error message, such as "a list of f32"."""
        raise NotImplementedError

    def method(self, context: Any, name: str) -> Callable[..., "Value"] | None:
        """What lowers a call of a method, given the context, the instance and the arguments."""
        return None

    def attribute(self, context: Any, instance: "Aggregate", name: str) -> "Value | None":
        return None

    def set_attribute(self, context: Any, instance: "Aggregate", name: str, value: "Value") -> None:
        message = f"cannot assign to the attribute {name!r} of {self.describe(instance)}"
        raise context.error(message, "it cannot change; make a new one")

    def as_operand(self, context: Any, instance: "Instance", node: Any) -> "Value":
        """What the expression `node` gives to the syntax around it. With None, to arithmetic."""
        return instance

    def place(self, context: Any, instance: "Instance", key: "Value") -> "View | None":
        """The elements that a subscript names, if they are an array's."""
        return None

    def stored(self, context: Any, instance: Any) -> Any:
        """The instance as a container or a mutable object may keep it."""
        return instance

    def member_names(self) -> Iterable[str]:
        """To suggest in place of a name that it lacks."""
        return ()

    def exported(self, context: Any, instance: "Instance") -> "Value | None":
        """What a kernel returns for it: usually an instance of `Exported`. None if it cannot."""
        return None


@dataclass(frozen=True)
class Exported(Class):
    """Part of a result, which the host builds as the `Structure` with these fields says."""

    kind: str
    fields: tuple[str, ...] = ()
    static: Any = None
    host: Host | None = None

    def describe(self, instance: "Aggregate") -> str:
        return f"a value of the kind {Structure('', self.kind, host=self.host)}"


@dataclass(frozen=True, slots=True)
class Tuple:
    items: tuple["Value", ...]
    fields: tuple[str, ...] = ()  # of a named tuple,
    cls: Class | None = None  # and the class that has its methods

    def holding(self, items: Iterable["Value"]) -> "Tuple":
        return Tuple(tuple(items), self.fields, self.cls)


@dataclass(frozen=True, slots=True)
class Instance:
    """A value of any other class, made of simpler values. Merges and calls see only those."""

    items: tuple["Value", ...]
    cls: Class

    def holding(self, items: Iterable["Value"]) -> "Instance":
        return Instance(tuple(items), self.cls)


Aggregate = Tuple | Instance


@dataclass(frozen=True, slots=True)
class Reference:
    """A pointer to a mutable object. It is only ever an item of an Instance."""

    pointer: Expression
    type: Any  # an ObjectType of objects/inference.py


def identity_of(value: object) -> Expression | None:
    """The pointer that tells a mutable instance from all others."""
    last = value.items[-1] if isinstance(value, Instance) and value.items else None
    return last.pointer if isinstance(last, Reference) else None


class Axis(NamedTuple):
    """An axis of a view: each step along it is `step` elements along an axis of the root."""

    root_axis: int
    extent: Expression
    step: Expression = build.ONE


NEW_AXIS = Axis(0, build.ONE, build.ZERO)

# Axes from the outermost in memory to the innermost, or None if only the strides can tell.
AxisOrder = tuple[int, ...] | None


@dataclass(frozen=True, slots=True)
class View:
    """An array, as a mapping onto a root. Accesses keep the root's indices, for the prover."""

    root: Array
    start: tuple[Expression, ...]  # the root's index of the view's first element
    axes: tuple[Axis, ...]
    origins: frozenset[str]  # the parameters that it may lie in, or LOCAL or CONSTANT
    name: str  # what the source calls it, with `skipped` axes already indexed
    skipped: int = 0
    root_order: AxisOrder = None

    @classmethod
    def whole(
        cls, root: Array, origins: frozenset[str], name: str, order: AxisOrder = None
    ) -> "View":
        axes = tuple(Axis(number, extent) for number, extent in enumerate(root.shape))
        if root.strides == build.row_major(root.base, root.element, root.shape).strides:
            order = tuple(range(len(axes)))
        return cls(root, (build.ZERO,) * len(axes), axes, origins, name, root_order=order)

    @property
    def order(self) -> AxisOrder:
        """Of its own axes. A new axis could go anywhere, and so keeps its place."""
        moving = [k for k, axis in enumerate(self.axes) if axis != NEW_AXIS]
        known = self.root_order
        if known is None:
            return tuple(range(len(self.axes))) if len(moving) < 2 else None
        ranked = iter(sorted(moving, key=lambda k: known.index(self.axes[k].root_axis)))
        return tuple(next(ranked) if k in moving else k for k in range(len(self.axes)))

    @property
    def element(self) -> Type:
        return self.root.element

    @property
    def shape(self) -> tuple[Expression, ...]:
        return tuple(axis.extent for axis in self.axes)

    def at(self, index: Expression) -> "View":
        """The view with its first axis fixed at an index that is in range."""
        axis, start = self.axes[0], list(self.start)
        start[axis.root_axis] = build.add(start[axis.root_axis], build.multiply(index, axis.step))
        return replace(self, start=tuple(start), axes=self.axes[1:], skipped=self.skipped + 1)

    def called(self, name: str) -> "View":
        return (
            self if (name, 0) == (self.name, self.skipped) else replace(self, name=name, skipped=0)
        )

    def as_array(self) -> Array:
        """The same elements, with the mapping folded into an offset and strides."""
        root = self.root
        strides = tuple(build.multiply(root.strides[x.root_axis], x.step) for x in self.axes)
        offset = build.element_offset(root, self.start)
        return Array(root.base, root.element, self.shape, strides, offset, root.bytewise)


class Cost(IntEnum):
    """What one element of a pending array takes to compute."""

    CHEAP = 0
    COSTLY = 1  # a division, a maths function or a gather
    LOOP = 2  # a reduction


@dataclass(frozen=True, slots=True, eq=False)
class Pending:
    """A lazy array: it has no memory yet, only a rule that computes one element.

    In a user's code it lasts within one expression. Library code may name it and use it again.
    """

    element: Type
    shape: tuple[Expression, ...]
    compute: Callable[..., Scalar]  # given a nest and positions in it, emits one element
    origins: frozenset[str]  # of the arrays that it reads
    cost: Cost
    operations: int
    elementwise: bool  # its operands do their own broadcasting
    frame: Any  # the function
    node: Any  # and the expression that made it,
    draft: list[Any]  # room for its loops at that place,
    effects: int  # and how many writes came before
    order: Any = None  # how NumPy would lay it out, as arrays/orders.py describes
    selected: Any = None  # if a mask picks its elements, as arrays/masks.py describes
    memory: list[View] = field(default_factory=list, init=False)  # once it has been stored


@dataclass(frozen=True, slots=True)
class Static:
    """What exists only at compile time: None, a string, a type, a function or a module."""

    symbol: Any


NONE = Static(None)


class DataType(ScalarKind):
    """The symbol of a `np.dtype`, which compares differently from the scalar class `.type`."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Iteration:
    """What a `for` runs over: `item(counter)`, for each counter from `start` up to `stop`."""

    start: Expression
    stop: Expression
    item: Callable[[Expression], "Value"]
    parallel: bool = False
    counter_is_item: bool = False


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A variable that it is an error to read. `problem` follows its name in the message."""

    problem: str
    hint: str


UNSET = Unreadable("is read before it is set", "give it a value first")


@dataclass(frozen=True, slots=True)
class MaybeUnset:
    """A variable that may be unset, as a loop's own is after a loop that ran no iteration."""

    value: "Value"
    is_set: Expression = build.TRUE
    problem: Unreadable | None = None  # what it is otherwise; None for a loop's own variable


@dataclass(slots=True, eq=False)
class Accumulator:
    """An outer variable while a `prange` reduces it. `joined` takes in each value that it meets."""

    variable: Variable
    operator: str
    type: ScalarType
    joined: ScalarType
    term_type: ScalarType | None  # the terms' promotion, without the start
    python_terms: Interval | None  # the bounds of the terms that are Python's integers
    is_declared: bool  # by an annotation, so that every term is converted to `type`
    deferred: Deferred  # the checks behind a total that is a Python integer
    # A Python integer's high word, or beside a NumPy integer, the result for Python's terms alone.
    beside: Variable | None
    is_python: Variable | None  # whether no term so far has been NumPy's
    # Where all terms are Python's, the NumPy types that the start may have, which they must fit.
    fixed_starts: list[Case] = field(default_factory=list)
    has_terms: Variable | None = None  # where the result's type depends on that


Value = Scalar | Tuple | Instance | Reference | View | Pending | Static | Iteration
# Reading a variable turns these into a Value or an error.
Binding = Value | Unreadable | MaybeUnset | Accumulator


def views_in(values: Iterable[Binding]) -> Iterator[View]:
    for value in values:
        if isinstance(value, View):
            yield value
        elif isinstance(value, Aggregate):
            yield from views_in(value.items)


def is_updated_in_place(value: Binding | None) -> bool:
    """Whether `x += y` leaves the name `x` as it is."""
    return isinstance(value, View) or (isinstance(value, Instance) and value.cls.updates_in_place)


def describe(value: Binding) -> str:
    """The value's kind, for an error message."""
    match value:
        case Scalar():
            return describe_type(value.type)
        case Tuple(cls=Class() as cls) | Instance(cls=cls):
            return cls.describe(value)
        case Tuple(items):
            return f"a tuple of {len(items)}"
        case View() | Pending():
            return f"a {len(value.shape)}-D array of {value.element}"
        case Static(None):
            return "None"
        case Static(EllipsisType()):
            return "'...'"
        case Static(str()):
            return "a string"
        case Static(bytes()):
            return "a bytes object"
        case Static(ExceptionClass(exception)):
            return f"the class {exception.__name__!r}"
        case Static(Library() as library):
            return str(library)
        case Static(ParsedFunction() | Mapped() as function):
            return f"the function {function.name!r}"
        case Static(Namespace(description)):
            return description
        case Static(symbol) if scalar_type_of(symbol):
            return f"the type {symbol}"
        case MaybeUnset(inner):
            return describe(inner)
    return "an iterator"


def describe_type(type: ScalarType) -> str:
    name = "complex number" if type == (C128, True) else str(type)
    return f"{'an' if name[0] in 'if' and name != 'float' else 'a'} {name}"
