"""Emits the memory of local arrays and objects.

A small array of constant size lives on the stack. Any other is a heap block with a count of its
holders (blocks.py). A holder is a cell of another block, or the slot of a pointer variable that
cannot borrow (analysis/ownership.py); a function drops its slots on every way out.

An Allocate that runs again reuses its block when nothing else holds it, so arrays made in a loop
cost one malloc. One that a variable carries into the next iteration, as in `u = u + change`,
alternates between two blocks.
"""

from math import prod
from typing import NamedTuple

from kernelctl.analysis.ownership import holders_in
from kernelctl.ir import nodes
from kernelctl.ir.nodes import Array, Body, Constant, Expression, Operation, Variable
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import variables_in, walk
from kernelctl.lazy import lazy_property
from kernelctl.targets.cpu.blocks import IN_RING, Routines
from kernelctl.targets.llvm.statements import StatementEmitter
from kernelctl.targets.llvm.writer import Value, literal

_MOST_STACK_BYTES = 8 << 10  # for a kernel and for its task, which fit Python's least stack, 32 KiB
_MOST_CALLEE_BYTES = 1 << 10  # for a function, whose frame has to fit the reserve of stacks.py
NULL = Value("ptr", "null")


class Sharing(NamedTuple):
    """How far the blocks of one function can travel."""

    has_cells: bool  # the module stores pointers, so each one that is passed on brings its block
    is_concurrent: bool  # other threads may hold the same blocks


def uses_cells(code: Body) -> bool:
    return any(isinstance(x, nodes.Load | nodes.Store) and is_cell(x) for x in walk(code))


def is_cell(access: nodes.Load | nodes.Store) -> bool:
    return access.array.element == POINTER


class LocalMemory:
    """The blocks of one function, or of one task in the function `whole`."""

    def __init__(
        self, emitter: StatementEmitter, body: Body, whole: Body, is_callee: bool, sharing: Sharing
    ) -> None:
        self.emitter = emitter
        self.function = emitter.function
        self.whole = whole
        self._has_cells = sharing.has_cells
        self._routines = Routines(self.function.module, sharing.has_cells, all(sharing))
        self._slots: dict[str, Value] = {}
        self._borrowed: dict[str, Value] = {}
        self._stack_left = _MOST_CALLEE_BYTES if is_callee else _MOST_STACK_BYTES
        self.sources: list[Variable] = []  # the pointers that may bring in a new block
        self._carried: set[str] = set()  # may still be held when their Allocate runs again
        self._escaping: set[str] = set()
        for statement in walk(body):
            match statement:
                case nodes.Let(_, Operation("field")):
                    pass
                case nodes.Let() | nodes.Assign() | nodes.Declare():
                    if statement.variable.type == POINTER and statement.value:
                        self._carried.update(x.name for x in variables_in([statement.value]))
                case nodes.Allocate():
                    self.sources.append(statement.variable)
                case nodes.Call(variables, _, arguments):
                    self.sources += (x for x in variables if x.type == POINTER)
                    self._escape(arguments if sharing.has_cells else ())
                case nodes.Store(_, _, value) if is_cell(statement):
                    self._escape((value,))
                case nodes.Return(values):
                    self._escape(tuple(x.base if isinstance(x, Array) else x for x in values))

    def _escape(self, values: tuple[Expression, ...]) -> None:
        self._escaping.update(x.name for x in variables_in(values) if x.type == POINTER)

    @lazy_property
    def _holders(self) -> set[str]:
        return holders_in(self.whole)

    def _slot(self, variable: Variable) -> Value:
        if variable.name not in self._slots:
            self._slots[variable.name] = self.function.slot("ptr", zeroed=True)
        return self._slots[variable.name]

    def _hold(self, slot: Value, block: Value) -> None:
        self.function.call("void", self._routines.hold(), slot, block)

    def on_stack(self, allocation: nodes.Allocate) -> Value | None:
        """The array's place on the stack, if it belongs there."""
        extents = [extent.value for extent in allocation.shape if isinstance(extent, Constant)]
        name, size = allocation.variable.name, max(prod(extents), 0) * allocation.element.size
        is_shared = name in self._carried or name in self._escaping or allocation.cells is not None
        is_open = len(extents) < len(allocation.shape) or allocation.zeroed
        if is_open or is_shared or size > self._stack_left:
            return None
        self._stack_left -= size
        return self.function.slot(f"[{size} x i8]")

    def on_heap(self, allocation: nodes.Allocate) -> tuple[Value, Value]:
        """The array's data, null if there is no memory, and its size, -1 if that overflows."""
        function, cells = self.function, allocation.cells
        size, overflows = literal("i64", allocation.element.size), literal("i1", 0)
        for extent in allocation.shape:
            factor = self.emitter.evaluate(extent)
            pair = function.call("{ i64, i1 }", "llvm.smul.with.overflow.i64", size, factor)
            size = function.compute("i64", f"extractvalue {pair}, 0")
            carry = function.compute("i1", f"extractvalue {pair}, 1")
            overflows = function.binary("or", overflows, carry)
        size = function.select(overflows, literal("i64", -1), size)
        slot, layout = self._slot(allocation.variable), literal("i64", 0)
        if allocation.variable.name in self._carried and not cells:
            spare = self._slot(Variable(f"{allocation.variable.name}.spare", POINTER))
            function.call("void", self._routines.alternate(), slot, spare)
        if cells:
            row, mark = self.emitter.evaluate(allocation.shape[-1]), IN_RING * allocation.cyclic
            layout = function.binary("or", function.binary("shl", row, 32), cells | mark)
        reserve = self._routines.reserve(cells, allocation.cyclic, allocation.zeroed)
        return function.call("ptr", reserve, slot, size, layout), size

    def new_ring(self) -> Value:
        """An empty ring, for the records that may lie on cycles."""
        ring = self.function.slot("{ ptr, ptr }")
        for place in ring, self.function.advance(ring, 8):
            self.function.store(ring, place, 8)
        return ring

    def enrol(self, ring: Value, record: Variable, end: Value) -> None:
        self.function.call("void", self._routines.enrol(), ring, end, self.block_of(record))

    def sweep(self, ring: Value) -> None:
        self.function.call("void", self._routines.sweep(), ring)

    def block_of(self, pointer: Expression) -> Value:
        """The block behind a pointer. Memory that needs no holder has none."""
        if isinstance(pointer, Operation) and pointer.operator == "select":
            condition, *choices = pointer.operands
            return self.function.select(
                self.emitter.evaluate(condition), *map(self.block_of, choices)
            )
        if isinstance(pointer, Operation):
            return self.block_of(pointer.operands[0]) if pointer.operands else NULL
        assert isinstance(pointer, Variable)
        if borrowed := self._borrowed.get(pointer.name):
            return borrowed
        slot = self._slots.get(pointer.name)
        return self.function.load("ptr", slot, 8) if slot else NULL

    def borrow(self, variable: Variable, block: Value) -> None:
        """Something else holds the block for as long as `variable` is live."""
        self._borrowed[variable.name] = block

    def copy(self, variable: Variable, pointer: Expression | None) -> None:
        """Give `variable` the block behind `pointer`."""
        if self.sources or self._has_cells:
            self._give(variable, self.block_of(pointer) if pointer else NULL)

    def _give(self, variable: Variable, block: Value) -> None:
        if variable.mutable or variable.name in self._holders:
            self._hold(self._slot(variable), block)
        else:
            self.borrow(variable, block)

    def load_cell(self, variable: Variable, cell: Value) -> Value:
        function = self.function
        pointer, block = (function.load("ptr", x, 8) for x in (cell, function.advance(cell, 8)))
        self._give(variable, block)
        return pointer

    def store_cell(self, cell: Value, pointer: Expression) -> None:
        self.function.store(self.emitter.evaluate(pointer), cell, 8)
        self._hold(self.function.advance(cell, 8), self.block_of(pointer))

    def hand_over(self, pointer: Expression) -> Value:
        """The block behind `pointer`, kept alive for the caller."""
        if (block := self.block_of(pointer)) != NULL:
            self._hold(self.function.slot("ptr", zeroed=True), block)
        return block

    def take_over(self, variable: Variable, block: Value) -> None:
        """Make `variable` the holder of a block that a callee has handed over."""
        self._hold(self._slot(variable), NULL)
        self.function.store(block, self._slot(variable), 8)

    def held_bytes(self) -> Value:
        function, total = self.function, literal("i64", 0)
        empty = function.module.data(bytes(16))  # a header with no capacity
        for block in (function.load("ptr", self._slot(x), 8) for x in self.sources):
            header = function.select(function.compare("icmp eq", block, NULL), empty, block)
            total = function.binary("add", total, function.load("i64", function.advance(header, 8)))
        return total

    def release_all(self) -> None:
        for slot in self._slots.values():
            self._hold(slot, NULL)
