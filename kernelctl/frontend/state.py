"""The state of one lowering: where it is, the draft of its IR, and what it has found out."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import field
from typing import Any, NamedTuple

from kernelctl.errors import Caller, CompileError, Span
from kernelctl.frontend.inference.liveness import Liveness
from kernelctl.frontend.inference.merges import (
    CallPath,
)
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.values import (
    Binding,
    Deferred,
    Value,
    View,
)
from kernelctl.ir.build import ZERO
from kernelctl.ir.nodes import Body, Expression, Variable
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import Type
from kernelctl.ir.walk import with_bodies
from kernelctl.lazy import dataclass

# Statements, and nested lists that are filled in once the types at a merge are known.
Draft = Any
Variables = dict[str, Binding]


class Edge(NamedTuple):
    """One way into a merge. What it must assign is added to `draft` later."""

    draft: Draft
    variables: Variables


class Rewritten(NamedTuple):
    """Part of a draft, and what to make of its statements once they are all known."""

    body: Draft
    change: Callable[[Body], Body]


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
    consumer: Any = None  # of a running generator; see iterators/yielding.py
    is_mapped: bool = False  # it applies a ufunc or a stencil

    def chain(self, inlined_only: bool = False) -> Iterator["Frame"]:
        """It and its callers, out to the kernel, or as far as they are expanded in place."""
        frame: Frame | None = self
        while frame and (frame.call or frame.library_call or not inlined_only):
            yield frame
            frame = frame.caller

    def span(self, node: ast.AST) -> Span:
        return self.library_call or self.function.span(node)


DRAWS = "<draws>"  # among the effects: a random generator was advanced


class ArrayWrite(frozenset[str]):
    """The origins of an array that was written. Its base tells local arrays apart."""

    base: Variable


@dataclass(slots=True, eq=False)
class DrawScope:
    """A prange, with room for the random streams that its body turns out to need.

    Keys and streams are by generator; see drawing.py. A whole kernel for a GPU is one too, and so
    is a recursive function that a prange calls.
    """

    mark: int  # above the number of each variable from outside it
    before: Draft
    parameters: int = 0  # of a function that an iteration calls: a mark above those
    keys: dict[Any, tuple[Value, str]] = field(default_factory=dict)  # each with its label
    obstacle: tuple[str, str] | None = None  # why it has to run in order, and a hint
    # Of the copy of its body that is being lowered.
    start: Draft = None
    iteration: Expression = ZERO
    streams: dict[Any, Any] = field(default_factory=dict)


class BodyState:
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
        self.draw_scopes: list[DrawScope] = []
        self.group_depth = 0  # of the enclosing parallel loops that primitives made
        self.overrides: dict[ast.stmt, Any] = {}  # how those lower the statements that they reduce
        self.reads: list[frozenset[str]] = []
        self.effects: list[frozenset[str]] = []  # the arrays written, or none for a print
        self.write_guards: list[Callable[[View], None]] = []  # each may refuse a later write
        self.guesses: Any = None  # about memory order, while arrays/guesses.py allows them


class Facts:
    """What has been learnt of the values so far. It stays true when an attempt is taken back."""

    def __init__(self) -> None:
        self.extents: set[Expression] = set()  # known to be valid as an array's extent
        self.short_extents: set[Expression] = set()  # known to be 0 or 1
        self.greatest_extents: dict[Expression, int] = {}  # of slices such as a[i : i + 3]
        self.sized_by: set[str] = set()  # the names of extents that would better be constants
        self.sized_arguments: set[str] = set()  # and of arrays whose inner extents would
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
        self.global_generators: dict[str, Value] = {}  # by the effect of drawing from each
        self.python_totals: set[str] = set()  # the variables reduced with Python's integers
        self.declared: dict[ParsedFunction, dict[str, ScalarType]] = {}
        self.liveness: dict[ParsedFunction, Liveness] = {}
