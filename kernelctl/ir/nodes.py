"""The IR: pure expressions, and a tree of statements.

Every name is defined once in a kernel or function, by a parameter or a statement, and is visible
from there to the end of the enclosing body. Statements carry source spans. Expressions carry none,
so that equal expressions compare equal.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeVar, dataclass_transform

from kernelctl.errors import Span
from kernelctl.ir.types import Type
from kernelctl.lazy import dataclass

_Class = TypeVar("_Class")


@dataclass_transform(frozen_default=True, eq_default=False)
def node(cls: type[_Class]) -> type[_Class]:
    """An immutable record that compares by identity, unless it defines `__eq__`.

    Only the type checker forbids changes: a frozen dataclass is far slower to define and to build.
    """
    cls.__repr__ = _describe  # type: ignore[method-assign]
    return dataclass(slots=True, eq=False)(cls)


def _describe(record: Any) -> str:
    fields = ", ".join(repr(getattr(record, name)) for name in record.__match_args__)
    return f"{type(record).__name__}({fields})"


@node
class Constant:
    """A bool, int or float that its type holds exactly; for a vector, one or a tuple of them."""

    type: Type
    value: Any

    # By text, since 0.0 and -0.0 must differ and NaN must equal itself.
    def __eq__(self, other: object) -> bool:
        if type(other) is not Constant or self.type != other.type:
            return False
        if type(self.value) is int is type(other.value):
            return self.value == other.value
        return repr(self.value) == repr(other.value)

    def __hash__(self) -> int:
        return hash(self.value if type(self.value) is int else repr(self.value))


@node
class Variable:
    """`name` is the user's own for a parameter or dimension, and `stem.number` for the rest."""

    name: str
    type: Type
    mutable: bool = False

    def __eq__(self, other: object) -> bool:
        return (
            type(other) is Variable
            and self.name == other.name
            and self.type == other.type
            and self.mutable == other.mutable
        )

    def __hash__(self) -> int:
        return hash(self.name)


@node
class Operation:
    """An operator of `operators.ARITY`."""

    operator: str
    type: Type
    operands: tuple[Expression, ...]
    detail: tuple[int, ...] = ()

    def __eq__(self, other: object) -> bool:
        return (
            type(other) is Operation
            and self.operator == other.operator
            and self.operands == other.operands
            and self.type == other.type
            and self.detail == other.detail
        )

    def __hash__(self) -> int:
        return hash((self.operator, self.type, self.operands, self.detail))


Expression = Constant | Variable | Operation


class Array(NamedTuple):
    """Element `index` lies `offset + sum(index * strides)` units past the pointer `base`.

    A unit is one element, or one byte if `bytewise`. All expressions are i64. A view is another
    Array on the same base, and its elements may have another type and size.
    """

    base: Variable
    element: Type
    shape: tuple[Expression, ...]
    strides: tuple[Expression, ...]
    offset: Expression
    bytewise: bool = False

    @property
    def layout(self) -> tuple[Any, ...]:
        """On one base, equal indices of arrays with equal layouts lead to the same bytes."""
        return self.element.size, self.strides, self.offset, self.bytewise


class Lanes(NamedTuple):
    """How a vector access spreads out: lane k is `k * step` units past the indexed element.

    An index may also be a vector. Lanes that are off in `mask` touch no memory.
    """

    step: Expression
    mask: Expression | None = None


class Schedule(NamedTuple):
    """What passes have decided about a loop."""

    lanes: int = 1
    granule: int = 1  # threads split the loop only at multiples of this
    cold: bool = False  # a fallback that is rarely run, so kept small
    threads: bool = True  # whether a parallel loop may go to threads
    hot: bool = False  # a register tile's inner loop, which is unrolled
    strips: bool = False  # each iteration is a strip of the source loop, which may get lanes
    generated: bool = False  # by an array statement, so its iterations are known not to conflict
    fusible: bool = False  # a generated loop that may be joined with its neighbours
    remainder: bool = False  # the few iterations that a vector or unrolled loop leaves over
    tolerant: bool = False  # a prange that runs in order, and is not refused, if it must conflict


@node
class Let:
    """Defines an immutable variable."""

    variable: Variable
    value: Expression
    span: Span


@node
class Declare:
    """Defines a mutable variable. Without a value, it is assigned before it is used."""

    variable: Variable
    value: Expression | None
    span: Span
    accurate: bool = False  # an f64 sum that must be as accurate as NumPy's pairwise one


@node
class Assign:
    """Sets a mutable variable, never one declared outside the enclosing parallel loop."""

    variable: Variable
    value: Expression
    span: Span


@node
class Reduce:
    """`variable = operator(variable, value)`, in any order.

    This is how a parallel loop changes an outer variable. That loop does not read the variable,
    and uses one operator for it. A sum or product with a `site` faults there if it leaves i64.
    """

    variable: Variable
    operator: str
    value: Expression
    span: Span
    site: int | None = None


@node
class Index:
    """Defines an i64 `variable` as `value`, plus `extent` if it is negative and `wraps`.

    Faults at `site` with the values (`value`, `extent`) unless that is in range. With no site,
    nothing is checked.
    """

    variable: Variable
    value: Expression
    extent: Expression
    wraps: bool
    site: int | None
    span: Span


@node
class Check:
    """Faults at `site`, reporting up to four integer `values`, unless `condition` holds."""

    condition: Expression
    site: int
    values: tuple[Expression, ...]
    span: Span


@node
class Load:
    """Defines `variable` as an element. Indices are i64 and in range."""

    variable: Variable
    array: Array
    indices: tuple[Expression, ...]
    span: Span
    lanes: Lanes | None = None


@node
class Store:
    array: Array
    indices: tuple[Expression, ...]
    value: Expression
    span: Span
    lanes: Lanes | None = None
    streaming: bool = False  # whole cache lines of it are aligned, and bypass the cache


@node
class Update:
    """`element = operator(element, value)`, safe where parallel iterations share the element.

    It is computed in the type of `value` and cast back. Passes turn it into a load and a store
    where they can; one that reaches a target is atomic.
    """

    array: Array
    indices: tuple[Expression, ...]
    operator: str
    value: Expression
    span: Span
    shared: bool = True  # other threads may update the element
    spread: bool = False  # any first index will do, since the rows are combined afterwards


@node
class Atomic(Update):
    """An Update that also defines `variable` as the element's old value. All have its type.

    It has one more operator, "exchange", which stores `value`: always, or if the element equals
    `expected`. Analyses take it for an Update, and its effect FETCH keeps rewrites away.
    """

    variable: Variable = None  # type: ignore[assignment]
    expected: Expression | None = None


@node
class Allocate:
    """Defines a pointer to new, unset memory for a row-major array. No extent is negative.

    The memory lives while any pointer variable holds it. If there is none to be had, faults at
    `site` with the size in bytes, or -1 when that overflows.

    With `cells`, it is rows of bytes that start with so many empty pointer cells; see objects.py.
    """

    variable: Variable
    element: Type
    shape: tuple[Expression, ...]
    site: int
    span: Span
    cells: int | None = None
    cyclic: bool = False  # one row, which may come to reach itself through cells
    zeroed: bool = False  # its bytes start as zeros. Only a CPU's late passes ask for that


@node
class Table:
    """Defines a pointer to read-only elements, given as little-endian bytes."""

    variable: Variable
    element: Type
    data: bytes
    span: Span


class Compound:
    """A statement that holds others. `walk` keeps the list of them here, once it has made it."""

    __slots__ = ("walked",)
    walked: list[Statement]


@node
class If(Compound):
    condition: Expression
    then: Body
    otherwise: Body
    span: Span
    rare: bool = False  # `then` seldom runs, so it is never run speculatively


@node
class For(Compound):
    """Counts an immutable i64 from `start` up to `stop`, both evaluated once.

    The front end leaves `step` at 1, and derives the index of a stepped range from the counter.
    `origin` numbers the source's loops while passes run (ir/loops.py), and every copy keeps it.
    """

    variable: Variable
    start: Expression
    stop: Expression
    body: Body
    parallel: bool
    span: Span
    step: int = 1
    schedule: Schedule = Schedule()
    origin: int = 0


@node
class While(Compound):
    """Repeats until a `Leave` ends it. The test is the body's first `If`."""

    body: Body
    span: Span
    origin: int = 0


@node
class Block(Compound):
    """A body that `Leave` can jump to the end of.

    Around a loop it serves `break`; around a loop's body, `continue`; around an inlined helper,
    `return`.
    """

    label: str
    body: Body
    span: Span


@node
class Leave:
    """Ends an enclosing Block, never one outside the enclosing parallel loop."""

    label: str
    span: Span


@node
class Return:
    """Ends the kernel or function, with a value for each result. Never in a parallel loop."""

    values: tuple[Expression | Array, ...]
    span: Span


@node
class Call:
    """Runs a Function of the kernel, and defines `variables` as its results.

    The rest summarises the callee, so that a pass need not look inside: the arrays in which it may
    read or write any element, and its other `effects` (effects.py). If it faults or the stack runs
    out, `site` names this call. Without a site, the callee only computes and always returns.

    A pointer result counts as newly allocated, so where it may equal an older pointer, the code
    uses a `select` between the two.

    A name such as "lapack:dgesv" is that of a C function, which is found when the code is loaded.
    It has no site and at most one result, and keeps no pointer. "provider:&symbol" only gives an
    address.
    """

    variables: tuple[Variable, ...]
    function: str
    arguments: tuple[Expression, ...]
    span: Span
    site: int | None = None
    reads: tuple[Array, ...] = ()
    writes: tuple[Array, ...] = ()
    effects: int = 0


@node
class Print:
    """Writes the parts with nothing between them; any newline is among the text parts.

    With a serialised `tree` (messages.py), the parts are the i64 words from which it is rebuilt.
    """

    parts: tuple[str | Expression, ...]
    span: Span
    tree: str = ""


@node
class Parallel(Compound):
    """Runs `body` on threads, for ranges `first` to `end` that together cover `0` to `count`.

    No two running bodies share a `worker`. `cost` is an f64 estimate of the cycles of all the work.
    """

    first: Variable
    end: Variable
    worker: Variable
    count: Expression
    cost: Expression
    body: Body
    span: Span


@node
class Poll:
    """Ends the kernel if the stop flag is set."""

    span: Span


@node
class Barrier:
    """On a GPU, waits for the other threads of the workgroup.

    What any of them wrote before it, to shared or global memory, all of them see after it.
    """

    span: Span


@node
class Exchange:
    """Defines `variable` as an element and, in one atomic step, stores `value` if it is `expected`.

    The last GPU passes make these. Of what runs after them, `simplify` and `Aliases` see writes.
    """

    variable: Variable
    array: Array
    indices: tuple[Expression, ...]
    expected: Expression
    value: Expression
    span: Span


@node
class Launch:
    """In a GPU's host program, runs a device function. `arguments` go to its parameters."""

    function: int
    groups: Expression
    arguments: tuple[Expression, ...]
    span: Span


Simple = (
    Let
    | Declare
    | Assign
    | Reduce
    | Index
    | Check
    | Load
    | Store
    | Update
    | Atomic
    | Allocate
    | Table
    | Leave
    | Return
    | Call
    | Print
    | Poll
    | Barrier
    | Exchange
    | Launch
)
Statement = Simple | If | For | While | Block | Parallel
Body = tuple[Statement, ...]


class Function(NamedTuple):
    """What a Call runs. An array goes in and out as its pointer, shape, strides and offset."""

    name: str
    parameters: tuple[Variable, ...]
    results: tuple[Type, ...]
    body: Body
    span: Span
    extents: tuple[Variable, ...] = ()  # the parameters that lie from 0 to MAX_DIMENSION
    aliased: tuple[tuple[str, str], ...] = ()  # the pointer parameters that may be equal
    shared: bool = False  # by the library's calls, so that only a GPU inlines it
