"""Loads, stores and atomic updates of array elements."""

from collections.abc import Callable

from kernelctl.ir.build import ONE, ZERO, add, integer, multiply
from kernelctl.ir.nodes import Array, Expression, Lanes, Load, Store, Update
from kernelctl.ir.types import I64, Type
from kernelctl.targets.llvm.operations import Operations
from kernelctl.targets.llvm.writer import Value, literal, storage_type, type_suffix, vector_of

# Where the machine has no masked access, LLVM writes a branch for each lane. Past this many lanes
# a loop over the lanes is as fast and far smaller.
_MOST_BRANCHES = 8
_ATOMIC_OPCODES = ("add", "and", "or", "xor")


class Memory:
    def __init__(self, operations: Operations, evaluate: Callable[[Expression], Value]) -> None:
        self.operations = operations
        self.function = operations.function
        self.evaluate = evaluate
        self.has_streamed = False

    def load(self, load: Load) -> Value:
        type = load.variable.type
        address = self._address(load.array, load.indices, load.lanes, type.lanes)
        if load.lanes is None or (address.type == "ptr" and load.lanes.mask is None):
            stored = self.function.load(storage_type(type), address)
        else:
            stored = self._masked(address, load.lanes, type, None)
        return self.from_storage(stored, type)

    def store(self, store: Store) -> None:
        type, lanes = store.value.type, store.lanes
        address = self._address(store.array, store.indices, lanes, type.lanes)
        value = self.to_storage(self.evaluate(store.value), type)
        if lanes and (lanes.mask or address.type != "ptr"):
            self._masked(address, lanes, type, value)
        elif lanes and lanes.streaming:
            alignment = min(type.lanes * type.element.size, 64)
            self.function.do(
                f"store {value}, {address}, align {alignment}, !nontemporal !{{i32 1}}"
            )
            self.has_streamed = True
        else:
            self.function.store(value, address)

    def update(self, update: Update) -> None:
        function, operations = self.function, self.operations
        element, type = update.array.element, update.value.type
        address = self._address(update.array, update.indices, None, 1)
        value = self.evaluate(update.value)
        if element.is_integer and type.is_integer and update.operator in _ATOMIC_OPCODES:
            narrow = operations.cast(value, type, element)
            function.compute(
                narrow.type, f"atomicrmw {update.operator} {address}, {narrow} monotonic"
            )
            return
        word = f"i{element.bits}"
        retry, done = function.fresh("retry"), function.fresh("updated")
        function.jump(retry)
        function.begin(retry)
        seen = function.compute(
            word, f"load atomic {word}, {address} monotonic, align {element.size}"
        )
        old = self.from_storage(function.convert("bitcast", seen, storage_type(element)), element)
        combined = operations.arithmetic(
            update.operator, type, operations.cast(old, element, type), value
        )
        new = self.to_storage(operations.cast(combined, type, element), element)
        wanted = function.convert("bitcast", new, word)
        outcome = function.compute(
            f"{{ {word}, i1 }}", f"cmpxchg {address}, {seen}, {wanted} monotonic monotonic"
        )
        function.branch(function.compute("i1", f"extractvalue {outcome}, 1"), done, retry)
        function.begin(done)

    def from_storage(self, value: Value, type: Type) -> Value:
        if not type.is_bool:
            return value
        return self.operations.mask_from(self.function.compare("icmp ne", value, 0), type)

    def to_storage(self, value: Value, type: Type) -> Value:
        if not type.is_bool:
            return value
        return self.function.convert("zext", self.operations.bits_of(value), storage_type(type))

    def _address(
        self, array: Array, indices: tuple[Expression, ...], lanes: Lanes | None, count: int
    ) -> Value:
        """One pointer if the elements are adjacent, and otherwise one for each lane."""
        function, operations = self.function, self.operations
        unit = "i8" if array.bytewise else storage_type(array.element)
        offset, spreads = array.offset, []
        for index, stride in zip(indices, array.strides, strict=True):
            if index.type.lanes == 1:
                offset = add(offset, multiply(index, stride))
            else:
                wide = operations.cast(self.evaluate(index), index.type, I64.with_lanes(count))
                spreads.append((wide, stride))
        address = function.advance(self.evaluate(array.base), self.evaluate(offset), unit)
        adjacent = integer(array.element.size) if array.bytewise else ONE
        if lanes is None or (lanes.step == adjacent and not spreads):
            return address
        if lanes.step != ZERO or not spreads:
            spreads.append((literal(vector_of("i64", count), tuple(range(count))), lanes.step))
        total = None
        for spread, stride in spreads:
            if stride != ONE:
                factor = operations.broadcast(self.evaluate(stride), count)
                spread = function.binary("mul", spread, factor)
            total = spread if total is None else function.binary("add", total, spread)
        return function.compute(
            vector_of("ptr", count), f"getelementptr {unit}, {address}, {total}"
        )

    def _masked(self, address: Value, lanes: Lanes, type: Type, value: Value | None) -> Value:
        """A masked load, or with `value` a store. Lanes that are off read as zero."""
        vector, adjacent = storage_type(type), address.type == "ptr"
        if lanes.mask is None:
            bits = literal(vector_of("i1", type.lanes), -1)
        else:
            bits = self.operations.bits_of(self.evaluate(lanes.mask))
            narrowest = self.operations.machine.masked_bits
            native = adjacent and narrowest is not None and type.element.bits >= narrowest
            if not native and type.lanes > _MOST_BRANCHES:
                return self._lane_by_lane(address, bits, type, value)
        overload = f"{type_suffix(type)}.{'p0' if adjacent else f'v{type.lanes}p0'}"
        if value is None:
            name = f"llvm.masked.{'load' if adjacent else 'gather'}.{overload}"
            return self.function.call(vector, name, address, bits, Value(vector, "zeroinitializer"))
        name = f"llvm.masked.{'store' if adjacent else 'scatter'}.{overload}"
        return self.function.call("void", name, value, address, bits)

    def _lane_by_lane(self, address: Value, bits: Value, type: Type, value: Value | None) -> Value:
        function, vector, element = self.function, storage_type(type), storage_type(type.element)
        buffer, pending = function.slot(vector), function.slot(f"i{type.lanes}")
        packed = self.operations.packed(bits, type.lanes)
        test, step, done = (function.fresh(stem) for stem in ("lanes", "lane", "lanes.done"))
        function.store(value or Value(vector, "zeroinitializer"), buffer)
        function.store(packed, pending)

        def copy(kind: str, own: Value, other: Value) -> None:
            source, target = (own, other) if value else (other, own)
            function.store(function.load(kind, source), target)

        if address.type == "ptr":
            whole = function.fresh("lanes.all")
            function.branch(function.compare("icmp eq", packed, -1), whole, test)
            function.begin(whole)
            copy(vector, buffer, address)
            function.jump(done)
        else:
            function.jump(test)
        function.begin(test)
        left = function.load(packed.type, pending)
        function.branch(function.compare("icmp ne", left, 0), step, done)
        function.begin(step)
        lane = self.operations.lowest_bit(left)
        if address.type == "ptr":
            place = function.advance(address, lane, element)
        else:
            place = function.compute("ptr", f"extractelement {address}, {lane}")
        copy(element, function.advance(buffer, lane, element), place)
        function.store(function.binary("and", left, function.binary("sub", left, 1)), pending)
        function.jump(test)
        function.begin(done)
        return function.load(vector, buffer)
