"""Memory accesses as LLVM instructions: plain, masked, gathered, scattered and atomic."""

from collections.abc import Callable, Iterable, Iterator

from kernelctl.ir.build import ONE, ZERO, element_offset, integer, updated
from kernelctl.ir.nodes import Array, Atomic, Expression, Load, Store, Update, Variable
from kernelctl.ir.types import I64, Type
from kernelctl.targets.legalise import emit_expansion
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
        self._loaded: set[Expression] = set()
        self.lane_accesses = LaneAccesses(operations)

    def load(self, load: Load) -> Value:
        type, lanes = load.variable.type, load.lanes
        if lanes and self.operations.machine.masked_bits:
            self._loaded.add(load.array.base)
        if lanes and not _is_adjacent(load):
            stored = self.lane_accesses.gather(self._lane_addresses(load, type.lanes), type)
        elif lanes and lanes.mask:
            stored = self._masked(self.address(load.array, load.indices), lanes.mask, type, None)
        else:
            address = self.address(load.array, load.indices)
            stored = self.function.load(storage_type(type), address)
            if lanes:
                self.lane_accesses.origins[stored] = address
        return self.from_storage(stored, type)

    def store(self, store: Store) -> None:
        type, lanes = store.value.type, store.lanes
        self.lane_accesses.origins.clear()
        value = self.to_storage(self.evaluate(store.value), type)
        if lanes and not _is_adjacent(store):
            self.lane_accesses.scatter(self._lane_addresses(store, type.lanes), value, type)
            return
        address = self.address(store.array, store.indices)
        if lanes and lanes.mask:
            self._masked(address, lanes.mask, type, value)
        elif store.streaming and type.lanes * type.element.size % 64 == 0:
            self.function.do(f"store {value}, {address}, align 64, !nontemporal !{{i32 1}}")
        elif lanes and store.array.base in self._loaded:
            # LLVM would make a masked store of `x[i] = min(x[i], y)`, which is far slower on AMD.
            self.function.do(f"store volatile {value}, {address}, align 1")
        else:
            self.function.store(value, address)

    def update(self, update: Update) -> Value:
        """An atomic instruction, or else a compare-and-swap loop. Gives the element's old value."""
        function, operations = self.function, self.operations
        element, type = update.array.element, update.value.type
        self.lane_accesses.origins.clear()
        address = self.address(update.array, update.indices)
        value = self.evaluate(update.value)
        known = {id(update.value): value}
        if element.is_integer and type.is_integer and update.operator in _ATOMIC_OPCODES:
            narrow = operations.cast(value, type, element)
            return function.compute(
                narrow.type, f"atomicrmw {update.operator} {address}, {narrow} monotonic"
            )
        if isinstance(update, Atomic) and update.expected:
            known[id(update.expected)] = self.evaluate(update.expected)
        word = f"i{element.bits}"
        retry, done = function.fresh("retry"), function.fresh("updated")
        function.jump(retry)
        function.begin(retry)
        seen = function.compute(
            word, f"load atomic {word}, {address} monotonic, align {element.size}"
        )
        old = self.from_storage(function.convert("bitcast", seen, storage_type(element)), element)
        before = Variable("element", element)
        known[id(before)], combined = old, updated(update, before)
        stored = emit_expansion(combined, known, operations.constant, operations.emit)
        new = self.to_storage(stored, element)
        wanted = function.convert("bitcast", new, word)
        outcome = function.compute(
            f"{{ {word}, i1 }}", f"cmpxchg {address}, {seen}, {wanted} monotonic monotonic"
        )
        function.branch(function.compute("i1", f"extractvalue {outcome}, 1"), done, retry)
        function.begin(done)
        return old

    def from_storage(self, value: Value, type: Type) -> Value:
        if not type.is_bool:
            return value
        return self.operations.mask_from(self.function.compare("icmp ne", value, 0), type)

    def to_storage(self, value: Value, type: Type) -> Value:
        if not type.is_bool:
            return value
        return self.function.convert("zext", self.operations.bits_of(value), storage_type(type))

    def address(self, array: Array, indices: tuple[Expression, ...]) -> Value:
        """Of the first lane's element, with an index that is a vector taken as zero."""
        scalars = [index if index.type.lanes == 1 else ZERO for index in indices]
        offset = self.evaluate(element_offset(array, scalars))
        return self.function.advance(self.evaluate(array.base), offset, _unit(array))

    def _lane_addresses(self, access: Load | Store, count: int) -> Iterator[Value]:
        function, array, lanes = self.function, access.array, access.lanes
        assert lanes
        spreads = [
            (self.lane_accesses.indices(self.evaluate(index), index.type), self.evaluate(stride))
            for index, stride in zip(access.indices, array.strides, strict=True)
            if index.type.lanes > 1
        ]
        if lanes.step != ZERO:
            spreads.append(((literal("i64", x) for x in range(count)), self.evaluate(lanes.step)))
        first = self.address(array, access.indices)

        def next_address() -> Value:
            address = first
            for numbers, stride in spreads:
                distance = function.binary("mul", next(numbers), stride)
                address = function.advance(address, distance, _unit(array))
            return address

        addresses = (next_address() for _ in range(count))
        if lanes.mask is None:
            return addresses
        packed = self.operations.packed(self.evaluate(lanes.mask), count)
        return self.lane_accesses.masked(addresses, packed, writes=isinstance(access, Store))

    def _masked(self, address: Value, mask: Expression, type: Type, value: Value | None) -> Value:
        """A masked load of adjacent elements, or with `value` a store. Off lanes read 0."""
        vector, bits = storage_type(type), self.operations.bits_of(self.evaluate(mask))
        if not self.operations.machine.can_mask(type.element.bits) and type.lanes > _MOST_BRANCHES:
            return self._lane_by_lane(address, bits, type, value)
        if value is None:
            bits = self._concealed(bits, type)
            name = f"llvm.masked.load.{type_suffix(type)}.p0"
            return self.function.call(vector, name, address, bits, Value(vector, "zeroinitializer"))
        name = f"llvm.masked.store.{type_suffix(type)}.p0"
        return self.function.call("void", name, value, address, bits)

    def _concealed(self, bits: Value, type: Type) -> Value:
        """The mask for a load of `type`, with nothing about it known to the code generator.

        On AVX2, LLVM 22 can take a register of a mask that it knows to be off for one that is on,
        and then loads those elements whole. The fence is no instruction.
        """
        function, machine = self.function, self.operations.machine
        if machine.mask_registers or not machine.can_mask(type.element.bits):
            return bits
        floats = Type("float", type.bits, type.lanes)
        wide = function.convert("sext", bits, vector_of(f"i{type.bits}", type.lanes))
        fenced = self.operations.intrinsic(
            "arithmetic.fence", floats, function.convert("bitcast", wide, storage_type(floats))
        )
        return self.operations.bits_of(function.convert("bitcast", fenced, wide.type))

    def _lane_by_lane(self, address: Value, bits: Value, type: Type, value: Value | None) -> Value:
        function, vector, element = self.function, storage_type(type), storage_type(type.element)
        buffer, pending = function.slot(vector), function.slot(f"i{type.lanes}")
        packed = self.operations.packed(bits, type.lanes)
        whole, test, step, done = map(function.fresh, ("lanes.all", "lanes", "lane", "lanes.done"))
        function.store(value or Value(vector, "zeroinitializer"), buffer)
        function.store(packed, pending)

        def copy(kind: str, own: Value, other: Value) -> None:
            source, target = (own, other) if value else (other, own)
            function.store(function.load(kind, source), target)

        function.branch(function.compare("icmp eq", packed, -1), whole, test)
        function.begin(whole)
        copy(vector, buffer, address)
        function.jump(done)
        function.begin(test)
        left = function.load(packed.type, pending)
        function.branch(function.compare("icmp ne", left, 0), step, done)
        function.begin(step)
        lane = self.operations.lowest_bit(left)
        copy(element, *(function.advance(start, lane, element) for start in (buffer, address)))
        function.store(function.binary("and", left, function.binary("sub", left, 1)), pending)
        function.jump(test)
        function.begin(done)
        return function.load(vector, buffer)


class LaneAccesses:
    """Gathers and scatters, as one scalar access for each lane.

    Left to LLVM, they cost an extraction for each address and a branch for each masked lane. Here
    indices are read from memory, which is cheaper, and a lane that is off uses a spare slot.
    """

    def __init__(self, operations: Operations) -> None:
        self.operations = operations
        self.function = operations.function
        self._spilled: dict[tuple[str, Value], Value] = {}
        # Where vectors were loaded from, until a store or another iteration may change that.
        self.origins: dict[Value, Value] = {}
        self._spares: dict[bool, Value] = {}

    def indices(self, vector: Value, type: Type) -> Iterator[Value]:
        """Each lane of an integer vector as an i64, read only when needed, to spare registers."""
        function, key = self.function, (self.function.block, vector)
        source = self.origins.get(vector) or self._spilled.get(key)
        if source is None:
            source = self._spilled[key] = function.slot(vector.type)
            # Volatile, or LLVM would turn this back into extractions.
            function.do(f"store volatile {vector}, {source}")
        element = storage_type(type.element)
        for lane in range(type.lanes):
            place = function.advance(source, lane, element)
            narrow = function.compute(element, f"load volatile {element}, {place}, align 1")
            yield self.operations.cast(narrow, type.element, I64)

    def masked(self, addresses: Iterable[Value], packed: Value, writes: bool) -> Iterator[Value]:
        function = self.function
        if writes not in self._spares:
            self._spares[writes] = function.slot("[1 x i64]", zeroed=True)
        for lane, address in enumerate(addresses):
            is_on = function.compare("icmp ne", function.binary("and", packed, 1 << lane), 0)
            yield function.select(is_on, address, self._spares[writes])

    def gather(self, addresses: Iterable[Value], type: Type) -> Value:
        vector = Value(storage_type(type), "poison")
        for lane, address in enumerate(addresses):
            element = self.function.load(storage_type(type.element), address)
            instruction = f"insertelement {vector}, {element}, {literal('i32', lane)}"
            vector = self.function.compute(vector.type, instruction)
        return vector

    def scatter(self, addresses: Iterable[Value], vector: Value, type: Type) -> None:
        for lane, address in enumerate(addresses):
            instruction = f"extractelement {vector}, {literal('i32', lane)}"
            element = self.function.compute(storage_type(type.element), instruction)
            self.function.store(element, address)


def _unit(array: Array) -> str:
    return "i8" if array.bytewise else storage_type(array.element)


def _is_adjacent(access: Load | Store) -> bool:
    step = integer(access.array.element.size) if access.array.bytewise else ONE
    alike = all(index.type.lanes == 1 for index in access.indices)
    return alike and access.lanes is not None and access.lanes.step == step
