"""Emits the memory of local arrays.

A small array of constant size lives on the stack. Any other is a heap block that starts with a
count of its holders and its capacity. Each pointer variable has a slot that holds one block, and a
function drops its slots on every way out. An Allocate that runs again reuses its block when
nothing else holds it, so arrays made in a loop cost one malloc. One that a variable carries into
the next iteration, as in `u = u + change`, alternates between two blocks.
"""

from math import prod

from kernelctl.ir import nodes
from kernelctl.ir.nodes import Array, Body, Constant, Expression, Operation, Variable
from kernelctl.ir.types import POINTER
from kernelctl.ir.walk import variables_in, walk
from kernelctl.targets.llvm.statements import StatementEmitter
from kernelctl.targets.llvm.writer import Value, literal

_MOST_STACK_BYTES = 8 << 10  # for a kernel and for its task, which fit Python's least stack, 32 KiB
_MOST_CALLEE_BYTES = 1 << 10  # for a function, whose frame has to fit the reserve of stacks.py
NULL = Value("ptr", "null")

_HOLD = """declare void @free(ptr)

define internal void @kc.hold(ptr %slot, ptr %block) nounwind {
  %some = icmp ne ptr %block, null
  br i1 %some, label %retain, label %swap
retain:
  %holders = load i64, ptr %block
  %more = add i64 %holders, 1
  store i64 %more, ptr %block
  br label %swap
swap:
  %old = load ptr, ptr %slot
  store ptr %block, ptr %slot
  %held = icmp ne ptr %old, null
  br i1 %held, label %release, label %done
release:
  %count = load i64, ptr %old
  %fewer = sub i64 %count, 1
  store i64 %fewer, ptr %old
  %last = icmp eq i64 %fewer, 0
  br i1 %last, label %free, label %done
free:
  call void @free(ptr %old)
  br label %done
done:
  ret void
}"""

# Gives the block's data, aligned to a cache line, or null. From 4 MiB it asks for huge pages
# (MADV_HUGEPAGE is 14), as NumPy does, since page faults would take longer than most kernels.
_RESERVE = """declare ptr @malloc(i64)
declare i32 @madvise(ptr, i64, i32)

define internal ptr @kc.reserve(ptr %slot, i64 %bytes) nounwind {
entry:
  %old = load ptr, ptr %slot
  %some = icmp ne ptr %old, null
  br i1 %some, label %examine, label %replace
examine:
  %holders = load i64, ptr %old
  %field = getelementptr i64, ptr %old, i64 1
  %capacity = load i64, ptr %field
  %alone = icmp eq i64 %holders, 1
  %fits = icmp ule i64 %bytes, %capacity
  %reusable = and i1 %alone, %fits
  br i1 %reusable, label %done, label %replace
replace:
  call void @kc.hold(ptr %slot, ptr null)
  %sane = icmp sge i64 %bytes, 0
  br i1 %sane, label %request, label %fail
request:
  %padded = add i64 %bytes, 80
  %new = call ptr @malloc(i64 %padded)
  %given = icmp ne ptr %new, null
  br i1 %given, label %record, label %fail
record:
  store i64 1, ptr %new
  %size = getelementptr i64, ptr %new, i64 1
  store i64 %bytes, ptr %size
  store ptr %new, ptr %slot
  %large = icmp sge i64 %bytes, 4194304
  br i1 %large, label %advise, label %done
advise:
  %start = ptrtoint ptr %new to i64
  %rounded = add i64 %start, 65535
  %page = and i64 %rounded, -65536
  %pages = inttoptr i64 %page to ptr
  %length = sub i64 %bytes, 65536
  call i32 @madvise(ptr %pages, i64 %length, i32 14)
  br label %done
done:
  %block = phi ptr [%old, %examine], [%new, %record], [%new, %advise]
  %past = getelementptr i8, ptr %block, i64 79
  %address = ptrtoint ptr %past to i64
  %aligned = and i64 %address, -64
  %data = inttoptr i64 %aligned to ptr
  ret ptr %data
fail:
  ret ptr null
}"""

_ALTERNATE = """define internal void @kc.alternate(ptr %slot, ptr %spare) nounwind {
  %first = load ptr, ptr %slot
  %second = load ptr, ptr %spare
  store ptr %second, ptr %slot
  store ptr %first, ptr %spare
  ret void
}"""


class LocalMemory:
    """The local arrays of one function."""

    def __init__(self, emitter: StatementEmitter, body: Body, is_callee: bool) -> None:
        self.emitter = emitter
        self.function = emitter.function
        self._slots: dict[str, Value] = {}
        self._stack_left = _MOST_CALLEE_BYTES if is_callee else _MOST_STACK_BYTES
        self.sources: list[Variable] = []  # the pointers that may bring in a new block
        self._carried: set[str] = set()  # may still be held when their Allocate runs again
        self._returned: set[str] = set()
        for statement in walk(body):
            match statement:
                case nodes.Let() | nodes.Assign() | nodes.Declare():
                    if statement.variable.type == POINTER and statement.value:
                        self._carried.update(x.name for x in variables_in([statement.value]))
                case nodes.Allocate():
                    self.sources.append(statement.variable)
                case nodes.Call(variables):
                    self.sources += (x for x in variables if x.type == POINTER)
                case nodes.Return(values):
                    bases = (x.base if isinstance(x, Array) else x for x in values)
                    self._returned.update(x.name for x in variables_in(bases) if x.type == POINTER)

    def _slot(self, variable: Variable) -> Value:
        if variable.name not in self._slots:
            self.function.module.add("kc.hold", _HOLD)
            self._slots[variable.name] = self.function.slot("ptr", zeroed=True)
        return self._slots[variable.name]

    def on_stack(self, allocation: nodes.Allocate) -> Value | None:
        """The array's place on the stack, if it belongs there."""
        extents = [extent.value for extent in allocation.shape if isinstance(extent, Constant)]
        is_shared = allocation.variable.name in self._carried | self._returned
        size = max(prod(extents), 0) * allocation.element.size
        if len(extents) < len(allocation.shape) or is_shared or size > self._stack_left:
            return None
        self._stack_left -= size
        return self.function.slot(f"[{size} x i8]")

    def on_heap(self, allocation: nodes.Allocate) -> tuple[Value, Value]:
        """The array's data, null if there is no memory, and its size, -1 if that overflows."""
        function = self.function
        size, overflows = literal("i64", allocation.element.size), literal("i1", 0)
        for extent in allocation.shape:
            factor = self.emitter.evaluate(extent)
            pair = function.call("{ i64, i1 }", "llvm.smul.with.overflow.i64", size, factor)
            size = function.compute("i64", f"extractvalue {pair}, 0")
            carry = function.compute("i1", f"extractvalue {pair}, 1")
            overflows = function.binary("or", overflows, carry)
        size = function.select(overflows, literal("i64", -1), size)
        slot = self._slot(allocation.variable)
        if allocation.variable.name in self._carried:
            spare = self._slot(Variable(f"{allocation.variable.name}.spare", POINTER))
            function.module.add("kc.alternate", _ALTERNATE)
            function.call("void", "kc.alternate", slot, spare)
        function.module.add("kc.reserve", _RESERVE)
        return function.call("ptr", "kc.reserve", slot, size), size

    def block_of(self, pointer: Expression) -> Value:
        """The block behind a pointer. Memory that outlives this function has none."""
        if isinstance(pointer, Operation):
            condition, *choices = pointer.operands
            return self.function.select(
                self.emitter.evaluate(condition), *map(self.block_of, choices)
            )
        assert isinstance(pointer, Variable)
        slot = self._slots.get(pointer.name)
        return self.function.load("ptr", slot, 8) if slot else NULL

    def hold(self, variable: Variable, pointer: Expression | None) -> None:
        """Make `variable` a holder of the block behind `pointer`."""
        if self.sources:
            block = self.block_of(pointer) if pointer else NULL
            self.function.call("void", "kc.hold", self._slot(variable), block)

    def hand_over(self, pointer: Expression) -> Value:
        """The block behind `pointer`, kept alive for the caller."""
        if (block := self.block_of(pointer)) != NULL:
            self.function.call("void", "kc.hold", self.function.slot("ptr", zeroed=True), block)
        return block

    def take_over(self, variable: Variable, block: Value) -> None:
        """Make `variable` the holder of a block that a callee has handed over."""
        self.function.call("void", "kc.hold", self._slot(variable), NULL)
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
            self.function.call("void", "kc.hold", slot, NULL)
